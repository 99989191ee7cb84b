//! Whose turn it is to be approved or denied, and when a failed write is tried again.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::Duration;

use super::pending::Origin;
use crate::net::cluster::CONCURRENCY;
use crate::services::approver::machine::backoff::Backoff;
use crate::services::approver::machine::fair_queue::FairQueue;
use crate::services::approver::machine::timers::Timers;
use crate::services::approver::machine::{Failure, Now, Uid};

/// After this many failures in a row, a signer's CSRs are tried again one at a time.
const FAILURES_TO_THROTTLE: u32 = 5;
const PROBE_EVERY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Writes {
    jobs: HashMap<Uid, Job>,
    /// These go before the queue.
    probes: VecDeque<Uid>,
    queue: FairQueue,
    pauses: Timers<Duration>,
    awaiting_the_spec: Vec<Uid>,
    busy: usize,
    /// The last answer had a `Retry-After`, so one write is tried at a time.
    was_told_to_wait: bool,
    signers: BTreeMap<&'static str, Signer>,
}

/// One CSR that is to be written.
#[derive(Clone, Copy)]
pub struct Job {
    pub origin: Origin,
    pub backoff: Backoff,
    /// The CSR is to be read again before the next attempt.
    pub reads_first: bool,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Queued,
    /// It or its Node is being read, or it is being written.
    Busy,
    Paused,
    /// It waits until its signer's writes succeed again.
    Throttled,
    /// It waits until the spec is confirmed.
    AwaitingTheSpec,
}

#[derive(Default)]
struct Signer {
    jobs: usize,
    lacks_permission: bool,
    failures: u32,
    last_failure: Option<Failure>,
    throttled: VecDeque<Uid>,
    next_probe: Duration,
}

impl Signer {
    /// One CSR's failure says little about the next, unless a missing permission explains it.
    fn throttles_first_tries(&self) -> bool {
        self.failures > 0 && self.lacks_permission
    }

    fn throttles_retries(&self) -> bool {
        self.failures >= FAILURES_TO_THROTTLE || self.throttles_first_tries()
    }
}

impl Writes {
    pub fn len(&self) -> usize {
        self.jobs.len()
    }

    pub fn is_any_busy(&self) -> bool {
        self.busy > 0
    }

    pub fn is_busy(&self, uid: &str) -> bool {
        self.jobs.get(uid).is_some_and(|job| job.state == State::Busy)
    }

    pub fn job(&self, uid: &str) -> Option<Job> {
        self.jobs.get(uid).copied()
    }

    /// Queues this CSR, unless it has a job already.
    pub fn add(&mut self, uid: &Uid, origin: Origin) {
        self.insert(
            uid,
            Job { origin, backoff: Backoff::default(), reads_first: false, state: State::Queued },
        );
    }

    /// The next job, which is busy until it is finished, paused or queued again.
    pub fn start(&mut self) -> Option<(Uid, Job)> {
        while self.busy < if self.was_told_to_wait { 1 } else { CONCURRENCY } {
            let is_a_probe = !self.probes.is_empty();
            let uid = self.probes.pop_front().or_else(|| self.queue.pop())?;
            let Some(job) = self.job(&uid).filter(|job| job.state == State::Queued) else { continue };
            if !is_a_probe && self.signer(job.origin.signer).throttles_first_tries() {
                self.set_state(&uid, State::Throttled);
            } else {
                self.set_state(&uid, State::Busy);
                return Some((uid, job));
            }
        }
        None
    }

    /// Drops a job that is not busy. A busy one must get its answer first.
    pub fn cancel(&mut self, uid: &str) {
        if !self.is_busy(uid) {
            self.finish(uid);
        }
    }

    pub fn finish(&mut self, uid: &str) -> Option<Job> {
        let job = self.jobs.remove(uid)?;
        self.busy -= usize::from(job.state == State::Busy);
        self.pauses.cancel(uid);
        let signer = self.signer(job.origin.signer);
        signer.jobs -= 1;
        if signer.jobs == 0 {
            signer.failures = 0;
            signer.throttled.clear();
        }
        Some(job)
    }

    /// Queues a job again whose CSR has just been read. If that was made anew under the same name,
    /// the new CSR inherits the failures, so that a pass still ends.
    pub fn refresh(&mut self, uid: &str, new_uid: &Uid) {
        if let Some(job) = self.finish(uid) {
            self.insert(new_uid, Job { reads_first: false, state: State::Queued, ..job });
        }
    }

