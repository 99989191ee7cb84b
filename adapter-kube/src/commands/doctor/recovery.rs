//! What would keep a cluster with `rejoinAfter` from recovering by itself. These are notes, since
//! an admin may have prepared in another way.

use anyhow::Result;
use k8s_openapi::api::core::v1::{Pod, Secret};
use policy_core::Policy;
use policy_core::tools::inspect;

use super::Report;
use crate::net::cluster::{Cluster, Query};
use crate::shared::errors::describe;

pub struct Preparation {
    /// How many bootstrap tokens never expire, if the spec takes such tokens.
    lasting_tokens: Option<Result<usize>>,
}

pub async fn read(cluster: &Cluster, policy: &Policy) -> Option<Preparation> {
    if !inspect::has_rejoin_after(policy) {
        return None;
    }
    let lasting_tokens =
        if inspect::takes_bootstrap_tokens(policy) { Some(lasting_tokens(cluster).await) } else { None };
    Some(Preparation { lasting_tokens })
}

async fn lasting_tokens(cluster: &Cluster) -> Result<usize> {
    let query = Query::fields("type=bootstrap.kubernetes.io/token");
    let tokens = cluster.list_all::<Secret>(query.within("kube-system")).await?;
    let tokens = tokens.iter().filter_map(|token| token.data.as_ref());
    Ok(tokens.filter(|token| token.get("expiration").is_none_or(|time| time.0.is_empty())).count())
}

pub fn examine(preparation: &Preparation, static_pods: &Result<Vec<Pod>>, report: &mut Report) {
    let mut note = |what: &str, count: Result<usize, &anyhow::Error>, if_none: &str| {
        report.note(match count {
            Ok(0) => format!("the spec has rejoinAfter, but {if_none}; see docs/recovery.md"),
            Ok(count) => format!("{what}: {count}"),
            Err(error) => format!("{what}: unknown, because of this error: {}", describe(error)),
        });
    };
    note(
        "static pods of the approver",
        static_pods.as_ref().map(Vec::len),
        "the approver has no static pod, so nothing would run it if all kubelets' certificates expired",
    );
    if let Some(count) = &preparation.lasting_tokens {
        note(
            "bootstrap tokens that never expire",
            count.as_ref().copied(),
            "every bootstrap token expires, so a node that relies on one could not ask again after a long outage",
        );
    }
}
