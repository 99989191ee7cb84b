//! `wrong-requester`.

use super::{Case, Reasons};
use crate::identity::{AUTHENTICATED, KUBELET, is_a_tokens_group};
use crate::text::Shown;
use crate::{Code, Kind, Value};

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
    if case.claim.node.is_none() {
        reasons
            .add(Code::WrongRequester, "{found} is not a node; only system:node:<name> may ask for this. If it is other software, list it under ignore.users in the spec")
            .found([Value::text(&request.username)]);
    } else if !(request.in_group(KUBELET.group) && request.in_group(AUTHENTICATED)) {
        reasons
            .add(
                Code::WrongRequester,
                "the requester is in the groups {found}; a node is in all of {allowed}",
            )
            .found(request.groups.iter().map(Value::text))
            .allowed([KUBELET.group, AUTHENTICATED].map(Value::text).into());
    }
}

fn is_a_bootstrapper(case: &Case, reasons: &mut Reasons) {
    let (spec, request, node) = (case.spec, case.request, case.claim.node);
    let credentials = spec.credentials(case.entry);
    let may = match credentials {
        Some(credentials) => credentials.admit(request, node),
        // Unless the spec lists nobody, this is somebody else's approval, for a node that the spec
        // gives no credential. Any will do but another node's.
        None => !spec.enables_bootstrap(case.entry) && !spec.joiners.single_out(request),
    };
    if may {
        return is_not_another_nodes(case, reasons);
    }
    let is_assumed = spec.fallback_credentials.is_some() && spec.listed_credentials(case.entry).is_none();
    let reason = if is_assumed {
        let wording = "{found} may not bootstrap this node; the spec names no bootstrap user or group for it, so OpenShift's was assumed: {allowed}. To allow this requester, start the spec with `apiVersion: csr-approver/v1`, put its entries under `nodes:`, and add `{}`";
        let group =
            request.groups.iter().filter(|group| is_a_tokens_group(group)).max_by_key(|group| group.len());
        let (key, name) = group.map_or(("users", &request.username), |group| ("groups", group));
        reasons
            .add(Code::WrongRequester, wording)
            .word(format!("client: {{bootstrap: {{{key}: ['{}']}}}}", Shown(name)))
    } else {
        let wording =
            "{found} may not bootstrap this node; the spec allows these users and groups: {allowed}";
        reasons.add(Code::WrongRequester, wording)
    };
    let allowed = credentials.into_iter().flat_map(|credentials| credentials.shown_for(node));
    reason.found([Value::text(&request.username)]).allowed(Value::few(allowed));
}

/// Stops one machine's own token from joining a pool by a group that every token has.
fn is_not_another_nodes(case: &Case, reasons: &mut Reasons) {
    if let Some(name) = case.claim.node.and_then(|node| case.spec.bound_to_another(case.request, node)) {
        let wording = "{found} is bound to another node, and its holder can become only that node; give this machine its own credential";
        reasons.add(Code::WrongRequester, wording).found([Value::text(name)]);
    }
}

fn speaks_for_the_agent(case: &Case, reasons: &mut Reasons) {
    let (agent, node) = (case.claim.identity, case.claim.node);
    let user = case.request.username.as_str();
    if KUBELET.node(user) == node {
        is_the_node(case, reasons);
    } else if agent.node(user) != node && agent.shared_account != Some(user) {
        let own = [KUBELET.prefix, agent.prefix]
            .map(|prefix| Value::text([prefix, node.unwrap_or_default()].concat()));
        reasons
            .add(Code::WrongRequester, "{found} may not ask for this {} certificate; these may: {allowed}")
            .found([Value::text(user)])
            .word(agent.name)
            .allowed(Value::few(own.into_iter().chain(agent.shared_account.map(Value::text))));
    }
}
