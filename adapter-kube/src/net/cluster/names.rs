//! The names of the installed objects, and the rules for names that flags give.

use anyhow::{Result, ensure};

/// openshift-csr-approver's name for all its objects, so that applying ours upgrades it.
pub const NAME: &str = "openshift-csr-approver";
/// The static pod's name and label.
pub const STATIC_POD: &str = "openshift-csr-approver-static";
pub const DEFAULT_NAMESPACE: &str = "csr-approver";

/// The policy that limits what the approver may do to its Namespace, and its binding.
pub const GUARD: &str = "openshift-csr-approver-guard";
/// The second binding of the policy for bans.
pub const SYSTEM_BANS: &str = "openshift-csr-approver-bans-system";

/// OpenShift's own approver.
pub const MACHINE_APPROVER: &str =
    "system:serviceaccount:openshift-cluster-machine-approver:machine-approver-sa";

/// The user that the approver in this namespace signs in as.
pub fn account(namespace: &str) -> String {
    format!("system:serviceaccount:{namespace}:{NAME}")
}

pub fn namespace(text: &str) -> Result<String> {
    ensure!(
        is_label(text) && text.len() <= 63,
        "a namespace is up to 63 lower-case letters, digits and inner hyphens"
    );
    Ok(text.into())
}

pub fn object_name(text: &str) -> Result<String> {
    ensure!(
        text.len() <= 253 && text.split('.').all(is_label),
        "a name is up to 253 lower-case letters, digits, and inner hyphens and dots"
    );
    Ok(text.into())
}

fn is_label(text: &str) -> bool {
    let allowed = |b: u8| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-';
    !text.is_empty() && text.bytes().all(allowed) && text.trim_matches('-') == text
}
