//! The CSRs that are read once more before the process ends, for as long as the time lasts.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use super::{Action, Now, Uid};

pub struct LastReads {
    /// Each CSR's uid and name.
    queue: VecDeque<(Uid, String)>,
    busy: HashMap<Uid, String>,
    at_once: usize,
    paused_until: Duration,
    deadline: Duration,
}

impl LastReads {
    pub fn new(csrs: Vec<(Uid, String)>, at_once: usize, deadline: Duration) -> Self {
        Self { queue: csrs.into(), busy: HashMap::new(), at_once, paused_until: Duration::ZERO, deadline }
    }

    pub fn is_over(&self, now: Now) -> bool {
        (self.queue.is_empty() && self.busy.is_empty()) || self.deadline <= now.uptime
    }

    pub fn start(&mut self, now: Now) -> Option<Action> {
        if self.busy.len() == self.at_once || now.uptime < self.paused_until {
            return None;
        }
        let (uid, name) = self.queue.pop_front()?;
        self.busy.insert(uid.clone(), name.clone());
        Some(Action::ReadCsr { uid, name })
    }

    pub fn finish(&mut self, uid: &str) {
        self.busy.remove(uid);
    }

    /// Has this CSR read again first, after a short pause.
    pub fn repeat(&mut self, uid: &str, now: Now) {
        if let Some(csr) = self.busy.remove_entry(uid) {
            self.queue.push_front(csr);
            self.paused_until = now.uptime + Duration::from_millis(50);
        }
    }
}
