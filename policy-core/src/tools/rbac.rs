//! Whom a ClusterRoleBinding lets approve a join, or get a certificate from Kubernetes' own approver.
//!
//! That approver asks only whether the requester may create a subresource of CSRs.
//! Source: Kubernetes' `pkg/controller/certificates/approver/sarapprove.go`.

use crate::identity::{AUTHENTICATED, EVERYBODY, KUBELET, KUBELET_CLIENT_SIGNER};

const GROUP: &str = "certificates.k8s.io";
/// Kubernetes' own approver. It approves by the two subresources, and so is no other approver.
const KUBERNETES: &str = "system:serviceaccount:kube-system:certificate-controller";

/// One rule of a ClusterRole.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the names are Kubernetes' own")]
pub struct Rule<'a> {
    pub verbs: &'a [String],
    pub api_groups: &'a [String],
    pub resources: &'a [String],
    pub resource_names: &'a [String],
}

/// A user, a group or a service account. Only the last has a namespace.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the names are Kubernetes' own")]
pub struct Subject<'a> {
    pub name: &'a str,
    pub namespace: Option<&'a str>,
}

/// A ClusterRoleBinding.
#[derive(Debug)]
pub struct Binding<'a> {
    /// The rules of its role.
    pub rules: Vec<Rule<'a>>,
    /// Who has that role.
    pub subjects: Vec<Subject<'a>>,
}

impl<'a> Binding<'a> {
    /// The users and groups that may approve bootstrap requests, apart from admins and Kubernetes itself.
    pub fn approvers_of_joins(&self) -> Vec<String> {
        if !self.rules.iter().any(Rule::approves_joins) {
            return Vec::new();
        }
        self.subjects.iter().map(Subject::user).filter(|user| user != KUBERNETES).collect()
    }

    /// Whom Kubernetes' own approver lets join under any name.
    pub fn may_join_as_anybody(&self) -> Vec<&'a str> {
        self.who_may_create("nodeclient")
    }

    /// Whose client certificates Kubernetes' own approver renews.
    pub fn may_renew(&self) -> Vec<&'a str> {
        self.who_may_create("selfnodeclient")
    }

    /// Whether a node is among those that [`Binding::may_renew`].
    pub fn renews_nodes(&self) -> bool {
        let is_a_node = |name| [KUBELET.group, AUTHENTICATED].contains(&name) || KUBELET.node(name).is_some();
        self.may_renew().into_iter().any(is_a_node)
    }

    /// Admins have every permission, which is no news, so a wildcard counts only for machines.
    fn who_may_create(&self, subresource: &str) -> Vec<&'a str> {
        let grants = |resources: &[&str]| {
            self.rules.iter().any(|rule| {
                has(rule.verbs, &["create", "*"])
                    && has(rule.api_groups, &[GROUP, "*"])
                    && has(rule.resources, resources)
            })
        };
        let by_name =
            grants(&[&format!("certificatesigningrequests/{subresource}"), &format!("*/{subresource}")]);
        let subjects =
            self.subjects.iter().filter(|subject| by_name || (grants(&["*"]) && subject.is_for_machines()));
        subjects.map(|subject| subject.name).collect()
    }
}

impl Rule<'_> {
    /// A rule of nothing but wildcards is an admin's, which is no news.
    fn approves_joins(&self) -> bool {
        let fields = [(self.verbs, "approve"), (self.api_groups, GROUP), (self.resources, "signers")];
        if !fields.iter().all(|&(list, word)| has(list, &[word, "*"])) {
            return false;
        }
        if self.resource_names.is_empty() {
            return fields.iter().any(|&(list, word)| has(list, &[word]));
        }
        has(self.resource_names, &[KUBELET_CLIENT_SIGNER, "kubernetes.io/*"])
    }
}

impl Subject<'_> {
    fn user(&self) -> String {
        match self.namespace {
            Some(namespace) => format!("system:serviceaccount:{namespace}:{}", self.name),
            None => self.name.into(),
        }
    }

    fn is_for_machines(&self) -> bool {
        self.name.contains("bootstrap") || self.name == KUBELET.group || EVERYBODY.contains(&self.name)
    }
}

fn has(list: &[String], wanted: &[&str]) -> bool {
    list.iter().any(|item| wanted.contains(&item.as_str()))
}
