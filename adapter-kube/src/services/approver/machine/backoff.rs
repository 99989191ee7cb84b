//! When to call again after a failure.

use std::time::Duration;

use super::Now;
use crate::net::cluster::pause;

/// The failures in a row of one call, or of one kind of call.
#[derive(Clone, Copy, Default)]
pub struct Backoff {
    failures: u32,
    first_failure: Option<Duration>,
    until: Duration,
}

impl Backoff {
    /// Counts one more, and returns when to try again. Calls that were under way together count once.
    ///
    /// The pause comes on top of `retry_after`, for which every kind of write waits. So one kind
    /// that is always refused leaves the others a turn.
    pub fn fail(&mut self, retry_after: Duration, now: Now) -> Duration {
        if !self.is_paused(now) {
            self.failures = self.failures.saturating_add(1);
        }
        self.first_failure.get_or_insert(now.uptime);
        self.until = self.until.max(now.uptime + retry_after + pause(self.failures));
        self.until
    }

    pub fn reset(&mut self) {
        *self = Self::default();
    }

    pub fn is_failing(self) -> bool {
        self.first_failure.is_some()
    }

    pub fn is_paused(self, now: Now) -> bool {
        now.uptime < self.until
    }

    /// Whether another call may start beside the `busy` ones. While calls fail, one is tried at a time.
    pub fn allows(self, busy: usize, at_once: usize, now: Now) -> bool {
        !self.is_paused(now) && busy < if self.is_failing() { 1 } else { at_once }
    }

    /// Whether calls have been failing for this long.
    pub fn has_lasted(self, time: Duration, now: Now) -> bool {
        self.first_failure.is_some_and(|first| now.uptime - first >= time)
    }
}

/// The API server's `Retry-After`. It is about this client, so it holds back every kind of write.
#[derive(Default)]
pub struct Hold {
    until: Duration,
    /// The first that came since a write succeeded.
    since: Option<Duration>,
}

impl Hold {
    pub fn note(&mut self, retry_after: Duration, now: Now) {
        self.until = self.until.max(now.uptime + retry_after);
        self.since.get_or_insert(now.uptime);
    }

    pub fn note_success(&mut self) {
        self.since = None;
    }

    /// When it ends, if it is on.
    pub fn until(&self, now: Now) -> Option<Duration> {
        (now.uptime < self.until).then_some(self.until)
    }

    pub fn has_lasted(&self, time: Duration, now: Now) -> bool {
        self.since.is_some_and(|since| now.uptime - since >= time)
    }
}
