//! Do the API server and metrics-server verify the kubelets? Until they do, an approved certificate protects nothing.

use std::collections::BTreeSet;

use anyhow::Result;
use futures::future::{try_join, try_join_all};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Pod, PodSpec};
use kube::ResourceExt;

use super::Report;
use super::site::Site;
use crate::local_io::errors::describe;
use crate::net::cluster::{Cluster, Query};

const CODE: &str = "kubelets-unverified";
const CA_FLAG: &str = "kubelet-certificate-authority";
/// Source: metrics-server's `cmd/metrics-server/app/options/kubelet_client.go`.
const INSECURE_FLAGS: [&str; 2] = ["kubelet-insecure-tls", "deprecated-kubelet-completely-insecure"];
/// Those of its own manifests, and of its chart.
const METRICS_SERVER_LABELS: [&str; 2] = ["k8s-app=metrics-server", "app.kubernetes.io/name=metrics-server"];

pub struct Clients {
    api_servers: Result<Vec<Pod>>,
    /// A pod counts beside its Deployment, since a rollout that fails leaves the old one running.
    metrics_servers: Result<(Vec<Deployment>, Vec<Pod>)>,
}

/// What `--probe` has shown of the kubelets.
#[derive(Clone, Copy)]
pub enum Readiness {
    NotProbed,
    /// So many were not verified.
    Lacking(usize),
    /// All were verified, by the CAs of `--kubelet-ca`.
    ByAnotherCa,
    Ready,
}

impl Clients {
    pub async fn read(cluster: &Cluster) -> Self {
        let queries = METRICS_SERVER_LABELS.map(|label| Query::labels(label).cached());
        let deployments = try_join_all(queries.clone().map(|query| cluster.list_all(query)));
        let pods = try_join_all(queries.map(|query| cluster.list_all(query)));
        let api_servers = Query::labels("component=kube-apiserver").within("kube-system").cached();
        Self {
            metrics_servers: try_join(deployments, pods)
                .await
                .map(|(deployments, pods)| (deployments.concat(), pods.concat())),
            api_servers: cluster.list_all(api_servers).await,
        }
    }

    /// Source: Talos' `internal/app/machined/pkg/controllers/k8s/control_plane_static_pod.go`.
    pub fn are_of_talos(&self) -> bool {
        self.api_servers
            .iter()
            .flatten()
            .any(|pod| client_ca(pod).is_some_and(|ca| ca.starts_with("/system/secrets/")))
    }
}

/// The value that this flag ends up with. One without `=` has the next word.
fn flag<'a>(pod: Option<&'a PodSpec>, name: &str, is_a_switch: bool) -> Option<&'a str> {
    let containers = pod.into_iter().flat_map(|pod| &pod.containers);
    let arguments =
        containers.flat_map(|container| container.command.iter().chain(&container.args).flatten());
    let words: Vec<_> = arguments.flat_map(|argument| argument.split_whitespace()).collect();
    words.iter().enumerate().rev().find_map(|(place, word)| {
        match word.strip_prefix("--")?.strip_prefix(name)? {
            "" if is_a_switch => Some("true"),
            "" => words.get(place + 1).copied(),
            rest => rest.strip_prefix('='),
        }
    })
}

fn client_ca(pod: &Pod) -> Option<&str> {
    flag(pod.spec.as_ref(), "client-ca-file", false)
}

pub fn examine(clients: &Clients, readiness: Readiness, report: &mut Report) {
    let seen = [
        api_servers(&clients.api_servers, readiness, report),
        metrics_servers(&clients.metrics_servers, readiness, report),
    ];
    match seen {
        [true, true] => report.note("the API server and metrics-server verify the kubelets"),
        [true, false] => report.note("the API server verifies the kubelets"),
        [false, true] => report.note("metrics-server verifies the kubelets"),
        [false, false] => {}
    }
}

/// Returns whether there is one, and each verifies.
fn api_servers(pods: &Result<Vec<Pod>>, readiness: Readiness, report: &mut Report) -> bool {
    let Some(pods) = pods.as_ref().ok().filter(|pods| !pods.is_empty()) else {
        report.note(match pods {
            _ if report.site.is_openshift => {
                "the API server's flags cannot be seen; OpenShift has it verify the kubelets".into()
            }
            Ok(_) => format!("the API server's flags cannot be seen, so check that it has --{CA_FLAG}"),
            Err(error) => format!(
                "the API server's flags cannot be seen, so check that it has --{CA_FLAG}: {}",
                describe(error)
            ),
        });
        return false;
    };
    let trusting: Vec<_> =
        pods.iter().filter(|pod| flag(pod.spec.as_ref(), CA_FLAG, false).is_none_or(str::is_empty)).collect();
    for pod in &trusting {
        report.find(
            CODE,
            &format!("pod/{}", pod.name_any()),
            &format!("this API server has no --{CA_FLAG}, so `kubectl logs` and `exec` talk to whoever answers at a node's address"),
            &readiness.remedy(edit_of_the_api_server(report.site, client_ca(pod).unwrap_or("/etc/kubernetes/pki/ca.crt"))),
        );
    }
    trusting.is_empty()
}

