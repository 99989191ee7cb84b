//! The common signatures by ring, whose assembly is several times faster than portable code.

use ::ring::signature::{self as ring, RsaPublicKeyComponents, UnparsedPublicKey};
use x509_parser::oid_registry as oid;

use super::key::Key;

/// `None` leaves it to the portable verifier, as for all that the two might judge differently.
pub(super) fn verify(key: &Key, algorithm: &[u8], signed: &[u8], signature: &[u8]) -> Option<bool> {
    let is = |oid: x509_parser::asn1_rs::Oid| algorithm == oid.as_bytes();
    let ecdsa = |with, point| UnparsedPublicKey::new(with, point).verify(signed, signature);
    let verified = match *key {
        Key::P256(point) if is(oid::OID_SIG_ECDSA_WITH_SHA256) => ecdsa(&ring::ECDSA_P256_SHA256_ASN1, point),
        Key::P384(point) if is(oid::OID_SIG_ECDSA_WITH_SHA384) => ecdsa(&ring::ECDSA_P384_SHA384_ASN1, point),
        Key::Rsa(key)
            if is(oid::OID_PKCS1_SHA256WITHRSA)
                && key.exponent == [1, 0, 1]
                && (2048..=8192).contains(&key.bits()) =>
        {
            let key = RsaPublicKeyComponents { n: key.modulus, e: key.exponent };
            key.verify(&ring::RSA_PKCS1_2048_8192_SHA256, signed, signature)
        }
        _ => return None,
    };
    Some(verified.is_ok())
}
