//! What the controller's and the webhook's `/metrics` have in common. No label comes from a request.

use http::StatusCode;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;

use crate::local_io::log;
use crate::local_io::spec::LoadedSpec;
use crate::net::server::{self, Response};

const SPEC_STALE: &str = "1 while the spec's file or ConfigMap is not the spec in force";
pub const READY: &str = "1 while it is in sync, lacks no permission, and its writes succeed";

#[derive(Default)]
pub struct ServiceMetrics {
    pub is_a_dry_run: bool,
    pub spec_errors: Counter,
    pub spec_stale: Gauge,
    pub api_errors: Counter,
}

impl ServiceMetrics {
    /// The page, with whatever `own` registers.
    pub fn page(&self, in_force: &LoadedSpec, own: impl FnOnce(&mut Registry)) -> Response {
        let mut registry = Registry::with_prefix("csr_approver");
        own(&mut registry);
        // A gauge, since Prometheus' older text format has no type for information.
        let info = Family::<_, Gauge>::default();
        let mut labels =
            vec![("version", env!("CARGO_PKG_VERSION").to_owned()), ("spec_sha256", in_force.sha256.clone())];
        labels.extend(self.is_a_dry_run.then(|| ("dry_run", "true".into())));
        info.get_or_create(&labels).set(1);
        registry.register("info", "The version, and the digest of the spec in force", info);
        registry.register(
            "spec_errors",
            "Edits of the spec that could not be put in force",
            self.spec_errors.clone(),
        );
        registry.register("spec_stale", SPEC_STALE, self.spec_stale.clone());
        registry.register("api_errors", "Failed calls to the API server", self.api_errors.clone());
        let lost = ConstCounter::new(log::QUEUE.lost());
        registry.register("log_lines_lost", "Lines that standard error did not take", lost);

        render(&registry)
    }
}

/// The page while there is no spec yet.
pub fn page_without_a_spec() -> Response {
    let mut registry = Registry::with_prefix("csr_approver");
    registry.register("ready", READY, ConstGauge::new(0_i64));
    registry.register("spec_stale", SPEC_STALE, ConstGauge::new(1_i64));
    render(&registry)
}

fn render(registry: &Registry) -> Response {
    let mut body = String::new();
    match encode(&mut body, registry) {
        Ok(()) => server::respond(
            StatusCode::OK,
            "application/openmetrics-text; version=1.0.0; charset=utf-8",
            body,
        ),
        Err(error) => server::text(StatusCode::INTERNAL_SERVER_ERROR, &error.to_string()),
    }
}
