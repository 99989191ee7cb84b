//! Is the gate in force, and whom would it keep out?

use anyhow::Result;
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::ResourceExt;
use policy_core::Policy;
use policy_core::tools::gate;
use policy_core::watch::JOIN_SIGNER;

use super::Report;
use crate::net::cluster::permissions::{Permission, lacking};
use crate::net::cluster::{Cluster, Csr};
use crate::shared::errors::status_code;
use crate::shared::names::{GATE, NAME, account, gate_is_off};
use crate::shared::output::reasons;

pub enum Gate {
    /// The spec bans nobody, and does not decide who joins.
    NotNeeded,
    InForce {
        /// The policies' text, which names each user that may approve joins.
        policies: String,
    },
    Off {
        why: String,
        /// `None` if installing the spec again is the remedy.
        remedy: Option<&'static str>,
    },
}

impl Gate {
    pub fn is_in_force(&self) -> bool {
        matches!(self, Self::InForce { .. })
    }

    pub fn refuses_joins_by(&self, user: &str) -> bool {
        matches!(self, Self::InForce { policies } if !["'", "\""].iter().any(|quote| policies.contains(&format!("{quote}{user}{quote}"))))
    }
}

fn off(why: impl Into<String>, remedy: Option<&'static str>) -> Result<Gate> {
    Ok(Gate::Off { why: why.into(), remedy })
}

pub async fn read(cluster: &Cluster, policy: &Policy, namespace: Option<&str>) -> Result<Gate> {
    if !gate::is_needed(policy) {
        return Ok(Gate::NotNeeded);
    }
    let mut policies = String::new();
    for name in GATE {
        match cluster.bound_policy(name).await {
            Err(error) if status_code(&error) == Some(404) => {
                return off(
                    "this cluster is older than Kubernetes 1.30",
                    Some("follow docs/gate.md#without-the-gate, and give doctor --ignore gate-off"),
                );
            }
            Ok(Some(bound)) if Some(&*bound.namespace) == namespace => {
                let validations = bound.policy.spec.and_then(|spec| spec.validations).unwrap_or_default();
                policies.extend(validations.into_iter().map(|rule| rule.expression));
            }
            Ok(_) => return off(format!("the policy {name} or its binding is missing"), None),
            Err(error) => return Err(error),
        }
    }
    let Some(ours) = cluster.get::<ServiceAccount>(namespace, NAME).await? else {
        return off("the approver's ServiceAccount is missing", None);
    };
    if gate_is_off(&ours) {
        return off("the approver was installed with no gate, or as a dry run", None);
    }
    let parameters = match gate::parameters(policy) {
        Ok(parameters) => parameters,
        Err(error) => return off(error.to_string(), Some("shorten the list")),
    };
    if parameters.iter().any(|(key, value)| ours.annotations().get(*key) != Some(value)) {
        return off(
            "its parameters differ from this spec",
            Some(
                "check that this spec is the installed one, and that the approver runs; its log says if it cannot write them",
            ),
        );
    }
    // Only somebody who may impersonate the account can ask this.
    let user = namespace.map(account);
    let lacks = lacking(cluster, user.as_deref(), vec![Permission::approve(JOIN_SIGNER)]).await;
    if gate::decides_joins(policy) && lacks.is_ok_and(|lacks| !lacks.is_empty()) {
        return off("the approver may not approve joins, so the gate leaves them to others", None);
    }
    Ok(Gate::InForce { policies })
}

pub fn examine(policy: &Policy, installed: &Gate, csrs: &[Csr], report: &mut Report) {
    report.extend(gate::entries_without_a_credential(policy));
    match installed {
        Gate::NotNeeded => {}
        Gate::InForce { .. } => report.note("the gate is in force"),
        Gate::Off { why, remedy } => {
            let message = format!("the API server does not enforce this spec's bans and joins: {why}");
            report.find(
                "gate-off",
                "validatingadmissionpolicies",
                &message,
                remedy.unwrap_or(report.site.install()),
            );
            if gate::decides_joins(policy) {
                for verdict in csrs.iter().filter_map(|csr| gate::refusal_of_join(policy, &csr.request)) {
                    report.note(format!(
                        "csr/{}: somebody else approved this join, which the gate would stop: {}",
                        verdict.name(),
                        reasons(&verdict)
                    ));
                }
            }
        }
    }
}
