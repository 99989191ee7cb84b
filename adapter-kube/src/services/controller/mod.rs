//! `run --watch`: tells the [`Machine`] what happens, and does what it asks.
//!
//! Replicas need no leader, because each write names the version of the object that was judged.

mod machine;
mod metrics;

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Error, Result, ensure};
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use futures::stream::{self, FuturesUnordered, LocalBoxStream, StreamExt};
use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use k8s_openapi::api::core::v1;
use policy_core::{Policy, watch};
use tokio::net::TcpListener;

use crate::net::cluster::permissions::{describe_missing, missing};
use crate::net::cluster::{Cluster, Csr, Object, Query, may_have_landed, retry};
use crate::services::common::metrics::Common;
use crate::services::common::spec_reload::SpecReloader;
use crate::services::common::write_mode::WriteMode;
use crate::shared::errors::{describe, status_code};
use crate::shared::record;
use machine::{Action, Failure, Input, Machine, Now};
use metrics::Metrics;
pub use metrics::serve_without_a_spec;

const TICK: Duration = Duration::from_millis(250);

pub async fn run(
    cluster: &Cluster,
    write_mode: WriteMode,
    spec: SpecReloader,
    listener: Option<TcpListener>,
    stop: impl Future,
) {
    let mut edits = spec.in_force();
    let (metrics, common) = (Arc::new(Metrics::default()), Arc::new(Common::new(spec.in_force())));
    if let Some(listener) = listener {
        tokio::spawn(metrics.clone().serve(common.clone(), listener));
    }
    let can_work = async |edit: &Policy| {
        let in_force = common.spec.borrow().clone();
        has_new_permissions(cluster, write_mode, &in_force.policy, edit).await
    };
    let mut reloader = std::pin::pin!(spec.follow(&common, can_work));

    let mut machine = Machine::new(edits.borrow().clone(), write_mode);
    let mut executor = Executor {
        cluster,
        write_mode,
        metrics: &metrics,
        common: &common,
        calls: FuturesUnordered::new(),
        nodes: stream::pending().boxed_local(),
    };
    let mut csrs = stream::select_all(watch::SIGNERS.into_iter().map(|signer| {
        let (changes, common) =
            (cluster.feed::<Object<CertificateSigningRequest>>(Query::signer(signer)), &*common);
        changes.map(move |change| {
            Input::Csrs(signer, change.read(Csr::try_from, |error| failure(common, &error)))
        })
    }));
    let (start, mut tick, mut stop) = (Instant::now(), tokio::time::interval(TICK), std::pin::pin!(stop));
    let now = || Now { clock: SystemTime::now(), uptime: start.elapsed() };

    tracing::info!("watching");
    loop {
        while let Some(action) = machine.poll(now()) {
            executor.perform(action);
        }
        metrics.set_status(machine.status());
        let input = tokio::select! {
            Some(input) = csrs.next() => input,
            Some(input) = executor.nodes.next() => input,
            Some(answer) = executor.calls.next() => match answer {
                Some(input) => input,
                None => continue,
            },
            Ok(()) = edits.changed() => Input::Spec(edits.borrow().clone()),
            _ = tick.tick() => {
                metrics.set_pending(machine.pending());
                metrics.set_oldest_unsigned(machine.oldest_unsigned());
                Input::Tick
            }
            never = &mut reloader => match never {},
            _ = &mut stop => break,
        };
        machine.handle(input, now());
    }

    machine.handle(Input::Stop, now());
    // Each call ends by its own timeout. Until then the watch may still show what a write did.
    while machine.is_writing() {
        let input = tokio::select! {
            Some(input) = csrs.next() => Some(input),
            answer = executor.calls.next() => answer.flatten(),
        };
        input.into_iter().for_each(|input| machine.handle(input, now()));
        std::iter::from_fn(|| machine.poll(now())).for_each(|action| executor.perform(action));
    }
    drop((csrs, executor));
    machine.into_unanswered().read_back(cluster).await;
    tracing::info!("stopped");
}

