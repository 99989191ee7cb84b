//! `facts-unknown`, `node-exists`, `node-absent`, `join-closed` and `superseded`.

use std::time::SystemTime;

use super::{Case, Reasons};
use crate::decide::facts::{NodeFact, NodeState, format_time};
use crate::decide::reason::Rejoin;
use crate::spec::{Deadline, Entry, Window};
use crate::{Code, Kind, Ready, Value};

const NODES: &str = "the cluster's Nodes";

/// A credential that all nodes share proves no node, so the cluster's state must vouch for it.
pub(super) fn cluster_agrees(case: &Case, reasons: &mut Reasons) {
    let (Some(node), Some(entry)) = (case.claim.node, case.entry) else {
        return;
    };
    if case.claim.kind == Kind::Bootstrap {
        name_is_free(case, node, entry, reasons);
        is_not_marked_superseded(case, reasons);
    } else if case.claim.identity.shared_account == Some(&case.request.username) {
        node_exists(case, node, reasons);
    }
}

/// Stops a thief with the bootstrap token from becoming a running node, or an unexpected new one.
fn name_is_free(case: &Case, node: &str, entry: &Entry, reasons: &mut Reasons) {
    if case.facts.now.is_none() {
        unknown("the time", reasons);
    }
    // Whatever the time is, a window that had closed when this was filed is closed.
    let now = case.facts.now.or(case.request.created);
    match case.facts.node(node) {
        NodeFact::Unknown => unknown(NODES, reasons),
        NodeFact::Absent => may_join(case, entry, now, reasons),
        NodeFact::Exists(NodeState { ready: Ready::Unknown, silent_since }) => {
            may_rejoin(case, entry, now, silent_since, reasons)
        }
        NodeFact::Exists(NodeState { ready, .. }) => {
            let wording = match case.spec.fallback_credentials {
                Some(_) => {
                    "this Node exists, and Ready is still {}; if that is stale, this is approved once Kubernetes notices, in about a minute"
                }
                None => {
                    "this Node exists and its kubelet reports (Ready is {}); if the machine was replaced, delete the Node"
                }
            };
            reasons.add(Code::NodeExists, wording).word(if ready == Ready::True { "True" } else { "False" });
        }
    }
}

/// Stops a request that lay in wait from being issued beside the real one. It is the last check.
fn is_not_marked_superseded(case: &Case, reasons: &mut Reasons) {
    if !reasons.is_empty() {
        return;
    }
    if let Some(later) = &case.request.superseded_by {
        let wording = "this request is marked as superseded by CSR {found}; if its kubelet still waits for it, delete it so that the kubelet asks again";
        reasons.add(Code::Superseded, wording).found([Value::text(later)]);
    }
}

fn may_join(case: &Case, entry: &Entry, now: Option<SystemTime>, reasons: &mut Reasons) {
    let (wording, until) = match entry.join_window() {
        _ if case.spec.fallback_credentials.is_some()
            && case.spec.listed_credentials(Some(entry)).is_none() =>
        {
            (
                "this node may not join: the spec has no client.bootstrap, so only existing Nodes may come back",
                None,
            )
        }
        Window::Until(until) if now.is_some_and(|now| until.has_passed(now)) => {
            ("this node may not join: joinUntil of entry {entry} passed at {found}", Some(until))
        }
        Window::Closed if entry.join.is_some() => {
            ("this node may not join: entry {entry} has join: false", None)
        }
        Window::Closed => ("this node may not join: the pattern {entry} has no joinUntil", None),
        Window::Until(_) | Window::Open => return,
    };
    reasons.add(Code::JoinClosed, wording).entry(&entry.key).found(until.map(Deadline::value));
}

/// A node whose certificate has expired looks the same as one that is rebooting. So it may come back
/// only during a window, or once it has been silent for longer than a reboot takes.
fn may_rejoin(
    case: &Case,
    entry: &Entry,
    now: Option<SystemTime>,
    silent_since: Option<SystemTime>,
    reasons: &mut Reasons,
) {
    let passed = match case.spec.rejoin_window(entry) {
        Window::Until(until) if now.is_some_and(|now| until.has_passed(now)) => Some(until),
        Window::Until(_) | Window::Open => return,
        Window::Closed => None,
    };
    let after = case.spec.rejoin_after(entry);
    let from = after.zip(silent_since).and_then(|(after, since)| since.checked_add(after.duration));
    let why = match (after, from, passed) {
        // An unknown time has its own reason.
        (_, Some(from), _) if case.facts.now.is_none_or(|now| now >= from) => return,
        (Some(after), Some(from), _) => {
            format!("may rejoin only from {}, when it has been silent for {after}", format_time(from))
        }
        (Some(_), None, _) => "may not rejoin: it has no lastHeartbeatTime to count rejoinAfter from".into(),
        (None, _, Some(until)) => format!("may not rejoin: rejoinUntil passed at {until}"),
        (None, _, None) => "may not rejoin: the spec has neither rejoinAfter nor rejoinUntil".into(),
    };
    let wording = "this Node exists and is silent, but {}; if the machine was replaced or its name reused, delete the Node; if its certificate has expired, set rejoinUntil in the spec";
    let reason = reasons.add(Code::NodeExists, wording).word(why).found(passed.map(Deadline::value));
    reason.rejoin = Some(from.map_or(Rejoin::NotByThisSpec, Rejoin::From));
}

fn node_exists(case: &Case, node: &str, reasons: &mut Reasons) {
    match case.facts.node(node) {
        NodeFact::Unknown => unknown(NODES, reasons),
        NodeFact::Exists(_) => {}
        NodeFact::Absent => {
            reasons.add(
                Code::NodeAbsent,
                "there is no such Node yet, and a shared account may ask only for an existing Node",
            );
        }
    }
}

pub(crate) fn unknown(fact: &'static str, reasons: &mut Reasons) {
    reasons.add(Code::FactsUnknown, "this cannot be decided without {}").word(fact);
}
