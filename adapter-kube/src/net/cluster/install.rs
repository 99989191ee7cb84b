//! What the installed objects say: since when the gate stands, and when the spec was edited.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use k8s_openapi::api::admissionregistration::v1::{
    ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
};
use k8s_openapi::api::core::v1::{ConfigMap, ServiceAccount};
use kube::ResourceExt;

use super::Cluster;
use crate::shared::errors::status_code;
use crate::shared::names::{GATE, NAME, gate_is_off};

/// One of the gate's policies, with a binding that enforces it.
pub struct BoundPolicy {
    pub policy: ValidatingAdmissionPolicy,
    /// Where the binding takes the parameters from.
    pub namespace: String,
    since: Option<SystemTime>,
}

pub fn created(object: &impl ResourceExt) -> Option<SystemTime> {
    object.creation_timestamp().map(|time| time.0.into())
}

impl Cluster {
    pub async fn bound_policy(&self, name: &str) -> Result<Option<BoundPolicy>> {
        let Some(policy) = self.get::<ValidatingAdmissionPolicy>(None, name).await? else { return Ok(None) };
        let binding = self.get::<ValidatingAdmissionPolicyBinding>(None, name).await?.unwrap_or_default();
        let since = created(&policy).max(created(&binding));
        let spec = binding.spec.unwrap_or_default();
        let denies = serde_json::json!(spec.validation_actions) == serde_json::json!(["Deny"]);
        match spec.param_ref.and_then(|parameters| parameters.namespace) {
            Some(namespace) if denies => Ok(Some(BoundPolicy { policy, namespace, since })),
            _ => Ok(None),
        }
    }

    /// Since when the gate has guarded our reason. For whoever may not look, it does not.
    pub async fn guarded_since(&self) -> Result<Option<SystemTime>> {
        let [approvals, _] = GATE;
        let read = async {
            let Some(bound) = self.bound_policy(approvals).await? else { return Ok(None) };
            match self.get::<ServiceAccount>(Some(&bound.namespace), NAME).await? {
                Some(account) if !gate_is_off(&account) => Ok(bound.since.max(created(&account))),
                _ => Ok(None),
            }
        };
        match read.await {
            Err(error) if matches!(status_code(&error), Some(403 | 404)) => Ok(None),
            since => since,
        }
    }
}

pub fn spec_text(config_map: &ConfigMap) -> Option<&str> {
    config_map.data.as_ref()?.get("spec.yaml").map(String::as_str)
}

/// Times are whole seconds, so an edit counts as made at the end of its second. The first version replaced no other.
pub fn spec_edited(config_map: &ConfigMap) -> Option<SystemTime> {
    let managers = config_map.managed_fields().iter();
    let of_the_data = managers
        .filter(|manager| manager.fields_v1.as_ref().is_some_and(|fields| fields.0.get("f:data").is_some()));
    match of_the_data.filter_map(|manager| Some(SystemTime::from(manager.time.as_ref()?.0))).max() {
        Some(edited) if Some(edited) > created(config_map) => Some(edited + Duration::from_secs(1)),
        _ => created(config_map),
    }
}