/// On each of these platforms, one CA signs the clients' certificates and the kubelets'.
fn edit_of_the_api_server(site: Site, ca: &str) -> String {
    if site.is_talos {
        format!(
            "set `{CA_FLAG}: {ca}` under cluster.apiServer.extraArgs in each control-plane node's configuration; see docs/talos.md#1-serving-certificates"
        )
    } else if site.is_cluster_api {
        format!(
            "give the argument {CA_FLAG} the value {ca} in the KubeadmControlPlane's spec.kubeadmConfigSpec.clusterConfiguration.apiServer.extraArgs; see docs/kubeadm.md#cluster-api"
        )
    } else if site.is_kubeadm && ca.starts_with("/etc/kubernetes/ssl/") {
        "in kubespray's inventory, set `kubelet_rotate_server_certificates: true` and `kubelet_csr_approver_enabled: false`, and run upgrade-cluster.yml; see docs/kubeadm.md#kubespray".into()
    } else if site.is_kubeadm {
        let item = if site.has_v1beta3 {
            format!("{CA_FLAG}: {ca}")
        } else {
            format!("- {{name: {CA_FLAG}, value: {ca}}}")
        };
        format!(
            "add `{item}` to apiServer.extraArgs in the ConfigMap kube-system/kubeadm-config, and run `kubeadm upgrade node phase control-plane --certificate-renewal=false --etcd-upgrade=false` on each control-plane node; see docs/getting-started.md#5-make-the-clients-verify"
        )
    } else {
        format!(
            "start it with --{CA_FLAG} and the file of the CA that signs the kubelets' certificates, which is usually {ca}"
        )
    }
}

/// Returns whether there is one, and each verifies.
fn metrics_servers(
    found: &Result<(Vec<Deployment>, Vec<Pod>)>,
    readiness: Readiness,
    report: &mut Report,
) -> bool {
    let (deployments, pods) = match found {
        Ok(found) => found,
        Err(error) => {
            report.note(format!("metrics-server's flags cannot be seen: {}", describe(error)));
            return false;
        }
    };
    let insecure_flag = |pod: Option<&PodSpec>| {
        let is_on = |value: &str| !matches!(&*value.to_lowercase(), "false" | "f" | "0");
        INSECURE_FLAGS.into_iter().find(|name| flag(pod, name, true).is_some_and(is_on))
    };
    let mut trusting = BTreeSet::new();
    for deployment in deployments {
        let flag = insecure_flag(deployment.spec.as_ref().and_then(|spec| spec.template.spec.as_ref()));
        trusting.extend(
            flag.map(|flag| (deployment.namespace(), format!("deployment/{}", deployment.name_any()), flag)),
        );
    }
    let namespaces: BTreeSet<_> = trusting.iter().map(|(namespace, ..)| namespace.clone()).collect();
    let has_ended = |pod: &Pod| {
        let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
        pod.metadata.deletion_timestamp.is_some() || matches!(phase, Some("Succeeded" | "Failed"))
    };
    for pod in pods.iter().filter(|pod| !has_ended(pod) && !namespaces.contains(&pod.namespace())) {
        trusting.extend(
            insecure_flag(pod.spec.as_ref())
                .map(|flag| (pod.namespace(), format!("pod/{}", pod.name_any()), flag)),
        );
    }
    for (namespace, path, flag) in &trusting {
        let namespace = namespace.as_deref().unwrap_or_default();
        let edit = format!(
            "remove --{flag} from its Deployment in {namespace}, and from what installs that, such as the chart's value `args`; then check that the new pod gets ready"
        );
        let message =
            format!("metrics-server has --{flag}, so it trusts whoever answers at a node's address");
        report.find(CODE, path, &message, &readiness.remedy(edit));
    }
    trusting.is_empty() && deployments.len() + pods.len() > 0
}

impl Readiness {
    /// The edit would break logs and metrics for each kubelet that cannot be verified.
    fn remedy(self, edit: String) -> String {
        match self {
            Self::NotProbed => {
                "run `csr-approver doctor --probe`, which gives the edit once it has verified every kubelet"
                    .into()
            }
            Self::Lacking(count) => format!(
                "change nothing until `csr-approver doctor --probe` has verified every kubelet; not verified: {count}"
            ),
            Self::ByAnotherCa => {
                format!("have it verify, and give it the CAs of --kubelet-ca with its own --{CA_FLAG}")
            }
            Self::Ready => edit,
        }
    }
}
