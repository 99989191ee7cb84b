//! `wrong-requester`.

use super::{Case, Reasons};
use crate::identity::{AUTHENTICATED, KUBELET};
use crate::text::{Shown, listed};
use crate::{Code, Kind};

/// Stops anybody who may create CSRs from asking in a node's name.
pub(super) fn may_ask(case: &Case, reasons: &mut Reasons) {
    match case.claim.kind {
        Kind::Serving | Kind::Renewal => is_the_node(case, reasons),
        Kind::Bootstrap => is_a_bootstrapper(case, reasons),
        Kind::Agent => speaks_for_the_agent(case, reasons),
    }
}

fn is_the_node(case: &Case, reasons: &mut Reasons) {
    let request = case.request;
    let user = Shown(&request.username);
    if case.claim.node.is_none() {
        reasons.add(
            Code::WrongRequester,
            format_args!("{user} is not a node; only system:node:<name> may ask for this"),
        );
    } else if !(request.in_group(KUBELET.group) && request.in_group(AUTHENTICATED)) {
        reasons.add(
            Code::WrongRequester,
            format_args!(
                "{user} is in the groups {}; a node is in {} and {AUTHENTICATED}",
                listed(request.groups.iter().map(|group| Shown(group))),
                KUBELET.group
            ),
        );
    }
}

fn is_a_bootstrapper(case: &Case, reasons: &mut Reasons) {
    // A spec without bootstrap gets here only to judge somebody else's approval.
    let Some(bootstrap) = &case.spec.bootstrap else {
        return;
    };
    let request = case.request;
    if bootstrap.users.contains(&request.username)
        || bootstrap.groups.iter().any(|group| request.in_group(group))
    {
        return;
    }
    reasons.add(
        Code::WrongRequester,
        format_args!(
            "{} may not bootstrap; the spec allows users: {}; groups: {}",
            Shown(&request.username),
            listed(bootstrap.users.iter().map(|user| Shown(user))),
            listed(bootstrap.groups.iter().map(|group| Shown(group)))
        ),
    );
}

fn speaks_for_the_agent(case: &Case, reasons: &mut Reasons) {
    let (agent, node) = (case.claim.identity, case.claim.node);
    let user = case.request.username.as_str();
    if KUBELET.node(user) == node {
        is_the_node(case, reasons);
    } else if agent.node(user) != node && agent.shared_account != Some(user) {
        let node = Shown(node.unwrap_or_default());
        let own = [KUBELET.prefix, agent.prefix].map(|prefix| format!("{prefix}{node}"));
        reasons.add(
            Code::WrongRequester,
            format_args!(
                "{} may not ask for this {} certificate; these may: {}",
                Shown(user),
                agent.name,
                listed(own.iter().map(String::as_str).chain(agent.shared_account))
            ),
        );
    }
}
