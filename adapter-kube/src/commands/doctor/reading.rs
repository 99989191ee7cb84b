//! All that `doctor` asks of the cluster. Most of it may be refused, and the rest is still examined.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use futures::TryStreamExt;
use futures::future::{join, try_join};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::batch::v1::CronJob;
use k8s_openapi::api::core::v1::{self, ConfigMap, Namespace, Pod, Secret};
use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding};
use kube::ResourceExt;
use policy_core::gate;
use policy_core::tools::inspect;
use policy_core::{Node, Policy, SpecError};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::Args;
use super::access::{self, Lacking, Subject};
use super::bans::Records;
use super::clients::Clients;
use super::gate::{Cause, Gate};
use super::gate_reading::Install;
use super::site::{self, Installer, Site};
use crate::local_io::errors::{describe, status_code};
use crate::net::cluster::install::{spec_edited, spec_text};
use crate::net::cluster::names::{DEFAULT_NAMESPACE, NAME, STATIC_POD};
use crate::net::cluster::permissions::Mode;
use crate::net::cluster::{Cluster, Csr, Object, Query, retry};

pub struct Seen {
    pub site: Site,
    /// Where the approver is installed.
    pub namespace: Option<String>,
    pub spec: Result<Option<Installed>>,
    /// The spec of `--spec`.
    pub proposed: Option<Policy>,
    /// The spec to judge by: the proposed one, or else the installed one. The bans are always those that are installed.
    pub policy: Option<Policy>,
    pub clients: Clients,
    pub workloads: Result<(Vec<Deployment>, Vec<CronJob>)>,
    pub permissions: Option<Lacking>,
    pub nodes: Result<Vec<Node>>,
    pub kubelets: Vec<Kubelet>,
    pub kubelet_config: Result<Vec<ConfigMap>>,
    pub csrs: Result<Vec<Csr>>,
    pub records: Records,
    pub roles: Result<(Vec<ClusterRole>, Vec<ClusterRoleBinding>)>,
    pub namespaces: Result<Vec<Namespace>>,
    pub machine_approver_is_off: bool,
    pub guarded_since: Option<SystemTime>,
    pub gate: Result<Gate>,
    pub is_unguarded: bool,
    /// The namespaces of any other installs.
    pub other_installs: Vec<String>,
    /// The Deployment's or the CronJob's.
    pub pods: Vec<Pod>,
    /// The mirror pods of our static pods.
    pub static_pods: Result<Vec<Pod>>,
    pub lasting_tokens: Option<Result<Vec<Vec<String>>>>,
}

pub struct Installed {
    pub namespace: String,
    pub policy: Result<Policy, SpecError>,
    pub edited: Option<SystemTime>,
    installer: Installer,
}

/// What a Node says of its kubelet.
pub struct Kubelet {
    pub node: String,
    /// Each InternalIP, with the port.
    pub addresses: Vec<SocketAddr>,
    /// Its kubelet has reported, or waits for the cloud controller, and there is no IP address.
    pub lacks_an_ip: bool,
    pub is_uninitialized: bool,
    pub is_control_plane: bool,
    has_a_machine: bool,
}

