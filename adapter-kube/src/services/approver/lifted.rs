//! The log's lines and the metric for names that have left the bans.

use futures::TryStreamExt;
use kube::ResourceExt;
use policy_core::gate::{Ban, Holding, Lifted};
use policy_core::text::timestamp;
use prometheus_client::metrics::counter::Counter;

use crate::local_io::errors::describe;
use crate::net::cluster::{Cluster, NodeRecord, Query};

/// `counter` counts those that may still hold a certificate.
pub async fn report(cluster: &Cluster, bans: Vec<Ban>, counter: &Counter) {
    let mut lifted = Lifted::new(bans.clone());
    let see = |object: NodeRecord| {
        if let (Ok(record), Some(created)) = (object.read(), object.creation_timestamp()) {
            lifted.see(&record, created.0.into());
        }
        std::future::ready(Ok(()))
    };
    let mut unknown = "the record shows no certificate for it, but is too young to rule one out".to_owned();
    if let Err(error) = cluster.list(Query::default()).try_for_each(see).await {
        lifted = Lifted::new(bans);
        unknown =
            format!("it may still hold a certificate, and the record cannot be read: {}", describe(&error));
    }
    for (node, holding) in lifted.holdings(cluster.now()) {
        match holding {
            Holding::Until(time) => {
                tracing::warn!(
                    node,
                    "a ban is lifted; the record shows a certificate for it until {}",
                    timestamp(time)
                )
            }
            Holding::Unknown => tracing::warn!(node, "a ban is lifted; {unknown}"),
            Holding::Nothing => tracing::info!(node, "a ban is lifted; its certificates have all expired"),
        }
        counter.inc_by((holding != Holding::Nothing).into());
    }
}
