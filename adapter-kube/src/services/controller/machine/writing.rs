//! Approvals and denials: judged again at the last moment, written in turn, and tried again gently.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use policy_core::{Decision, Facts, Node, Verdict};

use super::fair_queue::FairQueue;
use super::pending::{State, Tracked};
use super::{Action, Failure, Machine, Now, Uid, pause};
use crate::net::cluster::{CONCURRENCY, Csr};
use crate::shared::record::AuditEntry;

/// After this many failures in a row, a signer's CSRs are tried again one at a time.
const FAILURES_TO_BRAKE: u32 = 5;
const PROBE_EVERY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Writing {
    queue: FairQueue,
    busy: usize,
    /// The signers whose last write failed.
    brakes: BTreeMap<&'static str, Brake>,
}

#[derive(Default)]
struct Brake {
    failures: u32,
    last: Option<Failure>,
    next_probe: Duration,
}

impl Writing {
    pub fn queue(&mut self, uid: &str, tracked: &mut Tracked) {
        tracked.state = State::Queued;
        self.queue.push(tracked.requester, uid);
    }

    /// Why writes keep failing, if they do.
    pub fn trouble(&self) -> Option<&Failure> {
        self.brakes.values().find(|brake| brake.failures >= FAILURES_TO_BRAKE)?.last.as_ref()
    }
}

impl Machine {
    pub fn is_writing(&self) -> bool {
        self.writing.busy > 0
    }

    /// Tells whether there may be more to start.
    pub(super) fn start_write(&mut self, now: Now) -> bool {
        let Some(uid) = (self.writing.busy < CONCURRENCY).then(|| self.writing.queue.pop()).flatten() else {
            return false;
        };
        let Some(tracked) = self.csrs.get_mut(&uid).filter(|tracked| tracked.state == State::Queued) else {
            return true;
        };
        // One CSR's failure says little about the next, unless a missing permission explains it.
        if self.writing.brakes.contains_key(tracked.signer) && self.health.cannot_write(tracked.signer) {
            tracked.state = State::PausedUntil(now.uptime);
        } else {
            self.begin(uid, now);
        }
        true
    }

    fn begin(&mut self, uid: Uid, now: Now) {
        let Some((csr, verdict)) = self.cached_verdict(&uid, now) else { return };
        if !self.weigh(&csr, &verdict, now) {
            return self.set_state(&uid, State::Waiting);
        }
        self.set_state(&uid, State::Busy);
        self.writing.busy += 1;
        match self.spec.policy.needs_node(&csr.request).filter(|_| verdict.decision() == Decision::Approve) {
            Some(name) => self.out.push_back(Action::ReadNode { uid, name }),
            None => self.write(csr, verdict),
        }
    }

    fn write(&mut self, csr: Csr, verdict: Verdict) {
        let entry = AuditEntry::new(&csr.request, verdict, &self.spec);
        self.out.push_back(Action::Write(csr, entry));
    }

    pub(super) fn node_read(&mut self, uid: &str, node: Result<Option<Node>, Failure>, now: Now) {
        let facts = match node {
            Ok(node) => Facts::default().with_time(now.clock).with_nodes(node),
            Err(failure) => return self.not_written(uid, Some(failure), now),
        };
        let undecided = self.csrs.get(uid).filter(|tracked| tracked.decided.is_none());
        if let Some(csr) = undecided.and_then(|tracked| tracked.csr(uid)) {
            let verdict = self.ledger.evaluate(&csr.request, &facts);
            if self.weigh(&csr, &verdict, now) && !self.stopped {
                let approves = verdict.decision() == Decision::Approve;
                let Some(until) = approves.then(|| self.wait_for_marks(uid, now)).flatten() else {
                    return self.write(csr, verdict);
                };
                // The Node is read again afterwards.
                self.writing.busy -= 1;
                return self.set_state(uid, State::PausedUntil(until));
            }
        }
        // The cache has the pause to catch up.
        self.not_written(uid, None, now);
    }

