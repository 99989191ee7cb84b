//! A PKCS#10 request whose every part can be replaced.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::Key;
use crate::der::{self, CN, EXTENSION_REQUEST, O, PRINTABLE, UTF8, seq, tlv};

/// Each list holds encoded values.
#[derive(Clone, Debug)]
pub struct Forge {
    pub version: u8,
    pub subject: Vec<Vec<u8>>,
    pub key: Key,
    pub sans: Vec<Vec<u8>>,
    /// After the SANs, in the same extension request.
    pub extensions: Vec<Vec<u8>>,
    /// After that extension request.
    pub attributes: Vec<Vec<u8>>,
}

impl Forge {
    /// As a kubelet or an agent writes it.
    pub fn new(organization: &str, common_name: &str, sans: &[&str]) -> Self {
        let printable = common_name.bytes().all(|b| b.is_ascii_alphanumeric() || b":-.".contains(&b));
        Self {
            version: 0,
            subject: vec![
                der::rdn(O, PRINTABLE, organization),
                der::rdn(CN, if printable { PRINTABLE } else { UTF8 }, common_name),
            ],
            key: Key::shared(),
            sans: sans.iter().map(|text| der::san(text)).collect(),
            extensions: Vec::new(),
            attributes: Vec::new(),
        }
    }

    pub fn kubelet(node: &str, sans: &[&str]) -> Self {
        Self::new("system:nodes", &format!("system:node:{node}"), sans)
    }

    /// The parts of the CertificationRequestInfo.
    pub fn info(&self) -> Vec<Vec<u8>> {
        let sans = (!self.sans.is_empty()).then(|| der::extension(der::SAN, &seq(&self.sans)));
        let extensions: Vec<_> = sans.into_iter().chain(self.extensions.clone()).collect();
        let request =
            (!extensions.is_empty()).then(|| der::attribute(EXTENSION_REQUEST, &[seq(&extensions)]));
        let attributes: Vec<_> = request.into_iter().chain(self.attributes.clone()).collect();
        vec![
            tlv(2, &[self.version]),
            seq(&self.subject),
            self.key.public_info(),
            tlv(0xa0, &attributes.concat()),
        ]
    }

    pub fn der(&self) -> Vec<u8> {
        self.key.sign(seq(&self.info()))
    }

    /// The certificate that a signer would issue, as PEM. Times are such as `270115120000Z`.
    /// Its signature is no signature.
    pub fn certificate(&self, serial: &[u8], not_before: &str, not_after: &str) -> String {
        let algorithm = seq(&[der::oid(&[0x2b, 0x65, 0x70])]);
        let mut parts = vec![
            tlv(0xa0, &tlv(2, &[2])),
            tlv(2, serial),
            algorithm.clone(),
            seq(&[der::rdn(CN, PRINTABLE, "ca")]),
            seq(&[not_before, not_after].map(|time| tlv(0x17, time.as_bytes()))),
            seq(&self.subject),
            self.key.public_info(),
        ];
        if !self.sans.is_empty() {
            parts.push(tlv(0xa3, &seq(&[der::extension(der::SAN, &seq(&self.sans))])));
        }
        pem("CERTIFICATE", &seq(&[seq(&parts), algorithm, der::bits(&[0; 64])]))
    }

    pub fn pem(&self) -> String {
        pem("CERTIFICATE REQUEST", &self.der())
    }
}

pub fn pem(label: &str, der: &[u8]) -> String {
    let lines: String = der.chunks(48).map(|line| STANDARD.encode(line) + "\n").collect();
    format!("-----BEGIN {label}-----\n{lines}-----END {label}-----\n")
}
