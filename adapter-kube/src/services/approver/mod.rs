//! `run`, as a controller or as one pass: tells the [`Machine`] what happens, and does what it asks.
//!
//! Replicas need no leader, because each write names the version of the object that was judged.

mod evidence;
mod executor;
mod lifted;
mod machine;
mod metrics;
mod write_mode;

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};
use futures::FutureExt;
use futures::stream::{self, LocalBoxStream, Stream, StreamExt};
use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use policy_core::watch::SIGNERS;
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::local_io::errors::describe;
use crate::local_io::log::PROGRESS;
use crate::net::cluster::{Change, Cluster, Csr, Object, Query};
use crate::services::spec_reload::SpecReloader;
use executor::{Executor, failure};
pub use machine::SpecSource;
use machine::{Controller, Input, Machine, Now, Pass, Summary};
use metrics::Metrics;
pub use metrics::serve_without_a_spec;
pub use write_mode::WriteMode;

const TICK: Duration = Duration::from_millis(250);
const DROP_EVERY: Duration = Duration::from_secs(300);

/// Runs until `stop` completes, and the writes under way are accounted for.
pub async fn controller(
    cluster: &Cluster,
    write_mode: WriteMode,
    spec: SpecReloader,
    source: SpecSource,
    listener: Option<TcpListener>,
    stop: impl Future<Output = ()>,
) {
    let mut metrics = Metrics::default();
    metrics.service.is_a_dry_run = write_mode.dry_run;
    let metrics = Arc::new(metrics);
    let (shown, in_force) = watch::channel(spec.in_force().borrow().clone());
    if let Some(listener) = listener {
        tokio::spawn(metrics.clone().serve(in_force.clone(), listener));
    }
    let mut machine = Controller::new(in_force.borrow().clone(), source, write_mode);
    let executor = Executor::new(cluster, write_mode, &metrics, spec.config_map(), shown);
    let csrs = csr_feeds(&metrics, |query| cluster.feed(query));
    let edits = stream::unfold(spec.in_force(), async |mut in_force| {
        in_force.changed().await.ok()?;
        let edit = Input::Spec(in_force.borrow_and_update().clone());
        Some((edit, in_force))
    });
    let others = stream::select(edits, stop.map(|()| Input::Stop).into_stream());
    let show_progress = |machine: &Controller| {
        metrics.set_status(machine.status());
        metrics.gate_stale.set(machine.gate_is_stale().into());
        metrics.set_pending(machine.pending(), machine.oldest_pending(), cluster.now());
        metrics.set_oldest_unsigned(machine.oldest_unsigned(), cluster.now());
    };

    tracing::info!("watching");
    tokio::select! {
        () = drive(cluster, &mut machine, executor, csrs, others, show_progress) => tracing::info!("stopped"),
        never = keep_dropping_what_is_due(cluster, write_mode) => match never {},
        never = spec.follow(&metrics.service) => match never {},
    }
}

/// What a pass has come to.
pub struct Passed {
    pub failed: usize,
    pub gate_is_stale: bool,
}

/// Runs until it has nothing left to do. Once `stop` completes, it starts no further write.
pub async fn pass(
    cluster: &Cluster,
    write_mode: WriteMode,
    spec: &SpecReloader,
    source: SpecSource,
    stop: impl Future<Output = ()>,
) -> Result<Passed> {
    let (shown, in_force) = watch::channel(spec.in_force().borrow().clone());
    let metrics = Metrics::default();
    let mut machine = Pass::new(in_force.borrow().clone(), source, write_mode);
    let executor = Executor::new(cluster, write_mode, &metrics, spec.config_map(), shown);
    let csrs = csr_feeds(&metrics, |query| cluster.feed_without_watch(query));
    let show_progress = |machine: &Pass| {
        if !PROGRESS.is_hidden() {
            let Summary { approved, rejected, deferred, ignored, failed } = machine.summary();
            let all = approved + rejected + deferred + ignored + failed;
            PROGRESS.set_message(format!("{approved} approved of {all} so far"));
        }
    };
    drive(cluster, &mut machine, executor, csrs, stop.map(|()| Input::Stop).into_stream(), show_progress)
        .await;

    PROGRESS.finish_and_clear();
    let Summary { approved, rejected, deferred, ignored, failed } = machine.summary();
    let what = if write_mode.dry_run { "dry run finished, nothing written" } else { "pass finished" };
    tracing::info!(approved, rejected, deferred, ignored, failed, "{what}");
    ensure!(!machine.was_stopped(), "stopped before the pass was complete");
    Ok(Passed { failed, gate_is_stale: machine.gate_is_stale() })
}

async fn keep_dropping_what_is_due(cluster: &Cluster, write_mode: WriteMode) -> Infallible {
    // A backlog comes first.
    tokio::time::sleep(Duration::from_secs(10)).await;
    loop {
        drop_what_is_due(cluster, write_mode).await;
        tokio::time::sleep(DROP_EVERY).await;
    }
}

pub async fn drop_what_is_due(cluster: &Cluster, write_mode: WriteMode) {
    if !write_mode.dry_run
        && let Err(error) = cluster.drop_what_is_due().await
    {
        tracing::warn!("what is due in the record is left for the next time: {}", describe(&error));
    }
}

async fn drive<M: Machine>(
    cluster: &Cluster,
    machine: &mut M,
    mut executor: Executor<'_>,
    csrs: impl Stream<Item = Input>,
    others: impl Stream<Item = Input>,
    show_progress: impl Fn(&M),
) {
    let (mut csrs, mut others) = (pin!(csrs), pin!(others));
    let (start, mut tick) = (Instant::now(), tokio::time::interval(TICK));
    let now = || Now { clock: cluster.now(), uptime: start.elapsed(), wall: SystemTime::now() };
    loop {
        while let Some(action) = machine.poll(now()) {
            executor.perform(action);
        }
        if machine.is_done() {
            return;
        }
        let input = tokio::select! {
            Some(input) = csrs.next(), if machine.wants_csrs() => input,
            Some(input) = others.next() => input,
            input = executor.next_input() => input,
            _ = tick.tick() => {
                show_progress(machine);
                Input::Tick
            }
        };
        machine.handle(input, now());
    }
}

fn csr_feeds(
    metrics: &Metrics,
    feed: impl Fn(Query) -> LocalBoxStream<'static, Change<Object<CertificateSigningRequest>>>,
) -> impl Stream<Item = Input> {
    stream::select_all(SIGNERS.map(|signer| {
        let read = move |change: Change<_>| change.read(Csr::try_from, |error| failure(metrics, &error));
        feed(Query::signer(signer)).map(move |change| Input::Csrs(signer, read(change)))
    }))
}
