//! Lists, one page in memory at a time.

use std::time::Duration;

use anyhow::{Error, Result};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use kube::api::{ListParams, ObjectList};

use super::calls::{Kind, requests};
use super::permissions::Permission;
use super::{Cluster, retry};

/// A CSR can be 2 MB long, so pages are short.
const PAGE: u32 = 250;
/// To fill one page for a rare signer, the server may have to read every CSR.
pub(super) const PAGE_TIMEOUT: Duration = Duration::from_secs(60);

/// Which objects of a kind to list or to watch. By default, all of them in every namespace.
#[derive(Clone, Default)]
pub struct Query {
    pub(super) namespace: Option<String>,
    pub(super) params: ListParams,
}

impl Query {
    /// A role for this name alone is enough to list and to watch it.
    pub fn named(name: &str) -> Self {
        Self::fields(&format!("metadata.name={name}"))
    }

    pub fn signer(signer: &str) -> Self {
        Self::fields(&format!("spec.signerName={signer}"))
    }

    pub fn fields(selector: &str) -> Self {
        Self { namespace: None, params: ListParams::default().fields(selector) }
    }

    pub fn labels(selector: &str) -> Self {
        Self { namespace: None, params: ListParams::default().labels(selector) }
    }

    /// For a few objects among very many. For a list in pages, the API server would read them all from etcd.
    /// Its cache can be a moment behind.
    pub fn cached(self) -> Self {
        Self { params: self.params.match_any(), ..self }
    }

    pub fn in_pages_of(self, limit: u32) -> Self {
        Self { params: self.params.limit(limit), ..self }
    }

    pub fn within<'a>(self, namespace: impl Into<Option<&'a str>>) -> Self {
        Self { namespace: namespace.into().map(String::from), ..self }
    }
}

impl Cluster {
    pub fn list<K: Kind>(&self, query: Query) -> BoxStream<'static, Result<K>> {
        self.pages(query).map_ok(|page| stream::iter(page.items).map(Ok)).try_flatten().boxed()
    }

    pub async fn list_all<K: Kind>(&self, query: Query) -> Result<Vec<K>> {
        self.list(query).try_collect().await
    }

    pub(super) fn pages<K: Kind>(&self, mut query: Query) -> BoxStream<'static, Result<ObjectList<K>>> {
        if query.params.resource_version.is_none() {
            query.params.limit.get_or_insert(PAGE);
        }
        let next_page = |next: Option<(Self, Query)>| async move {
            let Some((cluster, mut query)) = next else { return Ok(None) };
            let page = loop {
                match retry(|| cluster.page::<K>(&query, PAGE_TIMEOUT)).await {
                    Ok(page) => break page,
                    Err(error) => query.params.continue_token = Some(fresh_token(&error).ok_or(error)?),
                }
            };
            query.params.continue_token = page.metadata.continue_.clone().filter(|token| !token.is_empty());
            let has_more = query.params.continue_token.is_some();
            Ok(Some((page, has_more.then_some((cluster, query)))))
        };
        stream::try_unfold(Some((self.clone(), query)), next_page).boxed()
    }

    pub(super) async fn page<K: Kind>(&self, query: &Query, timeout: Duration) -> Result<ObjectList<K>> {
        let request = requests::<K>(query.namespace.as_deref()).list(&query.params)?;
        self.send(timeout, &Permission::on::<K>("list"), request).await
    }
}

/// When a long list's snapshot has expired, the server offers to go on from the same key in a newer one.
fn fresh_token(error: &Error) -> Option<String> {
    match error.downcast_ref() {
        Some(kube::Error::Api(status)) if status.code == 410 => {
            status.metadata.as_ref()?.continue_.clone().filter(|token| !token.is_empty())
        }
        _ => None,
    }
}
