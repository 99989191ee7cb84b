//! NodeRecords: adding to one, and deleting those that have expired.

use anyhow::{Result, bail};
use futures::TryStreamExt;
use kube::api::{DeleteParams, Preconditions};
use kube::{CustomResource, ResourceExt};
use policy_core::InputError;
use policy_core::record::{Record, object_name};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::calls::{CALL_TIMEOUT, requests};
use super::permissions::Permission;
use super::writes::{MAX_CONFLICTS, post};
use super::{Cluster, Query};
use crate::local_io::errors::{describe, status_code};

/// Any JSON, so that one damaged record does not spoil a list. The chart's `node-record.yaml` has the schema.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize)]
#[kube(group = "csr-approver.internal", version = "v1", kind = "NodeRecord", schema = "disabled")]
pub struct Stored(Value);

impl NodeRecord {
    pub fn read(&self) -> Result<Record, InputError> {
        Record::read(&self.name_any(), &self.spec.0)
    }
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
        let (verb, request) = match self.get::<NodeRecord>(None, &name).await? {
            None => {
                let new = NodeRecord::new(&name, Stored(serde_json::to_value(record)?));
                ("create", records.create(&post(), serde_json::to_vec(&new)?)?)
            }
            Some(mut object) => {
                let stored = match object.read() {
                    Ok(stored) => stored,
                    Err(error) => return Ok(RecordWrite::Refused(error.to_string())),
                };
                if let Some(unexpired) = stored.clone().unexpired(self.now()) {
                    record.merge(unexpired);
                }
                if record == stored {
                    return Ok(RecordWrite::Done);
                }
                object.spec = Stored(serde_json::to_value(record)?);
                ("update", records.replace(&name, &post(), serde_json::to_vec(&object)?)?)
            }
        };
        self.send::<IgnoredAny>(CALL_TIMEOUT, &Permission::on::<NodeRecord>(verb), request).await?;
        Ok(RecordWrite::Done)
    }

    /// A cluster with no record, or a role with no permission, has nothing to delete.
    pub async fn delete_expired_records(&self) -> Result<()> {
        let delete_if_expired = async |object: NodeRecord| {
            if !object.read().is_ok_and(|record| record.unexpired(self.now()).is_none()) {
                return Ok(());
            }
            let this_version =
                Preconditions { resource_version: object.resource_version(), uid: object.uid() };
            let params = DeleteParams::default().preconditions(this_version);
            let request = requests::<NodeRecord>(None).delete(&object.name_any(), &params)?;
            self.write_version(&Permission::on::<NodeRecord>("delete"), request).await.map(drop)
        };
        match self.list(Query::default()).try_for_each(delete_if_expired).await {
            Err(error) if !matches!(status_code(&error), Some(403 | 404)) => Err(error),
            _ => Ok(()),
        }
    }
}
