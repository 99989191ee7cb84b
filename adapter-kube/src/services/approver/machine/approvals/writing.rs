//! One attempt to approve, deny or mark a CSR: the reads before the write, the write, and its answer.

use std::time::Duration;

use policy_core::watch::{Mark, SIGNERS};
use policy_core::{Decision, Facts, Kind, Lease, Node};

use super::judging::Next;
use super::writes::Job;
use super::{Approvals, Outcome};
use crate::local_io::log::csrs::AuditEntry;
use crate::net::cluster::Written;
use crate::services::approver::machine::{Action, Failure, Now, Uid};

impl Approvals {
    pub(super) fn start_write(&mut self, uid: Uid, job: Job, now: Now) {
        if self.awaits_the_spec(&uid, now) {
            return;
        }
        let Some(csr) = self.pending.csr(&uid) else {
            self.writes.finish(&uid);
            return;
        };
        if job.reads_first {
            return self.actions.push_back(Action::ReadCsr { uid, name: csr.request.name().into() });
        }
        let verdict = self.cached_verdict(&csr, now);
        let next = self.take_cached_verdict(&csr, &verdict);
        let is_a_denial = next == Next::Write && verdict.decision() != Decision::Approve;
        let node = match next {
            Next::ReadNode => verdict.node().map(String::from),
            Next::Write | Next::Nothing => self.spec.policy.needs_node(&csr.request),
        };
        match (next, node) {
            (Next::Write | Next::ReadNode, Some(name)) if !is_a_denial => {
                let with_lease = verdict.kind() == Some(Kind::Bootstrap);
                self.actions.push_back(Action::ReadNode { uid, name, with_lease });
            }
            (Next::Write, _) => {
                let entry = AuditEntry::new(&csr.request, verdict, &self.spec);
                self.actions.push_back(Action::Write(csr, entry));
            }
            (Next::ReadNode | Next::Nothing, _) => {
                self.writes.finish(&uid);
            }
        }
    }

    pub(super) fn node_read(
        &mut self,
        uid: &Uid,
        name: &str,
        found: Result<Option<Node>, Failure>,
        lease: Option<Result<Lease, Failure>>,
        now: Now,
    ) {
        let (csr, found) = match (self.pending.csr(uid), found) {
            (Some(csr), Ok(found)) if self.is_deciding() => (csr, found),
            (_, found) => return self.not_written(uid, found.err(), now),
        };
        if self.awaits_the_spec(uid, now) {
            return;
        }
        let mut facts = Facts::default().with_time(now.clock).with_node(name, found.as_ref());
        if let Some(read) = &lease {
            facts.set_lease(name, self.note_lease(name, read, now));
        }
        let (verdict, marks) = self.ledger.decide(&csr.request, &facts);
        for mark in marks {
            self.mark(mark);
        }
        if let Some(Err(failure)) = lease
            && self.needs_a_read(&csr, &verdict)
        {
            self.report(uid, &verdict, false);
            return self.not_written(uid, Some(failure), now);
        }
        if self.take_verdict(&csr, &verdict) != Next::Write {
            // The cache of Nodes has the pause to catch up.
            return self.not_written(uid, None, now);
        }
        if let Some(until) = self.hold.until(now) {
            return self.writes.pause(uid, until);
        }
        let joins = verdict.kind() == Some(Kind::Bootstrap) && verdict.decision() == Decision::Approve;
        if joins && let Some(until) = self.marks.wait(name, uid, now) {
            // The Node is read again afterwards.
            return self.writes.pause(uid, until);
        }
        let mut entry = AuditEntry::new(&csr.request, verdict, &self.spec);
        if joins && let Some(spec) = &self.spec.without_rejoin {
            entry.needed_rejoin = spec.policy.evaluate(&csr.request, &facts).decision() != Decision::Approve;
        }
        self.actions.push_back(Action::Write(csr, entry));
    }

