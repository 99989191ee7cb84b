/** @import * as api from "./index.js" */
import { Core, Requests } from "./core.js";

/** @implements {api.Policy} */
export class Policy {
  /** @type {Core} */
  #core;

  /** @param {string} spec */
  constructor(spec) {
    if (typeof spec !== "string") throw new TypeError("the spec must be a string of YAML or JSON");
    this.#core = new Core(spec);
  }

  /** @returns {api.Warning[]} */
  get warnings() {
    return JSON.parse(this.#core.warnings());
  }

  /**
   * @param {api.CertificateSigningRequest} csr
   * @param {api.Facts} [facts]
   * @param {api.Options} [options]
   * @returns {api.Verdict}
   */
  evaluate(csr, facts, options) {
    return JSON.parse(this.#core.object(toJson(csr), factsJson(facts), options?.verifySignature !== false));
  }

  /**
   * @param {string} pem
   * @param {api.Facts} [facts]
   * @returns {api.Verdict}
   */
  evaluatePem(pem, facts) {
    return JSON.parse(this.#core.pem(toText(pem), factsJson(facts)));
  }

  /**
   * @param {string} text
   * @param {api.Facts} [facts]
   * @returns {api.Verdict[]}
   */
  evaluateText(text, facts) {
    const requests = new Requests(toText(text));
    try {
      return JSON.parse(this.#core.all(requests, factsJson(facts)));
    } finally {
      requests.free();
    }
  }

  /** @returns {void} */
  free() {
    this.#core.free();
  }
}

/**
 * What has no JSON form is no CSR, and is rejected like any other such value.
 * @param {unknown} value
 * @returns {string}
 */
function toJson(value) {
  try {
    return JSON.stringify(value) ?? "null";
  } catch {
    return "null";
  }
}

/**
 * @param {unknown} value
 * @returns {string}
 */
function toText(value) {
  return typeof value === "string" ? value : "";
}

/**
 * @param {api.Facts | undefined} facts
 * @returns {string}
 */
function factsJson(facts) {
  return JSON.stringify(facts ?? {}) ?? "null";
}
