//! The log's lines and the metric for names that have left the bans.

use policy_core::gate::Ban;
use policy_core::record::Holding;
use policy_core::text::timestamp;
use prometheus_client::metrics::counter::Counter;

use crate::local_io::errors::describe;
use crate::net::cluster::Cluster;

/// `counter` counts those that may still hold a certificate.
pub async fn report(cluster: &Cluster, bans: Vec<Ban>, counter: &Counter) {
    let is_openshift = cluster.serves_openshift().await.unwrap_or(false);
    let (holdings, read) = cluster.holdings(&bans, is_openshift).await;
    let why = match read {
        Ok(_) => "is too young to rule one out".into(),
        Err(error) => format!("cannot be read: {}", describe(&error)),
    };
    for (node, holding) in holdings {
        match holding {
            Holding::Until(time) => {
                tracing::warn!(
                    node,
                    "a ban is lifted; the record shows a certificate for it until {}",
                    timestamp(time)
                )
            }
            Holding::Unknown(_) => {
                tracing::warn!(node, "a ban is lifted; it may still hold a certificate, and the record {why}")
            }
            Holding::Nothing => tracing::info!(node, "a ban is lifted; its certificates have all expired"),
        }
        counter.inc_by((holding != Holding::Nothing).into());
    }
}
