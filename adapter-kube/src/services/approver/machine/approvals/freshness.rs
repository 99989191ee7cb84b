//! Whether the API server has lately confirmed the spec in force. A watch proves nothing: one that is
//! cut off, or whose process was paused, looks the same as one with no news.

use std::time::Duration;

use crate::net::cluster::CALL_TIMEOUT;
use crate::services::approver::machine::backoff::Backoff;
use crate::services::approver::machine::{Failure, Now};

const FRESH_FOR: Duration = Duration::from_secs(5);
/// Early enough that a backlog never waits for the next read.
const READ_AGAIN_AFTER: Duration = Duration::from_secs(3);
/// Ticks come several times a second, so a longer gap means that this process did not run.
const PAUSE: Duration = Duration::from_secs(2);
const NOT_READY_AFTER: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Freshness {
    last_ran: Option<Now>,
    reading: Option<Read>,
    /// The last read that showed the spec in force, and when it ended.
    confirmed: Option<(Read, Now)>,
    backoff: Backoff,
    lasting_failure: Option<Failure>,
}

#[derive(Clone, Copy)]
struct Read {
    began: Now,
    /// This process has been paused since it began.
    was_interrupted: bool,
    /// The watch brought another spec while it was under way, and either may be the newer.
    was_overtaken: bool,
}

impl Freshness {
    /// Call it whenever the machine runs.
    pub fn note_time(&mut self, now: Now) {
        if self.last_ran.replace(now).is_some_and(|last| now.since(last) > PAUSE) {
            for read in self.reading.iter_mut().chain(self.confirmed.as_mut().map(|(read, _)| read)) {
                read.was_interrupted = true;
            }
        }
    }

    pub fn note_another_spec(&mut self) {
        self.confirmed = None;
        if let Some(read) = &mut self.reading {
            read.was_overtaken = true;
        }
    }

    /// Whether a CSR that was first seen at this uptime may be decided now.
    pub fn covers(&self, first_seen: Duration, now: Now) -> bool {
        let Some((read, ended)) = self.confirmed else { return false };
        // On a slow API server every read is old when it ends. The last counts until the next can have ended.
        let is_the_best_there_is = !read.was_interrupted && now.since(ended) <= CALL_TIMEOUT;
        now.since(read.began) <= FRESH_FOR || (read.began.uptime >= first_seen && is_the_best_there_is)
    }

    /// Whether to read the spec now. After a failure it is read with no work too, so that readiness comes back.
    pub fn starts_read(&mut self, has_work: bool, now: Now) -> bool {
        let is_old = self.confirmed.is_none_or(|(read, _)| now.since(read.began) >= READ_AGAIN_AFTER);
        let is_wanted = is_old && (has_work || self.backoff.is_failing());
        if !is_wanted || self.reading.is_some() || self.backoff.is_paused(now) {
            return false;
        }
        self.reading = Some(Read { began: now, was_interrupted: false, was_overtaken: false });
        true
    }

    /// Returns whether the spec that was read is to be in force.
    pub fn finish(&mut self, is_in_force: bool, now: Now) -> bool {
        self.backoff.reset();
        self.lasting_failure = None;
        match self.reading.take() {
            Some(read) if is_in_force || !read.was_overtaken => {
                self.confirmed = Some((read, now));
                true
            }
            _ => false,
        }
    }

    /// Returns whether the failures have lasted as long as a pass tries.
    pub fn fail(&mut self, failure: &Failure, now: Now) -> bool {
        (self.reading, self.confirmed) = (None, None);
        self.backoff.fail(failure.retry_after, now);
        if self.backoff.has_lasted(NOT_READY_AFTER, now) {
            self.lasting_failure = Some(failure.clone());
        }
        self.backoff.has_lasted(failure.retry_limit, now)
    }

    pub fn lasting_failure(&self) -> Option<&Failure> {
        self.lasting_failure.as_ref()
    }
}
