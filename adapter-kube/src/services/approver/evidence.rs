//! The reads by which approvals that were not this process's own are audited.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use futures::{StreamExt, stream};
use policy_core::Request;
use policy_core::audit::{self, Evidence};

use crate::local_io::errors::status_code;
use crate::local_io::spec::LoadedSpec;
use crate::net::cluster::{Cluster, ConfigMapName, InstalledSpec};

const NODES_AT_ONCE: usize = 8;

/// Also gives the installed spec, which another replica may have had first. What we may not read stays unknown.
pub async fn gather(
    cluster: &Cluster,
    config_map: Option<&ConfigMapName>,
    in_force: Arc<LoadedSpec>,
    approvals: Vec<Request>,
) -> Result<(Arc<LoadedSpec>, Evidence)> {
    let installed = match config_map {
        Some(name) => if_allowed(name.read(cluster, &in_force).await)?.unwrap_or_default(),
        None => InstalledSpec::default(),
    };
    let spec = installed.spec.unwrap_or(in_force);
    let mut evidence = Evidence { spec_edited: installed.edited, ..Evidence::default() };
    let nodes: BTreeSet<_> = approvals.iter().filter_map(audit::node_for_audit).collect();
    let mut reads = stream::iter(nodes)
        .map(async |name| (cluster.node(&name).await, name))
        .buffer_unordered(NODES_AT_ONCE);
    while let Some((read, name)) = reads.next().await {
        match if_allowed(read)? {
            Some(found) => evidence.nodes.set_node(&name, found.as_ref()),
            None => break,
        };
    }
    if approvals.iter().any(|approval| audit::rests_on_the_gate(&spec.policy, approval, &evidence)) {
        evidence.guarded_since = cluster.guarded_since().await?;
    }
    Ok((spec, evidence))
}

fn if_allowed<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(error) if status_code(&error) == Some(403) => Ok(None),
        read => read.map(Some),
    }
}
