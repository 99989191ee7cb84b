//! Does what the machine asks: calls to the API server, lines in the log, and metrics.

use std::sync::Arc;

use anyhow::{Context, Error, Result};
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use futures::stream::{self, FuturesUnordered, LocalBoxStream, StreamExt};
use k8s_openapi::api::core::v1;
use policy_core::audit::Audit;
use tokio::sync::watch;

use super::evidence::gather;
use super::machine::{Action, Failure, GateAnswer, GateCall, Input};
use super::metrics::Metrics;
use super::{WriteMode, lifted};
use crate::local_io::errors::{describe, status_code};
use crate::local_io::log;
use crate::local_io::spec::LoadedSpec;
use crate::net::cluster::permissions::missing;
use crate::net::cluster::{
    Cluster, ConfigMapName, ErrorLog, Object, Query, may_have_landed, retry, retry_after, retry_limit,
};

pub struct Executor<'a> {
    cluster: &'a Cluster,
    write_mode: WriteMode,
    metrics: &'a Metrics,
    calls: FuturesUnordered<LocalBoxFuture<'a, Option<Input>>>,
    nodes: LocalBoxStream<'a, Input>,
    errors: ErrorLog,
    /// Where the spec comes from, unless that is a file.
    config_map: Option<ConfigMapName>,
    /// The spec that the metrics name.
    shown: watch::Sender<Arc<LoadedSpec>>,
}

impl<'a> Executor<'a> {
    pub fn new(
        cluster: &'a Cluster,
        write_mode: WriteMode,
        metrics: &'a Metrics,
        config_map: Option<ConfigMapName>,
        shown: watch::Sender<Arc<LoadedSpec>>,
    ) -> Self {
        let (calls, nodes) = (FuturesUnordered::new(), stream::pending().boxed_local());
        Self { cluster, write_mode, metrics, calls, nodes, errors: ErrorLog::default(), config_map, shown }
    }

    /// The next answer to a call, or change of a Node. Safe to cancel.
    pub async fn next_input(&mut self) -> Input {
        loop {
            let input = tokio::select! {
                Some(answer) = self.calls.next() => answer,
                Some(change) = self.nodes.next() => Some(change),
            };
            if let Some(input) = input {
                return input;
            }
        }
    }

    fn call(&self, call: impl Future<Output = Input> + 'a) {
        self.calls.push(call.map(Some).boxed_local());
    }

