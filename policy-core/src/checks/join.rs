//! `facts-unknown`, `node-exists`, `node-absent` and `join-closed`.

use std::time::SystemTime;

use super::{Case, Reasons};
use crate::spec::{Entry, Rejoin};
use crate::{Code, Kind, Ready};

/// A credential that all nodes share proves no node, so the cluster's state must vouch for it.
pub(super) fn cluster_agrees(case: &Case, reasons: &mut Reasons) {
    let (Some(node), Some(entry)) = (case.claim.node, case.entry) else {
        return;
    };
    if case.claim.kind == Kind::Bootstrap {
        name_is_free(case, node, entry, reasons);
    } else if case.claim.identity.shared_account == Some(&case.request.username) {
        node_exists(case, node, reasons);
    }
}

/// Stops a thief with the bootstrap token from becoming a running node, or an unexpected new one.
fn name_is_free(case: &Case, node: &str, entry: &Entry, reasons: &mut Reasons) {
    let (now, nodes) = (case.facts.now, case.facts.nodes.as_ref());
    if now.is_none() {
        unknown("the time", reasons);
    }
    match nodes.map(|nodes| nodes.get(node)) {
        None => unknown("the cluster's Nodes", reasons),
        Some(None) => may_join(case, entry, now, reasons),
        Some(Some(Ready::Unknown)) => may_rejoin(case, now, reasons),
        Some(Some(ready)) => reasons.add(
            Code::NodeExists,
            format_args!(
                "this Node exists and its kubelet reports (Ready is {ready:?}); if the machine was replaced, delete the Node"
            ),
        ),
    }
}

fn may_join(case: &Case, entry: &Entry, now: Option<SystemTime>, reasons: &mut Reasons) {
    let why = match &entry.join_until {
        _ if case.spec.bootstrap.as_ref().is_some_and(|bootstrap| bootstrap.rejoin_only) => {
            "the spec has no client.bootstrap, so only existing Nodes may come back".into()
        }
        Some(until) if now.is_some_and(|now| until.has_passed(now)) => {
            format!("joinUntil of entry {} passed at {until}", entry.key)
        }
        None if entry.is_pattern() => format!("the pattern {} has no joinUntil", entry.key),
        _ => return,
    };
    reasons.add(Code::JoinClosed, format_args!("this node may not join: {why}"));
}

/// A node whose certificate expired looks the same as one that is rebooting, hence the window.
fn may_rejoin(case: &Case, now: Option<SystemTime>, reasons: &mut Reasons) {
    let why = match case.spec.bootstrap.as_ref().map(|bootstrap| &bootstrap.rejoin) {
        Some(Rejoin::Until(until)) if now.is_some_and(|now| until.has_passed(now)) => {
            format!("rejoinUntil passed at {until}")
        }
        Some(Rejoin::Until(_) | Rejoin::Open) => return,
        Some(Rejoin::Closed) | None => "the spec has no client.bootstrap.rejoinUntil".into(),
    };
    reasons.add(Code::NodeExists, format_args!("this Node exists and is silent, but may not rejoin: {why}"));
}

fn node_exists(case: &Case, node: &str, reasons: &mut Reasons) {
    match &case.facts.nodes {
        None => unknown("the cluster's Nodes", reasons),
        Some(nodes) if nodes.contains_key(node) => {}
        Some(_) => reasons.add(
            Code::NodeAbsent,
            format_args!("there is no such Node yet, and a shared account proves none"),
        ),
    }
}

fn unknown(fact: &str, reasons: &mut Reasons) {
    reasons.add(Code::FactsUnknown, format_args!("this cannot be decided without {fact}"));
}
