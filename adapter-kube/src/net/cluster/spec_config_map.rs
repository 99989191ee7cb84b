//! The spec in its ConfigMap, read through the API. A static pod cannot mount one.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Error, Result, anyhow};
use futures::stream::{LocalBoxStream, StreamExt};
use k8s_openapi::api::core::v1::ConfigMap;
use tokio::time::timeout;

use super::install::{spec_edited, spec_text};
use super::{Change, Cluster, Query};
use crate::local_io::errors::describe;
use crate::local_io::spec::LoadedSpec;
use crate::net::cluster::names::{self, NAME};

const ABSENT: &str = "there is no such ConfigMap; install the approver in that namespace";

/// `NAMESPACE[/NAME]`. It displays with its flag.
#[derive(Clone)]
pub struct ConfigMapName {
    namespace: String,
    name: String,
}

/// What one read of the ConfigMap found.
#[derive(Clone, Default)]
pub struct InstalledSpec {
    /// `None` if it is broken or gone.
    pub spec: Option<Arc<LoadedSpec>>,
    pub edited: Option<SystemTime>,
    pub resource_version: String,
}

impl ConfigMapName {
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// Only that one reaches the gate.
    pub fn is_an_installs(&self) -> bool {
        self.name == NAME
    }

    /// The spec is parsed only if it is not the one in force.
    pub async fn read(&self, cluster: &Cluster, in_force: &Arc<LoadedSpec>) -> Result<InstalledSpec> {
        let found: ConfigMap = cluster.get(Some(&self.namespace), &self.name).await?.unwrap_or_default();
        Ok(InstalledSpec {
            spec: spec_text(&found).and_then(|text| in_force.or_newer(text)),
            edited: spec_edited(&found),
            resource_version: found.metadata.resource_version.unwrap_or_default(),
        })
    }

    fn query(&self) -> Query {
        Query::named(&self.name).within(self.namespace.as_str())
    }
}

impl FromStr for ConfigMapName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (namespace, name) = text.split_once('/').unwrap_or((text, NAME));
        Ok(Self { namespace: names::namespace(namespace)?, name: names::object_name(name)? })
    }
}

impl fmt::Display for ConfigMapName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "--spec-configmap {}/{}", self.namespace, self.name)
    }
}

pub struct SpecConfigMap {
    pub name: ConfigMapName,
    changes: LocalBoxStream<'static, Change<ConfigMap>>,
    /// What the last list held. It counts once the watch works too.
    listed: Option<Content>,
    content: Content,
}

#[derive(PartialEq)]
enum Content {
    Unread,
    Spec(String),
    NoSpec(&'static str),
    Unreadable(String),
}

impl From<Option<ConfigMap>> for Content {
    fn from(found: Option<ConfigMap>) -> Self {
        let Some(found) = found else { return Self::NoSpec(ABSENT) };
        spec_text(&found).map_or(Self::NoSpec("it has no key spec.yaml"), |text| Self::Spec(text.into()))
    }
}

impl SpecConfigMap {
    pub async fn read_once(cluster: &Cluster, name: ConfigMapName) -> Result<Self> {
        let found = cluster.list_all(name.query()).await;
        let content = found.with_context(|| name.to_string())?.pop().into();
        Ok(Self { name, changes: futures::stream::pending().boxed_local(), listed: None, content })
    }

    /// Waits for as long as it takes: a static pod starts before the API server does.
    pub async fn watch(cluster: &Cluster, name: ConfigMapName) -> Self {
        let changes = cluster.feed(name.query());
        let mut watched = Self { name, changes, listed: None, content: Content::Unread };
        let mut errors = super::ErrorLog::default();
        loop {
            if let Some(content) = watched.next().await {
                watched.content = content;
                match watched.bytes() {
                    Ok(_) => return watched,
                    Err(error) => errors.log(describe(&error.context("waiting for the spec"))),
                }
            }
        }
    }

    pub fn bytes(&self) -> Result<&[u8]> {
        let problem = match &self.content {
            Content::Spec(text) => return Ok(text.as_bytes()),
            Content::NoSpec(problem) => problem,
            Content::Unreadable(problem) => problem.as_str(),
            Content::Unread => "it has not been read yet",
        };
        Err(anyhow!("{}: {problem}", self.name))
    }

    /// One outage is one change, however its errors vary. So is a burst of edits, for a second at a
    /// time: to apply each in turn would put the newest ever further behind.
    pub async fn changed(&mut self) {
        loop {
            let Some(first) = self.next().await else { continue };
            match (self.newest(first).await, &self.content) {
                (Content::Unreadable(_), Content::Unreadable(_)) => {}
                (new, old) if new == *old => {}
                (new, _) => return self.content = new,
            }
        }
    }

    /// It counts several short silences, since one may only mean that this thread was busy.
    async fn newest(&mut self, mut content: Content) -> Content {
        let (start, mut silences) = (Instant::now(), 0);
        while silences < 5 && start.elapsed() < Duration::from_secs(1) {
            match timeout(Duration::from_millis(10), self.next()).await {
                // An edit that came before the failure must not be lost.
                Ok(Some(Content::Unreadable(_)) | None) => {}
                Ok(Some(newer)) => (content, silences) = (newer, 0),
                Err(_) => silences += 1,
            }
        }
        content
    }

    /// Takes one change from the API server, and gives the content if that is now known.
    async fn next(&mut self) -> Option<Content> {
        let Some(change) = self.changes.next().await else { return std::future::pending().await };
        match change {
            Change::ListBegan => self.listed = Some(None.into()),
            Change::Seen(seen) if self.listed.is_some() => self.listed = Some(Some(seen).into()),
            Change::Gone(_) if self.listed.is_some() => self.listed = Some(None.into()),
            Change::ListEnded => {}
            Change::Watching => return self.listed.take(),
            Change::Seen(seen) => return Some(Some(seen).into()),
            Change::Gone(_) => return Some(None.into()),
            Change::Broke(error) => return Some(Content::Unreadable(describe(&error))),
        }
        None
    }
}
