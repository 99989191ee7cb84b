//! The objects behind a credential. Each function returns the token, and a line about it that holds no secret.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use k8s_openapi::api::core::v1::{Namespace, Secret, ServiceAccount};
use k8s_openapi::api::rbac::v1::{ClusterRoleBinding, Subject};
use kube::ResourceExt;
use policy_core::escape;
use policy_core::text::timestamp;
use policy_core::tools::credential::{Credential, ROLE_TO_ASK, TOKENS_GROUP};
use rand::RngExt;
use serde_json::json;

use crate::local_io::errors::describe;
use crate::net::cluster::names::NAME;
use crate::net::cluster::permissions::Permission;
use crate::net::cluster::{Batch, CALL_TIMEOUT, Cluster};

const BINDING: &str = "csr-approver:ask";
const ACCOUNT_NAME: &str = "kubernetes.io/service-account.name";
/// Source: Kubernetes' `pkg/apis/authentication/validation/validation.go`.
const SHORTEST_FOR_AN_ACCOUNT: Duration = Duration::from_mins(10);

/// A `ttl` of zero never expires.
pub async fn for_a_node(
    cluster: &Cluster,
    batch: &mut Batch<'_>,
    node: &str,
    credential: &Credential,
    ttl: Duration,
) -> Result<(String, String)> {
    match credential {
        Credential::Token { id, groups } => {
            let group = Subject { kind: "Group".into(), name: TOKENS_GROUP.into(), ..Subject::default() };
            let_it_ask(batch, BINDING, group).await?;
            let expiration = (!ttl.is_zero()).then(|| timestamp(cluster.now() + ttl));
            bootstrap_token(batch, node, &id.clone().unwrap_or_else(|| random(6)), groups, expiration).await
        }
        Credential::Account { namespace, name } => {
            ensure!(
                ttl.is_zero() || ttl >= SHORTEST_FOR_AN_ACCOUNT,
                "a service account's token needs a --ttl of at least 10m"
            );
            batch.add_unless_found::<Namespace>(None, namespace, json!({})).await?;
            batch.add_unless_found::<ServiceAccount>(Some(namespace), name, json!({})).await?;
            let account = Subject {
                kind: "ServiceAccount".into(),
                name: name.clone(),
                namespace: Some(namespace.clone()),
                ..Subject::default()
            };
            let_it_ask(batch, &format!("{BINDING}:{namespace}:{name}"), account).await?;
            if ttl.is_zero() {
                lasting_token(cluster, batch, namespace, name).await
            } else {
                expiring_token(cluster, batch, namespace, name, ttl).await
            }
        }
    }
}

pub async fn for_the_approver(
    cluster: &Cluster,
    batch: &mut Batch<'_>,
    namespace: &str,
) -> Result<(String, String)> {
    let account = cluster.get::<ServiceAccount>(Some(namespace), NAME).await?;
    account.with_context(|| {
        format!("the service account {namespace}/{NAME} is missing; install csr-approver again")
    })?;
    lasting_token(cluster, batch, namespace, NAME).await
}

async fn let_it_ask(batch: &mut Batch<'_>, name: &str, subject: Subject) -> Result<()> {
    let binding = json!({"roleRef": {"kind": "ClusterRole", "name": ROLE_TO_ASK}, "subjects": [subject]});
    if let Some(found) = batch.add_unless_found::<ClusterRoleBinding>(None, name, binding).await? {
        let is_it =
            |other: &Subject| *other == Subject { api_group: other.api_group.clone(), ..subject.clone() };
        ensure!(
            found.role_ref.name == ROLE_TO_ASK && found.subjects.iter().flatten().any(is_it),
            "the ClusterRoleBinding {name} does not give {ROLE_TO_ASK} to {}; delete it, and run this again",
            subject.name
        );
    }
    Ok(())
}

fn random(length: usize) -> String {
    (0..length).filter_map(|_| char::from_digit(rand::rng().random_range(0..36), 36)).collect()
}

/// Source: `k8s.io/cluster-bootstrap/token/api/types.go`.
async fn bootstrap_token(
    batch: &mut Batch<'_>,
    node: &str,
    id: &str,
    groups: &[String],
    expiration: Option<String>,
) -> Result<(String, String)> {
    let (name, secret, groups) = (format!("bootstrap-token-{id}"), random(16), groups.join(","));
    let description = format!("csr-approver's token for {node}");
    let mut data = std::collections::BTreeMap::from([
        ("token-id", id),
        ("token-secret", &secret),
        ("description", &description),
        ("auth-extra-groups", &groups),
        ("usage-bootstrap-authentication", "true"),
        ("usage-bootstrap-signing", "true"),
    ]);
    data.extend(expiration.as_deref().map(|time| ("expiration", time)));
    batch.add::<Secret>(
        Some("kube-system"),
        &name,
        json!({"type": "bootstrap.kubernetes.io/token", "stringData": data}),
    );
    // An admission webhook's refusal may quote the object.
    let hide = |text: String| text.replace(&secret, "***").replace(&BASE64_STANDARD.encode(&secret), "***");
    batch.create().await.map_err(|error| anyhow!(hide(describe(&error))))?;
    let life = expiration.map_or("never expires".into(), |time| format!("expires at {time}"));
    Ok((
        format!("{id}.{secret}"),
        format!("this token {life}; to end it, delete the Secret kube-system/{name}"),
    ))
}

async fn expiring_token(
    cluster: &Cluster,
    batch: &mut Batch<'_>,
    namespace: &str,
    account: &str,
    ttl: Duration,
) -> Result<(String, String)> {
    batch.require(Permission::request_token(namespace, account));
    batch.create().await?;
    let status = cluster.request_token(namespace, account, ttl.as_secs()).await?;
    let field =
        |name| status.get(name).and_then(|value| value.as_str()).context("the API server gave no token");
    // The API server may have shortened it.
    let expiry = escape(field("expirationTimestamp")?);
    Ok((
        field("token")?.into(),
        format!(
            "this token expires at {expiry}; to end it, delete the service account {namespace}/{account}"
        ),
    ))
}

/// kube-controller-manager writes the token into the Secret. One that is there already is used again.
async fn lasting_token(
    cluster: &Cluster,
    batch: &mut Batch<'_>,
    namespace: &str,
    account: &str,
) -> Result<(String, String)> {
    let name = format!("{account}-static");
    let secret = json!({"type": "kubernetes.io/service-account-token", "metadata": {"annotations": {ACCOUNT_NAME: account}}});
    if let Some(found) = batch.add_unless_found::<Secret>(Some(namespace), &name, secret).await? {
        ensure!(
            found.annotations().get(ACCOUNT_NAME).is_some_and(|owner| owner == account),
            "the Secret {namespace}/{name} is not the token of {account}; delete it, and run this again"
        );
    }
    batch.create().await?;
    let start = std::time::Instant::now();
    while start.elapsed() < CALL_TIMEOUT {
        let secret = cluster.get::<Secret>(Some(namespace), &name).await?;
        if let Some(token) = secret.and_then(|secret| String::from_utf8(secret.data?.remove("token")?.0).ok())
        {
            return Ok((
                token,
                format!("this token never expires; to end it, delete the Secret {namespace}/{name}"),
            ));
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    bail!("the Secret {namespace}/{name} got no token; check that kube-controller-manager runs")
}
