//! One join, one certificate. A kubelet waits only for its newest request, and has thrown away the
//! keys of its earlier ones. A thief's request may be among those.
//! Source: `k8s.io/client-go/util/certificate/certificate_manager.go`.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use super::joins::{Eligibility, Join, JoinId, Joins};
use crate::collections::{Map, sorted_set};
use crate::decide::checks;
use crate::decide::request::Marked;
use crate::{Code, Decision, Facts, Kind, Policy, Request, Value, Verdict};

/// A CSR's name has no length limit of its own, and an object's annotations have.
const MAX_MARK_LENGTH: usize = 253;

/// An annotation to write on a pending CSR. It keeps that CSR superseded or stale after a restart,
/// and after the later CSR or the Node is deleted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Mark {
    /// The CSR's uid.
    pub uid: String,
    /// The CSR's name.
    pub name: String,
    /// The node that it asks for.
    pub node: String,
    /// The annotation's key: [`Mark::SUPERSEDED_BY`] or [`Mark::STALE`].
    pub key: &'static str,
    /// The annotation's value.
    pub value: String,
}

impl Mark {
    /// Its value is the later CSR's name.
    pub const SUPERSEDED_BY: &str = "csr-approver/superseded-by";
    /// The request was filed while its node was running.
    pub const STALE: &str = "csr-approver/stale";

    /// Whether this is the CSR to annotate, and it is still pending and has neither annotation.
    pub fn is_needed_by(&self, request: &Request) -> bool {
        request.uid == self.uid && request.is_pending() && request.mark.is_none()
    }
}

/// Requests in order, by node.
type Index = BTreeSet<(Arc<str>, JoinId)>;

#[derive(Debug, Default)]
pub(super) struct Supersession {
    /// The requests that supersede earlier ones.
    superseding: Index,
    /// The pending requests that are not marked.
    unmarked: Index,
    /// The marked requests, whether or not the cluster has the annotation yet.
    marked: Map<JoinId, Marked>,
    /// For each node, the newest request that was approved or is about to be.
    approvals: Map<Arc<str>, Approval>,
}

#[derive(Debug)]
struct Approval {
    filed: SystemTime,
    name: Box<str>,
    time: SystemTime,
}

impl Supersession {
    /// The policy's verdict, except that a superseded or marked bootstrap request is deferred.
    pub fn evaluate(&self, policy: &Policy, joins: &Joins, request: &Request, facts: &Facts) -> Verdict {
        let mut verdict = policy.evaluate(request, facts);
        // Of the two, superseded is the one that asks nothing of the admin.
        let node = if verdict.has(Code::StaleRequest) { verdict.node() } else { joining_node(&verdict) };
        match node.and_then(|node| self.obstacle(joins, node, request)) {
            Some(Marked::Superseded(later)) => verdict.set_reason(|reasons| {
                let wording =
                    "CSR {found} is a later request for this node, and a kubelet waits only for its newest";
                reasons.add(Code::Superseded, wording).found([Value::text(later)]);
            }),
            Some(Marked::Stale) => verdict.set_reason(checks::filed_while_running),
            None => {}
        }
        verdict
    }

    fn obstacle(&self, joins: &Joins, node: &str, request: &Request) -> Option<Marked> {
        if let Some(mark) = joins.id_of(request).and_then(|id| self.marked.get(&id)) {
            return Some(mark.clone());
        }
        let newest = joins.get(self.newest(node)?)?;
        (request.created? < newest.id.filed).then(|| Marked::Superseded(newest.request.name.as_str().into()))
    }

    pub fn is_marked(&self, id: JoinId) -> bool {
        self.marked.contains_key(&id)
    }

    /// The request that supersedes all of this node's that were filed before it.
    pub fn newest(&self, node: &str) -> Option<JoinId> {
        // No name lies between these two, so this is the end of the node's requests.
        let end = (Arc::from(format!("{node}\0")), JoinId::first_at(UNIX_EPOCH));
        self.superseding.range(..end).next_back().filter(|(of, _)| **of == *node).map(|&(_, id)| id)
    }

