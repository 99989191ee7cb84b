//! One CSR: judged by fresh facts, written, and judged again if it has changed meanwhile.

use std::cell::Cell;
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use policy_core::{Decision, Facts, Verdict};

use super::{Outcome, Pass};
use crate::net::cluster::{Csr, MAX_CONFLICTS, may_have_landed, retry};
use crate::shared::record::AuditEntry;

impl Pass<'_> {
    pub(super) async fn settle(&self, csr: Csr) -> Result<Outcome> {
        if !csr.request.is_pending() {
            return Ok(Outcome::Decided(Decision::Ignore));
        }
        let name = csr.request.name().to_owned();
        let (mut first, reported) = (Some(csr), Cell::new(None));
        let report = |verdict: &Verdict, decides| {
            if reported.replace(Some(verdict.clone())).as_ref() != Some(verdict) {
                self.write_mode.report(verdict, decides);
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
    ) -> Result<Outcome> {
        for _ in 0..MAX_CONFLICTS {
            if self.stopped.get() {
                return Ok(Outcome::Stopped);
            }
            if known.is_none() {
                known = self.cluster.csr(name).await?;
            }
            let Some(csr) = known.take() else { return Ok(Outcome::Decided(Decision::Ignore)) };
            let confirmed = self.unanswered.borrow_mut().confirm(&csr);
            if let Some(entry) = confirmed {
                return Ok(self.written(&entry));
            }
            let verdict = self.judge(&csr).await?;
            let decides = self.write_mode.decides(&self.spec.policy, &csr.request, &verdict);
            report(&verdict, decides);
            if !decides || self.write_mode.dry_run {
                return Ok(Outcome::Decided(verdict.decision()));
            }
            if self.stopped.get() {
                return Ok(Outcome::Stopped);
            }
            let entry = AuditEntry::new(&csr.request, verdict, &self.spec);
            match self.cluster.decide(&csr, &entry).await {
                Ok(true) => return Ok(self.written(&entry)),
                Ok(false) => {}
                Err(error) => {
                    if may_have_landed(&error) {
                        self.unanswered.borrow_mut().add(entry);
                    }
                    return if self.stopped.get() { Ok(Outcome::Stopped) } else { Err(error) };
                }
            }
        }
        bail!("it changed {MAX_CONFLICTS} times while it was being decided")
    }

    fn written(&self, entry: &AuditEntry) -> Outcome {
        entry.record_ours();
        self.unanswered.borrow_mut().remove(&entry.uid);
        if entry.approves() {
            self.ledger.borrow_mut().note_approval(&entry.uid, SystemTime::now());
            self.approved.borrow_mut().push(entry.verdict.name().into());
        }
        Outcome::Decided(entry.verdict.decision())
    }

    /// A verdict that depends on a Node rests on a read of that Node made just now.
    pub(super) async fn judge(&self, csr: &Csr) -> Result<Verdict> {
        let mut facts = Facts::default();
        if let Some(node) = self.spec.policy.needs_node(&csr.request) {
            facts = facts.with_node(&node, self.cluster.node(&node).await?.as_ref());
        }
        Ok(self.ledger.borrow().evaluate(&csr.request, &facts.with_time(SystemTime::now())))
    }
}
