/** Act only on `approve`. */
export type Decision = "approve" | "defer" | "reject" | "ignore";

export type Kind = "serving" | "renewal" | "bootstrap" | "agent";

/** Later releases may add codes. */
export type Code =
  | "already-decided"
  | "other-signer"
  | "not-enabled"
  | "malformed-request"
  | "bad-signature"
  | "weak-key"
  | "wrong-signer"
  | "wrong-requester"
  | "unknown-node"
  | "agent-not-allowed"
  | "wrong-subject"
  | "wrong-usages"
  | "no-san"
  | "name-not-allowed"
  | "ip-not-allowed"
  | "san-not-allowed"
  | "extension-not-allowed"
  | "expiration-too-long"
  | "facts-unknown"
  | "node-exists"
  | "node-absent"
  | "join-closed"
  | "ignored-requester"
  | "superseded"
  | "stale-request"
  | "node-banned";

export interface Reason {
  code: Code;
  message: string;
}

export interface Verdict {
  /** The CSR's name, or "". The requester chose it, and `node` too: never treat them as markup. */
  name: string;
  kind: Kind | null;
  node: string | null;
  decision: Decision;
  /** Empty exactly when the decision is `approve`. */
  reasons: Reason[];
  /** The requester was only assumed from bare PEM's CN. Never sign on such a verdict. */
  barePem?: true;
}

/** A key of a plain spec that has no effect. */
export interface Warning {
  code: string;
  path: string;
  message: string;
  remedy: string;
}

export interface Condition {
  type: string;
  status?: string;
  /** On a Node's Ready condition, `rejoinAfter` counts from this. */
  lastHeartbeatTime?: string | Date | null;
}

/** The fields that are read. Any others are ignored. */
export interface CertificateSigningRequest {
  apiVersion?: string;
  kind?: string;
  metadata?: { name?: string; creationTimestamp?: string | Date | null; annotations?: Record<string, string> };
  spec: {
    /** The PEM, in base64. */
    request: string;
    signerName?: string;
    username?: string;
    groups?: readonly string[];
    usages?: readonly string[];
    expirationSeconds?: number;
  };
  status?: { conditions?: readonly Condition[]; certificate?: string };
}

/** It needs a name, and a `kind` or a `status`. */
export interface Node {
  apiVersion?: string;
  kind?: string;
  metadata?: { name?: string };
  status?: { conditions?: readonly Condition[] };
}

/** What is left out is unknown, and defers whatever depends on it. No clock is read. */
export interface Facts {
  /** A Date, or RFC 3339 text. */
  now?: Date | string;
  /** All of the cluster's Nodes, also as JSON or YAML text. The same list may hold their Leases. */
  nodes?: readonly Node[] | { items: readonly Node[] } | string;
}

export interface Options {
  /** The default is true. Set it to false only for an object that came straight from an API server, which has verified it. */
  verifySignature?: boolean;
}

/** Every method rejects what is not a CSR as `malformed-request`, and throws only for unusable facts. */
export class Policy {
  /** Throws an Error with the place and cause of a fault in the spec. */
  constructor(spec: string);
  get warnings(): Warning[];
  evaluate(csr: CertificateSigningRequest, facts?: Facts, options?: Options): Verdict;
  /** Takes bare PEM as the node in its CN asking for itself, and verifies its signature. */
  evaluatePem(pem: string, facts?: Facts): Verdict;
  /** Takes what `csr-approver check` takes, as JSON, YAML or PEM text, and verifies every signature. A later bootstrap request in it supersedes an earlier one. */
  evaluateText(text: string, facts?: Facts): Verdict[];
  /** Frees its memory now, instead of when it is collected. It cannot be used afterwards. */
  free(): void;
}
