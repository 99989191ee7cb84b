//! `facts-unknown`, `node-exists`, `node-absent`, `join-closed` and `superseded`.

use std::time::SystemTime;

use super::{Case, Reasons};
use crate::spec::{Deadline, Entry, Window};
use crate::{Code, Kind, Ready, Value};

const NODES: &str = "the cluster's Nodes, which `check` takes as --nodes";

/// A credential that all nodes share proves no node, so the cluster's state must vouch for it.
pub(super) fn cluster_agrees(case: &Case, reasons: &mut Reasons) {
    let (Some(node), Some(entry)) = (case.claim.node, case.entry) else {
        return;
    };
    if case.claim.kind == Kind::Bootstrap {
        name_is_free(case, node, entry, reasons);
        is_the_newest(case, node, reasons);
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
    // Whatever the time is, a window that had closed when this was filed is closed.
    let now = now.or(case.request.created);
    match nodes.map(|nodes| nodes.get(node)) {
        None => unknown(NODES, reasons),
        Some(None) => may_join(case, entry, now, reasons),
        Some(Some(Ready::Unknown)) => may_rejoin(case, entry, now, reasons),
        Some(Some(ready)) => {
            let wording = match case.spec.rescuer {
                Some(_) => {
                    "this Node exists, and Ready is still {}; if that is stale, this is approved once Kubernetes notices, in about a minute"
                }
                None => {
                    "this Node exists and its kubelet reports (Ready is {}); if the machine was replaced, delete the Node"
                }
            };
            reasons.add(Code::NodeExists, wording).word(if *ready == Ready::True { "True" } else { "False" });
        }
    }
}

/// Stops a request that lay in wait from being issued beside the real one. It is the last check.
fn is_the_newest(case: &Case, node: &str, reasons: &mut Reasons) {
    if !reasons.is_empty() {
        return;
    }
    if let Some(later) = &case.request.superseded_by {
        let wording = "this request is marked as superseded by CSR {found}; if its kubelet still waits for it, delete it so that the kubelet asks again";
        reasons.add(Code::Superseded, wording).found([Value::text(later)]);
    } else if let (Some(created), Some((newest, later))) = (case.request.created, case.facts.joins.get(node))
        && created < *newest
    {
        superseded(later, reasons);
    }
}

pub(crate) fn superseded(later: &str, reasons: &mut Reasons) {
    let wording = "CSR {found} is a later request for this node, and a kubelet waits only for its newest";
    reasons.add(Code::Superseded, wording).found([Value::text(later)]);
}

fn may_join(case: &Case, entry: &Entry, now: Option<SystemTime>, reasons: &mut Reasons) {
    let (wording, until) = match entry.join_window() {
        _ if case.spec.rescuer.is_some() && case.spec.listed_credentials(Some(entry)).is_none() => (
            "this node may not join: the spec has no client.bootstrap, so only existing Nodes may come back",
            None,
        ),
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

/// A node whose certificate expired looks the same as one that is rebooting, hence the window.
fn may_rejoin(case: &Case, entry: &Entry, now: Option<SystemTime>, reasons: &mut Reasons) {
    let (wording, until) = match case.spec.rejoin_window(entry) {
        Window::Until(until) if now.is_some_and(|now| until.has_passed(now)) => (
            "this Node exists and is silent, but may not rejoin: rejoinUntil passed at {found}; {}",
            Some(until),
        ),
        Window::Until(_) | Window::Open => return,
        Window::Closed => (
            "this Node exists and is silent, but may not rejoin: the spec has no client.bootstrap.rejoinUntil; {}",
            None,
        ),
    };
    let way_out = "if its certificate ran out, run `csr-approver run --watch --rejoin` from a workstation";
    reasons.add(Code::NodeExists, wording).found(until.map(Deadline::value)).word(way_out);
}

fn node_exists(case: &Case, node: &str, reasons: &mut Reasons) {
    match &case.facts.nodes {
        None => unknown(NODES, reasons),
        Some(nodes) if nodes.contains_key(node) => {}
        Some(_) => {
            reasons.add(Code::NodeAbsent, "there is no such Node yet, and a shared account proves none");
        }
    }
}

fn unknown(fact: &'static str, reasons: &mut Reasons) {
    reasons.add(Code::FactsUnknown, "this cannot be decided without {}").word(fact);
}
