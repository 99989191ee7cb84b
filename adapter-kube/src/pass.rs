//! One pass over a cluster's CSRs.

use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use futures::StreamExt;
use policy_core::{Code, Decision, Facts, Verdict};

use crate::cluster::{CONCURRENCY, Cluster, Complaints, Csr, retry};
use crate::log::PROGRESS;
use crate::orders::Orders;
use crate::record::Ruling;
use crate::spec::Spec;

const MOST_CONFLICTS: usize = 10;

pub struct Pass<'a> {
    pub cluster: &'a Cluster,
    pub spec: Arc<Spec>,
    pub orders: Orders,
}

#[derive(Default)]
struct Counts {
    approved: u64,
    rejected: u64,
    deferred: u64,
    ignored: u64,
    failed: u64,
}

impl Pass<'_> {
    /// Tells whether everything that should have been written was.
    pub async fn run(&self) -> bool {
        let mut outcomes = (self.cluster.list_csrs())
            .map(|csr| async {
                let csr = csr?;
                if csr.request.is_pending() { self.settle(csr).await } else { Ok(None) }
            })
            .buffer_unordered(CONCURRENCY);

        let (mut counts, mut complaints) = (Counts::default(), Complaints::default());
        while let Some(outcome) = outcomes.next().await {
            *match outcome {
                Ok(Some(Decision::Approve)) => &mut counts.approved,
                Ok(Some(Decision::Reject)) => &mut counts.rejected,
                Ok(Some(Decision::Defer)) => &mut counts.deferred,
                Ok(_) => &mut counts.ignored,
                Err(error) => {
                    complaints.log(&error);
                    &mut counts.failed
                }
            } += 1;
            if !PROGRESS.is_hidden() {
                let Counts { approved, rejected, deferred, ignored, failed } = counts;
                let all = approved + rejected + deferred + ignored + failed;
                PROGRESS.set_message(format!("{approved} approved of {all} so far"));
            }
        }
        PROGRESS.finish_and_clear();

        let Counts { approved, rejected, deferred, ignored, failed } = counts;
        let what = if self.orders.dry_run { "dry run finished, nothing written" } else { "pass finished" };
        tracing::info!(approved, rejected, deferred, ignored, failed, "{what}");
        failed == 0
    }

    /// Judges the CSR by fresh facts and writes the result. `None` means that it is gone.
    async fn settle(&self, csr: Csr) -> Result<Option<Decision>> {
        let name = csr.request.name().to_owned();
        let (mut first, reported) = (Some(csr), std::cell::Cell::new(None));
        let report = |verdict: &Verdict, decides| {
            if reported.replace(Some(verdict.clone())).as_ref() != Some(verdict) {
                self.orders.report(verdict, decides);
            }
        };
        // Every attempt but the first reads again, and every attempt judges again.
        retry(|| self.attempt(&name, first.take(), &report)).await.with_context(|| format!("CSR {name}"))
    }

    async fn attempt(
        &self,
        name: &str,
        mut known: Option<Csr>,
        report: &impl Fn(&Verdict, bool),
    ) -> Result<Option<Decision>> {
        for _ in 0..MOST_CONFLICTS {
            if known.is_none() {
                known = self.cluster.csr(name).await?;
            }
            let Some(csr) = known.take() else { return Ok(None) };
            let verdict = self.judge(&csr).await?;
            let decides = self.orders.decides(&self.spec.policy, &csr.request, &verdict);
            report(&verdict, decides);
            let ruling = Ruling { csr, verdict, spec: self.spec.clone() };
            if decides && !self.orders.dry_run {
                if !self.cluster.decide(&ruling).await? {
                    continue;
                }
                ruling.record_ours();
            }
            return Ok(Some(ruling.verdict.decision()));
        }
        bail!("it changed {MOST_CONFLICTS} times while it was being decided")
    }

    /// A verdict that turns on a Node rests on a read of that Node made just now.
    async fn judge(&self, csr: &Csr) -> Result<Verdict> {
        let evaluate =
            |facts: Facts| self.spec.policy.evaluate(&csr.request, &facts.with_time(SystemTime::now()));
        let verdict = evaluate(Facts::default());
        match verdict.node() {
            Some(node) if verdict.has(Code::FactsUnknown) => {
                Ok(evaluate(Facts::default().with_nodes(self.cluster.node(node).await?)))
            }
            _ => Ok(verdict),
        }
    }
}
