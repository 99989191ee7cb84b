//! Kubernetes objects.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::Forge;

pub const SERVING: &str = "kubernetes.io/kubelet-serving";
pub const KUBELET_CLIENT: &str = "kubernetes.io/kube-apiserver-client-kubelet";
pub const CLIENT: &str = "kubernetes.io/kube-apiserver-client";
pub const BOOTSTRAPPER: &str = "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper";
pub const WICD_ACCOUNT: &str =
    "system:serviceaccount:openshift-windows-machine-config-operator:windows-instance-config-daemon";

/// A CertificateSigningRequest.
#[derive(Clone, Debug)]
pub struct Csr {
    pub name: String,
    pub signer: &'static str,
    pub username: String,
    pub groups: Vec<&'static str>,
    pub usages: Vec<&'static str>,
    pub expiration_seconds: Option<u32>,
    pub pem: String,
}

impl Csr {
    pub fn serving(node: &str, sans: &[&str]) -> Self {
        Self::by_node(node, SERVING, "server auth", &Forge::kubelet(node, sans))
    }

    pub fn renewal(node: &str) -> Self {
        Self::by_node(node, KUBELET_CLIENT, "client auth", &Forge::kubelet(node, &[]))
    }

    pub fn bootstrap(node: &str) -> Self {
        Self::renewal(node).by(BOOTSTRAPPER)
    }

    /// A node's identity, asked of the general client signer.
    pub fn side_door(node: &str) -> Self {
        Self { signer: CLIENT, ..Self::renewal(node) }
    }

    pub fn agent(agent: &str, node: &str) -> Self {
        let (organization, prefix) = match agent {
            "multus" => ("system:multus".into(), "system:multus".into()),
            _ => (format!("system:{agent}-nodes"), format!("system:{agent}-node")),
        };
        let forge = Forge::new(&organization, &format!("{prefix}:{node}"), &[]);
        Self { expiration_seconds: Some(3600), ..Self::by_node(node, CLIENT, "client auth", &forge) }
    }

    fn by_node(node: &str, signer: &'static str, usage: &'static str, forge: &Forge) -> Self {
        Self {
            name: "csr".into(),
            signer,
            username: format!("system:node:{node}"),
            groups: vec!["system:nodes", "system:authenticated"],
            usages: vec!["digital signature", usage],
            expiration_seconds: None,
            pem: forge.pem(),
        }
    }

    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Asked for by this user, who is in no group but `system:authenticated`.
    pub fn by(self, username: &str) -> Self {
        Self { username: username.into(), groups: vec!["system:authenticated"], ..self }
    }

    pub fn with_pem(self, pem: impl Into<String>) -> Self {
        Self { pem: pem.into(), ..self }
    }

    pub fn object(&self) -> Value {
        let mut object = json!({
            "apiVersion": "certificates.k8s.io/v1",
            "kind": "CertificateSigningRequest",
            "metadata": {"name": self.name},
            "spec": {
                "request": STANDARD.encode(&self.pem),
                "signerName": self.signer,
                "username": self.username,
                "groups": self.groups,
                "usages": self.usages,
            },
        });
        if let Some(seconds) = self.expiration_seconds {
            object["spec"]["expirationSeconds"] = seconds.into();
        }
        object
    }

    pub fn json(&self) -> Vec<u8> {
        self.object().to_string().into()
    }

    /// The AdmissionReview that an API server sends when `approver` approves this.
    pub fn approval_review(&self, approver: &str) -> Value {
        let mut approved = self.object();
        approved["status"] = json!({"conditions": [{"type": "Approved", "status": "True"}]});
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
            "uid": "review-1",
            "kind": {"group": "certificates.k8s.io", "version": "v1", "kind": "CertificateSigningRequest"},
            "operation": "UPDATE",
            "userInfo": {"username": approver},
            "object": approved,
            "oldObject": self.object(),
        }})
    }
}

/// A Node with this Ready status that reports these names and addresses.
pub fn node(name: &str, ready: &str, addresses: &[&str]) -> Value {
    let typed = |address: &&str| {
        let kind = if address.parse::<std::net::IpAddr>().is_ok() { "InternalIP" } else { "Hostname" };
        json!({"type": kind, "address": address})
    };
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": {
        "conditions": [{"type": "Ready", "status": ready}],
        "addresses": addresses.iter().map(typed).collect::<Vec<_>>(),
    }})
}
