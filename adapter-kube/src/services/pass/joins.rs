//! Bootstrap requests. Those that an approval supersedes are marked first, so that they stay superseded.

use anyhow::{Context, ensure};
use futures::{FutureExt, StreamExt, stream};
use policy_core::{Decision, Notice};

use super::Pass;
use crate::net::cluster::{CONCURRENCY, Csr, Mark, retry};
use crate::services::common::write_mode::TIME_TO_MARK;
use crate::shared::record;

impl Pass<'_> {
    pub(super) async fn decide_joins(&self, joining: Vec<Csr>, list_is_whole: bool) {
        let may_write = list_is_whole && !self.write_mode.dry_run;
        let superseding =
            joining.iter().filter(|csr| may_write && self.ledger.borrow().unmarked_before(&csr.uid) > 0);
        stream::iter(superseding).for_each_concurrent(CONCURRENCY, |csr| self.prepare(csr)).await;

        let marking = self.write_marks().shared();
        let deciding = async {
            let _ = tokio::time::timeout(TIME_TO_MARK, marking.clone()).await;
            let outcomes = stream::iter(joining).map(|csr| async move {
                ensure!(
                    list_is_whole,
                    "requests to join are left pending, since the list of CSRs is incomplete"
                );
                self.settle(csr).await
            });
            outcomes.buffer_unordered(CONCURRENCY).map(|outcome| self.count(outcome)).collect::<()>().await;
        };
        tokio::join!(marking.clone(), deciding);
        // A Node may have gone between the two verdicts on a request.
        self.write_marks().await;
    }

    /// If its Node cannot be read, the second verdict reports that.
    async fn prepare(&self, csr: &Csr) {
        if !self.stopped.get()
            && self.judge(csr).await.is_ok_and(|verdict| verdict.decision() == Decision::Approve)
        {
            self.ledger.borrow_mut().prepare_approval(&csr.uid);
        }
    }

    async fn write_marks(&self) {
        let write = async |mark: Mark| {
            let attempt = async || if self.stopped.get() { Ok(()) } else { self.cluster.mark(&mark).await };
            if let Err(error) =
                retry(attempt).await.with_context(|| format!("CSR {} is not marked as superseded", mark.name))
            {
                self.count(Err(error));
            }
        };
        let marks = self.take_notices().into_iter().filter(|_| !self.write_mode.dry_run);
        stream::iter(marks).for_each_concurrent(CONCURRENCY, write).await;
    }

    /// Logs the contested joins, and gives the marks that are due.
    pub(super) fn take_notices(&self) -> Vec<Mark> {
        let mut marks = Vec::new();
        while let Some(notice) = self.ledger.borrow_mut().poll() {
            match notice {
                Notice::Mark { uid, name, by, .. } => marks.push(Mark { uid, name, by }),
                Notice::Contested(contest) => record::contest(&contest),
                _ => {}
            }
        }
        marks
    }
}
