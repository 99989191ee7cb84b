//! NodeRecords: finding them, adding to one, and dropping what is due.
//!
//! A record can be tens of kilobytes, so two labels say what would otherwise take a read of them all.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use anyhow::{Result, bail};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::{DeleteParams, Preconditions};
use kube::{CustomResource, ResourceExt};
use policy_core::InputError;
use policy_core::gate::Ban;
use policy_core::record::{Holding, Holdings, NodeName, Record, object_name};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::calls::{CALL_TIMEOUT, requests};
use super::lists::PAGE_TIMEOUT;
use super::permissions::Permission;
use super::writes::{MAX_CONFLICTS, post};
use super::{Cluster, Query, Written, retry};
use crate::local_io::errors::{describe, status_code};

/// [`NodeName::key`].
const NAME_LABEL: &str = "csr-approver/name-key";
/// [`Record::next_drop`], in seconds since 1970.
const DROP_LABEL: &str = "csr-approver/next-drop";
const PAGE: u32 = 50;

/// Any JSON, so that one damaged record does not spoil a list. The chart's `node-record.yaml` has the schema.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize)]
#[kube(group = "csr-approver.internal", version = "v1", kind = "NodeRecord", schema = "disabled")]
pub struct Stored(Box<RawValue>);

impl NodeRecord {
    pub fn read(&self) -> Result<Record, InputError> {
        Record::read(&self.name_any(), self.spec.0.get())
    }

    /// It is complete from then on.
    pub fn created(&self) -> SystemTime {
        self.creation_timestamp().map_or_else(SystemTime::now, |time| time.0.into())
    }

    fn set(&mut self, record: &Record) -> Result<()> {
        let next_drop = record.next_drop().duration_since(SystemTime::UNIX_EPOCH)?.as_secs();
        self.labels_mut().insert(NAME_LABEL.into(), NodeName::new(record.node()).key());
        self.labels_mut().insert(DROP_LABEL.into(), next_drop.to_string());
        self.spec = Stored(to_raw_value(record)?);
        Ok(())
    }
}

/// What a list of metadata says of one record.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Indexed {
    pub name: String,
    creation_timestamp: Time,
    #[serde(default)]
    labels: Labels,
}

#[derive(Default, Deserialize)]
struct Labels {
    #[serde(rename = "csr-approver/next-drop")]
    next_drop: Option<String>,
}

#[derive(Clone)]
pub enum RecordWrite {
    Done,
    /// Something is wrong with this one record. It is left as it is.
    Refused(String),
    /// The cluster has no such kind, or we have no permission.
    NoRecord(String),
}

impl Cluster {
    /// Every record's metadata, from the API server's cache.
    pub async fn record_index(&self) -> Result<Vec<Indexed>> {
        #[derive(Deserialize)]
        struct List {
            items: Option<Vec<Item>>,
        }
        #[derive(Deserialize)]
        struct Item {
            metadata: Indexed,
        }
        let request = requests::<NodeRecord>(None).list_metadata(&Query::default().cached().params)?;
        let list: List = self.send(PAGE_TIMEOUT, &Permission::on::<NodeRecord>("list"), request).await?;
        Ok(list.items.into_iter().flatten().map(|item| item.metadata).collect())
    }

    /// When an approver first recorded, as far as the records still show.
    pub async fn record_began(&self) -> Result<Option<SystemTime>> {
        Ok(retry(|| self.record_index()).await?.iter().map(|found| found.creation_timestamp.0.into()).min())
    }

