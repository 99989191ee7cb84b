//! `facts-unknown`, `node-exists`, `node-absent`, `join-closed`, `stale-request` and `superseded`.

use std::time::{Duration, SystemTime};

use super::{Case, Reasons};
use crate::decide::facts::{NodeFact, NodeState};
use crate::decide::reason::Rejoin;
use crate::decide::request::Marked;
use crate::spec::{Deadline, Entry, Spec, Window};
use crate::text::timestamp;
use crate::{Code, Facts, Kind, Lease, Ready, Value};

const NODES: &str = "the cluster's Nodes";
/// The `leaseDurationSeconds` of a kubelet's Lease.
/// Source: Kubernetes' `pkg/kubelet/apis/config/v1beta1/defaults.go`.
const LEASE_DURATION: Duration = Duration::from_secs(40);
/// client-go's certificate manager gives a request up after 15 minutes, key and all.
const MAX_AGE: Duration = Duration::from_secs(20 * 60);

/// A machine that asks for a node's name, or is about to.
pub(crate) struct Join<'a> {
    pub spec: &'a Spec,
    pub facts: &'a Facts,
    pub node: &'a str,
    pub entry: &'a Entry,
    pub filed: Option<SystemTime>,
}

/// A credential that all nodes share proves no node, so the cluster's state must vouch for it.
pub(super) fn cluster_agrees(case: &Case, reasons: &mut Reasons) {
    let (Some(node), Some(entry)) = (case.claim.node, case.entry) else {
        return;
    };
    if case.claim.kind == Kind::Bootstrap {
        let Case { spec, facts, request, .. } = *case;
        name_is_free(&Join { spec, facts, node, entry, filed: request.created }, reasons);
        a_machine_waits_for_it(case, node, reasons);
    } else if case.claim.identity.shared_account == Some(&case.request.username) {
        node_exists(case, node, reasons);
    }
}

