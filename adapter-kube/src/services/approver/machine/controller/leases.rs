//! When to read the Leases of nodes for which a request to join waits, and when to forget them.
//!
//! Nothing tells us that a Lease was deleted. So each one in the cache is soon read again, or dropped.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use crate::services::approver::machine::backoff::Backoff;
use crate::services::approver::machine::timers::Timers;
use crate::services::approver::machine::{Failure, Now};

/// A running kubelet renews its Lease every 10 s, so one read shows whether it runs.
/// Source: Kubernetes' `pkg/kubelet/kubelet.go`.
const READ_AFTER: Duration = Duration::from_secs(15);
/// Reads start only on a tick, so this also bounds their rate.
const AT_ONCE: usize = 16;

#[derive(Default)]
pub struct Leases {
    due: Timers<Duration>,
    /// Those that a verdict has asked for since their last read began.
    wanted: HashSet<Arc<str>>,
    busy: HashSet<Arc<str>>,
    backoff: Backoff,
}

/// What to do about the Lease of the node with this name.
pub enum Due {
    Read(Arc<str>),
    Forget(Arc<str>),
}

impl Leases {
    pub fn read_soon(&mut self, node: &str, now: Now) {
        self.wanted.insert(node.into());
        self.due.set_by(&node.into(), now.uptime + READ_AFTER);
    }

    /// Call it for each read whose result goes into the cache.
    pub fn note_read(&mut self, node: &str, failure: Option<&Failure>, now: Now) {
        match failure {
            Some(failure) => {
                let time = self.backoff.fail(failure.retry_after, now);
                self.due.set_by(&node.into(), time);
            }
            None => {
                self.backoff.reset();
                self.due.set_by(&node.into(), now.uptime + READ_AFTER);
            }
        }
    }

    /// Answer a read with `finish`.
    pub fn next(&mut self, now: Now) -> Option<Due> {
        while self.backoff.allows(self.busy.len(), AT_ONCE, now) {
            let node = self.due.pop_due(now.uptime)?;
            if self.busy.contains(&node) {
                continue;
            }
            if !self.wanted.remove(&node) {
                return Some(Due::Forget(node));
            }
            self.busy.insert(node.clone());
            return Some(Due::Read(node));
        }
        None
    }

    pub fn finish(&mut self, node: &str) {
        self.busy.remove(node);
    }
}
