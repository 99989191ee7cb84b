//! `--node`: the next step for one node, and the facts that lead to it.

use policy_core::audit::Audit;
use policy_core::gate;
use policy_core::record::Holding;
use policy_core::text::sha256;
use policy_core::tools::history::{Filed, Histories, Purpose, State, in_use};
use policy_core::tools::{Finding, inspect};
use policy_core::{Code, Decision, Node, Policy, Ready, tools};

use super::Report;
use super::expiry::ExpiryCheck;
use super::joining::{own_credential, way_in};
use crate::local_io::output::{self, reasons, span};

/// For each purpose, only the newest requests are shown.
const MAX_SHOWN: usize = 5;

#[derive(Clone, Copy)]
pub enum Approver {
    Working,
    DryRun,
    Broken,
}

pub struct NodeReport<'a> {
    pub policy: &'a Policy,
    pub name: &'a str,
    /// `None` if there is no such Node.
    pub ready: Option<Ready>,
    pub histories: Histories,
    pub was_probed: bool,
    pub holding: Option<Holding>,
    pub is_recorded: bool,
}

/// The findings that are there because of this Node.
pub fn drift(policy: &Policy, nodes: &[Node], name: &str) -> Vec<Finding> {
    let mut findings = tools::drift(policy, nodes);
    // The report says so itself if the Node is missing.
    findings.retain(|finding| finding.node.as_deref() == Some(name) && finding.code != "entry-without-node");
    findings
}

impl NodeReport<'_> {
    /// Call this last, since the next step depends on the findings.
    pub fn put_first(&self, approver: Approver, expiry: ExpiryCheck, report: &mut Report) {
        let mut lines = vec![
            format!("next step: {}", self.next_step(approver, report)),
            inspect::entry(self.policy, self.name)
                .map_or("no entry matches it".into(), |key| format!("its entry is {key}")),
            self.ready
                .map_or("there is no such Node".into(), |ready| format!("its Node's Ready is {ready:?}")),
        ];
        let is_banned = gate::bans(self.policy, self.name);
        lines.extend(is_banned.then(|| "the spec bans it".into()));
        let is_news = |holding: &Holding| is_banned || matches!(holding, Holding::Until(_));
        lines.extend(self.holding.filter(is_news).map(output::holding));
        for ((_, purpose), history) in &self.histories {
            let newest = history.iter().skip(history.len().saturating_sub(MAX_SHOWN));
            lines.extend(newest.map(|filed| format!("{purpose} {}", describe(filed, expiry))));
            // A thief keeps the older ones too.
            let in_use = in_use(history).filter(|_| !is_banned);
            lines.extend(
                in_use.map(|found| format!("its newest {purpose} certificate {}", expiry.life(found))),
            );
        }
        report.put_first(lines.iter().map(|line| format!("{}: {line}", self.name)));
    }

    fn next_step(&self, approver: Approver, report: &Report) -> String {
        let is_banned = gate::bans(self.policy, self.name);
        // The client certificate comes before the serving one, here as on the node.
        let mut newest = self.histories.values().filter_map(|history| history.last());
        let unsettled = newest.find(|filed| !matches!(filed.state, State::Approved { .. }));
        let has_asked_to_serve = self.histories.keys().any(|(_, purpose)| *purpose == Purpose::Serving);
        let its_own = report.findings.iter().find(|finding| finding.node.as_deref() == Some(self.name));
        let step = match (unsettled, self.ready) {
            (_, Some(_)) if is_banned => {
                "delete its Node and replace its credential; see docs/compromised-node.md"
            }
            _ if is_banned && self.holding == Some(Holding::Nothing) => "remove its ban and its entry",
            _ if is_banned => {
                "keep the ban until its last certificate has expired; see docs/compromised-node.md"
            }
            _ if inspect::entry(self.policy, self.name).is_none()
                && self.is_recorded
                && self.holding != Some(Holding::Nothing) =>
            {
                "it is neither listed nor banned, and may still hold a certificate; ban it as docs/compromised-node.md says, unless you want it as a node"
            }
            _ if inspect::entry(self.policy, self.name).is_none() => {
                "add it to the spec, under the name that its kubelet uses"
            }
            _ if report.has("csr-not-signed") => {
                "fix the signer, which is kube-controller-manager; see the findings"
            }
            (Some(Filed { state: State::Denied, .. }), _) => {
                "find who denies its requests, and why; the kubelet will ask again"
            }
            (Some(filed), _) if let Some(step) = way_in(self.policy, filed, report.site) => return step,
            (Some(Filed { verdict, .. }), _) => match (verdict.decision(), approver) {
                (Decision::Approve, Approver::Working) => "wait a moment, and then read the approver's log",
                (Decision::Approve, Approver::DryRun) => "remove --dry-run from the installed approver",
                (Decision::Approve, Approver::Broken) => "fix the approver, as the findings say",
                _ if verdict.has(Code::StaleRequest) => {
                    "if its kubelet still waits, delete the CSR and restart that kubelet"
                }
                _ if verdict.has(Code::NodeExists) => {
                    "if the machine was replaced, delete the Node; if you have just reset it, run this again in a minute; otherwise somebody else has the credential"
                }
                _ => "if the request is right, fix the spec as its reason says",
            },
            (None, None) if let Some(step) = own_credential(self.policy, self.name, report.site) => {
                return format!("{step}; if you have, it has filed no request, so read the kubelet's log");
            }
            (None, None) => {
                "start its kubelet with a bootstrap credential; it has no pending request, so read the kubelet's log"
            }
            (None, Some(_)) if let Some(finding) = its_own => &finding.remedy,
            (None, Some(Ready::True)) if !report.findings.is_empty() => {
                "none for this node, but see the findings"
            }
            (None, Some(Ready::True)) if has_asked_to_serve || self.was_probed => "none",
            (None, Some(Ready::True)) => {
                "if its logs or metrics fail, add --probe; a kubelet without serverTLSBootstrap: true never asks for a serving certificate"
            }
            (None, Some(_)) => "it has no pending request, so look at the machine and the kubelet's log",
        };
        step.into()
    }
}

fn describe(Filed { created, verdict, state }: &Filed, expiry: ExpiryCheck) -> String {
    let state = match state {
        State::Pending if verdict.decision() == Decision::Approve => "pending, and the spec allows it".into(),
        State::Pending => format!("pending: {}", reasons(verdict)),
        State::Denied => "denied".into(),
        State::Approved { unsigned_since: Some(_), .. } => "approved, but not signed".into(),
        State::Approved { audit: Audit::Ours, .. } => "approved by csr-approver".into(),
        State::Approved { .. } => "approved by somebody else".into(),
    };
    let by = verdict
        .asked()
        .map(|asked| format!(" by {:.253} with key {}", asked.requester(), sha256(asked.public_key())));
    let age = span(expiry.now.duration_since(*created).unwrap_or_default());
    format!("CSR {}, filed {age} ago{}, is {state}", verdict.name(), by.unwrap_or_default())
}
