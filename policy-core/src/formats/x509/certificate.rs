//! Issued certificates, read for the record and for their expiry.

use std::net::IpAddr;
use std::time::SystemTime;

use x509_parser::extensions::ParsedExtension;
use x509_parser::oid_registry::OID_X509_EXT_SUBJECT_ALT_NAME;
use x509_parser::pem::parse_x509_pem;
use x509_parser::x509::AttributeTypeAndValue;

use super::der::Der;
use super::extensions::{names_and_ips, sans};
use crate::InputError;
use crate::decide::facts::from_calendar;
use crate::text::{Shown, hex};

/// What a certificate says. Nothing about it is verified.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Certificate {
    subject: String,
    issuer: String,
    pub(crate) common_name: String,
    pub(crate) organizations: Vec<String>,
    serial: String,
    public_key: Vec<u8>,
    dns_names: Vec<String>,
    ips: Vec<IpAddr>,
    not_before: SystemTime,
    not_after: SystemTime,
}

impl Certificate {
    /// Reads one DER certificate.
    pub fn from_der(der: &[u8]) -> Result<Self, InputError> {
        let unreadable = || InputError::new("it is not an X.509 certificate");
        let (_, certificate) = x509_parser::parse_x509_certificate(der).map_err(|_| unreadable())?;
        let subject = certificate.subject();
        let text = |value: &AttributeTypeAndValue| String::from_utf8_lossy(value.as_slice()).into_owned();
        let extension = certificate.iter_extensions().find(|e| e.oid == OID_X509_EXT_SUBJECT_ALT_NAME);
        let sans = extension.and_then(|extension| sans(Der(extension.value), usize::MAX).ok());
        let (dns_names, ips) = names_and_ips(&sans.unwrap_or_default());
        let key_id = certificate.iter_extensions().find_map(|extension| match extension.parsed_extension() {
            ParsedExtension::AuthorityKeyIdentifier(authority) => authority.key_identifier.as_ref(),
            _ => None,
        });
        let key_id = key_id.map(|id| format!(" keyid:{:.64}", hex(id.0))).unwrap_or_default();
        Ok(Self {
            issuer: format!("{}{key_id}", Shown(&certificate.issuer().to_string())),
            subject: Shown(&subject.to_string()).to_string(),
            // Kubernetes takes the last CN as the user's name.
            // Source: Go's `crypto/x509/pkix/pkix.go`.
            common_name: subject.iter_common_name().last().map(text).unwrap_or_default(),
            organizations: subject.iter_organization().map(text).collect(),
            serial: certificate.serial.to_str_radix(16),
            public_key: certificate.public_key().raw.into(),
            dns_names,
            ips,
            not_before: from_calendar(certificate.validity().not_before.to_datetime())
                .ok_or_else(unreadable)?,
            not_after: from_calendar(certificate.validity().not_after.to_datetime())
                .ok_or_else(unreadable)?,
        })
    }

    pub(crate) fn from_pem(pem: &[u8]) -> Option<Self> {
        Self::from_der(&parse_x509_pem(pem).ok()?.1.contents).ok()
    }

    /// Its subject, safe to print.
    pub fn subject(&self) -> &str {
        &self.subject
    }

    /// Its CA's name, and then the id of that CA's key, since a new CA often has the old one's name. It is safe to print.
    pub fn issuer(&self) -> &str {
        &self.issuer
    }

    /// Its serial number in lower-case hex, with no colons and no leading zeros.
    pub fn serial(&self) -> &str {
        &self.serial
    }

    /// The SubjectPublicKeyInfo, as DER.
    pub fn public_key(&self) -> &[u8] {
        &self.public_key
    }

    /// The DNS names among its SANs. The requester chose them: escape them before you print them.
    pub fn dns_names(&self) -> &[String] {
        &self.dns_names
    }

    /// The addresses among its SANs.
    pub fn ips(&self) -> &[IpAddr] {
        &self.ips
    }

    /// The first moment at which it is valid.
    pub fn not_before(&self) -> SystemTime {
        self.not_before
    }

    /// The last moment at which it is valid.
    pub fn not_after(&self) -> SystemTime {
        self.not_after
    }
}
