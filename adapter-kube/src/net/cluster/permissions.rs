//! The permissions that a spec needs: for the manifests, for `doctor`, and for error messages.

use std::fmt;

use anyhow::{Error, Result};
use k8s_openapi::api::certificates::v1::CertificateSigningRequest as Csr;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Event, Node, ServiceAccount};
use k8s_openapi::api::rbac::v1::PolicyRule;
use kube::Resource;
use policy_core::Policy;
use policy_core::gate;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Cluster, NodeRecord};
use crate::local_io::errors::{refusal, status_code};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Mode {
    /// One pass every two minutes
    Cronjob,
    /// A Deployment that watches
    Controller,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct Permission {
    pub verb: &'static str,
    pub group: String,
    /// With its subresource, if any, after a slash.
    pub resource: String,
    pub name: Option<String>,
    /// Where it is needed, if not in the whole cluster.
    pub namespace: Option<String>,
}

impl Permission {
    pub fn on<K: Resource<DynamicType = ()>>(verb: &'static str) -> Self {
        Self {
            verb,
            group: K::group(&()).into(),
            resource: K::plural(&()).into(),
            name: None,
            namespace: None,
        }
    }

    pub fn within(self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    pub fn update_approval() -> Self {
        Self { resource: "certificatesigningrequests/approval".into(), ..Self::on::<Csr>("update") }
    }

    pub fn approve(signer: &str) -> Self {
        Self { resource: "signers".into(), name: Some(signer.into()), ..Self::on::<Csr>("approve") }
    }

    pub fn request_token(namespace: &str, account: &str) -> Self {
        let on_accounts = Self::on::<ServiceAccount>("create").within(namespace);
        Self { resource: "serviceaccounts/token".into(), name: Some(account.into()), ..on_accounts }
    }

    pub(super) fn review_access(impersonated: Option<&str>) -> Self {
        let (verb, resource) = match impersonated {
            Some(user) if user.starts_with("system:serviceaccount:") => ("impersonate", "serviceaccounts"),
            Some(_) => ("impersonate", "users"),
            None => ("create", "selfsubjectaccessreviews"),
        };
        Self { verb, group: String::new(), resource: resource.into(), name: None, namespace: None }
    }

    /// As RBAC reads a rule, but for `*/subresource`.
    pub fn is_granted_by(&self, rule: &PolicyRule) -> bool {
        let has = |list: Option<&Vec<String>>, word: &str| {
            list.into_iter().flatten().any(|item| item == word || item == "*")
        };
        let names = rule.resource_names.as_deref().unwrap_or_default();
        has(Some(&rule.verbs), self.verb)
            && has(rule.api_groups.as_ref(), &self.group)
            && has(rule.resources.as_ref(), &self.resource)
            && (names.is_empty() || self.name.as_ref().is_some_and(|name| names.contains(name)))
    }

    pub(super) fn attributes(&self) -> Value {
        let (resource, subresource) = self.resource.split_once('/').unwrap_or((&self.resource, ""));
        json!({
            "verb": self.verb, "group": self.group, "resource": resource, "subresource": subresource,
            "name": self.name, "namespace": self.namespace,
        })
    }

    /// Says which call failed, and names this permission if that is why.
    pub(super) fn explain(&self, error: Error) -> Error {
        let message = refusal(&error).unwrap_or_default();
        // A 403 may also be the check on signers, a webhook or the gate, and each says so in its own words.
        let signer = message.rsplit_once("user not permitted to approve requests with signerName");
        let context = match signer {
            Some((_, signer)) => {
                format!("missing permission: {}", Self::approve(signer.trim_matches([' ', '"'])))
            }
            None if message.is_empty()
                || message.starts_with("admission webhook")
                || message.contains("ValidatingAdmissionPolicy") =>
            {
                format!("cannot {self}")
            }
            None => format!("missing permission: {self}"),
        };
        error.context(context)
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verb, self.resource)?;
        self.name.iter().try_for_each(|name| write!(f, " {name}"))
    }
}

/// What approving under this policy cannot do without.
pub fn needed(policy: &Policy, mode: Mode) -> Vec<Permission> {
    let (on_csrs, on_nodes) = match mode {
        Mode::Cronjob => (&["get", "list"][..], &["get"][..]),
        Mode::Controller => (&["get", "list", "watch"][..], &["get", "list", "watch"][..]),
    };
    let mut needed: Vec<_> = on_csrs.iter().copied().map(Permission::on::<Csr>).collect();
    needed.push(Permission::update_approval());
    needed.extend(policy.signers().map(Permission::approve));
    if policy.needs_nodes() {
        needed.extend(on_nodes.iter().copied().map(Permission::on::<Node>));
    }
    if gate::approves_joins(policy) {
        needed.push(Permission::on::<Lease>("get").within(policy_core::Lease::NAMESPACE));
    }
    needed
}

/// What it approves without: for Events, and for the record.
pub fn optional(mode: Mode) -> Vec<Permission> {
    let mut optional = Vec::new();
    if mode == Mode::Controller {
        optional.extend(["create", "patch"].map(|verb| Permission::on::<Event>(verb).within("default")));
    }
    optional.extend(["get", "list", "create", "update", "delete"].map(Permission::on::<NodeRecord>));
    optional
}

/// Those of `permissions` that the caller, or else `user`, lacks.
pub async fn lacking(
    cluster: &Cluster,
    user: Option<&str>,
    mut permissions: Vec<Permission>,
) -> Result<Vec<Permission>> {
    // Kubernetes also accepts permission to approve for a signer's whole domain.
    // Source: Kubernetes' `pkg/certauthorization/certauthorization.go`.
    let has = async |permission: &Permission| {
        let allowed = cluster.may(user, permission).await?;
        anyhow::Ok(
            allowed
                || (permission.verb == "approve"
                    && cluster.may(user, &Permission::approve("kubernetes.io/*")).await?),
        )
    };
    let mut allowed = futures::future::try_join_all(permissions.iter().map(has)).await?.into_iter();
    permissions.retain(|_| allowed.next() == Some(false));
    Ok(permissions)
}

/// What the caller lacks. Where one may not even ask, that shows when a permission is first used.
pub async fn missing(cluster: &Cluster, mut permissions: Vec<Permission>) -> Result<Vec<Permission>> {
    // One call shows all that RBAC grants. Another authorizer may grant the rest.
    let rules = match cluster.rules(policy_core::Lease::NAMESPACE).await {
        Err(error) if status_code(&error) == Some(403) => Vec::new(),
        rules => rules?,
    };
    permissions.retain(|permission| !rules.iter().any(|rule| permission.is_granted_by(rule)));
    match lacking(cluster, None, permissions).await {
        Err(error) if status_code(&error) == Some(403) => Ok(Vec::new()),
        answer => answer,
    }
}

pub fn describe_missing(missing: &[Permission]) -> String {
    let names: Vec<_> = missing.iter().map(ToString::to_string).collect();
    format!("missing permission: {}; install this spec again, which updates the role", names.join(", "))
}