    pub fn perform(&mut self, action: Action) {
        let (cluster, metrics) = (self.cluster, self.metrics);
        let failed = move |error| failure(metrics, &error);
        match action {
            Action::StopWatchingNodes => self.nodes = stream::pending().boxed_local(),
            Action::WatchNodes => {
                let changes = cluster.feed::<Object<v1::Node>>(Query::default());
                self.nodes = changes
                    .map(move |change| Input::Nodes(change.read(|object| Ok(object.node()), failed)))
                    .boxed_local();
            }
            Action::ReadSpec(in_force) => {
                let Some(config_map) = self.config_map.clone() else { return };
                self.call(async move {
                    let read =
                        config_map.read(cluster, &in_force).await.context("the spec cannot be confirmed");
                    Input::SpecRead(read.map(|installed| installed.spec.unwrap_or(in_force)).map_err(failed))
                });
            }
            Action::ShowSpec(spec) => drop(self.shown.send_replace(spec)),
            Action::ReadCsr { uid, name } => {
                self.call(async move { Input::CsrRead(uid, cluster.csr(&name).await.map_err(failed)) });
            }
            Action::ReadNode { uid, name, with_lease } => self.call(async move {
                let found = cluster.node(&name).await.map_err(failed);
                let lease = if with_lease && found.is_ok() {
                    Some(cluster.lease(&name).await.map_err(failed))
                } else {
                    None
                };
                Input::NodeRead { uid, name, found, lease }
            }),
            Action::ReadLease(node) => self.call(async move {
                let lease = cluster.lease(&node).await.map_err(failed);
                Input::LeaseRead(node, lease)
            }),
            Action::Write(csr, entry) => self.call(async move {
                let written = cluster.decide(&csr, &entry).await.map_err(failed);
                Input::Written(entry, written)
            }),
            Action::Mark(mark) => self.call(async move {
                let marked = cluster.mark(&mark).await.map_err(failed);
                Input::Marked(mark.uid.into(), marked)
            }),
            Action::WriteRecord(record) => self.call(async move {
                Input::RecordWritten(
                    record.node().into(),
                    cluster.write_record(&record).await.map_err(failed),
                )
            }),
            Action::ListRecords => self.call(async move {
                let index = cluster.record_index().await.map_err(failed);
                Input::RecordsListed(index.map(|all| all.into_iter().map(|found| found.name).collect()))
            }),
            Action::Gate(call) => {
                let Some(config_map) = self.config_map.clone() else { return };
                self.call(async move {
                    Input::Gate(call_for_the_gate(cluster, &config_map, call).await.map_err(failed))
                });
            }
            Action::ReportLifted(bans) => {
                self.call(
                    lifted::report(cluster, bans, &metrics.bans_lifted).map(|()| Input::LiftedReported),
                );
            }
            Action::Explain { uid, verdict } => {
                self.call(
                    async move { Input::Explained(cluster.explain(&uid, &verdict).await.map_err(failed)) },
                );
            }
            Action::GatherEvidence { spec, approvals } => {
                let config_map = self.config_map.clone();
                self.call(async move {
                    Input::Evidence(
                        gather(cluster, config_map.as_ref(), spec, approvals).await.map_err(failed),
                    )
                });
            }
            Action::CheckPermissions(needs) => {
                self.call(
                    async move { Input::PermissionsChecked(missing(cluster, needs).await.map_err(failed)) },
                );
            }
            Action::Announce(contest) => {
                let announce = async move {
                    if let Err(error) = retry(|| cluster.announce(&contest)).await {
                        tracing::warn!("the contested join has no Event: {}", failed(error).line);
                    }
                    None
                };
                self.calls.push(announce.boxed_local());
            }
            Action::Report { verdict, decides } => {
                metrics.count(&verdict);
                self.write_mode.report(&verdict, decides);
            }
            Action::LogOurs { entry, waited } => {
                if entry.approves() {
                    metrics.count(&entry.verdict);
                    metrics.approved_after(waited);
                }
                entry.log_ours();
            }
            Action::LogAnothers { entry, audit } => {
                metrics.approved_by_another(audit == Audit::AgainstTheSpec);
                entry.log_anothers(audit);
            }
            Action::LogUnconfirmed(entry) => entry.log_unconfirmed(),
            Action::LogIssued(request, issued) => log::csrs::issued(&request, &issued),
            Action::LogContest(contest) => {
                metrics.contested_joins.inc();
                log::csrs::contest(&contest);
            }
            Action::Info(line) => tracing::info!("{line}"),
            Action::Warn(line) => tracing::warn!("{line}"),
            Action::Error(line) => self.errors.log(line),
            Action::NotReady(line) => tracing::error!("not ready: {line}"),
            Action::Recovered => tracing::info!("ready again"),
        }
    }
}

async fn call_for_the_gate(
    cluster: &Cluster,
    config_map: &ConfigMapName,
    call: GateCall,
) -> Result<GateAnswer> {
    let namespace = config_map.namespace();
    Ok(match call {
        GateCall::ReadParameters => GateAnswer::Parameters((&cluster.namespace(namespace).await?).into()),
        GateCall::ReadSpec(in_force) => GateAnswer::Spec(config_map.read(cluster, &in_force).await?),
        GateCall::Write(new) => GateAnswer::Written(cluster.write_parameters(namespace, &new).await?),
        GateCall::Probe => GateAnswer::Probed(cluster.probe_both(namespace).await?),
    })
}

pub fn failure(metrics: &Metrics, error: &Error) -> Failure {
    metrics.service.api_errors.inc();
    Failure {
        line: describe(error),
        forbidden: status_code(error) == Some(403),
        may_have_landed: may_have_landed(error),
        retry_limit: retry_limit(error),
        retry_after: retry_after(error),
    }
}
