//! The certificates that have just been issued, until they are safe in their NodeRecords. Each node has one turn, however many it has.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use policy_core::record::{Record, object_name};

use crate::net::cluster::RecordWrite;
use crate::services::approver::machine::backoff::Backoff;
use crate::services::approver::machine::timers::Timers;
use crate::services::approver::machine::{Action, Failure, Now};

/// Few beside the approvals, which must not wait for these.
const AT_ONCE: usize = 8;
/// A full record costs the API server as much as ten approvals, so during a backlog they come only this often.
const DURING_A_BACKLOG: Duration = Duration::from_millis(500);
/// A damaged record needs a person.
const TRY_A_REFUSED_ONE_AFTER: Duration = Duration::from_secs(60);
/// As long as a CSR can outlive its certificate's issue: an hour, and then until the cleaner's hourly round.
/// Source: Kubernetes' `pkg/controller/certificates/cleaner/cleaner.go`.
const HELD_FOR: Duration = Duration::from_hours(2);
const LOOK_FOR_DELETED_EVERY: Duration = Duration::from_secs(60);

type Node = Arc<str>;

#[derive(Default)]
pub struct Records {
    /// Each node's recent certificates, and until when they are held. Every write has them all, so a record that was deleted gets them back.
    held: HashMap<Node, (Record, Duration)>,
    due: HashSet<Node>,
    /// The nodes of `due` that are neither busy nor refused.
    queue: VecDeque<Node>,
    busy: HashSet<Node>,
    refused: Timers<Duration>,
    last_started: Duration,
    last_listed: Duration,
    backoff: Backoff,
    is_unavailable: bool,
    /// For how long a pass tries again after the last failure.
    retry_limit: Duration,
}

impl Records {
    pub fn add(&mut self, mut record: Record, now: Now) {
        let node = Node::from(record.node());
        if self.held.is_empty() {
            self.last_listed = now.uptime;
        }
        if let Some((earlier, _)) = self.held.remove(&node) {
            record.merge(earlier);
        }
        self.held.insert(node.clone(), (record, now.uptime + HELD_FOR));
        self.make_due(node);
    }

    fn make_due(&mut self, node: Node) {
        if self.due.insert(node.clone()) && !self.busy.contains(&node) {
            self.queue.push_back(node);
        }
    }

    /// Answer it with `finish`, or with `listed`.
    pub fn start(&mut self, has_a_backlog: bool, now: Now) -> Option<Action> {
        while let Some(node) = self.refused.pop_due(now.uptime) {
            self.queue.push_back(node);
        }
        let gives_way = has_a_backlog && now.uptime < self.last_started + DURING_A_BACKLOG;
        if gives_way || !self.backoff.allows(self.busy.len(), AT_ONCE, now) {
            return None;
        }
        let Some(node) = self.queue.pop_front() else { return self.start_list(now) };
        let (record, _) = self.held.get(&node)?;
        self.last_started = now.uptime;
        self.due.remove(&node);
        self.busy.insert(node);
        Some(Action::WriteRecord(record.clone()))
    }

    fn start_list(&mut self, now: Now) -> Option<Action> {
        if now.uptime < self.last_listed + LOOK_FOR_DELETED_EVERY {
            return None;
        }
        self.last_listed = now.uptime;
        self.held.retain(|node, (_, until)| {
            *until > now.uptime || self.due.contains(node) || self.busy.contains(node)
        });
        (!self.held.is_empty()).then_some(Action::ListRecords)
    }

    /// Takes the names of all NodeRecords.
    pub fn listed(&mut self, names: &HashSet<String>) {
        let deleted: Vec<_> =
            self.held.keys().filter(|node| !names.contains(&object_name(node))).cloned().collect();
        deleted.into_iter().for_each(|node| self.make_due(node));
    }

    /// Returns the line to log. A spell of failures has one.
    pub fn finish(&mut self, node: &str, outcome: Result<RecordWrite, Failure>, now: Now) -> Option<Action> {
        let node = self.busy.take(node)?;
        let (cause, retry_after) = match outcome {
            Ok(RecordWrite::Done) => {
                self.backoff.reset();
                self.is_unavailable = false;
                if self.due.contains(&node) {
                    self.queue.push_back(node);
                }
                return None;
            }
            Ok(RecordWrite::Refused(why)) => {
                self.refused.set(&node, now.uptime + TRY_A_REFUSED_ONE_AFTER);
                self.due.insert(node);
                return Some(Action::Error(format!("a certificate is only in this log: {why}")));
            }
            Ok(RecordWrite::NoRecord(why)) => {
                (self.is_unavailable, self.retry_limit) = (true, Duration::ZERO);
                (why, Duration::ZERO)
            }
            Err(failure) => {
                self.retry_limit = failure.retry_limit;
                (failure.line, failure.retry_after)
            }
        };
        self.due.insert(node.clone());
        self.queue.push_back(node);
        let is_news = !self.backoff.is_failing();
        self.backoff.fail(retry_after, now);
        is_news.then(|| {
            Action::Warn(format!(
                "certificates are only in this log until the record can be written: {cause}"
            ))
        })
    }

    /// Whether a pass has nothing more to wait for.
    pub fn is_over(&self, now: Now) -> bool {
        let has_given_up = self.backoff.has_lasted(self.retry_limit, now);
        self.busy.is_empty() && (self.queue.is_empty() || has_given_up)
    }

    /// How many nodes' records are behind, on a cluster that has the record.
    pub fn unwritten(&self) -> usize {
        if self.is_unavailable { 0 } else { self.due.union(&self.busy).count() }
    }
}
