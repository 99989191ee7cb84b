//! Follows a list and a watch of CSRs, and applies the rules about several requests at once.

use std::borrow::Borrow;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::contests::{Contest, Contests, is_within_the_hour};
use super::joins::{JoinId, Joins};
use super::supersession::{Mark, Supersession, joining_node};
use crate::collections::{Set, sorted_set};
use crate::decide::checks;
use crate::decide::request::Marked;
use crate::{Code, Decision, Facts, Lease, Policy, Request, Verdict};

const CLEAN_UP_EVERY: Duration = Duration::from_secs(60);

/// Remembers a cluster's bootstrap requests, so that one join gives one certificate.
///
/// Give it every [`Event`] with [`update`](Self::update), and take every verdict from
/// [`decide`](Self::decide). Each call returns all that you must then do. It lets no node join
/// until it has seen a whole list. The [module's page](super) has an example.
///
/// `P` is a `Policy`, a reference to one, or an `Arc` of one.
#[derive(Debug)]
pub struct Ledger<P> {
    policy: P,
    joins: Joins,
    supersession: Supersession,
    contests: Contests,
    list: List,
    /// Approved requests that were deleted. They are kept while they can be contested.
    deleted: Set<JoinId>,
    cleaned_up: SystemTime,
}

#[derive(Debug)]
enum List {
    Missing,
    /// Holds the known requests that the list has not shown yet.
    UnderWay(Set<JoinId>),
    Whole,
}

