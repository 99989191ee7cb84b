//! ClusterRoleBindings that let others go around the approver.

use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding, PolicyRule, Subject};
use kube::ResourceExt;
use policy_core::Policy;
use policy_core::gate::decides_joins;
use policy_core::tools::inspect;

use super::Report;
use super::gate::Gate;

const GROUP: &str = "certificates.k8s.io";
/// It goes by the two other kinds of binding.
const KUBERNETES: &str = "system:serviceaccount:kube-system:certificate-controller";

pub const MACHINE_APPROVER: &str =
    "system:serviceaccount:openshift-cluster-machine-approver:machine-approver-sa";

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
        let role = roles.iter().find(|role| role.name_any() == binding.role_ref.name);
        let binding = Binding {
            path: format!("clusterrolebinding/{}", binding.name_any()),
            rules: role.and_then(|role| role.rules.as_deref()).unwrap_or_default(),
            subjects: binding.subjects.as_deref().unwrap_or_default(),
        };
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
        let is_a_node = |name: &str| {
            ["system:nodes", "system:authenticated"].contains(&name) || name.starts_with("system:node:")
        };
        kubernetes_renews |=
            binding.who_may_create("selfnodeclient").is_some_and(|names| names.split(", ").any(is_a_node));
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
    rules: &'a [PolicyRule],
    subjects: &'a [Subject],
}

impl Binding<'_> {
    fn other_approver(&self, context: &Context, report: &mut Report) {
        if !self.rules.iter().any(approves_joins) {
            return;
        }
        for subject in self.subjects {
            let user = match &subject.namespace {
                Some(namespace) => format!("system:serviceaccount:{namespace}:{}", subject.name),
                None => subject.name.clone(),
            };
            if user == KUBERNETES || context.harmless.contains(&user) || context.gate.refuses_joins_by(&user)
            {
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

    /// Kubernetes' own approver gives any node's name to whoever may create `nodeclient`.
    fn joins_anybody(&self, context: &Context, report: &mut Report) {
        if let Some(names) = self.who_may_create("nodeclient") {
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

    /// It also renews the certificate of whoever may create `selfnodeclient`. Nodes rely on that while
    /// we are down, so this is a finding only once the spec bans a node.
    fn renews_anybody(&self, policy: &Policy, report: &mut Report) {
        let Some(names) = self.who_may_create("selfnodeclient") else { return };
        let what = format!("Kubernetes' own approver renews the client certificates of {names}");
        if let Some(node) = inspect::banned(policy).first() {
            report.find(
                "selfnodeclient-binding",
                &self.path,
                &format!("{what}, so a banned node such as {node} can renew unless the webhook is up"),
                "install the spec with the gate, or else run the webhook; see docs/gate.md",
            );
        } else if inspect::approves_renewals(policy) {
            report.note(format!("{}: {what}, also for a node that the spec no longer lists", self.path));
        }
    }

    /// Admins have every permission, which is no news, so a wildcard counts only for machines.
    fn who_may_create(&self, subresource: &str) -> Option<String> {
        let grants = |resources: &[&str]| {
            self.rules.iter().any(|rule| {
                has(Some(&rule.verbs), &["create", "*"])
                    && has(rule.api_groups.as_ref(), &[GROUP, "*"])
                    && has(rule.resources.as_ref(), resources)
            })
        };
        let by_name =
            grants(&[&format!("certificatesigningrequests/{subresource}"), &format!("*/{subresource}")]);
        let subjects =
            self.subjects.iter().filter(|subject| by_name || (grants(&["*"]) && is_for_machines(subject)));
        Some(subjects.map(|subject| subject.name.as_str()).collect::<Vec<_>>().join(", "))
            .filter(|names| !names.is_empty())
    }
}

fn has(list: Option<&Vec<String>>, wanted: &[&str]) -> bool {
    list.into_iter().flatten().any(|item| wanted.contains(&item.as_str()))
}

/// A rule of nothing but wildcards is an admin's, which is no news.
fn approves_joins(rule: &PolicyRule) -> bool {
    let fields = [
        (Some(&rule.verbs), "approve"),
        (rule.api_groups.as_ref(), GROUP),
        (rule.resources.as_ref(), "signers"),
    ];
    let signers = rule.resource_names.as_ref().filter(|signers| !signers.is_empty());
    fields.iter().all(|&(list, word)| has(list, &[word, "*"]))
        && (signers.is_some() || fields.iter().any(|&(list, word)| has(list, &[word])))
        && (signers.is_none()
            || has(signers, &["kubernetes.io/kube-apiserver-client-kubelet", "kubernetes.io/*"]))
}

fn is_for_machines(subject: &Subject) -> bool {
    subject.name.contains("bootstrap")
        || ["system:authenticated", "system:nodes", "system:serviceaccounts"].contains(&&*subject.name)
}
