//! A single pass: it lists the CSRs once, counts what becomes of each, and ends.
//! It sets a CSR aside once that is counted, so those that are pending at the end have failed.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use policy_core::watch::{Mark, SIGNERS};
use policy_core::{Decision, escape};

use super::approvals::{Approvals, Outcome};
use super::last_reads::LastReads;
use super::{Action, Failure, Input, Machine, Now, SpecSource, Uid};
use crate::local_io::spec::LoadedSpec;
use crate::net::cluster::{Change, Csr, RETRY_FOR};
use crate::services::approver::WriteMode;

/// It lists no further while this many CSRs wait for their turn.
const MAX_BACKLOG: usize = 1000;
/// It waits for the certificates of this many approvals. The next pass records the rest.
const MAX_AWAITED: usize = 64;
const TIME_TO_SIGN: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Summary {
    pub approved: usize,
    pub rejected: usize,
    pub deferred: usize,
    pub ignored: usize,
    pub failed: usize,
}

pub struct Pass {
    approvals: Approvals,
    phase: Phase,
    /// The signers whose lists have neither ended nor failed.
    listing: BTreeSet<&'static str>,
    counted: Summary,
    /// The uids and names of its first approvals.
    awaited: Vec<(Uid, String)>,
    /// Its approvals that it has not seen the signer answer.
    unsigned: usize,
    actions: VecDeque<Action>,
}

enum Phase {
    Approving,
    /// It waits a moment for the signer.
    AwaitingCertificates(LastReads),
    WritingRecords,
    Done,
}

impl Machine for Pass {
    fn handle(&mut self, input: Input, now: Now) {
        match &input {
            _ if self.is_done() => return,
            Input::Csrs(signer, change) => self.note_list(signer, change),
            Input::CsrRead(uid, found) => self.note_certificate(uid, found, now),
            _ => {}
        }
        self.approvals.handle(input, now);
        self.take_outcomes(now);
    }

    fn poll(&mut self, now: Now) -> Option<Action> {
        while self.actions.is_empty() && !self.is_done() && (self.approvals.advance(now) || self.advance(now))
        {
            self.take_outcomes(now);
        }
        self.actions.pop_front()
    }

    fn wants_csrs(&self) -> bool {
        self.approvals.is_deciding() && self.approvals.backlog() < MAX_BACKLOG
    }

    fn is_done(&self) -> bool {
        matches!(self.phase, Phase::Done)
    }
}

impl Pass {
    pub fn new(spec: Arc<LoadedSpec>, source: SpecSource, write_mode: WriteMode) -> Self {
        Self {
            approvals: Approvals::new(spec, source, write_mode),
            phase: Phase::Approving,
            listing: SIGNERS.into(),
            counted: Summary::default(),
            awaited: Vec::new(),
            unsigned: 0,
            actions: VecDeque::new(),
        }
    }

    /// What it has not decided yet counts as failed.
    pub fn summary(&self) -> Summary {
        let unwritten = if self.was_stopped() { 0 } else { self.approvals.records().unwritten() };
        Summary { failed: self.counted.failed + self.approvals.pending().len() + unwritten, ..self.counted }
    }

    /// Whether it was stopped before its work was done.
    pub fn was_stopped(&self) -> bool {
        self.approvals.was_stopped()
    }

    /// Whether the gate is wanted, and not proved to be in force.
    pub fn gate_is_stale(&self) -> bool {
        self.approvals.gate_is_stale()
    }

    fn note_list(&mut self, signer: &str, change: &Change<Csr, Failure>) {
        if matches!(change, Change::ListEnded | Change::Broke(_)) {
            self.listing.remove(signer);
        }
        if let Change::Broke(failure) = change {
            self.fail(failure.line.clone());
        }
    }

    fn note_certificate(&mut self, uid: &Uid, found: &Result<Option<Csr>, Failure>, now: Now) {
        let Phase::AwaitingCertificates(reads) = &mut self.phase else { return };
        match found {
            Ok(Some(csr)) if csr.request.unsigned_since().is_some() => reads.repeat(uid, now),
            Ok(Some(_)) => {
                reads.finish(uid);
                self.unsigned = self.unsigned.saturating_sub(1);
            }
            Ok(None) | Err(_) => reads.finish(uid),
        }
    }

