//! ClusterRoleBindings that let others go around the approver.

use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding};
use kube::ResourceExt;
use policy_core::Policy;
use policy_core::gate::decides_joins;
use policy_core::tools::{inspect, rbac};

use super::Report;
use super::gate::Gate;
use crate::net::cluster::names::MACHINE_APPROVER;

/// What else decides whether a binding matters.
pub struct Context<'a> {
    pub policy: Option<&'a Policy>,
    pub gate: &'a Gate,
    /// Approvers that are ours, or are turned off for joins.
    pub harmless: Vec<String>,
    pub we_renew: bool,
}

pub fn examine(
    context: &Context,
    roles: &[ClusterRole],
    bindings: &[ClusterRoleBinding],
    report: &mut Report,
) {
    let mut kubernetes_renews = false;
    for binding in bindings {
        let binding = Binding::of(binding, roles);
        if context.policy.is_some_and(inspect::binds_credentials) {
            binding.other_approver(context, report);
        }
        if !(context.gate.seems_in_force() && context.policy.is_some_and(decides_joins)) {
            binding.joins_anybody(context, report);
        }
        if let Some(policy) = context.policy
            && !context.gate.seems_in_force()
        {
            binding.renews_anybody(policy, report);
        }
        kubernetes_renews |= binding.grants.renews_nodes();
    }
    if !kubernetes_renews && context.we_renew && context.gate.seems_in_force() {
        report.note("only csr-approver renews certificates, which the gate has made needless; see docs/migrating.md#put-the-bindings-back");
    }
    if !kubernetes_renews && !context.we_renew {
        report.find(
            "renewals-unapproved",
            "clusterrolebindings",
            "neither csr-approver nor Kubernetes' own approver would renew a node's client certificate, so each node will drop out",
            "put Kubernetes' binding back as docs/migrating.md#put-the-bindings-back says, or set client.renew in the spec",
        );
    }
}

struct Binding<'a> {
    path: String,
    grants: rbac::Binding<'a>,
}

impl<'a> Binding<'a> {
    fn of(binding: &'a ClusterRoleBinding, roles: &'a [ClusterRole]) -> Self {
        let role = roles.iter().find(|role| role.name_any() == binding.role_ref.name);
        let rules = role.into_iter().flat_map(|role| role.rules.iter().flatten()).map(|rule| rbac::Rule {
            verbs: &rule.verbs,
            api_groups: rule.api_groups.as_deref().unwrap_or_default(),
            resources: rule.resources.as_deref().unwrap_or_default(),
            resource_names: rule.resource_names.as_deref().unwrap_or_default(),
        });
        let subjects = binding.subjects.iter().flatten();
        let subjects = subjects
            .map(|subject| rbac::Subject { name: &subject.name, namespace: subject.namespace.as_deref() });
        Self {
            path: format!("clusterrolebinding/{}", binding.name_any()),
            grants: rbac::Binding { rules: rules.collect(), subjects: subjects.collect() },
        }
    }

    fn other_approver(&self, context: &Context, report: &mut Report) {
        for user in self.grants.approvers_of_joins() {
            if context.harmless.contains(&user) || context.gate.refuses_joins_by(&user) {
                continue;
            }
            report.find(
                "other-approver",
                &self.path,
                &format!("{user} may approve bootstrap requests too, and knows nothing of the spec's bound credentials"),
                if user == MACHINE_APPROVER {
                    "turn its approval of new nodes off, as docs/openshift.md#2-gate-the-joins says"
                } else if context.gate.seems_in_force() {
                    "remove it from the exempt users, or turn its approval of client certificates off"
                } else {
                    "put the gate in force, or turn its approval of client certificates off"
                },
            );
        }
    }

    fn joins_anybody(&self, context: &Context, report: &mut Report) {
        let names = self.grants.may_join_as_anybody().join(", ");
        if !names.is_empty() {
            report.find(
                "nodeclient-binding",
                &self.path,
                &format!("Kubernetes' own approver lets {names} join under any node's name, listed or not"),
                if context.policy.is_some_and(decides_joins) {
                    "put the gate in force; see docs/gate.md"
                } else {
                    "set client.bootstrap in the spec, so that the gate stops this; see docs/joining.md"
                },
            );
        }
    }

    /// Nodes rely on Kubernetes' renewals while we are down, so this is a finding only once the spec bans a node.
    fn renews_anybody(&self, policy: &Policy, report: &mut Report) {
        let names = self.grants.may_renew().join(", ");
        if names.is_empty() {
            return;
        }
        let what = format!("Kubernetes' own approver renews the client certificates of {names}");
        if let Some(node) = inspect::banned(policy).first() {
            report.find(
                "selfnodeclient-binding",
                &self.path,
                &format!("{what}, so a banned node such as {node} can renew unless the webhook is up"),
                "install the spec with the gate, or else run the webhook; see docs/gate.md",
            );
        } else if inspect::approves_renewals(policy) {
            report.in_order(format!("{}: {what}, also for a node that the spec no longer lists", self.path));
        }
    }
}
