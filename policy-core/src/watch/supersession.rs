//! One join, one certificate. A kubelet waits only for its newest request, and has thrown away the
//! keys of its earlier ones. A thief's request may be among those.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use super::joins::{Eligibility, Join, JoinId, Joins};
use crate::common::collections::{Map, sorted_set};
use crate::{Code, Decision, Facts, Kind, Policy, Request, Value, Verdict};

/// A CSR's name has no length limit of its own, and an object's annotations have.
const MAX_MARK_LENGTH: usize = 253;

/// An annotation to write on a pending CSR. It keeps that CSR superseded after a restart, and after
/// the later CSR is deleted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Mark {
    /// The CSR's uid.
    pub uid: String,
    /// The CSR's name.
    pub name: String,
    /// The node that it asks for.
    pub node: String,
    /// The annotation's value, which is the later CSR's name.
    pub by: String,
}

impl Mark {
    /// The annotation's key.
    pub const ANNOTATION: &str = "csr-approver/superseded-by";

    /// Whether this is the CSR to annotate, and it is still pending and has no such annotation.
    pub fn is_needed_by(&self, request: &Request) -> bool {
        request.uid == self.uid && request.is_pending() && request.superseded_by.is_none()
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
    /// The marked requests, whether or not the cluster has the annotation yet, and its value.
    marked: Map<JoinId, Box<str>>,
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
    /// The policy's verdict, except that a superseded bootstrap request is deferred.
    pub fn evaluate(&self, policy: &Policy, joins: &Joins, request: &Request, facts: &Facts) -> Verdict {
        let mut verdict = policy.evaluate(request, facts);
        if let Some(later) = joining_node(&verdict).and_then(|node| self.later_request(joins, node, request))
        {
            let wording =
                "CSR {found} is a later request for this node, and a kubelet waits only for its newest";
            verdict.add_reason(|reasons| {
                reasons.add(Code::Superseded, wording).found([Value::text(later)]);
            });
        }
        verdict
    }

    fn later_request<'a>(&'a self, joins: &'a Joins, node: &str, request: &Request) -> Option<&'a str> {
        if let Some(by) = joins.id_of(request).and_then(|id| self.marked.get(&id)) {
            return Some(by);
        }
        let newest = self.newest(node)?;
        (request.created? < newest.filed).then_some(&joins.get(newest)?.request.name)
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
        if let Some(by) = &request.superseded_by {
            self.marked.insert(join.id, by.clone());
        }
        // A requester can mark its own request, so a marked request supersedes nothing.
        let is_marked = self.marked.contains_key(&join.id);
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

    /// Marks the pending requests from before this node's approval. Rejected ones are marked too,
    /// since the next spec may allow them. They come last.
    pub fn mark(&mut self, joins: &Joins, node: &Arc<str>) -> Vec<Mark> {
        let Some(approval) = self.approvals.get(node) else { return Vec::new() };
        let by = approval.name.clone();
        let earlier: Vec<_> = self.unmarked(node, UNIX_EPOCH..approval.filed.max(UNIX_EPOCH)).collect();
        let mut marks = Vec::new();
        for join in earlier.into_iter().filter_map(|id| joins.get(id)) {
            self.marked.insert(join.id, by.clone());
            self.update(join);
            let (uid, name) = (join.request.uid.clone(), join.request.name.clone());
            marks.push((join.eligibility, Mark { uid, name, node: node.to_string(), by: by.to_string() }));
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
