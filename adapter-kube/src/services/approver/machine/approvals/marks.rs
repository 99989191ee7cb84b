//! The annotations that keep requests superseded or stale. An approval waits a little for its node's.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use policy_core::watch::Mark;

use crate::services::approver::machine::backoff::Backoff;
use crate::services::approver::machine::fair_queue::{FairQueue, digest};
use crate::services::approver::machine::timers::Timers;
use crate::services::approver::machine::{Failure, Now, Uid};

/// Few enough that a flood of requests to mark leaves room for approvals.
const AT_ONCE: usize = 16;
const MAX_WAIT: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Marks {
    due: HashMap<Uid, (Mark, Backoff)>,
    by_node: HashMap<String, NodeMarks>,
    queue: FairQueue,
    pauses: Timers<Duration>,
    busy: usize,
    /// Of all marks. Each also has its own, for a failure that is only its own.
    backoff: Backoff,
}

#[derive(Default)]
struct NodeMarks {
    due: usize,
    /// The approvals that wait, and until when.
    waiting: BTreeMap<Uid, Duration>,
}

impl Marks {
    pub fn is_empty(&self) -> bool {
        self.due.is_empty()
    }

    pub fn is_any_failing(&self) -> bool {
        self.due.values().any(|(_, backoff)| backoff.is_failing())
    }

    pub fn get(&self, uid: &str) -> Option<&(Mark, Backoff)> {
        self.due.get(uid)
    }

    /// Whether no mark at all has been written for this long.
    pub fn have_failed_for(&self, time: Duration, now: Now) -> bool {
        self.backoff.has_lasted(time, now)
    }

    pub fn add(&mut self, mark: Mark) {
        let uid = Uid::from(&*mark.uid);
        if !self.due.contains_key(&uid) {
            self.by_node.entry(mark.node.clone()).or_default().due += 1;
            self.queue.push(digest(&mark.node), &uid);
            self.due.insert(uid, (mark, Backoff::default()));
        }
    }

    /// If this approval must still wait for its node's marks, returns until when.
    pub fn wait(&mut self, node: &str, uid: &Uid, now: Now) -> Option<Duration> {
        let until = *self.by_node.get_mut(node)?.waiting.entry(uid.clone()).or_insert(now.uptime + MAX_WAIT);
        (now.uptime < until).then_some(until)
    }

    /// The next mark to write. Answer it with `finish` or `retry_later`.
    pub fn start(&mut self, now: Now) -> Option<Mark> {
        if !self.backoff.allows(self.busy, AT_ONCE, now) {
            return None;
        }
        let (mark, _) = self.due.get(&self.queue.pop()?)?;
        self.busy += 1;
        Some(mark.clone())
    }

    pub fn finish(&mut self) {
        self.busy -= 1;
    }

    /// Returns the approvals that need wait no longer.
    pub fn remove(&mut self, uid: &str) -> Vec<Uid> {
        self.backoff.reset();
        self.pauses.cancel(uid);
        let Some((mark, _)) = self.due.remove(uid) else { return Vec::new() };
        match self.by_node.get_mut(&mark.node) {
            Some(node) if node.due > 1 => {
                node.due -= 1;
                Vec::new()
            }
            _ => self.by_node.remove(&mark.node).unwrap_or_default().waiting.into_keys().collect(),
        }
    }

    pub fn retry_later(&mut self, uid: &Uid, failure: &Failure, now: Now) {
        self.busy -= 1;
        self.backoff.fail(failure.retry_after, now);
        if let Some((_, backoff)) = self.due.get_mut(uid) {
            self.pauses.set(uid, backoff.fail(failure.retry_after, now));
        }
    }

    pub fn tick(&mut self, now: Now) {
        while let Some(uid) = self.pauses.pop_due(now.uptime) {
            if let Some((mark, _)) = self.due.get(&uid) {
                self.queue.push(digest(&mark.node), &uid);
            }
        }
    }
}
