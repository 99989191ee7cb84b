//! `ignored-machine`. The admission rule passes what an ignored requester asks for, even an admin's
//! certificate. The plainest cases are errors when the spec is read.

use super::{Budget, Finding, HOST, NODE, Spec, SubjectKind, matches};
use crate::identity::{AGENTS, TOKEN_HOLDERS, TOKEN_USER, is_a_shared_account, is_a_tokens_group, node_of};
use crate::text::Shown;

const ACCOUNT: &str = "system:serviceaccount:";
const ACCOUNTS_OF_A_NAMESPACE: &str = "system:serviceaccounts:";

pub(super) fn warnings(spec: &Spec) -> Vec<Finding> {
    const MAX: usize = 100;
    let (budget, joiners) = (Budget::default(), spec.joiners.all().count());
    let mut warnings = Vec::new();
    for (kind, name) in spec.ignore.all() {
        let path = format!("ignore.{kind}");
        if warnings.len() == MAX || !budget.spend(joiners) {
            warnings.push(Finding::new(
                "not-examined",
                path,
                "the rest of this list was not compared",
                "ignore fewer users and groups",
            ));
            break;
        }
        let what = match kind {
            SubjectKind::User => user(spec, name),
            SubjectKind::Group => group(spec, name),
        };
        if let Some(what) = what {
            let message = format!(
                "{} {what}, so the webhook passes a blind approval of its request for an admin's certificate",
                Shown(name)
            );
            warnings.push(Finding::new(
                "ignored-machine",
                path,
                message,
                "remove it, and list only the other software's own user",
            ));
        }
    }
    warnings
}

fn namespace(user: &str) -> Option<&str> {
    Some(user.strip_prefix(ACCOUNT)?.split_once(':')?.0)
}

fn user(spec: &Spec, user: &str) -> Option<&'static str> {
    let group = match namespace(user) {
        Some(namespace) => Some([ACCOUNTS_OF_A_NAMESPACE, namespace].concat()),
        None => user.starts_with(TOKEN_USER).then(|| TOKEN_HOLDERS.into()),
    };
    match group {
        _ if node_of(user).is_some() => Some("is a node's agent"),
        _ if is_a_shared_account(user) => Some("is the account that an agent shares between all nodes"),
        Some(group) if spec.joiners.groups.could_be(&group) => Some("is in a group that may bootstrap"),
        _ => None,
    }
}

fn group(spec: &Spec, group: &str) -> Option<&'static str> {
    let holds = |user: &str| {
        let pattern = namespace(user).map(|namespace| namespace.replace(NODE, "*").replace(HOST, "*"));
        pattern
            .zip(group.strip_prefix(ACCOUNTS_OF_A_NAMESPACE))
            .is_some_and(|(pattern, name)| matches(&pattern, name))
    };
    if AGENTS.iter().any(|agent| agent.group == group) {
        Some("holds every node's agent")
    } else if AGENTS.iter().filter_map(|agent| agent.shared_account).any(holds) {
        Some("holds the account that an agent shares between all nodes")
    } else if spec.joiners.users.iter().any(holds)
        || (is_a_tokens_group(group) && spec.joiners.groups.has_literal(TOKEN_HOLDERS))
    {
        Some("holds accounts that may bootstrap")
    } else {
        None
    }
}
