//! `run --watch`: feeds the pending CSRs with what happens, and starts the writes that they call for.
//!
//! Replicas need no leader, because each write names the version of the object that was judged.

mod events;
mod metrics;
mod pending;
mod spec;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use futures::stream::{self, FuturesUnordered, StreamExt};
use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use kube::ResourceExt;
use kube::runtime::watcher::Event;
use policy_core::Policy;
use tokio::net::TcpListener;

pub use spec::SpecKeeper;

use crate::approver::{Approver, CONCURRENCY};
use crate::cluster::{Complaints, NodeWatch, watch};
use metrics::Metrics;
use pending::Pending;

const TICK: Duration = Duration::from_millis(250);
const TIME_TO_FINISH: Duration = Duration::from_secs(3);

pub async fn run(approver: Approver, spec: SpecKeeper, listener: Option<TcpListener>, stop: impl Future) {
    let (cluster, mut policy) = (&approver.cluster, approver.policy.clone());
    let metrics = Arc::new(Metrics::default());
    spec.spawn(&approver, &metrics);
    if let Some(listener) = listener {
        tokio::spawn(metrics.clone().serve(listener));
    }

    let mut csrs = stream::select_all(Policy::known_signers().map(|signer| {
        watch::<CertificateSigningRequest>(cluster, Some(signer)).map(move |event| (signer, event))
    }));
    let mut unlisted: HashSet<_> = Policy::known_signers().collect();
    let mut nodes = policy.borrow().needs_nodes().then(|| NodeWatch::new(cluster));
    let mut pending = Pending::new(approver.clone(), metrics.clone());
    let mut writes = FuturesUnordered::new();
    let mut event_write = FuturesUnordered::new();
    let mut complaints = Complaints::default();
    let mut fail = |error: anyhow::Error| {
        metrics.api_errors.inc();
        complaints.log(&error);
    };
    let mut tick = tokio::time::interval(TICK);
    let mut stop = std::pin::pin!(stop);

    tracing::info!("watching");
    loop {
        while writes.len() < CONCURRENCY
            && let Some(csr) = pending.next_to_write()
        {
            let approver = &approver;
            writes.push(async move { (csr.uid.clone(), approver.settle(csr).await) });
        }
        // One at a time, so that a flood of bad CSRs takes little from the good ones.
        if event_write.is_empty() {
            event_write.extend(
                pending.next_to_explain().map(|(uid, verdict)| events::record(cluster, uid, verdict)),
            );
        }

        tokio::select! {
            Some((signer, event)) = csrs.next() => match event {
                Ok(Event::Init) => pending.begin_list(signer),
                Ok(Event::InitApply(object) | Event::Apply(object)) => {
                    object.try_into().map_or_else(&mut fail, |csr| pending.observe(csr));
                }
                Ok(Event::InitDone) => {
                    pending.end_list(signer);
                    unlisted.remove(signer);
                }
                Ok(Event::Delete(object)) => pending.forget(&object.uid().unwrap_or_default()),
                Err(error) => fail(error),
            },
            Some(change) = OptionFuture::from(nodes.as_mut().map(NodeWatch::next)) => {
                pending.nodes_changed(change.map_err(&mut fail).ok());
            }
            Some((uid, outcome)) = writes.next() => pending.finish_write(&uid, outcome.map_err(&mut fail)),
            Some(()) = event_write.next() => {}
            Ok(()) = policy.changed() => {
                if policy.borrow().needs_nodes() != nodes.is_some() {
                    nodes = nodes.is_none().then(|| NodeWatch::new(cluster));
                    pending.forget_nodes();
                }
                pending.reconsider_all();
            }
            _ = tick.tick() => pending.tick(),
            _ = &mut stop => break,
        }
        let listed = unlisted.is_empty() && (nodes.is_none() || pending.knows_nodes());
        metrics.in_sync.set((listed && cluster.is_reachable()).into());
    }

    let finish = async {
        while let Some((uid, outcome)) = writes.next().await {
            pending.finish_write(&uid, outcome.map_err(&mut fail));
        }
    };
    // What is cut short here is either written or not, and the next start finds out which.
    let _ = tokio::time::timeout(TIME_TO_FINISH, finish).await;
    tracing::info!("stopped");
}
