//! Where a node finds the API server, and the two ways to hand that over with a token.

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::Uri;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::config::Kubeconfig;
use policy_core::text::sha256;
use policy_core::watch::Certificate;
use serde_json::json;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;

use crate::net::cluster::Cluster;

pub struct Endpoint {
    server: Uri,
    ca_bundle: String,
    authorities: Vec<Certificate>,
}

/// The host goes into a command that root runs, so it may hold nothing that a shell would read.
pub fn url(text: &str) -> Result<Uri> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b".-_:[]".contains(&byte);
    let is_sound = |url: &Uri| {
        url.scheme_str() == Some("https")
            && url.authority().is_some_and(|host| host.as_str().bytes().all(is_plain))
    };
    text.parse().ok().filter(is_sound).context("the server must be a URL such as https://10.42.0.1:6443")
}

async fn text(cluster: &Cluster, namespace: &str, config_map: &str, key: &str) -> Result<Option<String>> {
    let found = cluster.get::<ConfigMap>(Some(namespace), config_map).await?;
    Ok(found.and_then(|found| found.data?.remove(key)))
}

/// An admin may well connect through a tunnel or a proxy, so the address that kubeadm publishes comes first.
async fn default_server(cluster: &Cluster) -> Result<Uri> {
    let published = text(cluster, "kube-public", "cluster-info", "kubeconfig").await?;
    let published =
        published.and_then(|text| Kubeconfig::from_yaml(&text).ok()?.clusters.pop()?.cluster?.server);
    url(&published.unwrap_or(cluster.server().await.to_string())).context("give --server")
}

impl Endpoint {
    pub async fn find(cluster: &Cluster, server: Option<Uri>) -> Result<Self> {
        let server = match server {
            Some(server) => server,
            None => default_server(cluster).await?,
        };
        let ca_bundle = text(cluster, "default", "kube-root-ca.crt", "ca.crt").await?.unwrap_or_default();
        let authorities: Vec<_> = CertificateDer::pem_slice_iter(ca_bundle.as_bytes())
            .filter_map(|der| Certificate::from_der(&der.ok()?).ok())
            .collect();
        ensure!(
            !authorities.is_empty(),
            "the ConfigMap default/kube-root-ca.crt holds no CA; check that kube-controller-manager runs"
        );
        Ok(Self { server, ca_bundle, authorities })
    }

    /// Source: Kubernetes' `cmd/kubeadm/app/cmd/util/join.go`.
    pub fn join_command(&self, token: &str) -> String {
        let (host, port) = (self.server.host().unwrap_or_default(), self.server.port_u16().unwrap_or(443));
        let quote = if host.starts_with('[') { "'" } else { "" };
        let pin =
            |ca: &Certificate| format!(" --discovery-token-ca-cert-hash sha256:{}", sha256(ca.public_key()));
        let pins: String = self.authorities.iter().map(pin).collect();
        format!("kubeadm join {quote}{host}:{port}{quote} --token {token}{pins}\n")
    }

    pub fn kubeconfig(&self, token: &str) -> Result<String> {
        let (server, name) = (self.server.to_string(), "default");
        let cluster = json!({"server": server.trim_end_matches('/'), "certificate-authority-data": BASE64_STANDARD.encode(&self.ca_bundle)});
        Ok(serde_yaml::to_string(&json!({
            "apiVersion": "v1", "kind": "Config", "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token}}],
        }))?)
    }
}
