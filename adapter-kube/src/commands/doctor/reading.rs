//! All that `doctor` asks of the cluster. Most of it may be refused, and the rest is still examined.

use std::net::SocketAddr;
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use futures::TryStreamExt;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::batch::v1::CronJob;
use k8s_openapi::api::core::v1::{self, ConfigMap, Pod};
use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding};
use kube::ResourceExt;
use policy_core::{Node, Policy, SpecError};

use crate::net::cluster::install::{spec_edited, spec_text};
use crate::net::cluster::permissions::{Mode, Permission, lacking, needed, optional};
use crate::net::cluster::{Cluster, Csr, Object, Query, retry};
use crate::shared::names::{DEFAULT_NAMESPACE, NAME, STATIC_POD};

pub struct Seen {
    pub spec: Result<Option<Installed>>,
    pub workloads: Result<(Vec<Deployment>, Vec<CronJob>)>,
    pub permissions: Permissions,
    pub nodes: Result<Vec<Node>>,
    /// Each Node's name, and where its kubelet listens.
    pub kubelets: Vec<(String, Vec<SocketAddr>)>,
    pub kubelet_config: Result<Vec<ConfigMap>>,
    pub csrs: Result<Vec<Csr>>,
    pub roles: Result<(Vec<ClusterRole>, Vec<ClusterRoleBinding>)>,
    pub guarded_since: Option<SystemTime>,
    pub gate: Result<super::gate::Gate>,
    /// The mirror pods of our static pods.
    pub static_pods: Result<Vec<Pod>>,
    pub recovery: Option<super::recovery::Preparation>,
}

pub struct Installed {
    pub namespace: String,
    pub policy: Result<Policy, SpecError>,
    pub edited: Option<SystemTime>,
}

pub struct Permissions {
    pub who: String,
    pub needed: Vec<Permission>,
    pub optional: Vec<Permission>,
}

/// Also gives the spec to judge by: the one given, or else the installed one.
pub async fn read(
    cluster: &Cluster,
    given: Option<Policy>,
    namespace: Option<&str>,
    (user, mode): (Option<&str>, Mode),
) -> Result<(Policy, Seen)> {
    // The first call, so that a cluster that cannot be reached is one error.
    let optional = retry(|| lacking(cluster, user, optional(mode))).await?;
    // Approvals are audited by what is read after them.
    let csrs = cluster.list_csrs().try_collect().await;
    let spec = installed(cluster, namespace).await;
    let policy = match (given, &spec) {
        (Some(policy), _) => policy,
        (None, Ok(Some(Installed { namespace, policy, .. }))) => {
            policy.clone().with_context(|| format!("the installed spec, ConfigMap {namespace}/{NAME}"))?
        }
        (None, Ok(None)) => {
            bail!("there is no ConfigMap {NAME} with a spec.yaml; install the approver, or give --spec")
        }
        (None, Err(error)) => bail!(
            "cannot read the installed spec, so give --namespace or --spec: {}",
            crate::shared::errors::describe(error)
        ),
    };
    let needed = retry(|| lacking(cluster, user, needed(&policy, mode))).await?;
    let namespace = namespace.or(spec.iter().flatten().map(|spec| spec.namespace.as_str()).next());
    let mut kubelets = Vec::new();
    let read_node = |object: Object<v1::Node>| {
        kubelets.push((object.name_any(), object.kubelet_addresses()));
        object.node()
    };
    let seen = Seen {
        workloads: futures::future::try_join(
            cluster.list_all(ours(namespace)),
            cluster.list_all(ours(namespace)),
        )
        .await,
        permissions: Permissions { who: user.unwrap_or("the caller").into(), needed, optional },
        nodes: cluster.list(Query::default()).map_ok(read_node).try_collect().await,
        kubelets,
        kubelet_config: cluster.list_all(Query::named("kubelet-config").within("kube-system")).await,
        csrs,
        roles: futures::future::try_join(
            cluster.list_all(Query::default()),
            cluster.list_all(Query::default()),
        )
        .await,
        guarded_since: cluster.guarded_since().await.unwrap_or_default(),
        gate: super::gate::read(cluster, &policy, namespace).await,
        static_pods: static_pods(cluster).await,
        recovery: super::recovery::read(cluster, &policy).await,
        spec,
    };
    Ok((policy, seen))
}

async fn static_pods(cluster: &Cluster) -> Result<Vec<Pod>> {
    let ours = Query::labels(&format!("app.kubernetes.io/name={STATIC_POD}"));
    let mut pods = cluster.list_all::<Pod>(ours.within("kube-system")).await?;
    pods.retain(|pod| pod.annotations().contains_key("kubernetes.io/config.mirror"));
    Ok(pods)
}

fn ours(namespace: Option<&str>) -> Query {
    Query::named(NAME).within(namespace)
}

async fn installed(cluster: &Cluster, namespace: Option<&str>) -> Result<Option<Installed>> {
    let found: Vec<ConfigMap> = cluster.list_all(ours(namespace)).await?;
    // Anybody with a namespace can make one of this name, so among several only the default is believed.
    let config_map = match &found[..] {
        [] => return Ok(None),
        [only] => only,
        several => several
            .iter()
            .find(|found| found.namespace().as_deref() == Some(DEFAULT_NAMESPACE))
            .context("several namespaces have one")?,
    };
    Ok(spec_text(config_map).map(|text| Installed {
        namespace: config_map.namespace().unwrap_or_default(),
        policy: Policy::from_yaml(text),
        edited: spec_edited(config_map),
    }))
}
