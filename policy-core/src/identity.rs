//! The identities that can be approved. The table is fixed, so that no spec can mint another.

pub(crate) const SERVING_SIGNER: &str = "kubernetes.io/kubelet-serving";
pub(crate) const KUBELET_CLIENT_SIGNER: &str = "kubernetes.io/kube-apiserver-client-kubelet";
pub(crate) const CLIENT_SIGNER: &str = "kubernetes.io/kube-apiserver-client";
pub(crate) const LEGACY_SIGNER: &str = "kubernetes.io/legacy-unknown";

pub(crate) const AUTHENTICATED: &str = "system:authenticated";
/// Groups that tell nothing about their members.
pub(crate) const EVERYBODY: [&str; 2] = [AUTHENTICATED, "system:serviceaccounts"];
/// The group of every bootstrap token.
pub(crate) const TOKEN_HOLDERS: &str = "system:bootstrappers";
/// What each bootstrap token's user name starts with.
pub(crate) const TOKEN_USER: &str = "system:bootstrap:";
pub(crate) const OPENSHIFT_BOOTSTRAPPER: &str =
    "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper";

pub(crate) const KUBEADM_TOKENS: &str = "system:bootstrappers:kubeadm:default-node-token";
/// The group for what every machine's own token may do, whichever node it is for.
pub(crate) const OUR_TOKENS: &str = "system:bootstrappers:csr-approver";
pub(crate) const TALOS_TOKENS: &str = "system:bootstrappers:nodes";

/// Whether this user or group takes in far more than joining machines.
pub(crate) fn is_a_broad_group(name: &str) -> bool {
    EVERYBODY.contains(&name) || ["system:unauthenticated", "system:anonymous", KUBELET.group].contains(&name)
}

/// Whether a platform gives this user or group to all of its machines.
pub(crate) fn is_shared_by_a_platform(name: &str) -> bool {
    let openshifts_group = "system:serviceaccounts:openshift-machine-config-operator";
    [OPENSHIFT_BOOTSTRAPPER, openshifts_group, TOKEN_HOLDERS, KUBEADM_TOKENS, TALOS_TOKENS].contains(&name)
}

/// Whether this user is a machine's credential, whatever the spec says.
pub(crate) fn is_a_machines_user(user: &str) -> bool {
    user == OPENSHIFT_BOOTSTRAPPER
        || user.starts_with(TOKEN_USER)
        || node_of(user).is_some()
        || is_a_shared_account(user)
}

/// The same for a group. Kubernetes gives a bootstrap token no group outside `system:bootstrappers`.
/// Source: Kubernetes' `plugin/pkg/auth/authenticator/token/bootstrap/bootstrap.go`.
pub(crate) fn is_a_machines_group(group: &str) -> bool {
    is_a_tokens_group(group) || all().any(|identity| identity.group == group)
}

pub(crate) fn is_a_tokens_group(group: &str) -> bool {
    group.strip_prefix(TOKEN_HOLDERS).is_some_and(|rest| rest.is_empty() || rest.starts_with(':'))
}

pub(crate) fn is_a_shared_account(user: &str) -> bool {
    AGENTS.iter().any(|agent| agent.shared_account == Some(user))
}

/// Something that holds one certificate for each node.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Identity {
    /// What the spec and the messages call it.
    pub name: &'static str,
    /// The CN and user name, up to the node's name.
    pub prefix: &'static str,
    /// The O.
    pub group: &'static str,
    /// A service account, shared by all nodes, that may ask for the first certificate.
    pub shared_account: Option<&'static str>,
}

pub(crate) static KUBELET: Identity =
    Identity { name: "kubelet", prefix: "system:node:", group: "system:nodes", shared_account: None };

pub(crate) static AGENTS: [Identity; 3] = [
    Identity {
        name: "wicd",
        prefix: "system:wicd-node:",
        group: "system:wicd-nodes",
        shared_account: Some(
            "system:serviceaccount:openshift-windows-machine-config-operator:windows-instance-config-daemon",
        ),
    },
    Identity { name: "ovn", prefix: "system:ovn-node:", group: "system:ovn-nodes", shared_account: None },
    Identity { name: "multus", prefix: "system:multus:", group: "system:multus", shared_account: None },
];

/// The kubelet's identity, and each agent's.
pub(crate) fn all() -> impl Iterator<Item = &'static Identity> {
    AGENTS.iter().chain([&KUBELET])
}

/// The node that a kubelet's or an agent's CN or user name belongs to.
pub(crate) fn node_of(name: &str) -> Option<&str> {
    all().find_map(|identity| identity.node(name))
}

impl Identity {
    /// The node that a CN or user name of this identity names.
    pub fn node<'a>(&self, name: &'a str) -> Option<&'a str> {
        name.strip_prefix(self.prefix)
    }
}
