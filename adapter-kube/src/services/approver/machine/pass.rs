//! What only a single pass keeps: which lists have ended, and the counts in its last line.

use std::collections::BTreeSet;

use policy_core::Decision;
use policy_core::watch::SIGNERS;

use super::{Action, Failure, Uid};
use crate::net::cluster::Change;
use crate::shared::record::AuditEntry;

/// A pass waits for the certificates of this many approvals. The next pass records the rest.
const MAX_AWAITED: usize = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Summary {
    pub approved: usize,
    pub rejected: usize,
    pub deferred: usize,
    pub ignored: usize,
    pub failed: usize,
}

pub struct Pass {
    /// The signers whose lists have neither ended nor failed.
    listing: BTreeSet<&'static str>,
    summary: Summary,
    /// The uids and names of its first approvals.
    awaited: Vec<(Uid, String)>,
    /// Its approvals that it has not seen the signer answer.
    unsigned: usize,
}

impl Default for Pass {
    fn default() -> Self {
        Self { listing: SIGNERS.into(), summary: Summary::default(), awaited: Vec::new(), unsigned: 0 }
    }
}

impl Pass {
    pub fn summary(&self) -> Summary {
        self.summary
    }

    pub fn is_listing(&self) -> bool {
        !self.listing.is_empty()
    }

    pub fn note_feed<T>(&mut self, signer: &str, change: &Change<T, Failure>) -> Option<Action> {
        if matches!(change, Change::ListEnded | Change::Broke(_)) {
            self.listing.remove(signer);
        }
        match change {
            Change::Broke(failure) => Some(self.fail(failure.line.clone())),
            _ => None,
        }
    }

    /// Counts a failure that leaves no CSR undecided. Those CSRs are counted at the end.
    pub fn fail(&mut self, line: String) -> Action {
        self.summary.failed += 1;
        Action::Error(line)
    }

    pub fn count(&mut self, decision: Decision) {
        match decision {
            Decision::Approve => self.summary.approved += 1,
            Decision::Reject => self.summary.rejected += 1,
            Decision::Defer => self.summary.deferred += 1,
            _ => self.summary.ignored += 1,
        }
    }

    pub fn count_written(&mut self, entry: &AuditEntry) {
        self.count(entry.verdict.decision());
        if entry.approves() {
            self.unsigned += 1;
            if self.unsigned <= MAX_AWAITED {
                self.awaited.push((entry.uid.clone(), entry.verdict.name().into()));
            }
        }
    }

    pub fn take_awaited(&mut self) -> Vec<(Uid, String)> {
        std::mem::take(&mut self.awaited)
    }

    pub fn note_signed(&mut self) {
        self.unsigned = self.unsigned.saturating_sub(1);
    }

    pub fn unsigned_note(&self) -> Option<Action> {
        let line = format!("the next pass will record the certificates of {} approvals", self.unsigned);
        (self.unsigned > 0).then_some(Action::Info(line))
    }
}
