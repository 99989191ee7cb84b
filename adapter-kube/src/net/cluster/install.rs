//! What the installed objects say: where the approver is, since when the gate stands, and when the spec was edited.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use k8s_openapi::api::admissionregistration::v1::{
    ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
};
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::api::rbac::v1::{ClusterRoleBinding, Role, RoleBinding};
use kube::ResourceExt;
use policy_core::gate::Probe;

use super::Cluster;
use crate::local_io::errors::status_code;
use crate::net::cluster::names::NAME;

impl Cluster {
    /// The namespace whose account has our ClusterRole. Anybody with a namespace can make a ConfigMap of our name, but not this.
    pub async fn bound_namespace(&self) -> Result<Option<String>> {
        let binding: Option<ClusterRoleBinding> = self.get(None, NAME).await?;
        Ok(binding.and_then(|binding| binding.subjects?.into_iter().next()?.namespace))
    }

    /// Since when the gate has guarded our reason. The probe shows that it does now, and it began
    /// with the last change to anything that can lift it. For whoever may not look, it does not.
    pub async fn guarded_since(&self) -> Result<Option<SystemTime>> {
        let name = Probe::Approvals.policy();
        let read = async {
            let binding: ValidatingAdmissionPolicyBinding = self.get(None, name).await?.unwrap_or_default();
            let parameters = binding.spec.as_ref().and_then(|spec| spec.param_ref.as_ref());
            let Some(namespace) = parameters.and_then(|parameters| parameters.name.as_deref()) else {
                return Ok(None);
            };
            if self.probe(namespace, Probe::Approvals).await?.is_none() {
                return Ok(None);
            }
            let policy: Option<ValidatingAdmissionPolicy> = self.get(None, name).await?;
            let role: Option<Role> = self.get(Some(namespace), NAME).await?;
            let role_binding: Option<RoleBinding> = self.get(Some(namespace), NAME).await?;
            let changes = [
                last_changed(&binding, "f:spec"),
                policy.and_then(|policy| last_changed(&policy, "f:spec")),
                role.and_then(|role| last_changed(&role, "f:rules")),
                role_binding.and_then(|binding| last_changed(&binding, "f:subjects")),
            ];
            Ok(if changes.contains(&None) { None } else { changes.into_iter().flatten().max() })
        };
        match read.await {
            // 400 and 422 are other admission plugins' refusals of the probe.
            Err(error) if matches!(status_code(&error), Some(400 | 403 | 404 | 422)) => Ok(None),
            since => since,
        }
    }
}

pub fn spec_text(config_map: &ConfigMap) -> Option<&str> {
    config_map.data.as_ref()?.get("spec.yaml").map(String::as_str)
}

pub fn spec_edited(config_map: &ConfigMap) -> Option<SystemTime> {
    last_changed(config_map, "f:data")
}

/// Times are whole seconds, so an edit counts as made at the end of its second. The first version replaced no other.
fn last_changed(object: &impl ResourceExt, field: &str) -> Option<SystemTime> {
    let created = object.creation_timestamp().map(|time| time.0.into());
    let managers = object.managed_fields().iter();
    let of_the_field = managers
        .filter(|manager| manager.fields_v1.as_ref().is_some_and(|fields| fields.0.get(field).is_some()));
    match of_the_field.filter_map(|manager| Some(SystemTime::from(manager.time.as_ref()?.0))).max() {
        Some(edited) if Some(edited) > created => Some(edited + Duration::from_secs(1)),
        _ => created,
    }
}
