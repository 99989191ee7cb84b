//! Did an approval go against the spec? The rule has no memory, so the controller and `doctor` agree,
//! and a restart changes nothing.

use std::time::SystemTime;

use crate::admission::must_refuse;
use crate::decide::facts::{NodeFact, NodeState};
use crate::decide::policy::Approver;
use crate::decide::request::Outcome;
use crate::{Facts, Kind, Node, Policy, Ready, Request, Verdict};

/// The reason in the Approved conditions that csr-approver writes.
pub const APPROVAL_REASON: &str = crate::decide::request::APPROVAL_REASON;

/// What the cluster says. Read it after you have seen the approval: a cache may be older than that.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// The Nodes as they are now. [`node_for_audit`] says which one is needed.
    pub nodes: Facts,
    /// Since when the gate has kept others from writing our reason.
    pub guarded_since: Option<SystemTime>,
    /// When the installed spec was last edited.
    pub spec_edited: Option<SystemTime>,
}

/// What to make of an approval.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audit {
    /// It has our reason, and either the gate guards that or the spec allows it.
    Ours,
    /// It is somebody else's, and the admission rule would pass it.
    Allowed,
    /// The spec refuses it, but was edited afterwards.
    BeforeAnEdit,
    /// The admission rule would refuse it.
    AgainstTheSpec,
}

/// The Node on which this approval's audit depends.
pub fn node_for_audit(request: &Request) -> Option<String> {
    match request.kind_and_node() {
        (Some(Kind::Bootstrap), node) => node.filter(|node| crate::name::is_node_name(node)),
        _ => None,
    }
}

/// Whether this approval's audit depends on [`Evidence::guarded_since`], which takes a probe to learn.
pub fn rests_on_the_gate(policy: &Policy, request: &Request, evidence: &Evidence) -> bool {
    request.claims_our_approval()
        && audit(policy, request, evidence).is_some_and(|(audit, _)| audit != Audit::Ours)
}

/// Also gives the verdict that this spec would have reached. It is `None` unless the request is approved.
pub fn audit(policy: &Policy, request: &Request, evidence: &Evidence) -> Option<(Audit, Verdict)> {
    if request.outcome != Some(Outcome::Approved) {
        return None;
    }
    // An approver writes the condition's time itself, so the server's counts where there is one.
    let approved = request.approval_written.or(request.approved).max(request.created);
    let facts = facts_at(approved, request, &evidence.nodes);
    let verdict = policy.judge(request, None, &facts, Approver::Other);
    let is_guarded = evidence.guarded_since.is_some() && evidence.guarded_since <= approved;
    let audit = match (must_refuse(&verdict, &facts), request.claims_our_approval()) {
        (false, true) => Audit::Ours,
        (false, false) => Audit::Allowed,
        (true, true) if is_guarded => Audit::Ours,
        (true, _) if approved.is_some() && approved < evidence.spec_edited => Audit::BeforeAnEdit,
        (true, _) => Audit::AgainstTheSpec,
    };
    Some((audit, verdict))
}

/// What today's Node proves of that time. One that was there, but has not been Ready throughout, proves nothing.
fn facts_at(approved: Option<SystemTime>, request: &Request, today: &Facts) -> Facts {
    let (Some(approved), Some(filed), Some(node)) = (approved, request.created, node_for_audit(request))
    else {
        return Facts::default();
    };
    let facts = Facts::default().with_time(approved);
    // Times are whole seconds, and a machine can register within the second of its approval.
    let is_earlier = |time: Option<SystemTime>| time.is_some_and(|time| time <= filed && time < approved);
    match today.node(&node) {
        NodeFact::Exists(NodeState { ready_since, .. }) if is_earlier(ready_since) => {
            facts.with_node(&node, Some(&Node::new(&node, Ready::True)))
        }
        NodeFact::Exists(NodeState { created, .. }) if created >= Some(approved) => {
            facts.with_node(&node, None)
        }
        NodeFact::Absent => facts.with_node(&node, None),
        NodeFact::Exists(_) | NodeFact::Unknown => facts,
    }
}
