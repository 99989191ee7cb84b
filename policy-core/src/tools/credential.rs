//! What `token` may make: the credential that is bound to a node, if that node may join.

use std::time::Duration;

use super::lint::bound_credentials;
use crate::decide::checks::join::{Join, name_is_free};
use crate::decide::reason::Reasons;
use crate::identity::{EVERYBODY, KUBEADM_TOKENS, OUR_TOKENS, TOKEN_HOLDERS, TOKEN_USER};
use crate::name::{is_node_name, normalise};
use crate::spec::{Entry, Silence, Spec, SubjectKind, filled};
use crate::text::Shown;
use crate::{Facts, InputError, Policy};

/// The group that each of our bootstrap tokens has, and that needs the permission to ask.
pub const TOKENS_GROUP: &str = OUR_TOKENS;
/// The ClusterRole with that permission.
/// Source: Kubernetes' `plugin/pkg/auth/authorizer/rbac/bootstrappolicy/policy.go`.
pub const ROLE_TO_ASK: &str = "system:node-bootstrapper";

/// A credential that can become one node only.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Credential {
    /// A bootstrap token.
    Token {
        /// Its id, if the spec names the token's user.
        id: Option<String>,
        /// Its extra groups.
        groups: Vec<String>,
    },
    /// A service account's token.
    Account {
        /// The account's namespace.
        namespace: String,
        /// The account's name.
        name: String,
    },
}

/// What the credential is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// `kubeadm join`, which takes only a bootstrap token, and reads its configuration by kubeadm's default group.
    KubeadmJoin,
    /// A kubelet on OpenShift, where a service account is preferred.
    OpenShift,
    /// Any other kubelet, for which a bootstrap token is preferred.
    Other,
}

/// A node that the spec lists, and does not ban.
pub struct Candidate<'a> {
    spec: &'a Spec,
    entry: &'a Entry,
    node: String,
}

/// Reads a duration as the spec does, such as `2h`.
pub fn duration(text: &str) -> Result<Duration, InputError> {
    Silence::parse(text).map(|silence| silence.duration).map_err(InputError::new)
}

impl<'a> Candidate<'a> {
    /// Takes the name in any letter case. Each error here says what to do next.
    pub fn new(Policy { spec }: &'a Policy, node: &str) -> Result<Self, InputError> {
        let node = normalise(node).into_owned();
        let problem = match spec.entry(&node) {
            _ if !is_node_name(&node) => "is not a name that a Node can have".into(),
            _ if spec.bans(&node) => {
                "is banned; give the machine another name, or lift the ban once its certificates have expired"
                    .into()
            }
            Some(entry) => return Ok(Self { spec, entry, node }),
            None => match spec.with_first_label(&node) {
                Some(entry) => {
                    format!("has no entry; if you mean {}, give that whole name", Shown(&entry.key))
                }
                None => "has no entry; add one, and install the spec".into(),
            },
        };
        Err(InputError::new(format!("{} {problem}", Shown(&node))))
    }

    /// The name, as its Node has it.
    pub fn node(&self) -> &str {
        &self.node
    }

    /// Whether a machine that asked now would get this name. `facts` needs the time, this Node and its Lease.
    pub fn may_join(&self, facts: &Facts) -> Result<(), InputError> {
        let Self { spec, entry, node } = self;
        let mut reasons = Reasons::about(Some(node));
        name_is_free(&Join { spec, facts, node, entry, filed: facts.now }, &mut reasons);
        reasons.into_vec().first().map_or(Ok(()), |reason| Err(InputError::new(reason.to_string())))
    }

    /// The credential that its entry accepts, and with which no other node can join.
    pub fn credential(&self, purpose: Use) -> Result<Credential, InputError> {
        let mut candidates: Vec<_> = bound_credentials(self.spec, self.entry)
            .into_iter()
            .filter_map(|(kind, name)| {
                let name = filled(name, &self.node);
                Some((credential_for(kind, &name, purpose)?, self.spec.binds(kind, &name)))
            })
            .collect();
        candidates.sort_by_key(|(credential, _)| {
            matches!(credential, Credential::Account { .. }) != (purpose == Use::OpenShift)
        });
        let mut problem = "the spec gives it no credential of its own that can be made here".to_owned();
        for (credential, confines_its_holder) in candidates {
            match credential.groups().into_iter().find(|group| self.spec.joiners.groups.has_literal(group)) {
                Some(group) if !confines_its_holder => {
                    problem = format!(
                        "its credential would be in the group {}, by which other nodes may join",
                        Shown(&group)
                    );
                }
                _ => return Ok(credential),
            }
        }
        let own = match purpose {
            Use::OpenShift => r#"users: ["system:serviceaccount:openshift-node-join:{node}"]"#,
            _ => r#"groups: ["system:bootstrappers:node:{host}"]"#,
        };
        let path = self.spec.path(self.entry, ".bootstrap");
        let form = if self.spec.full_form { "" } else { "write the spec in its full form, " };
        Err(InputError::new(format!(
            "{}: {problem}; {form}set `{own}` in {path}, check that lint finds no shared-credential, and install the spec",
            self.node
        )))
    }
}

impl Credential {
    /// The groups that its holder has besides the bound one.
    fn groups(&self) -> Vec<String> {
        let own = match self {
            Self::Token { id, groups } => {
                let shared = groups.iter().skip(id.is_none().into()).cloned();
                shared.chain([TOKEN_HOLDERS.into()]).collect()
            }
            Self::Account { namespace, .. } => vec![format!("system:serviceaccounts:{namespace}")],
        };
        [own, EVERYBODY.map(String::from).into()].concat()
    }
}

/// The credential that has this user or group, if Kubernetes can make one.
/// Source: `k8s.io/cluster-bootstrap/token/api/types.go`, for a token's id and groups.
fn credential_for(kind: SubjectKind, name: &str, purpose: Use) -> Option<Credential> {
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    let mut groups = vec![OUR_TOKENS.to_owned()];
    groups.extend((purpose == Use::KubeadmJoin).then(|| KUBEADM_TOKENS.into()));
    if kind == SubjectKind::Group {
        let rest = name.strip_prefix(TOKEN_HOLDERS)?.strip_prefix(':')?;
        let is_valid = rest.len() <= 256
            && rest.bytes().all(|byte| is_plain(byte) || b":-".contains(&byte))
            && rest.bytes().last().is_some_and(is_plain);
        groups.insert(0, name.into());
        return (is_valid && name != OUR_TOKENS).then_some(Credential::Token { id: None, groups });
    }
    if let Some(id) = name.strip_prefix(TOKEN_USER) {
        return (id.len() == 6 && id.bytes().all(is_plain))
            .then(|| Credential::Token { id: Some(id.into()), groups });
    }
    let (namespace, name) = name.strip_prefix("system:serviceaccount:")?.split_once(':')?;
    let is_valid = is_node_name(name) && is_node_name(namespace) && !namespace.contains('.');
    (is_valid && purpose != Use::KubeadmJoin)
        .then(|| Credential::Account { namespace: namespace.into(), name: name.into() })
}
