//! Keys that sign requests.

use std::sync::{Arc, LazyLock};

use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_ASN1_SIGNING as P256, EcdsaKeyPair, Ed25519KeyPair, KeyPair};

use crate::der::{bits, oid, seq};

#[derive(Clone, Debug)]
pub enum Key {
    /// The pair, and its PKCS#8.
    P256(Arc<(EcdsaKeyPair, Vec<u8>)>),
    /// The same key and signatures in every run.
    Ed25519,
    /// This SubjectPublicKeyInfo, with a signature that is no good.
    Unsigned(Vec<u8>),
}

const ED25519: &[u8] = &[0x2b, 0x65, 0x70];
static FIXED: LazyLock<Ed25519KeyPair> =
    LazyLock::new(|| Ed25519KeyPair::from_seed_unchecked(&[7; 32]).unwrap());

impl Key {
    /// A new key of the kubelet's type.
    pub fn generate() -> Self {
        let pkcs8 = EcdsaKeyPair::generate_pkcs8(&P256, &SystemRandom::new()).unwrap();
        let pair = EcdsaKeyPair::from_pkcs8(&P256, pkcs8.as_ref(), &SystemRandom::new()).unwrap();
        Self::P256(Arc::new((pair, pkcs8.as_ref().into())))
    }

    /// One key of the kubelet's type for the whole process.
    pub fn shared() -> Self {
        static KEY: LazyLock<Key> = LazyLock::new(Key::generate);
        KEY.clone()
    }

    pub fn private_pem(&self) -> String {
        let Self::P256(key) = self else { panic!("only generated keys are exported") };
        crate::pem("PRIVATE KEY", &key.1)
    }

    pub fn public_info(&self) -> Vec<u8> {
        match self {
            Self::P256(key) => {
                let (ec, curve) =
                    ([0x2a, 0x86, 0x48, 0xce, 0x3d, 2, 1], [0x2a, 0x86, 0x48, 0xce, 0x3d, 3, 1, 7]);
                seq(&[seq(&[oid(&ec), oid(&curve)]), bits(key.0.public_key().as_ref())])
            }
            Self::Ed25519 => seq(&[seq(&[oid(ED25519)]), bits(FIXED.public_key().as_ref())]),
            Self::Unsigned(info) => info.clone(),
        }
    }

    /// The whole request for this CertificationRequestInfo.
    pub fn sign(&self, info: Vec<u8>) -> Vec<u8> {
        let ecdsa_with_sha256 = &[0x2a, 0x86, 0x48, 0xce, 0x3d, 4, 3, 2][..];
        let (algorithm, signature) = match self {
            Self::P256(key) => {
                (ecdsa_with_sha256, bits(key.0.sign(&SystemRandom::new(), &info).unwrap().as_ref()))
            }
            Self::Ed25519 => (ED25519, bits(FIXED.sign(&info).as_ref())),
            Self::Unsigned(_) => (ecdsa_with_sha256, bits(&[0x30, 6, 2, 1, 1, 2, 1, 1])),
        };
        seq(&[info, seq(&[oid(algorithm)]), signature])
    }
}
