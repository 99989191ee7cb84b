//! The controller's `/metrics`, `/healthz` and `/readyz`.

use std::convert::Infallible;
use std::future::ready;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use policy_core::Verdict;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use tokio::net::TcpListener;

use super::machine::Status;
use crate::local_io::spec::{InForce, LoadedSpec};
use crate::net::server::{self, Response};
use crate::services::metrics::{READY, ServiceMetrics, page_without_a_spec};

#[derive(Default)]
pub struct Metrics {
    pub service: ServiceMetrics,
    others_approvals: Family<[(&'static str, &'static str); 1], Counter>,
    verdicts: Family<[(&'static str, &'static str); 3], Counter>,
    time_to_approve: Seconds,
    pub contested_joins: Counter,
    pub bans_lifted: Counter,
    pub gate_stale: Gauge,
    pending: Gauge,
    oldest_pending: Gauge,
    oldest_unsigned: Gauge,
    missing_permissions: Gauge,
    in_sync: Gauge,
    ready: Gauge,
}

struct Seconds(Histogram);

impl Default for Seconds {
    fn default() -> Self {
        Self(Histogram::new([0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 30.0, 300.0, 900.0]))
    }
}

fn age(time: SystemTime, now: SystemTime) -> i64 {
    now.duration_since(time).unwrap_or_default().as_secs().cast_signed()
}

/// Answers "alive, but not ready", so that the kubelet does not restart a pod that is only waiting.
pub async fn serve_without_a_spec(listener: Option<&TcpListener>) -> Infallible {
    let Some(listener) = listener else { return std::future::pending().await };
    let answer = |request: http::Request<_>| {
        let mut response = match request.uri().path() {
            "/metrics" => page_without_a_spec(),
            path => server::probe(path, false),
        };
        // A connection that was kept alive would get this answer after the spec has come.
        server::close_after(&mut response);
        ready(response)
    };
    server::serve(listener, |stream| ready(Ok(stream)), answer).await
}

impl Metrics {
    pub fn count(&self, verdict: &Verdict) {
        let mut codes: Vec<_> = verdict.reasons().iter().map(|reason| reason.code().as_str()).collect();
        codes.sort_unstable();
        codes.dedup();
        let kind = verdict.kind().map_or("unknown", |kind| kind.as_str());
        for code in if codes.is_empty() { vec!["none"] } else { codes } {
            self.verdicts
                .get_or_create(&[("kind", kind), ("decision", verdict.decision().as_str()), ("code", code)])
                .inc();
        }
    }

    pub fn approved_by_another(&self, refused: bool) {
        self.others_approvals.get_or_create(&[("refused", if refused { "true" } else { "false" })]).inc();
    }

    pub fn approved_after(&self, time: Duration) {
        self.time_to_approve.0.observe(time.as_secs_f64());
    }

    pub fn set_status(&self, status: Status) {
        self.in_sync.set(status.in_sync.into());
        self.ready.set(status.ready.into());
        self.missing_permissions.set(status.missing_permissions.try_into().unwrap_or(i64::MAX));
    }

    pub fn set_pending(&self, count: usize, oldest: Option<SystemTime>, now: SystemTime) {
        self.pending.set(count.try_into().unwrap_or(i64::MAX));
        self.oldest_pending.set(oldest.map_or(0, |time| age(time, now)));
    }

    pub fn set_oldest_unsigned(&self, approved: Option<SystemTime>, now: SystemTime) {
        self.oldest_unsigned.set(approved.map_or(0, |time| age(time, now)));
    }

    pub async fn serve(self: Arc<Self>, spec: InForce, listener: TcpListener) -> Infallible {
        let answer = move |request: http::Request<_>| {
            ready(match request.uri().path() {
                "/metrics" => self.render(&spec.borrow()),
                path => server::probe(path, self.ready.get() == 1),
            })
        };
        server::serve(&listener, |stream| ready(Ok(stream)), answer).await
    }

    fn render(&self, spec: &LoadedSpec) -> Response {
        self.service.page(spec, |registry| {
            registry.register(
                "others_approvals",
                "Approvals of nodes' CSRs by somebody else",
                self.others_approvals.clone(),
            );
            registry.register(
                "verdicts",
                "Verdicts reached, counted once for each of their codes",
                self.verdicts.clone(),
            );
            registry.register(
                "time_to_approve_seconds",
                "From first seeing a CSR to its approval",
                self.time_to_approve.0.clone(),
            );
            registry.register(
                "contested_joins",
                "Bootstrap certificates that a second key followed within an hour",
                self.contested_joins.clone(),
            );
            registry.register(
                "bans_lifted",
                "Names that left the bans, and may still hold a certificate",
                self.bans_lifted.clone(),
            );
            for (name, help, gauge) in [
                ("pending", "CSRs that are rejected, deferred or about to be approved", &self.pending),
                (
                    "oldest_pending_seconds",
                    "The age of the oldest of them, or of a kubelet's CSR that no approver takes",
                    &self.oldest_pending,
                ),
                (
                    "oldest_unsigned_seconds",
                    "The age of the oldest approval that the signer has not answered",
                    &self.oldest_unsigned,
                ),
                (
                    "missing_permissions",
                    "Permissions that the spec in force needs and lacks",
                    &self.missing_permissions,
                ),
                (
                    "gate_stale",
                    "1 while the spec needs the gate, and no probe proves it to be in force",
                    &self.gate_stale,
                ),
                ("in_sync", "1 while every list is complete and watched", &self.in_sync),
                ("ready", READY, &self.ready),
            ] {
                registry.register(name, help, gauge.clone());
            }
        })
    }
}
