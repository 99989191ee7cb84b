//! What to tell an admin whose machine cannot join.

use policy_core::tools::credential::{Candidate, Use};
use policy_core::tools::history::Filed;
use policy_core::tools::inspect;
use policy_core::{Code, Kind, Policy};

use super::site::Site;

/// The step that lets a listed node's machine in, and loosens the spec no more than that needs.
pub fn way_in(policy: &Policy, Filed { verdict, created, .. }: &Filed, site: Site) -> Option<String> {
    if let Some(edit) = inspect::way_back(policy, verdict, *created) {
        let first =
            if verdict.needs_rejoin() { "if the machine was replaced, delete the Node; " } else { "" };
        return Some(format!("{first}to let this machine back, {edit}, and install the spec"));
    }
    let has_the_wrong_credential =
        verdict.kind() == Some(Kind::Bootstrap) && verdict.has(Code::WrongRequester);
    let node = verdict.node().filter(|_| has_the_wrong_credential)?;
    Some(format!(
        "if the machine is yours, reset it, and {}; then delete the CSR",
        own_credential(policy, node, site)?
    ))
}

/// How to join with the node's own credential, if the spec gives it one.
pub fn own_credential(policy: &Policy, node: &str, site: Site) -> Option<String> {
    let candidate = Candidate::new(policy, node).ok()?;
    let flags = if site.is_kubeadm && candidate.credential(Use::KubeadmJoin).is_ok() {
        ""
    } else {
        candidate.credential(Use::Other).ok()?;
        if site.is_talos { " --ttl 0 -o token" } else { " --ttl 0 -o kubeconfig" }
    };
    Some(format!("join with what `csr-approver token {}{flags}` prints", candidate.node()))
}