    fn take_outcomes(&mut self, now: Now) {
        self.actions.extend(self.approvals.take_actions());
        while let Some(outcome) = self.approvals.next_outcome() {
            match outcome {
                Outcome::Waiting(uid, decision) => {
                    self.count(decision);
                    self.approvals.set_aside(&uid);
                }
                Outcome::Decided { uid, name, decision } => {
                    self.count(decision);
                    if decision == Decision::Approve {
                        self.await_certificate(uid, name);
                    }
                }
                Outcome::DecidedByAnother(_) | Outcome::Vanished => self.count(Decision::Ignore),
                Outcome::NotWritten { uid, name, failure } => self.not_written(&uid, &name, failure, now),
                Outcome::NotMarked { mark, failure, .. } => self.not_marked(&mark, &failure, now),
                Outcome::Blocked(cause) => self.end_early(&cause),
                _ => {}
            }
        }
    }

    fn count(&mut self, decision: Decision) {
        match decision {
            Decision::Approve => self.counted.approved += 1,
            Decision::Reject => self.counted.rejected += 1,
            Decision::Defer => self.counted.deferred += 1,
            _ => self.counted.ignored += 1,
        }
    }

    fn await_certificate(&mut self, uid: Uid, name: String) {
        self.unsigned += 1;
        if self.unsigned <= MAX_AWAITED {
            self.awaited.push((uid, name));
        }
    }

    fn not_written(&mut self, uid: &Uid, name: &str, failure: Option<Failure>, now: Now) {
        let (limit, cause) = match failure {
            Some(failure) => (failure.retry_limit, failure.line),
            None => (RETRY_FOR, "it kept changing while it was being decided".into()),
        };
        if self.approvals.write_has_failed_for(uid, limit, now) {
            self.approvals.give_up(uid);
            self.actions.push_back(Action::Error(format!("CSR {}: {cause}", escape(name))));
        } else {
            self.approvals.read_before_retrying(uid);
        }
    }

    fn not_marked(&mut self, mark: &Mark, failure: &Failure, now: Now) {
        if self.approvals.mark_has_failed_for(&mark.uid, failure.retry_limit, now) {
            self.approvals.drop_mark(&mark.uid);
            self.fail(format!(
                "CSR {} has not got its annotation {}: {}",
                escape(&mark.name),
                mark.key,
                failure.line
            ));
        } else if self.approvals.backlog() == 0 && self.approvals.marks_have_failed_for(2 * RETRY_FOR, now) {
            // While all marks fail, they are tried one at a time, and the pass would never end.
            self.end_early(&failure.line);
        }
    }

    /// For a failure that all the rest of its work would meet too.
    fn end_early(&mut self, cause: &str) {
        if self.approvals.is_deciding() {
            self.fail(format!("the rest is left for the next pass: {cause}"));
            self.approvals.end();
        }
    }

    /// Counts a failure that leaves no CSR undecided. Those CSRs are counted at the end.
    fn fail(&mut self, line: String) {
        self.counted.failed += 1;
        self.actions.push_back(Action::Error(line));
    }

    /// Moves on, once the approvals have nothing to start. Returns whether it has.
    fn advance(&mut self, now: Now) -> bool {
        let approvals = &mut self.approvals;
        match &mut self.phase {
            Phase::Approving
                if approvals.is_deciding() && self.listing.is_empty() && approvals.is_idle(now) =>
            {
                if !approvals.knows_all_joins() && approvals.pending().len() > 0 {
                    let line = "requests to join are left pending, since the list of CSRs is incomplete";
                    self.actions.push_back(Action::Error(line.into()));
                }
                approvals.end();
            }
            Phase::Approving if approvals.has_ended() && approvals.was_stopped() => self.phase = Phase::Done,
            Phase::Approving if approvals.has_ended() => {
                let awaited = std::mem::take(&mut self.awaited);
                self.phase =
                    Phase::AwaitingCertificates(LastReads::new(awaited, 1, now.uptime + TIME_TO_SIGN));
            }
            Phase::AwaitingCertificates(reads) if reads.is_over(now) => {
                if self.unsigned > 0 {
                    let line =
                        format!("the next pass will record the certificates of {} approvals", self.unsigned);
                    self.actions.push_back(Action::Info(line));
                }
                self.phase = Phase::WritingRecords;
            }
            Phase::AwaitingCertificates(reads) => {
                let Some(read) = reads.start(now) else { return false };
                self.actions.push_back(read);
            }
            Phase::WritingRecords if approvals.was_stopped() || approvals.records().is_over(now) => {
                self.phase = Phase::Done;
            }
            _ => return false,
        }
        true
    }
}