/// Stops a thief with the bootstrap token from becoming a running node, or an unexpected new one.
pub(crate) fn name_is_free(join @ &Join { spec, facts, node, .. }: &Join, reasons: &mut Reasons) {
    if facts.now.is_none() {
        unknown("the time", reasons);
    }
    // The Lease can outlive its Node, and is what shows a request to be stale.
    if facts.lease(node) == Lease::Unreadable {
        unknown("this node's Lease", reasons);
    }
    // Whatever the time is, a window that had closed when this was filed is closed.
    let now = facts.now.or(join.filed);
    match facts.node(node) {
        NodeFact::Unknown => unknown(NODES, reasons),
        NodeFact::Absent => may_join(join, now, reasons),
        NodeFact::Exists(NodeState { ready: Ready::Unknown, silent_since, .. }) => {
            let lease = facts.lease(node);
            if lease_has_lapsed(lease, now, reasons) {
                may_rejoin(join, now, silent_since.max(lease.renewed()), reasons);
            }
        }
        NodeFact::Exists(NodeState { ready, .. }) => {
            let wording = match spec.fallback_credentials {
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

/// Stops whoever may write a Node's status from making a running node look silent.
fn lease_has_lapsed(lease: Lease, now: Option<SystemTime>, reasons: &mut Reasons) -> bool {
    match (lease, now) {
        (Lease::Unreadable, _) => {}
        (Lease::RenewedAt(time), Some(now))
            if now.duration_since(time).unwrap_or_default() < LEASE_DURATION =>
        {
            reasons.add(Code::NodeExists, "this Node's Ready is Unknown, but its Lease was renewed in the last 40 s, so its kubelet is running");
        }
        _ => return true,
    }
    false
}

/// Stops a request that lay in wait: it outlives the token that filed it by up to a day. This is the last check.
fn a_machine_waits_for_it(case: &Case, node: &str, reasons: &mut Reasons) {
    if !reasons.is_empty() {
        return;
    }
    let time_since_filing = |time: Option<SystemTime>| time?.duration_since(case.request.created?).ok();
    let last_ran = case.facts.now.and_then(|now| case.facts.lease(node).last_ran(now));
    let was_running = time_since_filing(last_ran).is_some_and(|time| !time.is_zero());
    match &case.request.mark {
        Some(Marked::Superseded(later)) => {
            let wording = "this request is marked as superseded by CSR {found}; if its kubelet still waits for it, delete it so that the kubelet asks again";
            reasons.add(Code::Superseded, wording).found([Value::text(later)]);
        }
        Some(Marked::Stale) => filed_while_running(reasons),
        None if was_running => filed_while_running(reasons),
        None if time_since_filing(case.facts.now).is_some_and(|age| age > MAX_AGE) => {
            stale("it is over 20 minutes old", reasons)
        }
        None => {}
    }
}

pub(crate) fn filed_while_running(reasons: &mut Reasons) {
    stale("it was filed while this node was running", reasons);
}

fn stale(why: &'static str, reasons: &mut Reasons) {
    let wording = "the spec allows this request, but {}, so it may be a thief's; to make a kubelet ask again, delete this CSR and restart that kubelet";
    reasons.add(Code::StaleRequest, wording).word(why);
}

fn may_join(join @ &Join { spec, entry, .. }: &Join, now: Option<SystemTime>, reasons: &mut Reasons) {
    if spec.fallback_credentials.is_some() && spec.listed_credentials(Some(entry)).is_none() {
        let wording =
            "this node may not join: the spec has no client.bootstrap, so only existing Nodes may come back";
        reasons.add(Code::JoinClosed, wording).entry(&entry.key);
        return;
    }
    let (wording, until) = match entry.join_window() {
        Window::Until(until) if now.is_some_and(|now| until.has_passed(now)) => (
            "this node may not join: joinUntil of entry {entry} passed at {found}; if it should, {}",
            Some(until),
        ),
        Window::Closed if entry.join.is_some() => {
            ("this node may not join: entry {entry} has join: false; if it should, {}", None)
        }
        Window::Closed => {
            ("this node may not join: the pattern {entry} has no joinUntil; if it should, {}", None)
        }
        Window::Until(_) | Window::Open => return,
    };
    let edit = spec.edit_to_join(entry, join.filed);
    reasons.add(Code::JoinClosed, wording).entry(&entry.key).found(until.map(Deadline::value)).word(edit);
}

/// A node whose certificate has expired looks the same as one that is rebooting. So it may come back
/// only during a window, or once it has been silent for longer than a reboot takes.
fn may_rejoin(
    &Join { spec, facts, entry, filed, .. }: &Join,
    now: Option<SystemTime>,
    silent_since: Option<SystemTime>,
    reasons: &mut Reasons,
) {
    let passed = match spec.rejoin_window(entry) {
        Window::Until(until) if now.is_some_and(|now| until.has_passed(now)) => Some(until),
        Window::Until(_) | Window::Open => return,
        Window::Closed => None,
    };
    let after = spec.rejoin_after(entry);
    let from = after.zip(silent_since).and_then(|(after, since)| since.checked_add(after.duration));
    let why = match (after, from, passed) {
        // An unknown time has its own reason.
        (_, Some(from), _) if facts.now.is_none_or(|now| now >= from) => return,
        (Some(after), Some(from), _) => {
            format!("may rejoin only from {}, when it has been silent for {after}", timestamp(from))
        }
        (Some(_), None, _) => "may not rejoin: it has no lastHeartbeatTime to count rejoinAfter from".into(),
        (None, _, Some(until)) => format!("may not rejoin: rejoinUntil passed at {until}"),
        (None, _, None) => "may not rejoin: the spec has neither rejoinAfter nor rejoinUntil".into(),
    };
    let wording = "this Node exists and is silent, but {}; if the machine was replaced or its name reused, delete the Node; if it has lost its certificate or that has expired, {}";
    let edit = spec.edit_to_rejoin(entry, filed);
    let reason =
        reasons.add(Code::NodeExists, wording).word(why).word(edit).found(passed.map(Deadline::value));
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
