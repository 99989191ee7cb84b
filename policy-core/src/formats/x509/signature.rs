//! The self-signature, for the algorithms that an API server accepts.
//! Source: Kubernetes' `pkg/apis/certificates/validation/validation.go`.

use p256::ecdsa::signature::hazmat::PrehashVerifier;
use rsa::BoxedUint;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha384, Sha512};
use x509_parser::oid_registry as oid;

use super::der::{Algorithm, Der, Result, tag};
use super::key::{Key, Rsa};

/// Bounds the work that one request can cause.
const LARGEST_RSA_BITS: usize = 16384;

/// ecdsa-with-SHA1, 1.2.840.10045.4.1, which the registry lacks.
const ECDSA_WITH_SHA1: &[u8] = &[0x2a, 0x86, 0x48, 0xce, 0x3d, 0x04, 0x01];

pub(crate) struct Signature<'a> {
    signed: &'a [u8],
    algorithm: Algorithm<'a>,
    value: &'a [u8],
}

impl<'a> Signature<'a> {
    pub(super) fn parse(signed: &'a [u8], rest: Der<'a>) -> Result<Self> {
        let (algorithm, value) = rest.algorithm_and_bits()?;
        Ok(Self { signed, algorithm, value })
    }

    pub fn is_by(&self, key: &Key) -> bool {
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        if let Some(verified) = super::ring_verifier::verify(key, self.algorithm.oid, self.signed, self.value)
        {
            #[cfg(fuzzing)]
            assert_eq!(verified, self.is_portably_by(key), "the two verifiers disagree");
            return verified;
        }
        self.is_portably_by(key)
    }

    fn is_portably_by(&self, key: &Key) -> bool {
        macro_rules! ecdsa {
            ($curve:ident, $size:literal, $point:expr) => {
                self.ecdsa($size).is_some_and(|(digest, scalars)| {
                    let key = $curve::ecdsa::VerifyingKey::from_sec1_bytes($point);
                    let signature = $curve::ecdsa::Signature::from_slice(&scalars);
                    key.and_then(|key| key.verify_prehash(&digest, &signature?)).is_ok()
                })
            };
        }
        match *key {
            Key::P256(point) => ecdsa!(p256, 32, point),
            Key::P384(point) => ecdsa!(p384, 48, point),
            Key::P521(point) => ecdsa!(p521, 66, point),
            Key::Rsa(key) => self.rsa(key).is_some(),
            Key::Ed25519(key) => self.ed25519(key).is_some(),
            Key::Other => false,
        }
    }

    /// The digest, and r and s side by side, for a curve whose numbers have `size` bytes.
    fn ecdsa(&self, size: usize) -> Option<(Vec<u8>, Vec<u8>)> {
        let digest = match self.algorithm.oid {
            o if o == oid::OID_SIG_ECDSA_WITH_SHA256.as_bytes() => Sha256::digest(self.signed).to_vec(),
            o if o == oid::OID_SIG_ECDSA_WITH_SHA384.as_bytes() => Sha384::digest(self.signed).to_vec(),
            o if o == oid::OID_SIG_ECDSA_WITH_SHA512.as_bytes() => Sha512::digest(self.signed).to_vec(),
            ECDSA_WITH_SHA1 => Sha1::digest(self.signed).to_vec(),
            _ => return None,
        };
        let mut numbers = Der(self.value).only(tag::SEQUENCE).ok()?;
        let (r, s) = (numbers.positive().ok()?, numbers.positive().ok()?);
        numbers.end().ok()?;
        // The verifier wants a digest of at least half the curve's size; leading zeros keep its value.
        Some((padded(&digest, size.min(64)), [padded(r, size), padded(s, size)].concat()))
    }

    fn rsa(&self, key: Rsa) -> Option<()> {
        let number = BoxedUint::from_be_slice_vartime;
        let sizes = 512..=LARGEST_RSA_BITS;
        let key =
            rsa::PublicKey::new_with_size_limits(number(key.modulus), number(key.exponent), sizes).ok()?;
        let (signed, value) = (self.signed, self.value);
        match self.algorithm.oid {
            o if o == oid::OID_PKCS1_SHA256WITHRSA.as_bytes() => key.pkcs1v15_verify::<Sha256>(signed, value),
            o if o == oid::OID_PKCS1_SHA384WITHRSA.as_bytes() => key.pkcs1v15_verify::<Sha384>(signed, value),
            o if o == oid::OID_PKCS1_SHA512WITHRSA.as_bytes() => key.pkcs1v15_verify::<Sha512>(signed, value),
            o if o == oid::OID_PKCS1_SHA1WITHRSA.as_bytes() => key.pkcs1v15_verify::<Sha1>(signed, value),
            o if o == oid::OID_PKCS1_RSASSAPSS.as_bytes() => match self.pss_digest()? {
                o if o == oid::OID_NIST_HASH_SHA256.as_bytes() => key.pss_verify::<Sha256>(signed, value),
                o if o == oid::OID_NIST_HASH_SHA384.as_bytes() => key.pss_verify::<Sha384>(signed, value),
                o if o == oid::OID_NIST_HASH_SHA512.as_bytes() => key.pss_verify::<Sha512>(signed, value),
                _ => return None,
            },
            _ => return None,
        }
        .ok()
    }

    /// Like the API server, the verifier takes the mask's digest and the salt's length from this.
    fn pss_digest(&self) -> Option<&'a [u8]> {
        let (_, parameters) = self.algorithm.parameters?;
        Der(parameters).next(tag::CONTEXT_0).ok()?.only(tag::SEQUENCE).ok()?.oid().ok()
    }

    fn ed25519(&self, key: &[u8; 32]) -> Option<()> {
        if self.algorithm.oid != oid::OID_SIG_ED25519.as_bytes() {
            return None;
        }
        let signature = ed25519_dalek::Signature::from_slice(self.value).ok()?;
        ed25519_dalek::VerifyingKey::from_bytes(key).ok()?.verify_strict(self.signed, &signature).ok()
    }
}

/// `number` with zeros before it, up to `size` bytes.
fn padded(number: &[u8], size: usize) -> Vec<u8> {
    let mut padded = vec![0; size.saturating_sub(number.len())];
    padded.extend_from_slice(number);
    padded
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::{Config, RngSeed};

    use crate::formats::x509::{Csr, pem};

    const SIGNED: [&[u8]; 3] = [
        include_bytes!("../../../examples/master-01.pem"),
        include_bytes!("../../../tests/keys/p384-sha384.pem"),
        include_bytes!("../../../tests/keys/rsa2048-sha256.pem"),
    ];

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(150) })]

        #[test]
        fn ring_and_the_portable_verifier_agree(which in 0..3usize, change in prop::option::weighted(0.9, (any::<Index>(), 1..=255u8))) {
            let mut der = pem::decode(SIGNED[which]).unwrap();
            if let Some((place, bits)) = change {
                *place.get_mut(&mut der) ^= bits;
            }
            if let Ok(csr) = Csr::parse(&der) {
                let verified = csr.signature.is_by(&csr.key);
                prop_assert_eq!(verified, csr.signature.is_portably_by(&csr.key));
                prop_assert!(verified || change.is_some());
            }
        }
    }
}
