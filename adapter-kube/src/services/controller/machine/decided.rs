//! CSRs that are no longer pending. Each decision and each certificate is recorded once, however
//! often its CSR is listed.

use std::time::{Duration, SystemTime};

use policy_core::{Facts, escape};

use super::pending::State;
use super::{Action, Failure, Machine, Now};
use crate::net::cluster::{Change, Csr};
use crate::shared::output::reasons;
use crate::shared::record::AuditEntry;

pub(super) struct Decided {
    signer: &'static str,
    /// Cleared when a new list begins: what that list lacks was deleted unseen.
    pub present: bool,
    /// Whether we know who decided it.
    is_attributed: bool,
    has_certificate: bool,
    unsigned_since: Option<SystemTime>,
}

impl Machine {
    /// When the oldest approval that the signer has not answered was made.
    pub fn oldest_unsigned(&self) -> Option<SystemTime> {
        self.decided.values().filter_map(|decided| decided.unsigned_since).min()
    }

    /// It comes before the CSR is forgotten as pending.
    pub(super) fn note_decided(&mut self, signer: &'static str, change: &Change<Csr, Failure>, now: Now) {
        match change {
            Change::ListBegan => {
                self.decided.values_mut().for_each(|decided| decided.present &= decided.signer != signer)
            }
            Change::ListEnded => {
                self.decided.retain(|_, decided| decided.present || decided.signer != signer)
            }
            Change::Seen(csr) if !csr.request.is_pending() => self.see_decided(signer, csr, now),
            Change::Gone(csr) if csr.request.is_pending() => self.unanswered.remove(&csr.uid),
            Change::Gone(csr) => {
                self.see_decided(signer, csr, now);
                self.decided.remove(&csr.uid);
            }
            _ => {}
        }
    }

    fn decided_entry(&mut self, signer: &'static str, uid: &str) -> &mut Decided {
        let new = Decided {
            signer,
            present: true,
            is_attributed: false,
            has_certificate: false,
            unsigned_since: None,
        };
        self.decided.entry(uid.into()).or_insert(new)
    }

    fn see_decided(&mut self, signer: &'static str, csr: &Csr, now: Now) {
        let decided = self.decided_entry(signer, &csr.uid);
        let issued = if decided.has_certificate { None } else { csr.request.issued() };
        decided.present = true;
        decided.has_certificate |= issued.is_some();
        decided.unsigned_since = csr.request.unsigned_since().filter(|_| !decided.has_certificate);
        if !std::mem::replace(&mut decided.is_attributed, true) {
            match self.csrs.get_mut(&csr.uid) {
                // The answer to our write will tell whether this is its result.
                Some(tracked) if tracked.state == State::Busy => {
                    tracked.decided = Some(Box::new(csr.clone()))
                }
                _ => self.attribute(csr, now),
            }
        }
        if let Some(issued) = issued.filter(|_| !self.write_mode.dry_run) {
            self.out.push_back(Action::RecordIssued(csr.request.clone(), issued));
        }
    }

    /// Records a decision for which no answer said that it was ours.
    pub(super) fn attribute(&mut self, csr: &Csr, now: Now) {
        let tracked = self.csrs.get(&csr.uid);
        if let Some(entry) = self.unanswered.confirm(csr) {
            let waited = tracked.map_or(Duration::ZERO, |tracked| now.uptime - tracked.first_seen);
            return self.out.push_back(Action::Record { entry, waited });
        }
        // Only if we were leaving it pending are today's facts those by which it was approved.
        let unknown = Facts::default();
        let was_waiting = tracked.is_some_and(|tracked| tracked.state == State::Waiting);
        let facts = if was_waiting { self.nodes.facts(now) } else { &unknown };
        let doubt = self.ledger.audit(&csr.request, facts, now.clock);
        if let Some(verdict) = doubt.as_ref().and_then(|admission| admission.verdict()) {
            self.out.push_back(Action::Warn(format!(
                "CSR {} claims csr-approver's approval, and will be reported unless an edit of the spec allows it: {}",
                escape(verdict.name()),
                reasons(verdict)
            )));
        }
    }

    /// For a write that the API server has answered.
    pub(super) fn record_ours(
        &mut self,
        signer: &'static str,
        entry: AuditEntry,
        waited: Duration,
        now: Now,
    ) {
        self.decided_entry(signer, &entry.uid).is_attributed = true;
        self.unanswered.remove(&entry.uid);
        if entry.approves() {
            self.ledger.note_approval(&entry.uid, now.clock);
        }
        self.out.push_back(Action::Record { entry, waited });
    }
}
