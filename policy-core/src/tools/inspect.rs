//! What `doctor` asks about a spec or a certificate.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::SystemTime;

use crate::identity::{KUBELET, TOKEN_USER, is_a_tokens_group};
use crate::spec::{filled, is_template};
use crate::watch::Certificate;
use crate::{Code, Policy, Verdict};

/// The key of the entry that this node has, if it has one.
pub fn entry<'a>(policy: &'a Policy, node: &str) -> Option<&'a str> {
    policy.spec.entry(node).map(|entry| &*entry.key)
}

/// Whether a serving certificate of this node may hold this address.
pub fn grants_address(Policy { spec }: &Policy, node: &str, ip: IpAddr) -> bool {
    !spec.bans(node) && spec.entry(node).is_some_and(|entry| spec.grant_ip(entry, ip.to_canonical()).is_ok())
}

/// Whether the spec ties any bootstrap credential to some nodes, by a placeholder or in an
/// entry. Any other approver of bootstrap requests undoes that.
pub fn binds_credentials(Policy { spec }: &Policy) -> bool {
    spec.has_entry_credentials || spec.joiners.all().any(|(_, name)| is_template(name))
}

/// The names under `banned`.
pub fn banned(policy: &Policy) -> &[String] {
    &policy.spec.banned
}

/// This spec with another's bans.
pub fn with_bans_of(mut policy: Policy, other: &Policy) -> Policy {
    policy.spec.banned.clone_from(&other.spec.banned);
    policy.spec.banned_labels.clone_from(&other.spec.banned_labels);
    policy
}

/// The edit that would let this request's machine back, if nothing else stops it.
pub fn way_back(Policy { spec }: &Policy, verdict: &Verdict, filed: SystemTime) -> Option<String> {
    let entry = spec.entry(verdict.node()?)?;
    match verdict.reasons() {
        [_] if verdict.needs_rejoin() => Some(spec.edit_to_rejoin(entry, Some(filed))),
        [only] if only.code() == Code::JoinClosed => Some(spec.edit_to_join(entry, Some(filed))),
        _ => None,
    }
}

/// Whether the spec has `rejoinAfter`, for the cluster or for any entry.
pub fn has_rejoin_after(Policy { spec }: &Policy) -> bool {
    spec.entries.iter().any(|entry| spec.rejoin_after(entry).is_some())
}

/// Whether any of the spec's bootstrap users and groups is a bootstrap token's.
pub fn takes_bootstrap_tokens(policy: &Policy) -> bool {
    policy.spec.joiners.all().any(|(_, name)| is_a_tokens(name))
}

/// Whether this node has `rejoinAfter` and only bootstrap tokens to come back with, of which none has
/// one of these users and groups.
pub fn lacks_a_lasting_token(Policy { spec }: &Policy, node: &str, lasting: &BTreeSet<&str>) -> bool {
    let Some(entry) = spec.entry(node) else { return false };
    let is_a_token_that_ends =
        |(_, name): (_, &str)| is_a_tokens(name) && !lasting.contains(&*filled(name, node));
    let credentials = spec.listed_credentials(Some(entry));
    spec.rejoin_after(entry).is_some()
        && !spec.bans(node)
        && credentials.is_some_and(|all| all.all().all(is_a_token_that_ends))
}

fn is_a_tokens(name: &str) -> bool {
    is_a_tokens_group(name) || name.starts_with(TOKEN_USER)
}

/// Whether the spec has `client.renew`.
pub fn approves_renewals(policy: &Policy) -> bool {
    policy.spec.renew
}

/// Whether its CN is `system:node:NODE`. A kubelet's self-signed certificate has another.
pub fn is_for_node(certificate: &Certificate, node: &str) -> bool {
    KUBELET.node(&certificate.common_name) == Some(node)
}
