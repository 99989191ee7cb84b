//! One pass over a cluster's CSRs.

use futures::StreamExt;
use policy_core::{Decision, Verdict};

use crate::approver::{Approver, CONCURRENCY};
use crate::cluster::Complaints;
use crate::log::PROGRESS;

#[derive(Default)]
struct Counts {
    approved: u64,
    rejected: u64,
    deferred: u64,
    ignored: u64,
    failed: u64,
}

/// Tells whether everything that should have been written was.
pub async fn run(approver: &Approver) -> bool {
    let mut outcomes = (approver.cluster.list_csrs())
        .map(|csr| async {
            let csr = csr?;
            if csr.request.is_pending() { approver.settle(csr).await } else { Ok(None) }
        })
        .buffer_unordered(CONCURRENCY);

    let (mut counts, mut complaints) = (Counts::default(), Complaints::default());
    while let Some(outcome) = outcomes.next().await {
        match outcome {
            Ok(verdict) => {
                verdict.iter().for_each(|verdict| approver.log(verdict));
                *match verdict.as_ref().map(Verdict::decision) {
                    Some(Decision::Approve) => &mut counts.approved,
                    Some(Decision::Reject) => &mut counts.rejected,
                    Some(Decision::Defer) => &mut counts.deferred,
                    _ => &mut counts.ignored,
                } += 1;
            }
            Err(error) => {
                complaints.log(&error);
                counts.failed += 1;
            }
        }
        if !PROGRESS.is_hidden() {
            let Counts { approved, rejected, deferred, ignored, failed } = counts;
            PROGRESS.set_message(format!(
                "{approved} approved of {} so far",
                approved + rejected + deferred + ignored + failed
            ));
        }
    }
    PROGRESS.finish_and_clear();

    let Counts { approved, rejected, deferred, ignored, failed } = counts;
    let what = if approver.dry_run { "dry run finished, nothing written" } else { "pass finished" };
    tracing::info!(approved, rejected, deferred, ignored, failed, "{what}");
    failed == 0
}