    pub(super) fn written(&mut self, entry: AuditEntry, outcome: Result<bool, Failure>, now: Now) {
        if !matches!(outcome, Ok(true)) {
            let uid = entry.uid.clone();
            if outcome.as_ref().is_err_and(|failure| failure.may_have_landed) {
                self.unanswered.add(entry);
            }
            return self.not_written(&uid, outcome.err(), now);
        }
        self.writing.busy -= 1;
        let Some(tracked) = self.csrs.remove(&entry.uid) else { return };
        self.writing.brakes.remove(tracked.signer);
        self.record_ours(tracked.signer, entry, now.uptime - tracked.first_seen, now);
    }

    fn not_written(&mut self, uid: &str, failure: Option<Failure>, now: Now) {
        self.writing.busy -= 1;
        if let Some(csr) = self.csrs.get_mut(uid).and_then(|tracked| tracked.decided.take()) {
            self.attribute(&csr, now);
            return drop(self.csrs.remove(uid));
        }
        let Some(tracked) = self.csrs.get_mut(uid) else { return };
        tracked.failures = tracked.failures.saturating_add(1);
        tracked.state = State::PausedUntil(now.uptime + pause(tracked.failures));
        // If it has ended, the feed has said so or soon will. Until then a try costs one call.
        let Some(failure) = failure else { return };
        let brake = self.writing.brakes.entry(tracked.signer).or_default();
        brake.failures = brake.failures.saturating_add(1);
        if brake.failures == 1 {
            self.health.check_soon();
            self.out.extend(
                self.health
                    .is_quiet()
                    .then(|| Action::Warn(format!("it will be tried again: {}", failure.line))),
            );
        }
        brake.last = Some(failure);
    }

    fn set_state(&mut self, uid: &str, state: State) {
        self.csrs.get_mut(uid).into_iter().for_each(|tracked| tracked.state = state);
    }

    /// A permission that has come back is worth a try at once.
    pub(super) fn permissions_changed(&mut self, now: Now) {
        self.writing.brakes.retain(|signer, _| self.health.cannot_write(signer));
        for tracked in self.csrs.values_mut().filter(|tracked| matches!(tracked.state, State::PausedUntil(_)))
        {
            tracked.state = State::PausedUntil(now.uptime);
        }
    }

    pub(super) fn end_pauses(&mut self, now: Now) {
        // What ended in mid-write goes now, unless it is only missing from a list under way.
        self.csrs.retain(|_, t| t.present || t.state == State::Busy || self.health.is_listing(t.signer));
        let unconfirmed = self.unanswered.give_up(|uid| !self.csrs.contains_key(uid));
        self.out.extend(unconfirmed.into_iter().map(Action::RecordUnconfirmed));
        let (mut due, mut unsettled) = (Vec::new(), BTreeSet::new());
        for (uid, tracked) in self.csrs.iter().filter(|(_, tracked)| tracked.state != State::Waiting) {
            unsettled.insert(tracked.signer);
            if let State::PausedUntil(until) = tracked.state
                && until <= now.uptime
            {
                due.push((until, uid.clone()));
            }
        }
        self.writing.brakes.retain(|signer, _| unsettled.contains(signer));

        due.sort_unstable();
        for (_, uid) in due {
            let Some(tracked) = self.csrs.get_mut(&uid) else { continue };
            match self.writing.brakes.get_mut(tracked.signer) {
                Some(brake)
                    if brake.failures >= FAILURES_TO_BRAKE || self.health.cannot_write(tracked.signer) =>
                {
                    if brake.next_probe <= now.uptime && self.writing.busy < CONCURRENCY {
                        brake.next_probe = now.uptime + PROBE_EVERY;
                        self.begin(uid, now);
                    }
                }
                _ => self.writing.queue(&uid, tracked),
            }
        }
    }
}
