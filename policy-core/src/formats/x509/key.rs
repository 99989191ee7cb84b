//! The public key.

use x509_parser::oid_registry::{
    OID_EC_P256, OID_KEY_TYPE_EC_PUBLIC_KEY, OID_NIST_EC_P384, OID_NIST_EC_P521, OID_PKCS1_RSAENCRYPTION,
    OID_SIG_ED25519,
};

use super::der::{Der, Result, tag};

const BAD_KEY: &str = "its public key is not encoded as its type requires";

#[derive(PartialEq)]
pub(crate) enum Key<'a> {
    Rsa(Rsa<'a>),
    P256(&'a [u8]),
    P384(&'a [u8]),
    P521(&'a [u8]),
    Ed25519(&'a [u8; 32]),
    Other,
}

/// Both numbers are big-endian, without leading zeros.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Rsa<'a> {
    pub modulus: &'a [u8],
    pub exponent: &'a [u8],
}

impl Rsa<'_> {
    pub fn bits(self) -> usize {
        let unused = self.modulus.first().map_or(0, |byte| byte.leading_zeros() as usize);
        self.modulus.len() * 8 - unused
    }
}

impl<'a> Key<'a> {
    pub(super) fn parse(info: Der<'a>) -> Result<Self> {
        let (algorithm, bits) = info.algorithm_and_bits()?;
        if algorithm.oid == OID_KEY_TYPE_EC_PUBLIC_KEY.as_bytes() {
            // The signer reads only uncompressed points.
            // Source: Go's `crypto/x509/parser.go`.
            let point = |size: usize| match bits {
                [4, coordinates @ ..] if coordinates.len() == 2 * size => Ok(bits),
                _ => Err(BAD_KEY),
            };
            let on = |curve: &[u8]| algorithm.parameters == Some((tag::OID, curve));
            if on(OID_EC_P256.as_bytes()) {
                point(32).map(Self::P256)
            } else if on(OID_NIST_EC_P384.as_bytes()) {
                point(48).map(Self::P384)
            } else if on(OID_NIST_EC_P521.as_bytes()) {
                point(66).map(Self::P521)
            } else {
                Ok(Self::Other)
            }
        } else if algorithm.oid == OID_PKCS1_RSAENCRYPTION.as_bytes() {
            if algorithm.parameters != Some((tag::NULL, &[])) {
                return Err(BAD_KEY);
            }
            let mut numbers = Der(bits).only(tag::SEQUENCE)?;
            let rsa = Rsa { modulus: numbers.positive()?, exponent: numbers.positive()? };
            numbers.end()?;
            Ok(Self::Rsa(rsa))
        } else if algorithm.oid == OID_SIG_ED25519.as_bytes() {
            match (algorithm.parameters, bits.try_into()) {
                (None, Ok(key)) => Ok(Self::Ed25519(key)),
                _ => Err(BAD_KEY),
            }
        } else {
            Ok(Self::Other)
        }
    }
}
