//! `bad-signature` and `weak-key`.

use super::{Case, Reasons};
use crate::formats::x509::{Csr, Key};
use crate::{Code, Value};

/// Stops a request for a key that the requester does not hold, or one altered on its way.
pub(super) fn signed_by_its_key(case: &Case, csr: &Csr, reasons: &mut Reasons) {
    // An unknown type of key cannot be verified, and is `weak-key` anyway.
    if csr.key != Key::Other && case.request.verify_signature.is_some_and(|verify| !verify(csr)) {
        reasons.add(Code::BadSignature, "the self-signature is not valid for the request's own key");
    }
}

/// The signer accepts keys that an attacker could break, and so take the node's identity.
pub(super) fn strong_enough(csr: &Csr, reasons: &mut Reasons) {
    let (wording, bits) = match csr.key {
        Key::Rsa(rsa) if rsa.bits() < 2048 => {
            ("the key is RSA of {found} bits; {}", i64::try_from(rsa.bits()).ok())
        }
        Key::Rsa(rsa) if rsa.exponent == [1] => ("the key is RSA with exponent 1; {}", None),
        Key::Other => (
            "csr-approver does not know this type of key or curve, so it cannot judge its strength; {}",
            None,
        ),
        _ => return,
    };
    let advice = "use P-256, P-384, P-521, Ed25519 or RSA of 2048 bits or more";
    reasons.add(Code::WeakKey, wording).found(bits.map(Value::Number)).word(advice);
}
