//! One pass over a cluster's CSRs.

use std::collections::HashMap;
use std::future::ready;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use futures::{StreamExt, stream};
use policy_core::{Code, Decision, Facts, Join, Verdict};

use crate::cluster::{CONCURRENCY, Cluster, Complaints, Csr, retry};
use crate::log::PROGRESS;
use crate::orders::Orders;
use crate::record::{self, Ruling};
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
        let (mut counts, mut complaints) = (Counts::default(), Complaints::default());
        let mut count = |outcome: Result<Option<Decision>>| {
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
            ready(())
        };

        // A request to join waits for the end of the list, in which a later one may yet come.
        let (mut joins, mut joining, mut is_whole) = (HashMap::<_, Vec<Join>>::new(), Vec::new(), true);
        let others = self.cluster.list_csrs().filter_map(|csr| {
            is_whole &= csr.is_ok();
            let join = csr.as_ref().ok().and_then(|csr| self.spec.policy.join(&csr.request));
            join.iter().for_each(|join| joins.entry(join.node().to_owned()).or_default().push(join.clone()));
            ready(match (csr, join) {
                (Ok(csr), Some(join)) if csr.request.is_pending() => {
                    joining.push((csr, join));
                    None
                }
                (csr, _) => Some(csr),
            })
        });
        let settled = others.map(|csr| async {
            let csr = csr?;
            Ok(if csr.request.is_pending() {
                self.settle(csr, &[]).await?.as_ref().map(Verdict::decision)
            } else {
                None
            })
        });
        settled.buffer_unordered(CONCURRENCY).for_each(&mut count).await;
        let settled = stream::iter(joining).map(|(csr, join)| {
            let rivals = joins.get(join.node()).map_or(&[][..], Vec::as_slice);
            async move {
                ensure!(is_whole, "requests to join are left pending, since the list of CSRs is not whole");
                self.settle_join(csr, join, rivals).await
            }
        });
        settled.buffer_unordered(CONCURRENCY).for_each(&mut count).await;
        PROGRESS.finish_and_clear();

        let Counts { approved, rejected, deferred, ignored, failed } = counts;
        let what = if self.orders.dry_run { "dry run finished, nothing written" } else { "pass finished" };
        tracing::info!(approved, rejected, deferred, ignored, failed, "{what}");
        failed == 0
    }

    async fn settle_join(&self, csr: Csr, join: Join, rivals: &[Join]) -> Result<Option<Decision>> {
        let Some(verdict) = self.settle(csr, rivals).await? else { return Ok(None) };
        let approved = verdict.decision() == Decision::Approve;
        if approved || verdict.has(Code::Superseded) {
            // Requests of the same second supersede nothing, so this pass approves them all.
            let (now, created) = (SystemTime::now(), join.created());
            let by_now = |join: &Join| {
                if approved && join.created() == created {
                    join.clone().with_approval(now)
                } else {
                    join.clone()
                }
            };
            let join = by_now(&join);
            if let Some(rival) = rivals.iter().map(by_now).find(|rival| join.is_contested_by(rival)) {
                record::contest(&join, &rival);
            }
        }
        Ok(Some(verdict.decision()))
    }

    /// Judges the CSR by fresh facts and writes the result. `None` means that it is gone.
    async fn settle(&self, csr: Csr, joins: &[Join]) -> Result<Option<Verdict>> {
        let name = csr.request.name().to_owned();
        let (mut first, reported) = (Some(csr), std::cell::Cell::new(None));
        let report = |verdict: &Verdict, decides| {
            if reported.replace(Some(verdict.clone())).as_ref() != Some(verdict) {
                self.orders.report(verdict, decides);
            }
        };
        // Every attempt but the first reads again, and every attempt judges again.
        retry(|| self.attempt(&name, first.take(), joins, &report))
            .await
            .with_context(|| format!("CSR {name}"))
    }

    async fn attempt(
        &self,
        name: &str,
        mut known: Option<Csr>,
        joins: &[Join],
        report: &impl Fn(&Verdict, bool),
    ) -> Result<Option<Verdict>> {
        for _ in 0..MOST_CONFLICTS {
            if known.is_none() {
                known = self.cluster.csr(name).await?;
            }
            let Some(csr) = known.take() else { return Ok(None) };
            let verdict = self.judge(&csr, joins).await?;
            let decides = self.orders.decides(&self.spec.policy, &csr.request, &verdict);
            report(&verdict, decides);
            let ruling = Ruling { csr, verdict, spec: self.spec.clone() };
            if decides && !self.orders.dry_run {
                if !self.cluster.decide(&ruling).await? {
                    continue;
                }
                ruling.record_ours();
            }
            return Ok(Some(ruling.verdict));
        }
        bail!("it changed {MOST_CONFLICTS} times while it was being decided")
    }

    /// A verdict that turns on a Node rests on a read of that Node made just now.
    async fn judge(&self, csr: &Csr, joins: &[Join]) -> Result<Verdict> {
        let evaluate = |mut facts: Facts| {
            facts.set_joins(joins);
            self.spec.policy.evaluate(&csr.request, &facts.with_time(SystemTime::now()))
        };
        let verdict = evaluate(Facts::default());
        match verdict.node() {
            Some(node) if verdict.has(Code::FactsUnknown) => {
                Ok(evaluate(Facts::default().with_nodes(self.cluster.node(node).await?)))
            }
            _ => Ok(verdict),
        }
    }
}
