//! The writes about CSRs: approvals, denials, the mark on a superseded or stale request, and Events.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use k8s_openapi::api::core::v1;
use kube::api::{Patch, PatchParams, PostParams};
use policy_core::audit;
use policy_core::text::timestamp;
use policy_core::watch::{Contest, Mark};
use policy_core::{Decision, Verdict};
use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};

use super::calls::{CALL_TIMEOUT, requests};
use super::permissions::Permission;
use super::{Cluster, Csr};
use crate::local_io::errors::status_code;
use crate::local_io::log::csrs::{AuditEntry, describe_contest};
use crate::local_io::output::reasons;

/// How often an object may change under a write before that counts as a failure.
pub const MAX_CONFLICTS: usize = 10;
/// Kubernetes' limit on the keys and values of an object's annotations.
/// Source: `k8s.io/apimachinery/pkg/api/validation/objectmeta.go`.
const ANNOTATIONS_LIMIT: usize = 256 * 1024;

/// What became of a write that names one version of an object.
#[derive(Clone, Copy, PartialEq)]
pub enum Written {
    Yes,
    /// It has changed, or is gone.
    Conflict,
}

/// An object's fields, left as JSON text. Parsing all of them for each write slows a drain.
type Fields = BTreeMap<String, Box<RawValue>>;

/// A CSR that is about to be written back.
#[derive(Serialize)]
struct Update {
    metadata: Fields,
    #[serde(flatten)]
    fields: Fields,
}

impl Update {
    fn of(csr: &Csr) -> Result<Self> {
        let mut fields: Fields = serde_json::from_str(csr.json.get())?;
        let metadata = fields.remove("metadata").context("a CSR came with no metadata")?;
        let mut metadata: Fields = serde_json::from_str(metadata.get())?;
        // The server would decode this, the bulk of the metadata, only to keep its own copy.
        metadata.remove("managedFields");
        Ok(Self { metadata, fields })
    }
}

/// Removes a field and parses it. A missing field is null.
fn take(fields: &mut Fields, name: &str) -> serde_json::Result<Value> {
    fields.remove(name).map_or(Ok(Value::Null), |field| serde_json::from_str(field.get()))
}

impl Cluster {
    /// Approves or denies exactly this version of the CSR.
    pub async fn decide(&self, csr: &Csr, entry: &AuditEntry) -> Result<Written> {
        let (condition, reason) = if entry.approves() {
            ("Approved", audit::APPROVAL_REASON)
        } else {
            ("Denied", "CSRApproverDeny")
        };
        let mut update = Update::of(csr)?;
        let status = take(&mut update.fields, "status")?;
        let mut conditions = status.get("conditions").and_then(Value::as_array).cloned().unwrap_or_default();
        conditions.push(json!({
            "type": condition, "status": "True", "reason": reason, "message": entry.message(), "lastUpdateTime": timestamp(self.now()),
        }));
        update.fields.insert("status".into(), to_raw_value(&json!({"conditions": conditions}))?);
        self.put_approval(csr, update).await
    }

    /// Annotates the CSR, unless it is gone, decided or marked already. The approval subresource keeps
    /// a new annotation, so this needs no further permission.
    pub async fn mark(&self, mark: &Mark) -> Result<()> {
        let lacks_it = |csr: &Csr| mark.is_needed_by(&csr.request);
        for _ in 0..MAX_CONFLICTS {
            let Some(csr) = self.csr(&mark.name).await?.filter(lacks_it) else { return Ok(()) };
            let mut update = Update::of(&csr)?;
            let annotations = with_mark(take(&mut update.metadata, "annotations")?, mark);
            update.metadata.insert("annotations".into(), to_raw_value(&annotations)?);
            if self.put_approval(&csr, update).await? == Written::Yes {
                return Ok(());
            }
        }
        bail!("it changed {MAX_CONFLICTS} times while it was being marked")
    }

    /// The object carries its `uid` and `resourceVersion`, so the server refuses it if the CSR has changed.
    async fn put_approval(&self, csr: &Csr, update: Update) -> Result<Written> {
        let request = requests::<CertificateSigningRequest>(None);
        let body = serde_json::to_vec(&update)?;
        let request = request.replace_subresource("approval", csr.request.name(), &post(), body)?;
        self.write_version(&Permission::update_approval(), request).await
    }

    pub(super) async fn write_version(
        &self,
        needs: &Permission,
        request: http::Request<Vec<u8>>,
    ) -> Result<Written> {
        match self.send::<IgnoredAny>(CALL_TIMEOUT, needs, request).await {
            Ok(_) => Ok(Written::Yes),
            Err(error) if matches!(status_code(&error), Some(404 | 409)) => Ok(Written::Conflict),
            Err(error) => Err(error),
        }
    }

    /// Creates or updates the Event that says why this CSR waits.
    pub async fn explain(&self, uid: &str, verdict: &Verdict) -> Result<()> {
        let reason = if verdict.decision() == Decision::Reject { "Rejected" } else { "Deferred" };
        self.warn(&format!("csr-approver.{uid}"), (verdict.name(), uid), reason, &reasons(verdict)).await
    }

    /// Creates the Event for a contested certificate, on the CSR that it was issued for.
    pub async fn announce(&self, contest: &Contest) -> Result<()> {
        let [first, _] = contest.requests();
        let event_name = format!("csr-approver.{}.contested", first.uid());
        self.warn(&event_name, (first.name(), first.uid()), "Contested", &describe_contest(contest)).await
    }

    /// Every replica derives the same name for an Event. An update starts its hour of life again.
    async fn warn(
        &self,
        event_name: &str,
        (name, uid): (&str, &str),
        reason: &str,
        message: &str,
    ) -> Result<()> {
        let now = timestamp(self.now());
        let event = json!({
            "metadata": {"name": event_name},
            "involvedObject": {"apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest", "name": name, "uid": uid},
            "source": {"component": "csr-approver"},
            "type": "Warning", "reason": reason, "message": message, "count": 1, "firstTimestamp": now, "lastTimestamp": now,
        });
        // Events about objects without a namespace live in `default`.
        let events = requests::<v1::Event>(Some("default"));
        let create = events.create(&post(), serde_json::to_vec(&event)?)?;
        match self.send::<IgnoredAny>(CALL_TIMEOUT, &Permission::on::<v1::Event>("create"), create).await {
            Err(error) if status_code(&error) == Some(409) => {}
            created => return created.map(drop),
        }
        let change = Patch::Merge(json!({"reason": reason, "message": message, "lastTimestamp": now}));
        let patch = events.patch(event_name, &PatchParams::default(), &change)?;
        self.send::<IgnoredAny>(CALL_TIMEOUT, &Permission::on::<v1::Event>("patch"), patch).await.map(drop)
    }
}

/// A requester can fill the annotations to their limit. The mark then replaces them.
fn with_mark(annotations: Value, mark: &Mark) -> Value {
    let mut all: Map<_, _> = serde_json::from_value(annotations).unwrap_or_default();
    all.insert(mark.key.into(), mark.value.clone().into());
    let size: usize = all.iter().map(|(key, value)| key.len() + value.as_str().map_or(0, str::len)).sum();
    if size > ANNOTATIONS_LIMIT { json!({mark.key: mark.value}) } else { all.into() }
}

pub(super) fn post() -> PostParams {
    PostParams { field_manager: Some("csr-approver".into()), ..PostParams::default() }
}