    pub(super) fn written(&mut self, entry: AuditEntry, outcome: Result<Written, Failure>, now: Now) {
        let uid = entry.uid.clone();
        match outcome {
            Ok(Written::Yes) => {}
            Ok(Written::Conflict) => return self.not_written(&uid, None, now),
            Err(failure) => {
                if failure.may_have_landed {
                    self.unanswered.add_lost(entry);
                }
                return self.not_written(&uid, Some(failure), now);
            }
        }
        let Some(job) = self.writes.finish(&uid) else { return };
        self.writes.note_success(job.origin.signer);
        self.unanswered.remove(&uid);
        if self.unanswered.take_overtaken(&uid).is_none() {
            self.decided.insert(job.origin.signer, &uid);
        }
        self.decided_by_us(entry, Some(job), now);
        self.close(&uid);
    }

    /// Ends an attempt. With no failure, the CSR or its Node was not as the attempt expected.
    pub(super) fn not_written(&mut self, uid: &Uid, failure: Option<Failure>, now: Now) {
        if let Some(csr) = self.unanswered.take_overtaken(uid) {
            self.attribute(&csr, now);
            self.pending.remove(uid);
        }
        let (Some(_), Some(csr)) = (self.writes.job(uid), self.pending.csr(uid)) else {
            self.writes.finish(uid);
            return self.close(uid);
        };
        let retry_after = failure.as_ref().map_or(Duration::ZERO, |failure| failure.retry_after);
        self.writes.retry_later(uid, retry_after, now);
        self.outcomes.push_back(Outcome::NotWritten {
            uid: uid.clone(),
            name: csr.request.name().into(),
            failure,
        });
    }

    /// How many CSRs are being written, or wait for their turn.
    pub fn backlog(&self) -> usize {
        self.writes.len()
    }

    /// Counts this failure against the CSR's signer. Enough of them slow that signer's writes down.
    /// Returns whether it is the first in a row.
    pub fn throttle_after(&mut self, uid: &str, failure: Failure) -> bool {
        self.writes.job(uid).is_some_and(|job| self.writes.note_failure(job.origin.signer, failure) == 1)
    }

    pub fn set_lacks_permission(&mut self, cannot_write: impl Fn(&str) -> bool) {
        for signer in SIGNERS {
            self.writes.set_lacks_permission(signer, cannot_write(signer));
        }
    }

    pub fn write_has_failed_for(&self, uid: &str, time: Duration, now: Now) -> bool {
        self.writes.job(uid).is_some_and(|job| job.backoff.has_lasted(time, now))
    }

    /// For a caller with no watch to show the CSR's new version.
    pub fn read_before_retrying(&mut self, uid: &str) {
        self.writes.read_first(uid);
    }

    /// Tries this write no more. The CSR stays among the pending.
    pub fn give_up(&mut self, uid: &str) {
        self.writes.cancel(uid);
    }

    pub(super) fn mark(&mut self, mark: Mark) {
        if !self.write_mode.dry_run {
            self.marks.add(mark);
        }
    }

    pub(super) fn marked(&mut self, uid: &Uid, outcome: Result<(), Failure>, now: Now) {
        if let (Err(failure), Some((mark, _))) = (outcome, self.marks.get(uid)) {
            let (mark, is_the_first) = (mark.clone(), !self.marks.is_any_failing());
            self.marks.retry_later(uid, &failure, now);
            return self.outcomes.push_back(Outcome::NotMarked { mark, failure, is_the_first });
        }
        self.marks.finish();
        self.drop_mark(uid);
    }

    pub fn mark_has_failed_for(&self, uid: &str, time: Duration, now: Now) -> bool {
        self.marks.get(uid).is_some_and(|(_, backoff)| backoff.has_lasted(time, now))
    }

    /// Whether no mark at all has been written for this long.
    pub fn marks_have_failed_for(&self, time: Duration, now: Now) -> bool {
        self.marks.have_failed_for(time, now)
    }

    /// For a mark that is written or given up. The approvals that waited for it go on.
    pub fn drop_mark(&mut self, uid: &str) {
        for approval in self.marks.remove(uid) {
            self.writes.resume(&approval);
        }
    }
}
