//! The platform and the way that we were installed, which every remedy must fit.

use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use kube::ResourceExt;

use crate::net::cluster::Cluster;

#[derive(Clone, Copy, Default)]
pub struct Site {
    pub is_openshift: bool,
    pub is_kubeadm: bool,
    /// In this version of its configuration, kubeadm takes arguments as a map and not as a list.
    pub has_v1beta3: bool,
    pub is_talos: bool,
    pub is_cluster_api: bool,
    pub installer: Installer,
}

#[derive(Clone, Copy, Default)]
pub enum Installer {
    #[default]
    None,
    Manifests,
    Helm,
    /// Flux or Argo CD, which would undo any other change.
    GitOps,
}

impl Installer {
    pub fn of(spec: &ConfigMap) -> Self {
        let mut keys = spec.labels().keys().chain(spec.annotations().keys());
        let is_a_gitops_tools =
            |key: &String| key.contains(".toolkit.fluxcd.io/") || key.starts_with("argocd.argoproj.io/");
        if keys.any(is_a_gitops_tools) {
            Self::GitOps
        } else if spec.labels().get("app.kubernetes.io/managed-by").is_some_and(|tool| tool == "Helm") {
            Self::Helm
        } else {
            Self::Manifests
        }
    }
}

pub async fn is_openshift(cluster: &Cluster, namespaces: &[Namespace]) -> bool {
    let is_its_own =
        |name: String| matches!(&*name, "openshift" | "openshift-config" | "openshift-config-managed");
    namespaces.iter().map(ResourceExt::name_any).any(is_its_own)
        || cluster.serves_openshift().await.unwrap_or(false)
}

impl Site {
    pub fn kubectl(self) -> &'static str {
        if self.is_openshift { "oc" } else { "kubectl" }
    }

    /// How to install a spec, with the role and the gate that it needs.
    pub fn install(self) -> &'static str {
        match self.installer {
            Installer::None => "install this spec, as docs/install.md says",
            Installer::Manifests => "apply what `csr-approver manifests` prints for this spec",
            Installer::Helm => "run `helm upgrade` with this spec, and check its values under rbac and gate",
            Installer::GitOps => {
                "commit this spec where Flux or Argo CD reads it, and check its values under rbac and gate"
            }
        }
    }
}