/// What a list and a watch of CSRs tell you. If you watch each signer by itself, give only the
/// events of [`JOIN_SIGNER`](super::JOIN_SIGNER).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A list of all CSRs begins.
    ListStarted,
    /// A CSR was listed, created or changed.
    Seen(&'a Request),
    /// The list is complete. A CSR that it did not show has been deleted.
    ListEnded,
    /// A CSR was deleted. This is its last version.
    Deleted(&'a Request),
    /// The list or the watch has failed, so events may be missing until the next list.
    Failed,
    /// This node's Lease was read. Read it every 15 s while [`Ledger::needs_lease`] says so.
    Lease(&'a str, Lease),
}

/// Something that the owner of a [`Ledger`] must act on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Notice {
    /// The verdict on the pending CSR with this uid may have changed. Decide it again.
    Reconsider(String),
    /// Write this annotation.
    Mark(Mark),
    /// Two machines have asked for one node's name. Each certificate is reported once.
    Contested(Box<Contest>),
}

impl<P: Borrow<Policy>> Ledger<P> {
    /// A ledger that knows of no request yet.
    pub fn new(policy: P) -> Self {
        Self {
            policy,
            joins: Joins::default(),
            supersession: Supersession::default(),
            contests: Contests::default(),
            list: List::Missing,
            deleted: Set::default(),
            cleaned_up: UNIX_EPOCH,
        }
    }

    /// Takes one event, and the time at which it came.
    #[must_use]
    pub fn update(&mut self, event: Event, now: SystemTime) -> Vec<Notice> {
        self.clean_up(now);
        let mut notices = Vec::new();
        match event {
            Event::ListStarted => self.list = List::UnderWay(self.joins.iter().map(|join| join.id).collect()),
            Event::Seen(request) => {
                self.see(request, &mut notices);
            }
            Event::ListEnded => self.end_list(&mut notices),
            Event::Deleted(request) => {
                if let Some(id) = self.see(request, &mut notices) {
                    self.delete(id, &mut notices);
                }
            }
            Event::Failed => self.list = List::Missing,
            Event::Lease(node, lease) => self.mark_stale(&node.into(), lease, now, &mut notices),
        }
        notices
    }

    /// Decides a request. If you are to approve a bootstrap request, this also returns the marks for
    /// the requests that it supersedes. Write those first.
    #[must_use = "approve only on this verdict, and after writing these marks"]
    pub fn decide(&mut self, request: &Request, facts: &Facts) -> (Verdict, Vec<Mark>) {
        let verdict = self.preview(request, facts);
        let mut marks = Vec::new();
        if let (Some(node), Some(now)) = (joining_node(&verdict).map(Arc::from), facts.now) {
            self.supersession.note_approval(&node, request, now);
            marks = self.supersession.mark(&self.joins, &node);
        }
        (verdict, marks)
    }

    /// The verdict that `decide` would give, for a caller that approves nothing by it.
    #[doc(hidden)]
    pub fn preview(&self, request: &Request, facts: &Facts) -> Verdict {
        let mut verdict = self.supersession.evaluate(self.policy.borrow(), &self.joins, request, facts);
        if joining_node(&verdict).is_some() && !self.is_synced() {
            verdict.set_reason(|reasons| checks::unknown("a whole list of the cluster's CSRs", reasons));
        }
        verdict
    }

    /// Whether this request's node may be running, so that its Lease can show the request to be stale.
    /// The Lease is deleted with the Node, so the request must be marked before then. That holds for
    /// a rejected request too, since the next spec may allow it.
    pub fn needs_lease(&self, request: &Request, verdict: &Verdict) -> bool {
        let is_unmarked = self.joins.id_of(request).is_some_and(|id| !self.supersession.is_marked(id));
        let is_refused = verdict.decision() == Decision::Reject || verdict.has(Code::NotEnabled);
        let may_run = is_refused || verdict.has(Code::NodeExists) || verdict.has(Code::FactsUnknown);
        is_unmarked && may_run && self.policy.borrow().spec.bootstraps()
    }

    /// Whether it has seen a whole list, and nothing has failed since.
    pub fn is_synced(&self) -> bool {
        matches!(self.list, List::Whole)
    }

    /// Judges by this policy from now on. Any pending CSR's verdict may change with it.
    #[must_use]
    pub fn set_policy(&mut self, policy: P) -> Vec<Notice> {
        self.policy = policy;
        self.joins.judge_again(self.policy.borrow());
        let mut notices = Vec::new();
        for id in sorted_set(self.joins.iter().map(|join| join.id).collect()) {
            self.apply_rules(id, &mut notices);
        }
        notices
    }

    fn see(&mut self, request: &Request, notices: &mut Vec<Notice>) -> Option<JoinId> {
        let id = self.joins.insert(self.policy.borrow(), request)?;
        if let List::UnderWay(unlisted) = &mut self.list {
            unlisted.remove(&id);
        }
        self.deleted.remove(&id);
        self.apply_rules(id, notices);
        Some(id)
    }

    fn apply_rules(&mut self, id: JoinId, notices: &mut Vec<Notice>) {
        let Some(join) = self.joins.get(id) else { return };
        let newest_before = self.supersession.newest(&join.node);
        self.supersession.update(join);
        // To annotate a CSR takes the same permission as to approve it.
        if self.policy.borrow().spec.bootstraps() {
            notices.extend(self.supersession.mark(&self.joins, &join.node).into_iter().map(Notice::Mark));
        }
        self.reconsider(&join.node, newest_before, notices);
        let contests = self.contests.update(&self.joins, join);
        notices.extend(contests.into_iter().map(|contest| Notice::Contested(Box::new(contest))));
    }

    fn mark_stale(&mut self, node: &Arc<str>, lease: Lease, now: SystemTime, notices: &mut Vec<Notice>) {
        let spec = &self.policy.borrow().spec;
        // The gate refuses a banned node's renewals of its Lease, so it may be running whatever that says.
        let is_muted = spec.bans(node) && lease.renewed().is_some();
        let last_ran = if is_muted { Some(now) } else { lease.last_ran(now) };
        if let Some(last_ran) = last_ran
            && spec.bootstraps()
        {
            for mark in self.supersession.mark_before(last_ran, &Marked::Stale, &self.joins, node) {
                notices.extend([Notice::Reconsider(mark.uid.clone()), Notice::Mark(mark)]);
            }
        }
    }

    /// Only the requests between the newest of before and the newest of now have another verdict.
    fn reconsider(&self, node: &Arc<str>, newest_before: Option<JoinId>, notices: &mut Vec<Notice>) {
        // Otherwise the end of the next list reconsiders them all.
        if !self.is_synced() {
            return;
        }
        let [before, now] =
            [newest_before, self.supersession.newest(node)].map(|id| id.map_or(UNIX_EPOCH, |id| id.filed));
        let affected = self.supersession.unmarked(node, before.min(now)..before.max(now));
        notices.extend(affected.filter_map(|id| self.reconsider_one(id)));
    }

    fn reconsider_one(&self, id: JoinId) -> Option<Notice> {
        let request = &self.joins.get(id)?.request;
        request.is_pending().then(|| Notice::Reconsider(request.uid.clone()))
    }

    fn end_list(&mut self, notices: &mut Vec<Notice>) {
        let List::UnderWay(unlisted) = &mut self.list else { return };
        for id in std::mem::take(unlisted) {
            self.delete(id, notices);
        }
        self.list = List::Whole;
        let all = sorted_set(self.joins.iter().map(|join| join.id).collect());
        notices.extend(all.into_iter().rev().filter_map(|id| self.reconsider_one(id)));
    }

    fn delete(&mut self, id: JoinId, notices: &mut Vec<Notice>) {
        if self.joins.get(id).is_some_and(|join| join.approved.is_some()) {
            self.deleted.insert(id);
        } else {
            self.remove(id, notices);
        }
    }

    fn remove(&mut self, id: JoinId, notices: &mut Vec<Notice>) {
        let Some(join) = self.joins.remove(id) else { return };
        let newest_before = self.supersession.newest(&join.node);
        self.supersession.remove(&join);
        self.contests.remove(&join);
        self.reconsider(&join.node, newest_before, notices);
    }

    fn clean_up(&mut self, now: SystemTime) {
        if now.duration_since(self.cleaned_up).is_ok_and(|time| time < CLEAN_UP_EVERY) {
            return;
        }
        self.cleaned_up = now;
        self.supersession.forget_approvals(|time| !is_within_the_hour(time, now));
        let is_needed =
            |id| self.joins.get(id).is_some_and(|join| self.contests.can_be_contested_at(join, now));
        let old: Vec<_> = self.deleted.extract_if(|&id| !is_needed(id)).collect();
        for id in old {
            // What an approved request superseded is marked, so nothing is left to reconsider.
            self.remove(id, &mut Vec::new());
        }
    }
}
