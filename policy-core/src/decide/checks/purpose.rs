//! `wrong-usages`, `extension-not-allowed` and `expiration-too-long`.

use super::{Case, Reasons};
use crate::formats::x509::Csr;
use crate::{Code, Kind, Value};

const AGENT_LIFETIME: i64 = 24 * 60 * 60;

/// A serving certificate that is also good for `client auth` would log in as the node.
pub(super) fn usages_fit_the_kind(case: &Case, reasons: &mut Reasons) {
    let request = case.request;
    let role = if case.claim.kind == Kind::Serving { "server auth" } else { "client auth" };
    let allowed = |usage: &str| matches!(usage, "digital signature" | "key encipherment") || usage == role;
    let holds = request.has_usage("digital signature")
        && request.has_usage(role)
        && request.usages.iter().all(|usage| allowed(usage));
    if !holds {
        let wording =
            "the usages are {found}; they must be digital signature and {}, with or without key encipherment";
        reasons.add(Code::WrongUsages, wording).found(request.usages.iter().map(Value::text)).word(role);
    }
}

/// Kubernetes' signer drops these extensions, but another signer may copy them.
/// Source: Kubernetes' `pkg/controller/certificates/authority/policies.go`.
pub(super) fn not_a_ca(csr: &Csr, reasons: &mut Reasons) {
    for (asked, what) in [
        (csr.asks_to_be_ca, "basicConstraints asks to be a CA"),
        (csr.asks_to_sign, "keyUsage asks to sign certificates or CRLs"),
    ] {
        if asked {
            reasons.add(Code::ExtensionNotAllowed, "{}, and no node may do that").word(what);
        }
    }
}

/// Certificates cannot be revoked, so their life is the only bound on a stolen one.
pub(super) fn lifetime_within_limit(case: &Case, reasons: &mut Reasons) {
    let agent_limit = (case.claim.kind == Kind::Agent).then_some(AGENT_LIFETIME);
    let Some(limit) = agent_limit.into_iter().chain(case.spec.max_expiration_seconds).min() else {
        return;
    };
    let asked = case.request.expiration_seconds;
    let wording = match asked {
        Some(seconds) if seconds > limit => "expirationSeconds is {found}; the limit is {allowed}",
        None if agent_limit.is_some() => {
            "expirationSeconds is absent; an agent must ask for at most {allowed}"
        }
        _ => return,
    };
    reasons
        .add(Code::ExpirationTooLong, wording)
        .found(asked.map(Value::Number))
        .allowed([Value::Number(limit)].into());
}
