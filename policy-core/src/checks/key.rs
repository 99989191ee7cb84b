//! `bad-signature` and `weak-key`.

use super::{Case, Reasons};
use crate::Code;
use crate::x509::{Csr, Key};

/// Stops a request for a key that the requester does not hold, or one altered on its way.
pub(super) fn signed_by_its_key(case: &Case, csr: &Csr, reasons: &mut Reasons) {
    // An unknown type of key cannot be verified, and is `weak-key` anyway.
    if csr.key != Key::Other && case.request.verify_signature.is_some_and(|verify| !verify(csr)) {
        reasons.add(
            Code::BadSignature,
            format_args!("the self-signature is not valid for the request's own key"),
        );
    }
}

/// The signer accepts keys that an attacker could break, and so take the node's identity.
pub(super) fn strong_enough(csr: &Csr, reasons: &mut Reasons) {
    let key = match csr.key {
        Key::Rsa(rsa) if rsa.bits() < 2048 => format!("RSA of {} bits", rsa.bits()),
        Key::Rsa(rsa) if rsa.exponent == [1] => "RSA with exponent 1".into(),
        Key::Other => "of an unknown type or curve".into(),
        _ => return,
    };
    reasons.add(
        Code::WeakKey,
        format_args!("the key is {key}; use P-256, P-384, P-521, Ed25519 or RSA of 2048 bits or more"),
    );
}
