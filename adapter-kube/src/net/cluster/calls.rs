//! Each read that we make, with a timeout and with the permission that it needs.

use std::fmt::Debug;
use std::time::Duration;

use anyhow::{Error, Result, ensure};
use futures::stream::{self, BoxStream, Stream, StreamExt, TryStreamExt};
use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use k8s_openapi::api::core::v1;
use kube::api::{ListParams, ObjectList, PostParams};
use kube::core::NamespaceResourceScope;
use kube::{Api, Resource};
use policy_core::{Node, watch};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::permissions::Permission;
use super::{Cluster, Csr, Object, retry};

/// As many writes at once as an API server turns into throughput.
pub const CONCURRENCY: usize = 64;

/// A CSR can be 2 MB long, so pages are short.
const PAGE: u32 = 250;
pub(super) const CALL_TIMEOUT: Duration = Duration::from_secs(10);
/// To fill one page for a rare signer, the server may have to read every CSR.
pub(super) const LIST_TIMEOUT: Duration = Duration::from_secs(60);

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

pub(super) fn first_page(signer: Option<&str>) -> ListParams {
    let field_selector = signer.map(|signer| format!("spec.signerName={signer}"));
    ListParams { field_selector, limit: Some(PAGE), ..ListParams::default() }
}

pub(super) fn by_name(name: &str) -> ListParams {
    ListParams::default().fields(&format!("metadata.name={name}"))
}

impl Cluster {
    pub(super) async fn page<K: Kind>(
        &self,
        namespace: Option<&str>,
        params: &ListParams,
        timeout: Duration,
    ) -> Result<ObjectList<K>> {
        let request = requests::<K>(namespace).list(params)?;
        self.send(timeout, &Permission::on::<K>("list"), request).await
    }

    pub(super) async fn send<T: DeserializeOwned>(
        &self,
        timeout: Duration,
        needs: &Permission,
        request: http::Request<Vec<u8>>,
    ) -> Result<T> {
        self.call(timeout, needs, |client| async move { client.request(request).await }).await
    }

    /// Every object of a kind, or every CSR of a signer, one page in memory at a time.
    pub fn list<K: Kind>(&self, signer: Option<&str>) -> BoxStream<'static, Result<K>> {
        let cluster = self.clone();
        let pages = stream::try_unfold(Some(first_page(signer)), move |params| {
            let cluster = cluster.clone();
            async move {
                let Some(params) = params else { return anyhow::Ok(None) };
                let (items, token) = match retry(|| cluster.page::<K>(None, &params, LIST_TIMEOUT)).await {
                    Ok(page) => (page.items, page.metadata.continue_),
                    Err(error) => (Vec::new(), Some(fresh_continue_token(&error).ok_or(error)?)),
                };
                let next = token.filter(|token| !token.is_empty()).map(|token| params.continue_token(&token));
                Ok(Some((stream::iter(items).map(Ok), next)))
            }
        });
        pages.try_flatten().boxed()
    }

    /// Every CSR, decided or not, that any policy has something to say about.
    pub fn list_csrs(&self) -> impl Stream<Item = Result<Csr>> + use<> {
        let lists = watch::SIGNERS.into_iter().map(|signer| self.list(Some(signer)));
        stream::select_all(lists).map(|object: Result<Object<CertificateSigningRequest>>| object?.try_into())
    }

    pub async fn csr(&self, name: &str) -> Result<Option<Csr>> {
        self.get::<CertificateSigningRequest>(name).await?.map(Csr::try_from).transpose()
    }

    pub async fn node(&self, name: &str) -> Result<Option<Node>> {
        Ok(self.get::<v1::Node>(name).await?.map(|object| object.node()))
    }

    /// The objects of this name, in one namespace or in all.
    pub async fn named<K: Kind<Scope = NamespaceResourceScope>>(
        &self,
        name: &str,
        namespace: Option<&str>,
    ) -> Result<Vec<K>> {
        self.select(namespace, &by_name(name)).await
    }

    /// The few objects that `params` select, in one namespace or in all.
    pub async fn select<K: Kind<Scope = NamespaceResourceScope>>(
        &self,
        namespace: Option<&str>,
        params: &ListParams,
    ) -> Result<Vec<K>> {
        Ok(retry(|| self.page(namespace, params, CALL_TIMEOUT)).await?.items)
    }

    /// One Node by a list, for the webhook, whose role has no `get`.
    pub async fn listed_node(&self, name: &str, limit: Duration) -> Result<Option<Node>> {
        let list = self.page::<Object<v1::Node>>(None, &by_name(name), limit).await?;
        ensure!(list.metadata.continue_.unwrap_or_default().is_empty(), "the list of one Node is incomplete");
        Ok(list.items.iter().map(Object::node).find(|node| node.name() == name))
    }

    async fn get<K: Kind>(&self, name: &str) -> Result<Option<Object<K>>> {
        let found = |client| async {
            match Api::all(client).get(name).await {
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

/// When a long list's snapshot has expired, the server offers to go on from the same key in a newer one.
fn fresh_continue_token(error: &Error) -> Option<String> {
    match error.downcast_ref() {
        Some(kube::Error::Api(status)) if status.code == 410 => status.metadata.as_ref()?.continue_.clone(),
        _ => None,
    }
}
