//! Answers an API server's reviews by the core's admission rule.

mod tls;

use std::sync::Arc;
use std::time::Duration;

use http::{Method, Request, StatusCode};
use hyper::body::Incoming;
use policy_core::admission::{Guard, Review};
use policy_core::{Facts, escape};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;

pub use tls::Tls;

use crate::local_io::errors::describe;
use crate::local_io::spec::InForce;
use crate::net::cluster::Cluster;
use crate::net::server::{self, Bodies, Response};
use crate::services::metrics::ServiceMetrics;

/// Well within the five seconds after which the API server goes on without us.
const NODE_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Webhook {
    guard: Guard,
    spec: InForce,
    cluster: Cluster,
    bodies: Bodies,
    pub metrics: ServiceMetrics,
    reviews: Family<[(&'static str, &'static str); 1], Counter>,
    nodes_unknown: Counter,
}

impl Webhook {
    pub fn new(guard: Guard, spec: InForce, cluster: Cluster) -> Self {
        let (bodies, metrics, reviews, nodes_unknown) = Default::default();
        Self { guard, spec, cluster, bodies, metrics, reviews, nodes_unknown }
    }

    pub async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Response {
        match request.uri().path() {
            "/validate" if request.method() == Method::POST => {}
            "/validate" => return server::text(StatusCode::METHOD_NOT_ALLOWED, "use POST"),
            "/metrics" => return self.render_metrics(),
            // Out of its Service it would refuse nothing, so it is ready even without the Nodes.
            path => return server::probe(path, true),
        }
        match self.bodies.read(request.into_body()).await.map(|body| Review::from_json(&body)) {
            Ok(Ok(review)) => server::respond(StatusCode::OK, "application/json", self.judge(&review).await),
            Ok(Err(error)) => server::text(StatusCode::BAD_REQUEST, &error.to_string()),
            Err((status, why)) => server::text(status, why),
        }
    }

    async fn judge(&self, review: &Review) -> String {
        let spec = self.spec.borrow().clone();
        let mut facts = Facts::default();
        if let Some(name) = self.guard.needs_node(&spec.policy, review) {
            match self.cluster.listed_node(&name, NODE_TIMEOUT).await {
                Ok(node) => facts = facts.with_node(&name, node.as_ref()),
                Err(error) => {
                    self.nodes_unknown.inc();
                    self.metrics.api_errors.inc();
                    tracing::error!(
                        "the Nodes are unknown, so {name} may be a running node: {}",
                        describe(&error)
                    );
                }
            }
        }
        let admission = self.guard.admit(&spec.policy, review, &facts.with_time(self.cluster.now()));
        let (outcome, what) = match (admission.allowed(), admission.messages()) {
            (true, []) => ("passed", None),
            (true, _) => ("warned", Some("let through")),
            (false, _) => ("refused", Some("refused")),
        };
        self.reviews.get_or_create(&[("outcome", outcome)]).inc();
        if let Some(what) = what {
            let (approver, reasons) = (escape(review.username()), escape(&admission.messages().join(" | ")));
            tracing::warn!(approver, reasons, "approval {what}");
        }
        review.response(&admission)
    }

    fn render_metrics(&self) -> Response {
        self.metrics.page(&self.spec.borrow(), |registry| {
            registry.register("reviews", "Reviews answered", self.reviews.clone());
            registry.register(
                "nodes_unknown",
                "Reviews judged without the Node that they depend on",
                self.nodes_unknown.clone(),
            );
        })
    }
}
