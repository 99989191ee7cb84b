//! One pass over a cluster's CSRs.

mod deciding;
mod joins;
mod summary;

use std::cell::{Cell, RefCell};
use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::{FutureExt, StreamExt};
use policy_core::{Ledger, Policy, Request};

use crate::net::cluster::{CONCURRENCY, Cluster};
use crate::services::common::unanswered::Unanswered;
use crate::services::common::write_mode::WriteMode;
use crate::shared::record;
use crate::shared::spec::Spec;
use summary::{Outcome, Summary};

/// A pass waits this long for the certificates of its first approvals. The next pass records the rest.
const TIME_TO_SIGN: Duration = Duration::from_secs(2);
const MAX_AWAITED: usize = 64;

struct Pass<'a> {
    cluster: &'a Cluster,
    spec: Arc<Spec>,
    write_mode: WriteMode,
    ledger: RefCell<Ledger<Arc<Policy>>>,
    unanswered: RefCell<Unanswered>,
    /// The names of the CSRs that this pass approved.
    approved: RefCell<Vec<String>>,
    summary: RefCell<Summary>,
    stopped: Cell<bool>,
}

/// Tells whether everything that should have been written was. Once `stop` completes, it starts no
/// further write, and accounts for those that it has sent.
pub async fn run(
    cluster: &Cluster,
    spec: Arc<Spec>,
    write_mode: WriteMode,
    stop: impl Future<Output = ()>,
) -> Result<bool> {
    let ledger = RefCell::new(Ledger::new(spec.policy.clone()));
    let (unanswered, approved, summary, stopped) = Default::default();
    let pass = Pass { cluster, spec, write_mode, ledger, unanswered, approved, summary, stopped };
    let stop = stop.map(|()| pass.stopped.set(true)).shared();

    let work = pass.decide_all(stop.clone());
    tokio::select! {
        biased;
        never = stop.clone().then(|()| std::future::pending()) => never,
        () = work => {}
    }
    let is_complete = !pass.stopped.get();
    for entry in pass.unanswered.take().read_back(cluster).await {
        pass.summary.borrow_mut().correct(entry.verdict.decision());
    }
    if is_complete {
        pass.record_own_certificates().await;
    }
    let all_is_well = pass.summary.take().log(write_mode.dry_run);
    ensure!(is_complete, "stopped before the pass was complete");
    Ok(all_is_well)
}

impl Pass<'_> {
    async fn decide_all(&self, stop: impl Future<Output = ()>) {
        // A request to join waits for the end of the list, in which a later one may yet come.
        let (mut joining, mut is_whole) = (Vec::new(), true);
        let others = self.cluster.list_csrs().take_until(stop).filter_map(|csr| {
            is_whole &= csr.is_ok();
            ready(match csr {
                Ok(csr) if self.note(&csr.request) && csr.request.is_pending() => {
                    joining.push(csr);
                    None
                }
                other => Some(other),
            })
        });
        let outcomes = others.map(|csr| async { self.settle(csr?).await }).buffer_unordered(CONCURRENCY);
        outcomes.map(|outcome| self.count(outcome)).collect::<()>().await;
        self.decide_joins(joining, is_whole).await;
    }

    /// Records its certificate if it has one, and tells whether it is a request to join.
    fn note(&self, request: &Request) -> bool {
        if let Some(issued) = request.issued().filter(|_| !self.write_mode.dry_run) {
            record::issued(request, &issued);
        }
        self.ledger.borrow_mut().note(request)
    }

    fn count(&self, outcome: Result<Outcome>) {
        self.summary.borrow_mut().count(outcome);
    }

    async fn record_own_certificates(&self) {
        let approved = self.approved.take();
        let mut left = approved.len();
        let wait = async {
            for name in approved.iter().take(MAX_AWAITED) {
                while let Some(csr) = self.cluster.csr(name).await? {
                    if csr.request.unsigned_since().is_none() {
                        self.note(&csr.request);
                        break;
                    }
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
                left -= 1;
            }
            anyhow::Ok(())
        };
        // Whatever cuts this short, the next pass finds the certificates.
        let _ = tokio::time::timeout(TIME_TO_SIGN, wait).await;
        self.take_notices();
        if left > 0 {
            tracing::info!("the next pass will record the certificates of {left} approvals");
        }
    }
}
