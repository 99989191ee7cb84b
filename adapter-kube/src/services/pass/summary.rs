//! The counts in a pass's last line.

use anyhow::Result;
use policy_core::Decision;

use crate::net::cluster::ErrorLog;
use crate::shared::log::PROGRESS;

pub enum Outcome {
    Decided(Decision),
    /// The pass was told to stop first.
    Stopped,
}

#[derive(Default)]
pub struct Summary {
    approved: u64,
    rejected: u64,
    deferred: u64,
    ignored: u64,
    failed: u64,
    errors: ErrorLog,
}

impl Summary {
    pub fn count(&mut self, outcome: Result<Outcome>) {
        *match outcome {
            Ok(Outcome::Decided(Decision::Approve)) => &mut self.approved,
            Ok(Outcome::Decided(Decision::Reject)) => &mut self.rejected,
            Ok(Outcome::Decided(Decision::Defer)) => &mut self.deferred,
            Ok(Outcome::Decided(_)) => &mut self.ignored,
            Ok(Outcome::Stopped) => &mut self.failed,
            Err(error) => {
                self.errors.log(&error);
                &mut self.failed
            }
        } += 1;
        if !PROGRESS.is_hidden() {
            let all = self.approved + self.rejected + self.deferred + self.ignored + self.failed;
            PROGRESS.set_message(format!("{} approved of {all} so far", self.approved));
        }
    }

    /// A write that was counted as failed had reached the API server after all.
    pub fn correct(&mut self, decision: Decision) {
        self.failed = self.failed.saturating_sub(1);
        self.count(Ok(Outcome::Decided(decision)));
    }

    /// Tells whether nothing failed.
    pub fn log(self, dry_run: bool) -> bool {
        PROGRESS.finish_and_clear();
        let Self { approved, rejected, deferred, ignored, failed, .. } = self;
        let what = if dry_run { "dry run finished, nothing written" } else { "pass finished" };
        tracing::info!(approved, rejected, deferred, ignored, failed, "{what}");
        failed == 0
    }
}
