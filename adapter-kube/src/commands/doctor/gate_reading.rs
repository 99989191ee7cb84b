//! Probes the gate. Its objects are read only to name a cause, or when the caller may not probe.

use anyhow::Result;
use k8s_openapi::api::admissionregistration::v1::{
    ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
};
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::api::rbac::v1::Role;
use kube::ResourceExt;
use policy_core::Policy;
use policy_core::gate::{self, Parameters, Probe, Unproved};
use serde_json::json;

use super::gate::{Cause, Gate};
use crate::local_io::errors::{describe, status_code};
use crate::net::cluster::Cluster;
use crate::net::cluster::names::{GUARD, MACHINE_APPROVER, NAME, SYSTEM_BANS, account};
use crate::net::cluster::permissions::Permission;

/// The install to judge.
pub struct Install<'a> {
    pub cluster: &'a Cluster,
    pub namespace: &'a str,
    /// Its workload has `--no-gate` or `--dry-run`.
    pub leaves_the_gate_out: bool,
}

impl Install<'_> {
    pub async fn gate(&self, policy: &Policy) -> Result<Gate> {
        let is_needed = gate::is_needed(policy);
        let namespace = match self.cluster.namespace(self.namespace).await {
            Err(_) if !is_needed => return Ok(Gate::NotNeeded),
            read => read?,
        };
        let stored = Parameters::read(namespace.annotations());
        if !is_needed && stored.are_empty() {
            return Ok(Gate::NotNeeded);
        }
        let unproved = match self.cluster.probe_both(self.namespace).await {
            Ok(answers) => gate::prove(policy, &stored, &answers).err(),
            Err(error) if matches!(status_code(&error), Some(400..500)) => {
                let cause = self.cause(&namespace).await?.or(stored.check(policy).err().map(Cause::Unproved));
                return Ok(match cause {
                    Some(cause) if !is_needed && !matches!(cause, Cause::Unproved(_)) => Gate::NotNeeded,
                    Some(cause) => Gate::Off(cause),
                    None => Gate::NotProbed { why: describe(&error), exempt: self.exempt().await },
                });
            }
            Err(error) => return Err(error),
        };
        Ok(match unproved {
            // No probe reaches the second binding, since a Namespace is in no namespace.
            None => match self.flaw_in_binding(SYSTEM_BANS).await {
                Ok(Some(cause)) => Gate::Off(cause),
                Ok(None) | Err(_) => Gate::InForce { exempt: self.exempt().await },
            },
            Some(Unproved::Passed(_)) if !is_needed => Gate::NotNeeded,
            Some(unproved) => {
                Gate::Off(self.cause(&namespace).await.ok().flatten().unwrap_or(Cause::Unproved(unproved)))
            }
        })
    }

    /// Whether the approver may patch its Namespace, and nothing limits that.
    pub async fn is_unguarded(&self) -> Result<bool> {
        if !self.may_patch().await? {
            return Ok(false);
        }
        match self.flaw_in(GUARD).await {
            Err(error) if status_code(&error) == Some(404) => Ok(true),
            flaw => Ok(flaw?.is_some()),
        }
    }

    async fn cause(&self, namespace: &Namespace) -> Result<Option<Cause>> {
        for probe in Probe::ALL {
            match self.flaw_in(probe.policy()).await {
                Err(error) if status_code(&error) == Some(404) => return Ok(Some(Cause::OldCluster)),
                Ok(_) if self.leaves_the_gate_out => return Ok(Some(Cause::LeftOut)),
                Ok(None) => {}
                flaw => return flaw,
            }
        }
        if let Some(flaw) = self.flaw_in_binding(SYSTEM_BANS).await? {
            return Ok(Some(flaw));
        }
        if namespace.metadata.deletion_timestamp.is_some() {
            return Ok(Some(Cause::Terminating));
        }
        Ok(matches!(self.may_patch().await, Ok(false)).then_some(Cause::NoPermission))
    }

    /// In the policy of this name, or in its binding.
    async fn flaw_in(&self, name: &'static str) -> Result<Option<Cause>> {
        match self.cluster.get::<ValidatingAdmissionPolicy>(None, name).await? {
            Some(_) => self.flaw_in_binding(name).await,
            None => Ok(Some(Cause::NoPolicy(name))),
        }
    }

    async fn flaw_in_binding(&self, name: &'static str) -> Result<Option<Cause>> {
        let binding = self.cluster.get::<ValidatingAdmissionPolicyBinding>(None, name).await?;
        let Some(spec) = binding.and_then(|binding| binding.spec) else {
            return Ok(Some(Cause::NoBinding(name)));
        };
        if !json!(spec.validation_actions).as_array().is_some_and(|actions| actions.contains(&"Deny".into()))
        {
            return Ok(Some(Cause::DeniesNothing(name)));
        }
        let Some(parameters) = spec.param_ref else { return Ok(None) };
        Ok(match parameters.name {
            _ if parameters.namespace.is_some() => Some(Cause::AnotherRelease(name)),
            Some(other) if other != self.namespace => Some(Cause::AnotherNamespace(name, other)),
            _ => None,
        })
    }

    /// Only somebody who may impersonate the account can ask. Anybody else goes by its Role.
    async fn may_patch(&self) -> Result<bool> {
        let patch = Permission { name: Some(self.namespace.into()), ..Permission::on::<Namespace>("patch") };
        let patch = patch.within(self.namespace);
        if let Ok(may) = self.cluster.may(Some(&account(self.namespace)), &patch).await {
            return Ok(may);
        }
        let role: Role = self.cluster.get(Some(self.namespace), NAME).await?.unwrap_or_default();
        Ok(role.rules.iter().flatten().any(|rule| patch.is_granted_by(rule)))
    }

    /// The policy for approvals always exempts OpenShift's approver, and lists any others in a variable.
    async fn exempt(&self) -> Option<Vec<String>> {
        let policy: ValidatingAdmissionPolicy =
            self.cluster.get(None, Probe::Approvals.policy()).await.ok()??;
        let others = policy.spec?.variables?.into_iter().find(|variable| variable.name == "alsoExempt")?;
        let mut exempt: Vec<String> = serde_json::from_str(&others.expression).ok()?;
        exempt.push(MACHINE_APPROVER.into());
        Some(exempt)
    }
}
