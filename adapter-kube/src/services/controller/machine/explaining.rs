//! The Events that make `oc describe csr` say why a CSR waits. They are written one at a time, so
//! that a flood of bad CSRs takes little from the good ones.

use std::time::Duration;

use policy_core::Decision;

use super::fair_queue::FairQueue;
use super::pending::Tracked;
use super::{Action, Failure, Machine, Now, pause};

/// Another approver gets this long before a CSR counts as staying pending.
const DELAY: Duration = Duration::from_secs(1);
/// An Event lasts an hour, and a pending CSR a day.
const RENEW_AFTER: Duration = Duration::from_secs(30 * 60);
/// Stands for a CSR that is waiting for its turn.
const QUEUED: Duration = Duration::MAX;

#[derive(Default)]
pub(super) struct Explaining {
    queue: FairQueue,
    busy: bool,
    failures: u32,
    paused_until: Duration,
}

impl Tracked {
    pub fn explain_soon(&mut self, now: Now) {
        self.explain_by(now.uptime + DELAY);
    }

    fn explain_by(&mut self, time: Duration) {
        if self.explain_at != Some(QUEUED) {
            self.explain_at = Some(self.explain_at.map_or(time, |planned| planned.min(time)));
        }
    }
}

impl Machine {
    pub(super) fn queue_explanations(&mut self, now: Now) {
        let is_due = |tracked: &Tracked| {
            !self.write_mode.dry_run && tracked.explain_at.is_some_and(|at| at <= now.uptime)
        };
        let mut due: Vec<_> = self.csrs.iter_mut().filter(|(_, tracked)| is_due(tracked)).collect();
        due.sort_unstable_by_key(|(uid, _)| *uid);
        for (uid, tracked) in due {
            tracked.explain_at = Some(QUEUED);
            self.explaining.queue.push(tracked.requester, uid);
        }
    }

    /// Tells whether there may be more to start.
    pub(super) fn start_explanation(&mut self, now: Now) -> bool {
        let is_free = !self.explaining.busy && self.explaining.paused_until <= now.uptime;
        let Some(uid) = is_free.then(|| self.explaining.queue.pop()).flatten() else { return false };
        let Some(((_, verdict), tracked)) = self.cached_verdict(&uid, now).zip(self.csrs.get_mut(&uid))
        else {
            return true;
        };
        let waits = |decision| matches!(decision, Decision::Reject | Decision::Defer);
        tracked.explain_at = None;
        if waits(verdict.decision()) {
            self.explaining.busy = true;
            self.out.push_back(Action::Explain { uid, verdict });
        } else if tracked.reported.is_some_and(|(decision, _)| waits(decision)) {
            // A fresh read found what the cache has yet to hear of.
            tracked.explain_soon(now);
        }
        true
    }

    pub(super) fn explained(&mut self, uid: &str, outcome: Result<(), Failure>, now: Now) {
        let explaining = &mut self.explaining;
        explaining.busy = false;
        let again = match outcome {
            Ok(()) => {
                explaining.failures = 0;
                RENEW_AFTER
            }
            Err(failure) => {
                if explaining.failures == 0 {
                    let line = format!(
                        "Events cannot be recorded, so for now reasons show only in this log: {}",
                        failure.line
                    );
                    self.out.push_back(Action::Warn(line));
                }
                explaining.failures = explaining.failures.saturating_add(1);
                explaining.paused_until = now.uptime + pause(explaining.failures);
                Duration::ZERO
            }
        };
        self.csrs.get_mut(uid).into_iter().for_each(|tracked| tracked.explain_by(now.uptime + again));
    }
}