impl From<&Object<v1::Node>> for Kubelet {
    fn from(object: &Object<v1::Node>) -> Self {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Head {
            metadata: Labelled,
            spec: v1::NodeSpec,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Labelled {
            labels: BTreeMap<String, IgnoredAny>,
            annotations: BTreeMap<String, IgnoredAny>,
        }
        let Head { metadata, spec } = serde_json::from_slice(object.json()).unwrap_or_default();
        let has_role = |role| metadata.labels.contains_key(&format!("node-role.kubernetes.io/{role}"));
        let is_uninitialized = spec
            .taints
            .iter()
            .flatten()
            .any(|taint| taint.key == "node.cloudprovider.kubernetes.io/uninitialized");
        let v1::NodeStatus { addresses, daemon_endpoints, .. } = object.status();
        let reported = addresses.unwrap_or_default();
        let port = daemon_endpoints
            .and_then(|all| u16::try_from(all.kubelet_endpoint?.port).ok())
            .filter(|&port| port > 0);
        let internal = reported.iter().filter(|address| address.type_ == "InternalIP");
        let has_an_ip = reported
            .iter()
            .any(|found| found.type_.ends_with("IP") && found.address.parse::<IpAddr>().is_ok());
        Self {
            node: object.name_any(),
            addresses: internal
                .filter_map(|ip| Some(SocketAddr::new(ip.address.parse().ok()?, port?)))
                .collect(),
            lacks_an_ip: !has_an_ip && (is_uninitialized || !reported.is_empty()),
            is_uninitialized,
            is_control_plane: has_role("control-plane") || has_role("master"),
            has_a_machine: metadata.annotations.contains_key("cluster.x-k8s.io/machine"),
        }
    }
}

pub async fn read(cluster: &Cluster, proposed: Option<Policy>, args: &Args) -> Result<Seen> {
    // The first call, so that a cluster that cannot be reached is one error.
    match retry(|| cluster.api_groups()).await {
        Err(error) if status_code(&error) != Some(403) => return Err(error),
        _ => {}
    }
    // Approvals are audited by what is read after them.
    let csrs = cluster.list_csrs().try_collect().await;
    let spec = installed(cluster, args.namespace.as_deref()).await;
    let policy = match (proposed.clone(), &spec) {
        (Some(policy), Ok(Some(Installed { policy: Ok(installed), .. }))) => {
            Some(inspect::with_bans_of(policy, installed))
        }
        (Some(policy), _) => Some(policy),
        (None, Ok(Some(Installed { namespace, policy, .. }))) => Some(
            policy.clone().with_context(|| format!("the installed spec, ConfigMap {namespace}/{NAME}"))?,
        ),
        (None, Ok(None)) => None,
        (None, Err(error)) => {
            bail!("cannot read the installed spec, so give --namespace or --spec: {}", describe(error))
        }
    };
    let installed = spec.as_ref().ok().and_then(Option::as_ref);
    let installed_in = installed.map(|installed| installed.namespace.as_str());
    let namespace = args.namespace.as_deref().or(installed_in);
    let workloads: Result<(Vec<Deployment>, Vec<CronJob>)> =
        try_join(cluster.list_all(ours(namespace)), cluster.list_all(ours(namespace))).await;
    let is_a_cron_job =
        workloads.as_ref().is_ok_and(|(deployments, jobs)| deployments.is_empty() && !jobs.is_empty());

    let leaves_the_gate_out =
        workloads.as_ref().is_ok_and(|all| ["--no-gate", "--dry-run"].iter().any(|flag| all_have(all, flag)));
    let (gate, is_unguarded) = the_gate(cluster, installed, policy.as_ref(), leaves_the_gate_out).await;
    let (mut permissions, mut tokens) = (None, None);
    let guarded_since = cluster.guarded_since().await.unwrap_or_default();
    if let Some(policy) = &policy {
        let mode = args.mode.unwrap_or(if is_a_cron_job { Mode::Cronjob } else { Mode::Controller });
        let subject = Subject { user: args.user.as_deref(), installed_in, mode };
        permissions = Some(access::read(cluster, policy, subject).await?);
        tokens = lasting_tokens(cluster, policy).await;
    }
    let mut kubelets = Vec::new();
    let read_node = |object: Object<v1::Node>| {
        kubelets.push(Kubelet::from(&object));
        object.node()
    };
    let (nodes, clients) =
        join(cluster.list(Query::default()).map_ok(read_node).try_collect(), Clients::read(cluster)).await;
    let kubeadm_config = cluster.kubeadm_config().await.unwrap_or_default();
    let namespaces = cluster.list_all(Query::default()).await;
    let is_openshift = site::is_openshift(cluster, namespaces.as_deref().unwrap_or_default()).await;
    let records = Records::read(cluster, policy.as_ref(), args.node.as_deref(), is_openshift).await;
    Ok(Seen {
        site: Site {
            is_openshift,
            is_kubeadm: kubeadm_config.is_some(),
            has_v1beta3: kubeadm_config.is_some_and(|text| text.contains("kubeadm.k8s.io/v1beta3")),
            is_talos: clients.are_of_talos(),
            is_cluster_api: kubelets.iter().any(|kubelet| kubelet.has_a_machine),
            installer: installed.map(|installed| installed.installer).unwrap_or_default(),
        },
        namespace: namespace.map(String::from),
        other_installs: other_installs(cluster, installed_in).await,
        nodes,
        clients,
        proposed,
        kubelets,
        kubelet_config: cluster.list_all(Query::named("kubelet-config").within("kube-system")).await,
        records,
        roles: try_join(cluster.list_all(Query::default()), cluster.list_all(Query::default())).await,
        machine_approver_is_off: machine_approver_is_off(cluster).await.unwrap_or(false),
        pods: pods(cluster, installed_in).await,
        static_pods: static_pods(cluster).await,
        spec,
        policy,
        workloads,
        permissions,
        csrs,
        namespaces,
        guarded_since,
        gate,
        is_unguarded,
        lasting_tokens: tokens,
    })
}

/// It is judged by the installed spec, whatever `--spec` says. Also tells whether the guard is missing.
async fn the_gate(
    cluster: &Cluster,
    installed: Option<&Installed>,
    given: Option<&Policy>,
    leaves_the_gate_out: bool,
) -> (Result<Gate>, bool) {
    let Some(Installed { namespace, policy, .. }) = installed else {
        let gate =
            if given.is_some_and(gate::is_needed) { Gate::Off(Cause::NotInstalled) } else { Gate::NotNeeded };
        return (Ok(gate), false);
    };
    let install = Install { cluster, namespace, leaves_the_gate_out };
    let gate = match policy.as_ref().ok().or(given) {
        Some(policy) => install.gate(policy).await,
        None => Ok(Gate::NotNeeded),
    };
    (gate, install.is_unguarded().await.unwrap_or(false))
}

/// Whether OpenShift's own approver is told to leave new nodes alone.
async fn machine_approver_is_off(cluster: &Cluster) -> Option<bool> {
    let found: ConfigMap =
        cluster.get(Some("openshift-cluster-machine-approver"), "machine-approver-config").await.ok()??;
    let config: serde_yaml::Value = serde_yaml::from_str(found.data?.get("config.yaml")?).ok()?;
    config.get("nodeClientCert")?.get("disabled")?.as_bool()
}

async fn pods(cluster: &Cluster, installed_in: Option<&str>) -> Vec<Pod> {
    let Some(namespace) = installed_in else { return Vec::new() };
    let ours = Query::labels(&format!("app.kubernetes.io/name={NAME}"));
    cluster.list_all(ours.within(namespace)).await.unwrap_or_default()
}

async fn static_pods(cluster: &Cluster) -> Result<Vec<Pod>> {
    let ours = Query::labels(&format!("app.kubernetes.io/name={STATIC_POD}"));
    let mut pods = cluster.list_all::<Pod>(ours.within("kube-system").cached()).await?;
    pods.retain(|pod| pod.annotations().contains_key("kubernetes.io/config.mirror"));
    Ok(pods)
}

async fn other_installs(cluster: &Cluster, installed_in: Option<&str>) -> Vec<String> {
    let Some(installed_in) = installed_in else { return Vec::new() };
    let all: Vec<ConfigMap> = cluster.list_all(ours(None)).await.unwrap_or_default();
    all.iter().filter_map(ConfigMap::namespace).filter(|namespace| namespace != installed_in).collect()
}

fn ours(namespace: Option<&str>) -> Query {
    Query::named(NAME).within(namespace)
}

async fn installed(cluster: &Cluster, namespace: Option<&str>) -> Result<Option<Installed>> {
    let found: Vec<ConfigMap> = cluster.list_all(ours(namespace)).await?;
    // Anybody with a namespace can make one of this name, so among several only the default is believed, or else the bound one.
    let config_map = match &found[..] {
        [] => return Ok(None),
        [only] => only,
        several => {
            let within = |namespace: Option<&str>| {
                several.iter().find(|found| found.namespace().as_deref() == namespace)
            };
            let bound = cluster.bound_namespace().await.unwrap_or_default();
            within(Some(DEFAULT_NAMESPACE))
                .or(within(bound.as_deref()))
                .context("several namespaces have one")?
        }
    };
    Ok(spec_text(config_map).map(|text| Installed {
        namespace: config_map.namespace().unwrap_or_default(),
        policy: Policy::from_yaml(text),
        edited: spec_edited(config_map),
        installer: Installer::of(config_map),
    }))
}

/// The user and the groups of each bootstrap token that never expires, if the spec relies on such tokens.
async fn lasting_tokens(cluster: &Cluster, policy: &Policy) -> Option<Result<Vec<Vec<String>>>> {
    if !(inspect::has_rejoin_after(policy) && inspect::takes_bootstrap_tokens(policy)) {
        return None;
    }
    let identities = |token: Secret| {
        let data = token.data?;
        let text = |key| {
            data.get(key).map(|value| String::from_utf8_lossy(&value.0).into_owned()).unwrap_or_default()
        };
        let own = [format!("system:bootstrap:{}", text("token-id")), "system:bootstrappers".into()];
        let all = text("auth-extra-groups").split(',').map(String::from).chain(own).collect();
        text("expiration").is_empty().then_some(all)
    };
    let tokens =
        cluster.list_all(Query::fields("type=bootstrap.kubernetes.io/token").within("kube-system")).await;
    Some(tokens.map(|tokens| tokens.into_iter().filter_map(identities).collect()))
}

/// Whether every installed workload has this flag.
pub fn all_have((deployments, cron_jobs): &(Vec<Deployment>, Vec<CronJob>), flag: &str) -> bool {
    let deployments = deployments.iter().map(|found| (json!(found), "/spec"));
    let all = deployments.chain(cron_jobs.iter().map(|found| (json!(found), "/spec/jobTemplate/spec")));
    let has_the_flag = |(workload, path): (Value, &str)| {
        let args =
            workload.pointer(&format!("{path}/template/spec/containers/0/args")).and_then(Value::as_array);
        args.is_some_and(|args| args.contains(&json!(flag)))
    };
    all.map(has_the_flag).reduce(|a, b| a && b).unwrap_or(false)
}
