//! The Event that makes `oc describe csr` say why a CSR waits.

use std::sync::atomic::{AtomicBool, Ordering};

use policy_core::{Decision, Verdict};

use crate::approver::reasons;
use crate::cluster::{Cluster, retry};
use crate::output::describe;

static WARNED: AtomicBool = AtomicBool::new(false);

pub async fn record(cluster: &Cluster, uid: String, verdict: Verdict) {
    let reason = if verdict.decision() == Decision::Reject { "Rejected" } else { "Deferred" };
    let message = reasons(&verdict);
    let recorded = retry(|| cluster.record_event(&uid, verdict.name(), reason, &message)).await;
    if let Err(error) = recorded
        && !WARNED.swap(true, Ordering::Relaxed)
    {
        tracing::warn!("Events cannot be recorded, so reasons show only in this log: {}", describe(&error));
    }
}
