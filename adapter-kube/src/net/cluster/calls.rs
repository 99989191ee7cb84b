//! The reads of single objects, with a timeout and with the permission that it needs.

use std::fmt::Debug;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::stream::{self, Stream, StreamExt};
use k8s_openapi::api::authorization::v1::SelfSubjectRulesReview;
use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use k8s_openapi::api::coordination;
use k8s_openapi::api::core::v1;
use k8s_openapi::api::rbac::v1::PolicyRule;
use kube::api::{GetParams, PostParams};
use kube::{Client, Resource};
use policy_core::{Lease, Node, watch};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::permissions::Permission;
use super::{Cluster, Csr, Object, Query};

/// As many writes at once as an API server turns into throughput.
pub const CONCURRENCY: usize = 64;

pub const CALL_TIMEOUT: Duration = Duration::from_secs(10);

/// What kube can list and watch for us.
pub trait Kind:
    Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static
{
}
impl<K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static> Kind for K {}

/// Builds requests for the objects of a kind, in one namespace or in all.
pub(super) fn requests<K: Kind>(namespace: Option<&str>) -> kube::core::Request {
    kube::core::Request::new(K::url_path(&(), namespace))
}

impl Cluster {
    pub(super) async fn send<T: DeserializeOwned>(
        &self,
        timeout: Duration,
        needs: &Permission,
        request: http::Request<Vec<u8>>,
    ) -> Result<T> {
        self.call(timeout, needs, |client| async move { client.request(request).await }).await
    }

    /// Every CSR, decided or not, that any policy has something to say about.
    pub fn list_csrs(&self) -> impl Stream<Item = Result<Csr>> + use<> {
        let lists = watch::SIGNERS.into_iter().map(|signer| self.list(Query::signer(signer)));
        stream::select_all(lists).map(|object: Result<Object<CertificateSigningRequest>>| object?.try_into())
    }

    pub async fn csr(&self, name: &str) -> Result<Option<Csr>> {
        self.get::<Object<CertificateSigningRequest>>(None, name).await?.map(Csr::try_from).transpose()
    }

    pub async fn node(&self, name: &str) -> Result<Option<Node>> {
        Ok(self.get::<Object<v1::Node>>(None, name).await?.map(|object| object.node()))
    }

    pub async fn lease(&self, node: &str) -> Result<Lease> {
        match self.get::<Object<coordination::v1::Lease>>(Some(Lease::NAMESPACE), node).await? {
            Some(object) => Ok(Lease::from_json(object.json())?),
            None => Ok(Lease::Absent),
        }
    }

    /// One Node by a list, for the webhook, whose role has no `get`.
    pub async fn listed_node(&self, name: &str, limit: Duration) -> Result<Option<Node>> {
        let list = self.page::<Object<v1::Node>>(&Query::named(name), limit).await?;
        ensure!(list.metadata.continue_.unwrap_or_default().is_empty(), "the list of one Node is incomplete");
        Ok(list.items.iter().map(Object::node).find(|node| node.name() == name))
    }

    pub async fn get<K: Kind>(&self, namespace: Option<&str>, name: &str) -> Result<Option<K>> {
        let request = requests::<K>(namespace).get(name, &GetParams::default())?;
        let found = |client: Client| async move {
            match client.request(request).await {
                // A proxy's own 404 must not pass for "there is no such Node".
                Err(kube::Error::Api(status))
                    if status.reason == "NotFound"
                        && status.details.as_ref().is_some_and(|d| d.name == name) =>
                {
                    Ok(None)
                }
                other => other.map(Some),
            }
        };
        self.call(CALL_TIMEOUT, &Permission::on::<K>("get"), found).await
    }

    pub async fn api_groups(&self) -> Result<Vec<String>> {
        let needs = Permission {
            verb: "get",
            group: String::new(),
            resource: "/apis".into(),
            name: None,
            namespace: None,
        };
        let list = self.call(CALL_TIMEOUT, &needs, async |client| client.list_api_groups().await).await?;
        Ok(list.groups.into_iter().map(|group| group.name).collect())
    }

    /// kubeadm's ClusterConfiguration, on a cluster that kubeadm has made.
    pub async fn kubeadm_config(&self) -> Result<Option<String>> {
        let found = self.get::<v1::ConfigMap>(Some("kube-system"), "kubeadm-config").await?;
        Ok(found
            .map(|found| found.data.unwrap_or_default().remove("ClusterConfiguration").unwrap_or_default()))
    }

    pub async fn serves_openshift(&self) -> Result<bool> {
        Ok(self.api_groups().await?.iter().any(|group| group.ends_with(".openshift.io")))
    }

    /// The caller's RBAC rules in this namespace, with those for the whole cluster. Nothing is stored.
    pub async fn rules(&self, namespace: &str) -> Result<Vec<PolicyRule>> {
        let review = serde_json::to_vec(&json!({"spec": {"namespace": namespace}}))?;
        let request = requests::<SelfSubjectRulesReview>(None).create(&PostParams::default(), review)?;
        let answer: Value =
            self.send(CALL_TIMEOUT, &Permission::on::<SelfSubjectRulesReview>("create"), request).await?;
        Ok(answer
            .pointer("/status/resourceRules")
            .and_then(|rules| Vec::deserialize(rules).ok())
            .unwrap_or_default())
    }

    /// Asks for a service account's token that lasts so long. Returns the status of the TokenRequest.
    pub async fn request_token(&self, namespace: &str, account: &str, seconds: u64) -> Result<Value> {
        let body = json!({"spec": {"expirationSeconds": seconds}}).to_string().into();
        let request = requests::<v1::ServiceAccount>(Some(namespace)).create_subresource(
            "token",
            account,
            &PostParams::default(),
            body,
        )?;
        let answer: Value =
            self.send(CALL_TIMEOUT, &Permission::request_token(namespace, account), request).await?;
        Ok(answer.get("status").cloned().unwrap_or_default())
    }

    /// Asks whether the caller, or else `user`, has a permission. Nothing is stored.
    pub async fn may(&self, user: Option<&str>, permission: &Permission) -> Result<bool> {
        let review = json!({"spec": {"resourceAttributes": permission.attributes()}});
        let mut request = kube::core::Request::new("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews")
            .create(&PostParams::default(), serde_json::to_vec(&review)?)?;
        if let Some(user) = user {
            request.headers_mut().insert("impersonate-user", user.parse()?);
        }
        let answer: Value = self.send(CALL_TIMEOUT, &Permission::review_access(user), request).await?;
        Ok(answer.pointer("/status/allowed") == Some(&Value::Bool(true)))
    }
}
