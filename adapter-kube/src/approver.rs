//! Carries out one CSR's verdict, on the very object that was judged.

use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use policy_core::{Code, Decision, Facts, Policy, Verdict};
use tokio::sync::watch;

use crate::cluster::{Cluster, Csr, retry};
use crate::output::printable;

/// As many writes at once as an API server turns into throughput.
pub const CONCURRENCY: usize = 64;
const MOST_CONFLICTS: usize = 10;

#[derive(Clone)]
pub struct Approver {
    pub cluster: Cluster,
    pub policy: watch::Receiver<Arc<Policy>>,
    pub dry_run: bool,
    pub deny: bool,
}

impl Approver {
    /// Whether this verdict calls for a write.
    pub fn writes(&self, verdict: &Verdict) -> bool {
        let decision = verdict.decision();
        !self.dry_run && (decision == Decision::Approve || (decision == Decision::Reject && self.deny))
    }

    /// Judges the CSR by fresh facts and writes the result. `None` means that it is gone.
    pub async fn settle(&self, csr: Csr) -> Result<Option<Verdict>> {
        let name = csr.request.name().to_owned();
        let mut first = csr.json.is_some().then_some(csr);
        // Every attempt but the first reads again, and every attempt judges again.
        let settled = retry(|| self.attempt(&name, first.take())).await;
        settled.with_context(|| format!("CSR {name}"))
    }

    async fn attempt(&self, name: &str, mut known: Option<Csr>) -> Result<Option<Verdict>> {
        for _ in 0..MOST_CONFLICTS {
            if known.is_none() {
                known = self.cluster.csr(name).await?;
            }
            let Some(csr) = known.take() else { return Ok(None) };
            let verdict = self.judge(&csr).await?;
            if !self.writes(&verdict) {
                return Ok(Some(verdict));
            }
            let written = if verdict.decision() == Decision::Approve {
                self.cluster
                    .add_condition(
                        &csr,
                        "Approved",
                        "CSRApproverApprove",
                        "csr-approver: the spec allows this request",
                    )
                    .await?
            } else {
                self.cluster.add_condition(&csr, "Denied", "CSRApproverDeny", &reasons(&verdict)).await?
            };
            if written {
                return Ok(Some(verdict));
            }
        }
        bail!("it changed {MOST_CONFLICTS} times while it was being decided")
    }

    /// A verdict that turns on a Node rests on a read of that Node made just now, never on a cache.
    async fn judge(&self, csr: &Csr) -> Result<Verdict> {
        let evaluate =
            |facts: Facts| self.policy.borrow().evaluate(&csr.request, &facts.with_time(SystemTime::now()));
        let verdict = evaluate(Facts::default());
        match verdict.node() {
            Some(node) if verdict.has(Code::FactsUnknown) => {
                Ok(evaluate(Facts::default().with_nodes(self.cluster.node(node).await?)))
            }
            _ => Ok(verdict),
        }
    }

    /// Logs a verdict that has been carried out, unless the CSR is somebody else's or has ended.
    pub fn log(&self, verdict: &Verdict) {
        if verdict.has(Code::AlreadyDecided) || verdict.has(Code::OtherSigner) {
            return;
        }
        let csr = printable(verdict.name());
        let (kind, node) = (verdict.kind().map(|kind| kind.as_str()), verdict.node().map(printable));
        let (decision, reasons) =
            (verdict.decision().as_str(), Some(reasons(verdict)).filter(|r| !r.is_empty()));
        let what = match (verdict.decision(), self.dry_run) {
            (Decision::Approve, false) => "approved",
            (Decision::Approve, true) => "would approve",
            (Decision::Reject, false) if self.deny => "denied",
            (Decision::Reject, true) if self.deny => "would deny",
            _ => "left pending",
        };
        if verdict.decision() == Decision::Reject {
            tracing::warn!(csr, kind, node, decision, reasons, "{what}");
        } else {
            tracing::info!(csr, kind, node, decision, reasons, "{what}");
        }
    }
}

/// The reasons on one line. A request may have a thousand, of which `check` shows all.
pub fn reasons(verdict: &Verdict) -> String {
    const MOST: usize = 20;
    let mut shown: Vec<_> = verdict.reasons().iter().take(MOST).map(ToString::to_string).collect();
    if verdict.reasons().len() > MOST {
        shown.push(format!("and {} more", verdict.reasons().len() - MOST));
    }
    shown.join(" | ")
}