    pub fn all_records(&self) -> BoxStream<'static, Result<NodeRecord>> {
        self.list(Query::default().in_pages_of(PAGE))
    }

    /// The records that these names may mean, and perhaps others. One may come twice, and the later is then the newer.
    pub fn records_of(&self, names: &[NodeName]) -> BoxStream<'static, Result<NodeRecord>> {
        const MAX_IN_A_SELECTOR: usize = 100;
        let keys: BTreeSet<_> = names.iter().map(NodeName::key).collect();
        let selectors = match keys.len() {
            0 => return stream::empty().boxed(),
            1..=MAX_IN_A_SELECTOR => {
                [format!("{NAME_LABEL} in ({})", Vec::from_iter(keys).join(",")), format!("!{NAME_LABEL}")]
            }
            _ => return self.all_records(),
        };
        // etcd would read every record for these, so they come from the cache. The unlabelled ones come
        // first, so that none is missed that gets its labels meanwhile.
        let [labelled, unlabelled] = selectors.map(|selector| self.list(Query::labels(&selector).cached()));
        let (cluster, whole_names) =
            (self.clone(), names.iter().filter_map(NodeName::of_a_node).map(object_name));
        let fresh = stream::iter(Vec::from_iter(whole_names)).then(move |name| {
            let cluster = cluster.clone();
            async move { retry(|| cluster.get(None, &name)).await }
        });
        unlabelled.chain(labelled).chain(fresh.filter_map(async |found| found.transpose())).boxed()
    }

    /// What each ban's nodes may hold, and the nodes whose records it read. After an error, every holding is unknown.
    pub async fn holdings(
        &self,
        bans: &[Ban],
        is_openshift: bool,
    ) -> (Vec<(String, Holding)>, Result<Vec<String>>) {
        let start = || Holdings::new(bans.to_vec(), is_openshift, self.agreed_now());
        match self.read_holdings(start()).await {
            Ok((holdings, nodes)) => (holdings, Ok(nodes)),
            Err(error) => (start().finish(None), Err(error)),
        }
    }

    /// A record that cannot be read is an error, if it may matter.
    async fn read_holdings(&self, mut holdings: Holdings) -> Result<(Vec<(String, Holding)>, Vec<String>)> {
        let (names, mut nodes) = (holdings.names(), Vec::new());
        let mut objects = self.records_of(&names);
        while let Some(object) = objects.try_next().await? {
            match object.read() {
                Ok(record) => {
                    holdings.see(&record, object.created());
                    nodes.push(record.node().into());
                }
                Err(error) if names.iter().any(|name| name.may_be(&object.name_any())) => {
                    return Err(error.into());
                }
                Err(_) => {}
            }
        }
        Ok((holdings.finish(self.record_began().await?), nodes))
    }

    pub async fn write_record(&self, record: &Record) -> Result<RecordWrite> {
        for _ in 0..MAX_CONFLICTS {
            return match self.merge_into_the_record(record.clone()).await {
                Err(error) => match status_code(&error) {
                    Some(409) => continue,
                    Some(403) => Ok(RecordWrite::NoRecord(describe(&error))),
                    Some(404) => Ok(RecordWrite::NoRecord("the cluster has no kind NodeRecord".into())),
                    Some(400 | 413 | 422) => Ok(RecordWrite::Refused(describe(&error))),
                    _ => Err(error),
                },
                recorded => recorded,
            };
        }
        bail!("the record changed {MAX_CONFLICTS} times while it was being written")
    }

    /// The write names the version that was read, so another replica's is never lost.
    async fn merge_into_the_record(&self, mut record: Record) -> Result<RecordWrite> {
        let (name, records) = (object_name(record.node()), requests::<NodeRecord>(None));
        let found = self.get::<NodeRecord>(None, &name).await?;
        let stored = match found.as_ref().map(NodeRecord::read).transpose() {
            Ok(stored) => stored,
            Err(error) => return Ok(RecordWrite::Refused(error.to_string())),
        };
        if let Some(kept) = stored.clone().and_then(|stored| stored.kept(self.agreed_now())) {
            record.merge(kept);
        }
        let Some(record) = record.kept(self.agreed_now()).filter(|record| Some(record) != stored.as_ref())
        else {
            return Ok(RecordWrite::Done);
        };
        let mut object = found.unwrap_or_else(|| NodeRecord::new(&name, Stored(Box::default())));
        object.set(&record)?;
        let (verb, request) = match stored {
            None => ("create", records.create(&post(), serde_json::to_vec(&object)?)?),
            Some(_) => ("update", records.replace(&name, &post(), serde_json::to_vec(&object)?)?),
        };
        self.send::<IgnoredAny>(CALL_TIMEOUT, &Permission::on::<NodeRecord>(verb), request).await?;
        Ok(RecordWrite::Done)
    }

    /// Also labels the records of 0.2.0. A cluster with no record, or a role with no permission, has nothing to drop.
    pub async fn drop_what_is_due(&self) -> Result<()> {
        let sweep = async {
            for Indexed { name, labels, .. } in retry(|| self.record_index()).await? {
                let seconds = labels.next_drop.and_then(|seconds| seconds.parse().ok());
                let next_drop = seconds
                    .and_then(|seconds| SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds)));
                if next_drop < Some(self.agreed_now())
                    && let Some(object) = self.get(None, &name).await?
                {
                    self.drop_from(object).await?;
                }
            }
            Ok(())
        };
        match sweep.await {
            Err(error) if !matches!(status_code(&error), Some(403 | 404)) => Err(error),
            _ => Ok(()),
        }
    }

    /// A record that has changed meanwhile is left for the next time.
    async fn drop_from(&self, mut object: NodeRecord) -> Result<()> {
        let Ok(record) = object.read() else { return Ok(()) };
        let (name, records) = (object.name_any(), requests::<NodeRecord>(None));
        if let Some(kept) = record.kept(self.agreed_now()) {
            object.set(&kept)?;
            let request = records.replace(&name, &post(), serde_json::to_vec(&object)?)?;
            return self.write_version(&Permission::on::<NodeRecord>("update"), request).await.map(drop);
        }
        let this_version = Preconditions { resource_version: object.resource_version(), uid: object.uid() };
        let request = records.delete(&name, &DeleteParams::default().preconditions(this_version))?;
        if self.write_version(&Permission::on::<NodeRecord>("delete"), request).await? == Written::Yes {
            tracing::info!(
                record = name,
                "a record is deleted, since its certificates have expired and are over 400 days old"
            );
        }
        Ok(())
    }
}
