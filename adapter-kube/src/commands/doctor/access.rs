//! Permissions that the approver lacks, and ones that let others go around it.

use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding, PolicyRule, Subject};
use kube::ResourceExt;
use policy_core::Policy;

use super::Report;
use super::reading::Permissions;

const NODE_CLIENT: [&str; 2] = ["certificatesigningrequests/nodeclient", "*/nodeclient"];

pub fn permissions(Permissions { who, needed: missing, optional }: &Permissions, report: &mut Report) {
    if missing.is_empty() {
        report.note(format!("{who} has every permission that this spec needs"));
    }
    for permission in missing {
        let message = format!("{who} may not {permission}, which this spec needs");
        report.find(
            "missing-permission",
            &permission.resource,
            &message,
            "apply `csr-approver manifests` for this spec",
        );
    }
    for permission in optional {
        report.note(format!("{who} may not {permission}, so reasons show only in the log"));
    }
}

/// Kubernetes' own approver gives any node's name to whoever may create `nodeclient`.
pub fn other_approvers(
    policy: &Policy,
    roles: &[ClusterRole],
    bindings: &[ClusterRoleBinding],
    report: &mut Report,
) {
    for binding in bindings {
        let role = roles.iter().find(|role| role.name_any() == binding.role_ref.name);
        if policy.binds_credentials() && role.is_some_and(|r| r.rules.iter().flatten().any(approves_joins)) {
            let is_another = |subject: &&Subject| {
                ![crate::commands::manifests::NAME, "certificate-controller"].contains(&&*subject.name)
            };
            for subject in binding.subjects.iter().flatten().filter(is_another) {
                report.find(
                    "other-approver",
                    &format!("clusterrolebinding/{}", binding.name_any()),
                    &format!("{} may approve bootstrap requests too, and knows nothing of the spec's bound credentials", subject.name),
                    "turn its approval of client certificates off, or have the webhook judge it by leaving it out of --exempt",
                );
            }
        }
        let grants = |resources: &[&str]| {
            role.is_some_and(|r| r.rules.iter().flatten().any(|rule| creates(rule, resources)))
        };
        let (by_name, by_wildcard) = (grants(&NODE_CLIENT), grants(&["*"]));
        // Admins have every permission, which is no news.
        let subjects = binding
            .subjects
            .iter()
            .flatten()
            .filter(|subject| by_name || (by_wildcard && bootstraps(subject)));
        let names: Vec<_> = subjects.map(|subject| subject.name.as_str()).collect();
        if !names.is_empty() {
            report.find(
                "nodeclient-binding",
                &format!("clusterrolebinding/{}", binding.name_any()),
                &format!(
                    "Kubernetes' own approver lets {} join under any node's name, listed or not",
                    names.join(", ")
                ),
                "set client.bootstrap in the spec, apply the manifests, and then delete this binding",
            );
        }
    }
}

/// Admins, who may do everything, are no news.
fn approves_joins(rule: &PolicyRule) -> bool {
    let signers = rule.resource_names.as_deref().unwrap_or_default();
    let is_for_kubelets =
        |signer: &String| signer.ends_with("/kube-apiserver-client-kubelet") || signer == "kubernetes.io/*";
    rule.verbs.iter().any(|verb| verb == "approve")
        && (signers.is_empty() || signers.iter().any(is_for_kubelets))
}

fn creates(rule: &PolicyRule, resources: &[&str]) -> bool {
    let has = |list: &[String], wanted: &[&str]| list.iter().any(|item| wanted.contains(&item.as_str()));
    has(&rule.verbs, &["create", "*"])
        && has(rule.api_groups.as_deref().unwrap_or_default(), &["certificates.k8s.io", "*"])
        && has(rule.resources.as_deref().unwrap_or_default(), resources)
}

fn bootstraps(subject: &Subject) -> bool {
    subject.name.contains("bootstrap")
        || ["system:authenticated", "system:nodes", "system:serviceaccounts"].contains(&&*subject.name)
}
