//! The Events that make `oc describe csr` say why a CSR waits. They are written one at a time, so
//! that a flood of bad CSRs takes little from the good ones.

use std::collections::HashSet;
use std::time::Duration;

use crate::services::approver::machine::approvals::Pending;
use crate::services::approver::machine::backoff::Backoff;
use crate::services::approver::machine::fair_queue::FairQueue;
use crate::services::approver::machine::timers::Timers;
use crate::services::approver::machine::{Action, Failure, Now, Uid};

/// Another approver gets this long before a CSR counts as staying pending.
const DELAY: Duration = Duration::from_secs(1);
/// An Event lasts an hour, and a pending CSR a day.
const RENEW_AFTER: Duration = Duration::from_secs(30 * 60);

#[derive(Default)]
pub struct Events {
    planned: Timers<Duration>,
    queue: FairQueue,
    queued: HashSet<Uid>,
    /// The CSR whose Event is being written.
    busy: Option<Uid>,
    backoff: Backoff,
}

impl Events {
    pub fn explain_soon(&mut self, uid: &Uid, now: Now) {
        self.explain_by(uid, now.uptime + DELAY);
    }

    fn explain_by(&mut self, uid: &Uid, time: Duration) {
        if !self.queued.contains(uid) {
            self.planned.set_by(uid, time);
        }
    }

    pub fn cancel(&mut self, uid: &str) {
        self.planned.cancel(uid);
    }

    pub fn tick(&mut self, pending: &Pending, now: Now) {
        while let Some(uid) = self.planned.pop_due(now.uptime) {
            if let Some(origin) = pending.origin(&uid) {
                self.queue.push(origin.requester, &uid);
                self.queued.insert(uid);
            }
        }
    }

    /// The CSR whose turn it is. If it still needs an Event, call `start`.
    pub fn next(&mut self, now: Now) -> Option<Uid> {
        if self.busy.is_some() || self.backoff.is_paused(now) {
            return None;
        }
        let uid = self.queue.pop()?;
        self.queued.remove(&uid);
        Some(uid)
    }

    pub fn start(&mut self, uid: &Uid) {
        self.busy = Some(uid.clone());
    }

    /// Returns a warning for the first failure in a row.
    pub fn finish(&mut self, outcome: Result<(), Failure>, now: Now) -> Option<Action> {
        let uid = self.busy.take()?;
        let Err(failure) = outcome else {
            self.backoff.reset();
            self.explain_by(&uid, now.uptime + RENEW_AFTER);
            return None;
        };
        let is_the_first = !self.backoff.is_failing();
        self.backoff.fail(failure.retry_after, now);
        self.explain_by(&uid, now.uptime);
        let line =
            format!("Events cannot be recorded, so for now reasons show only in this log: {}", failure.line);
        is_the_first.then_some(Action::Warn(line))
    }
}
