// Compiled, never run: the package's types as a user meets them.
import { Policy, type Code, type Verdict } from "csr-approver";

const policy = new Policy("a: {}");
const verdict: Verdict = policy.evaluate({ spec: { request: "" } }, { now: new Date(), nodes: { items: [] } });
export const codes: Code[] = verdict.reasons.map((reason) => reason.code);

// @ts-expect-error There is no such decision.
export const denied = verdict.decision === "deny";
// @ts-expect-error The node may be unknown.
export const length = verdict.node.length;
// @ts-expect-error PEM has a call of its own.
policy.evaluate("-----BEGIN");
