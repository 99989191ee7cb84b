//! One node's story, and the next step.

use policy_core::{Code, Decision, Finding, Node, Policy, Ready};

use super::Report;
use super::csrs::{Filed, Histories, State, in_use};
use super::expiry::{ExpiryCheck, span};
use crate::output::reasons;

const MOST_TOLD: usize = 5;

/// The findings that are there because of this Node.
pub fn drift(policy: &Policy, nodes: &[Node], name: &str) -> Vec<Finding> {
    let mut findings = policy.drift(nodes);
    // The report says so itself if the Node is missing.
    findings.retain(|finding| finding.node() == Some(name) && finding.code() != "entry-without-node");
    findings
}

pub fn tell(
    policy: &Policy,
    name: &str,
    nodes: &[Node],
    histories: &Histories,
    approver_is_well: bool,
    expiry: ExpiryCheck,
    report: &mut Report,
) {
    let (entry, ready) = (policy.entry(name), nodes.iter().find(|node| node.name() == name).map(Node::ready));
    report.note(entry.map_or_else(
        || format!("{name}: no entry matches it"),
        |entry| format!("{name}: its entry is {entry}"),
    ));
    let is_banned = policy.bans(name);
    if is_banned {
        report.note(format!("{name}: the spec bans it"));
    }
    report.note(ready.map_or_else(
        || format!("{name}: there is no such Node"),
        |ready| format!("{name}: its Node's Ready is {ready:?}"),
    ));
    for ((_, purpose), history) in histories {
        for Filed { created, verdict, state } in history.iter().skip(history.len().saturating_sub(MOST_TOLD))
        {
            let state = match state {
                State::Pending if verdict.decision() == Decision::Approve => {
                    "pending, and the spec allows it".into()
                }
                State::Pending => format!("pending: {}", reasons(verdict)),
                State::Denied => "denied".into(),
                State::Approved { by_us: true, .. } => "approved by csr-approver".into(),
                State::Approved { .. } => "approved by somebody else".into(),
            };
            let age = span(expiry.now.duration_since(*created).unwrap_or_default());
            report.note(format!("{name}: {purpose} CSR {}, filed {age} ago, is {state}", verdict.name()));
        }
        if let Some(certificate) = in_use(history) {
            report.note(format!("{name}: its {purpose} certificate {}", expiry.life(certificate)));
        }
    }
    // The client certificate comes before the serving one, here as on the node.
    let mut unsettled = histories
        .values()
        .filter_map(|history| history.last())
        .filter(|filed| !matches!(filed.state, State::Approved { .. }));
    let step = match (unsettled.next(), ready) {
        (_, Some(_)) if is_banned => {
            "delete its Node and replace its credential; see docs/compromised-node.md"
        }
        _ if is_banned => "keep the ban until its last certificate has expired; see docs/compromised-node.md",
        _ if entry.is_none() => "add it to the spec, under the name that its kubelet uses",
        (Some(Filed { state: State::Denied, .. }), _) => {
            "find who denies its requests, and why; the kubelet will ask again"
        }
        (Some(Filed { verdict, .. }), _) => match verdict.decision() {
            Decision::Approve if approver_is_well => "wait a moment, and then read the approver's log",
            Decision::Approve => "mend the approver, as the findings say",
            _ if verdict.needs_rejoin() => {
                "if the machine was replaced or its name reused, delete the Node; if its certificate has expired, run `csr-approver run --watch --rejoin`"
            }
            _ if verdict.has(Code::NodeExists) => {
                "if the machine was replaced, delete the Node; if it was not, somebody else has the credential"
            }
            _ => "if the request is right, mend the spec as its reason says",
        },
        (None, None) => {
            "start its kubelet with a bootstrap credential; no request of its waits here, so read the kubelet's log"
        }
        (None, Some(Ready::True)) if report.findings.is_empty() => "none",
        (None, Some(Ready::True)) => "see the findings",
        (None, Some(_)) => "no request of its waits here, so look at the machine and the kubelet's log",
    };
    report.note(format!("{name}: next step: {step}"));
}