    pub fn pause(&mut self, uid: &Uid, until: Duration) {
        self.set_state(uid, State::Paused);
        self.pauses.set(uid, until);
    }

    pub fn await_the_spec(&mut self, uid: &Uid) {
        self.set_state(uid, State::AwaitingTheSpec);
    }

    /// Whether a job is under way, or waits for the spec.
    pub fn need_the_spec(&self) -> bool {
        self.is_any_busy() || !self.awaiting_the_spec.is_empty()
    }

    pub fn note_spec_confirmed(&mut self) {
        for uid in std::mem::take(&mut self.awaiting_the_spec) {
            if self.job(&uid).is_some_and(|job| job.state == State::AwaitingTheSpec) {
                self.set_state(&uid, State::Queued);
            }
        }
    }

    pub fn retry_later(&mut self, uid: &Uid, retry_after: Duration, now: Now) {
        self.was_told_to_wait = !retry_after.is_zero();
        let Some(job) = self.jobs.get_mut(uid) else { return };
        let until = job.backoff.fail(retry_after, now);
        self.pause(uid, until);
    }

    pub fn read_first(&mut self, uid: &str) {
        if let Some(job) = self.jobs.get_mut(uid) {
            job.reads_first = true;
        }
    }

    /// Ends a job's wait early.
    pub fn resume(&mut self, uid: &Uid) {
        if self.job(uid).is_some_and(|job| matches!(job.state, State::Paused | State::Throttled)) {
            self.set_state(uid, State::Queued);
        }
    }

    pub fn note_success(&mut self, signer: &'static str) {
        self.was_told_to_wait = false;
        self.signer(signer).failures = 0;
    }

    /// Returns how many of this signer's writes have now failed in a row.
    pub fn note_failure(&mut self, signer: &'static str, failure: Failure) -> u32 {
        let signer = self.signer(signer);
        signer.failures = signer.failures.saturating_add(1);
        signer.last_failure = Some(failure);
        signer.failures
    }

    /// A permission that has come back is worth a try at once.
    pub fn set_lacks_permission(&mut self, name: &'static str, lacks_permission: bool) {
        let signer = self.signer(name);
        if signer.lacks_permission && !lacks_permission {
            signer.failures = 0;
        }
        signer.lacks_permission = lacks_permission;
    }

    /// Why writes keep failing, if they do.
    pub fn lasting_failure(&self) -> Option<&Failure> {
        self.signers.values().find(|signer| signer.failures >= FAILURES_TO_THROTTLE)?.last_failure.as_ref()
    }

    pub fn tick(&mut self, now: Now) {
        // Those whose pause has ended wait behind those that are throttled already.
        while let Some(uid) = self.pauses.pop_due(now.uptime) {
            self.set_state(&uid, State::Throttled);
        }
        for signer in self.signers.values_mut() {
            while !signer.throttles_retries() || signer.next_probe <= now.uptime {
                let Some(uid) = signer.throttled.pop_front() else { break };
                let Some(job) = self.jobs.get_mut(&uid).filter(|job| job.state == State::Throttled) else {
                    continue;
                };
                job.state = State::Queued;
                if signer.throttles_retries() {
                    signer.next_probe = now.uptime + PROBE_EVERY;
                    self.probes.push_back(uid);
                } else {
                    self.queue.push(job.origin.requester, &uid);
                }
            }
        }
    }

    fn insert(&mut self, uid: &Uid, job: Job) {
        if !self.jobs.contains_key(uid) {
            self.signer(job.origin.signer).jobs += 1;
            self.queue.push(job.origin.requester, uid);
            self.jobs.insert(uid.clone(), job);
        }
    }

    fn set_state(&mut self, uid: &Uid, state: State) {
        let Some(job) = self.jobs.get_mut(uid) else { return };
        let origin = job.origin;
        match std::mem::replace(&mut job.state, state) {
            State::Busy => self.busy -= 1,
            State::Paused => self.pauses.cancel(uid),
            State::Queued | State::Throttled | State::AwaitingTheSpec => {}
        }
        match state {
            State::Busy => self.busy += 1,
            State::Queued => self.queue.push(origin.requester, uid),
            State::Throttled => self.signer(origin.signer).throttled.push_back(uid.clone()),
            State::AwaitingTheSpec => self.awaiting_the_spec.push(uid.clone()),
            State::Paused => {}
        }
    }

    fn signer(&mut self, name: &'static str) -> &mut Signer {
        self.signers.entry(name).or_default()
    }
}
