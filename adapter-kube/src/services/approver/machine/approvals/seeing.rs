//! What a list, a watch or a read shows of a CSR, and who has decided it.

use std::time::Duration;

use policy_core::record::Record;
use policy_core::watch::{Event, JOIN_SIGNER, Notice, SIGNERS};

use super::writes::Job;
use super::{Approvals, Outcome, Phase};
use crate::local_io::log::csrs::AuditEntry;
use crate::net::cluster::{Change, Csr};
use crate::services::approver::machine::{Action, Failure, Now, Uid};

impl Approvals {
    pub(super) fn csrs_changed(&mut self, signer: &'static str, change: Change<Csr, Failure>, now: Now) {
        match change {
            Change::ListBegan => {
                self.tell_ledger(signer, Event::ListStarted, now);
                self.pending.begin_list(signer);
                self.decided.begin_list(signer);
            }
            Change::Seen(csr) => self.see(signer, &csr, now),
            Change::ListEnded => {
                self.tell_ledger(signer, Event::ListEnded, now);
                self.decided.end_list(signer);
                for uid in self.pending.unlisted(signer) {
                    self.close(&uid);
                }
            }
            Change::Gone(csr) => {
                self.tell_ledger(signer, Event::Deleted(&csr.request), now);
                if csr.request.is_pending() {
                    self.unanswered.remove(&csr.uid);
                    self.close(&csr.uid);
                } else {
                    self.see_decided(signer, &csr, now);
                    self.decided.remove(&csr.uid);
                }
            }
            Change::Broke(_) => self.tell_ledger(signer, Event::Failed, now),
            Change::Watching => {}
        }
    }

    pub(super) fn csr_read(&mut self, uid: &Uid, found: Result<Option<Csr>, Failure>, now: Now) {
        match &mut self.phase {
            Phase::Deciding | Phase::Ending => match found {
                Ok(found) => self.read_before_a_retry(uid, found, now),
                Err(failure) => self.not_written(uid, Some(failure), now),
            },
            Phase::ReadingBack(reads) => {
                reads.finish(uid);
                self.read_back(uid, found.ok().flatten(), now);
            }
            Phase::Ended => self.read_back(uid, found.ok().flatten(), now),
        }
    }

    fn read_before_a_retry(&mut self, uid: &Uid, found: Option<Csr>, now: Now) {
        let Some((signer, csr)) = found.and_then(with_its_signer) else {
            self.outcomes.push_back(Outcome::Vanished);
            self.writes.finish(uid);
            return self.close(uid);
        };
        self.writes.refresh(uid, &csr.uid);
        if csr.uid != *uid {
            self.close(uid);
        }
        self.see(signer, &csr, now);
    }

    fn read_back(&mut self, uid: &Uid, found: Option<Csr>, now: Now) {
        if let Some((signer, csr)) = found.and_then(with_its_signer)
            && csr.uid == *uid
            && !csr.request.is_pending()
        {
            self.see(signer, &csr, now);
        }
    }

    fn see(&mut self, signer: &'static str, csr: &Csr, now: Now) {
        self.tell_ledger(signer, Event::Seen(&csr.request), now);
        if !csr.request.is_pending() {
            return self.see_decided(signer, csr, now);
        }
        // The old version may be why a write failed.
        if !self.pending.has_this_version(csr) {
            self.writes.resume(&csr.uid);
        }
        self.pending.insert(signer, csr, now);
        if self.is_deciding() {
            self.judge(csr, now);
        }
    }

    fn see_decided(&mut self, signer: &'static str, csr: &Csr, now: Now) {
        if !self.decided.contains(&csr.uid) {
            // The watch often tells of our write before the write's answer does.
            if self.writes.is_busy(&csr.uid) {
                self.unanswered.add_overtaken(csr);
            } else {
                self.attribute(csr, now);
            }
        }
        if let Some(issued) = self.decided.see(signer, csr)
            && !self.write_mode.dry_run
        {
            self.actions.push_back(Action::LogIssued(csr.request.clone(), issued));
            if let Some(record) = Record::of(&csr.request) {
                self.records.add(record, now);
            }
        }
        self.close(&csr.uid);
    }

    /// For a decision of which no answer has said that it was ours.
    pub(super) fn attribute(&mut self, csr: &Csr, now: Now) {
        let job = self.writes.job(&csr.uid);
        match self.unanswered.confirm(csr) {
            Some(entry) => self.decided_by_us(entry, job, now),
            None => self.outcomes.push_back(Outcome::DecidedByAnother(csr.request.clone().into())),
        }
    }

    pub(super) fn decided_by_us(&mut self, entry: AuditEntry, job: Option<Job>, now: Now) {
        let (uid, name, decision) =
            (entry.uid.clone(), entry.verdict.name().into(), entry.verdict.decision());
        self.outcomes.push_back(Outcome::Decided { uid, name, decision });
        let waited = job.map_or(Duration::ZERO, |job| now.uptime - job.origin.first_seen);
        self.actions.push_back(Action::LogOurs { entry, waited });
    }

    /// For a CSR that is decided or gone. A call under way for it still gets its answer.
    pub(super) fn close(&mut self, uid: &Uid) {
        self.set_aside(uid);
        self.outcomes.push_back(Outcome::Closed(uid.clone()));
        if !self.writes.is_busy(uid) {
            self.actions.extend(self.unanswered.remove(uid).map(Action::LogUnconfirmed));
        }
    }

    /// Judges this CSR no more, unless it is seen again.
    pub fn set_aside(&mut self, uid: &str) {
        self.pending.remove(uid);
        self.writes.cancel(uid);
    }

    pub(super) fn tell_ledger(&mut self, signer: &str, event: Event, now: Now) {
        if signer == JOIN_SIGNER {
            let notices = self.ledger.update(event, now.clock);
            self.act_on(notices);
        }
    }

    pub(super) fn act_on(&mut self, notices: Vec<Notice>) {
        for notice in notices {
            match notice {
                Notice::Reconsider(uid) => self.pending.reconsider(uid.into()),
                Notice::Mark(mark) => self.mark(mark),
                Notice::Contested(contest) => {
                    self.outcomes.push_back(Outcome::Contested(contest.clone()));
                    self.actions.push_back(Action::LogContest(contest));
                }
                _ => {}
            }
        }
    }
}

/// A CSR that was made again under the same name may be for a signer that is not ours.
fn with_its_signer(csr: Csr) -> Option<(&'static str, Csr)> {
    Some((SIGNERS.into_iter().find(|signer| *signer == csr.request.signer())?, csr))
}
