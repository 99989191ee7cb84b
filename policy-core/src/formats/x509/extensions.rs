//! The extensions that a request asks for.

use std::net::IpAddr;

use x509_parser::oid_registry::{
    OID_X509_EXT_BASIC_CONSTRAINTS, OID_X509_EXT_KEY_USAGE, OID_X509_EXT_SUBJECT_ALT_NAME,
};

use super::Csr;
use super::der::{Der, NOT_DER, Result, tag};
use crate::Value;
use crate::collections::sorted_set;

const MAX_SANS: usize = 1000;

const EMAIL: u8 = 0x81;
const DNS: u8 = 0x82;
const URI: u8 = 0x86;
const IP: u8 = 0x87;

/// A subject alternative name.
pub(crate) enum San<'a> {
    Dns(&'a str),
    /// An IPv4-mapped address is its IPv4 address, which is what the signer issues.
    /// Source: Go's `crypto/x509/x509.go`.
    Ip(IpAddr),
    Other {
        tag: u8,
        value: &'a [u8],
    },
}

impl<'a> Csr<'a> {
    pub(super) fn read_extensions(&mut self, mut extensions: Der<'a>) -> Result<()> {
        let mut oids = Vec::new();
        while !extensions.is_empty() {
            let mut extension = extensions.next(tag::SEQUENCE)?;
            let oid = extension.oid()?;
            let _critical = extension.optional_boolean()?;
            let value = extension.only(tag::OCTET_STRING)?;
            if oid == OID_X509_EXT_SUBJECT_ALT_NAME.as_bytes() {
                self.sans = sans(value, MAX_SANS)?;
            } else if oid == OID_X509_EXT_BASIC_CONSTRAINTS.as_bytes() {
                self.asks_to_be_ca = is_ca(value)?;
            } else if oid == OID_X509_EXT_KEY_USAGE.as_bytes() {
                self.asks_to_sign = signs_certificates(value)?;
            }
            oids.push(oid);
        }
        if oids.len() == sorted_set(oids).len() { Ok(()) } else { Err("it repeats an extension") }
    }
}

/// Leaves out the empty name that old kubelets sent, and every other type of SAN.
pub(crate) fn names_and_ips(sans: &[San]) -> (Vec<String>, Vec<IpAddr>) {
    let (mut names, mut ips) = (Vec::new(), Vec::new());
    for san in sans {
        match *san {
            San::Dns("") | San::Other { .. } => {}
            San::Dns(name) => names.push(name.into()),
            San::Ip(ip) => ips.push(ip),
        }
    }
    (names, ips)
}

pub(super) fn sans(value: Der<'_>, most: usize) -> Result<Vec<San<'_>>> {
    let mut names = value.only(tag::SEQUENCE)?;
    let mut sans = Vec::new();
    while !names.is_empty() {
        if sans.len() == most {
            return Err("it is over the limit of 1,000 SANs");
        }
        sans.push(match names.any()? {
            (DNS, name) => San::Dns(
                str::from_utf8(name)
                    .ok()
                    .filter(|name| name.is_ascii())
                    .ok_or("a DNS name in it is not ASCII")?,
            ),
            (IP, bytes) => {
                let v4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
                let ip = v4.or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from));
                San::Ip(ip.map_err(|_| "an IP in it is neither 4 nor 16 bytes long")?.to_canonical())
            }
            (tag, value) => San::Other { tag, value },
        });
    }
    Ok(sans)
}

fn is_ca(value: Der) -> Result<bool> {
    let mut constraints = value.only(tag::SEQUENCE)?;
    let ca = constraints.optional_boolean()?;
    if !constraints.is_empty() {
        let _path_length = constraints.only(tag::INTEGER)?;
    }
    Ok(ca)
}

fn signs_certificates(value: Der) -> Result<bool> {
    const KEY_CERT_SIGN_OR_CRL_SIGN: u8 = 0b0000_0110;
    match value.only(tag::BIT_STRING)?.0 {
        [0] => Ok(false),
        [0..=7, usages, ..] => Ok(usages & KEY_CERT_SIGN_OR_CRL_SIGN != 0),
        _ => Err(NOT_DER),
    }
}

impl San<'_> {
    /// The words that go before its value.
    pub fn sort(&self) -> &'static str {
        match self {
            Self::Dns(_) => "DNS name",
            Self::Ip(_) => "IP",
            Self::Other { tag: EMAIL, .. } => "e-mail address",
            Self::Other { tag: URI, .. } => "URI",
            Self::Other { .. } => "a SAN with the tag",
        }
    }

    pub fn value(&self) -> Value {
        match *self {
            Self::Dns(name) => Value::text(name),
            Self::Ip(ip) => Value::Ip(ip),
            Self::Other { tag: EMAIL | URI, value } => Value::text(String::from_utf8_lossy(value)),
            Self::Other { tag, .. } => Value::text(format!("{tag:#04x}")),
        }
    }
}