    /// This node's pending requests that were filed in this period, and are not marked.
    pub fn unmarked(&self, node: &Arc<str>, filed: Range<SystemTime>) -> impl Iterator<Item = JoinId> {
        let [start, end] = [filed.start, filed.end].map(|time| (node.clone(), JoinId::first_at(time)));
        self.unmarked.range(start..end).map(|&(_, id)| id)
    }

    /// Takes a request that is new or has changed.
    pub fn update(&mut self, join: &Join) {
        let request = &join.request;
        if let Some(mark) = &request.mark {
            self.marked.insert(join.id, mark.clone());
        }
        // A requester can mark its own request, so a marked request supersedes nothing.
        let is_marked = self.is_marked(join.id);
        let is_live = (request.is_pending() || join.approved.is_some()) && !request.failed;
        let supersedes = join.eligibility == Eligibility::Allowed && is_live && !is_marked;
        set_member(&mut self.superseding, join, supersedes);
        set_member(&mut self.unmarked, join, request.is_pending() && !is_marked);
        if supersedes && let Some(time) = join.approved {
            self.note_approval(&join.node, request, time);
        }
    }

    pub fn remove(&mut self, join: &Join) {
        set_member(&mut self.superseding, join, false);
        set_member(&mut self.unmarked, join, false);
        self.marked.remove(&join.id);
    }

    /// An approval supersedes for good, whoever made it and whichever request was seen first.
    pub fn note_approval(&mut self, node: &Arc<str>, request: &Request, time: SystemTime) {
        let Some(filed) = request.created else { return };
        if self.approvals.get(node).is_none_or(|known| known.filed <= filed) {
            let name = request.name.chars().take(MAX_MARK_LENGTH).collect();
            self.approvals.insert(node.clone(), Approval { filed, name, time });
        }
    }

    pub fn forget_approvals(&mut self, is_old: impl Fn(SystemTime) -> bool) {
        self.approvals.retain(|_, approval| !is_old(approval.time));
    }

    /// Marks the pending requests from before this node's approval.
    pub fn mark(&mut self, joins: &Joins, node: &Arc<str>) -> Vec<Mark> {
        let Some(approval) = self.approvals.get(node) else { return Vec::new() };
        self.mark_before(approval.filed, &Marked::Superseded(approval.name.clone()), joins, node)
    }

    /// Rejected requests are marked too, since the next spec may allow them. They come last.
    pub fn mark_before(
        &mut self,
        time: SystemTime,
        why: &Marked,
        joins: &Joins,
        node: &Arc<str>,
    ) -> Vec<Mark> {
        let (key, value) = match why {
            Marked::Superseded(later) => (Mark::SUPERSEDED_BY, &**later),
            Marked::Stale => (Mark::STALE, "filed while its node was running"),
        };
        let earlier: Vec<_> = self.unmarked(node, UNIX_EPOCH..time.max(UNIX_EPOCH)).collect();
        let mut marks = Vec::new();
        for join in earlier.into_iter().filter_map(|id| joins.get(id)) {
            self.marked.insert(join.id, why.clone());
            self.update(join);
            let (uid, name) = (join.request.uid.clone(), join.request.name.clone());
            marks.push((
                join.eligibility,
                Mark { uid, name, node: node.to_string(), key, value: value.into() },
            ));
        }
        sorted_set(marks).into_iter().map(|(_, mark)| mark).collect()
    }
}

/// The node that this verdict would let join.
pub(super) fn joining_node(verdict: &Verdict) -> Option<&str> {
    let would_join = verdict.kind() == Some(Kind::Bootstrap) && verdict.decision() == Decision::Approve;
    if would_join { verdict.node() } else { None }
}

fn set_member(index: &mut Index, join: &Join, is_member: bool) {
    let entry = (join.node.clone(), join.id);
    if is_member {
        index.insert(entry);
    } else {
        index.remove(&entry);
    }
}
