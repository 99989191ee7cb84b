//! The certificates that are not in their NodeRecords yet. Each node has one turn, however many it has.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use policy_core::record::Record;

use crate::net::cluster::RecordWrite;
use crate::services::approver::machine::backoff::Backoff;
use crate::services::approver::machine::timers::Timers;
use crate::services::approver::machine::{Action, Failure, Now};

/// Few beside the approvals, which must not wait for these.
const AT_ONCE: usize = 8;
/// A damaged record needs a person.
const TRY_A_REFUSED_ONE_AFTER: Duration = Duration::from_secs(60);

type Node = Arc<str>;

#[derive(Default)]
pub struct Records {
    due: HashMap<Node, Record>,
    /// The nodes of `due` that are neither busy nor refused.
    queue: VecDeque<Node>,
    busy: HashMap<Node, Record>,
    refused: Timers<Duration>,
    backoff: Backoff,
    is_unavailable: bool,
    /// For how long a pass tries again after the last failure.
    retry_limit: Duration,
}

impl Records {
    pub fn add(&mut self, record: Record) {
        let node = Node::from(record.node());
        match self.due.get_mut(&node) {
            Some(due) => due.merge(record),
            None => {
                if !self.busy.contains_key(&node) {
                    self.queue.push_back(node.clone());
                }
                self.due.insert(node, record);
            }
        }
    }

    /// Answer it with `finish`.
    pub fn start(&mut self, now: Now) -> Option<Action> {
        while let Some(node) = self.refused.pop_due(now.uptime) {
            self.queue.push_back(node);
        }
        if !self.backoff.allows(self.busy.len(), AT_ONCE, now) {
            return None;
        }
        loop {
            let (node, record) = self.due.remove_entry(&self.queue.pop_front()?)?;
            if let Some(record) = record.unexpired(now.clock) {
                self.busy.insert(node, record.clone());
                return Some(Action::WriteRecord(record));
            }
        }
    }

    /// Returns the line to log. A spell of failures has one.
    pub fn finish(&mut self, node: &str, outcome: Result<RecordWrite, Failure>, now: Now) -> Option<Action> {
        let (node, mut record) = self.busy.remove_entry(node)?;
        let (cause, retry_after) = match outcome {
            Ok(RecordWrite::Done) => {
                self.backoff.reset();
                self.is_unavailable = false;
                if self.due.contains_key(&node) {
                    self.queue.push_back(node);
                }
                return None;
            }
            Ok(RecordWrite::Refused(why)) => {
                if let Some(more) = self.due.remove(&node) {
                    record.merge(more);
                }
                self.refused.set(&node, now.uptime + TRY_A_REFUSED_ONE_AFTER);
                self.due.insert(node, record);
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
        if let Some(more) = self.due.remove(&node) {
            record.merge(more);
        }
        self.add(record);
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
        if self.is_unavailable { 0 } else { self.due.len() + self.busy.len() }
    }
}
