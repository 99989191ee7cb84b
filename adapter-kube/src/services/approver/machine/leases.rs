//! When to read the Leases of nodes for which a request to join waits.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use super::timers::Timers;
use super::{Action, Now};

/// A running kubelet renews its Lease every 10 s, so one read shows whether it runs.
const READ_AFTER: Duration = Duration::from_secs(15);
/// Reads start only on a tick, so this also bounds their rate.
const AT_ONCE: usize = 16;

#[derive(Default)]
pub struct Leases {
    due: Timers<Duration>,
    busy: HashSet<Arc<str>>,
}

impl Leases {
    pub fn read_soon(&mut self, node: &str, now: Now) {
        if self.due.get(node).is_none() && !self.busy.contains(node) {
            self.due.set(&node.into(), now.uptime + READ_AFTER);
        }
    }

    pub fn tick(&mut self, now: Now) -> Vec<Action> {
        let mut reads = Vec::new();
        while self.busy.len() < AT_ONCE
            && let Some(node) = self.due.pop_due(now.uptime)
        {
            reads.push(Action::ReadLease(node.to_string()));
            self.busy.insert(node);
        }
        reads
    }

    pub fn finish(&mut self, node: &str) {
        self.busy.remove(node);
    }
}