struct Executor<'a> {
    cluster: &'a Cluster,
    write_mode: WriteMode,
    metrics: &'a Metrics,
    common: &'a Common,
    calls: FuturesUnordered<LocalBoxFuture<'a, Option<Input>>>,
    nodes: LocalBoxStream<'a, Input>,
}

impl<'a> Executor<'a> {
    fn call(&self, call: impl Future<Output = Input> + 'a) {
        self.calls.push(call.map(Some).boxed_local());
    }

    fn perform(&mut self, action: Action) {
        let (cluster, metrics, common) = (self.cluster, self.metrics, self.common);
        let failed = move |error| failure(common, &error);
        match action {
            Action::WatchNodes(false) => self.nodes = stream::pending().boxed_local(),
            Action::WatchNodes(true) => {
                let changes = cluster.feed::<Object<v1::Node>>(Query::default());
                self.nodes = changes
                    .map(move |change| Input::Nodes(change.read(|object| Ok(object.node()), failed)))
                    .boxed_local();
            }
            Action::ReadNode { uid, name } => {
                self.call(async move { Input::NodeRead(uid, cluster.node(&name).await.map_err(failed)) });
            }
            Action::Write(csr, entry) => self.call(async move {
                let written = cluster.decide(&csr, &entry).await.map_err(failed);
                Input::Written(entry, written)
            }),
            Action::Mark(mark) => self.call(async move {
                let marked = cluster.mark(&mark).await.map_err(failed);
                Input::Marked(mark.uid, marked)
            }),
            Action::Explain { uid, verdict } => self.call(async move {
                let explained = cluster.explain(&uid, &verdict).await.map_err(failed);
                Input::Explained(uid, explained)
            }),
            Action::CheckPermissions(needs) => {
                self.call(
                    missing(cluster, needs)
                        .map(move |missing| Input::PermissionsChecked(missing.map_err(failed))),
                );
            }
            Action::Report { verdict, decides } => {
                metrics.count(&verdict);
                self.write_mode.report(&verdict, decides);
            }
            Action::Record { entry, waited } => {
                if entry.approves() {
                    metrics.count(&entry.verdict);
                    metrics.approved_after(waited);
                }
                entry.record_ours();
            }
            Action::RecordAnothers { entry, refused } => {
                metrics.approved_by_another(refused);
                entry.record_anothers(refused);
            }
            Action::RecordUnconfirmed(entry) => entry.record_unconfirmed(),
            Action::RecordIssued(request, issued) => record::issued(&request, &issued),
            Action::Contested(contest) => {
                metrics.contested_joins.inc();
                record::contest(&contest);
                let announce = async move {
                    if let Err(error) = retry(|| cluster.announce(&contest)).await {
                        tracing::warn!("the contested join has no Event: {}", failed(error).line);
                    }
                    None
                };
                self.calls.extend((!self.write_mode.dry_run).then(|| announce.boxed_local()));
            }
            Action::Warn(line) => tracing::warn!("{line}"),
            Action::NotReady(line) => tracing::error!("not ready: {line}"),
            Action::Recovered => tracing::info!("ready again"),
        }
    }
}

fn failure(metrics: &Common, error: &Error) -> Failure {
    metrics.api_errors.inc();
    Failure {
        line: describe(error),
        forbidden: status_code(error) == Some(403),
        may_have_landed: may_have_landed(error),
    }
}

/// Only what the edit adds can hold it back, so an ordinary edit asks the cluster nothing.
async fn has_new_permissions(
    cluster: &Cluster,
    write_mode: WriteMode,
    in_force: &Policy,
    edit: &Policy,
) -> Result<()> {
    let (already, mut added) = (write_mode.needs(in_force), write_mode.needs(edit));
    added.retain(|permission| !already.contains(permission));
    let missing = missing(cluster, added).await?;
    ensure!(missing.is_empty(), "the edit cannot work yet: {}", describe_missing(&missing));
    Ok(())
}
