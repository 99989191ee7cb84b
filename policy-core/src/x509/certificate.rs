//! Issued certificates, read only for their expiry.

use std::time::SystemTime;

use x509_parser::pem::parse_x509_pem;

use crate::InputError;
use crate::facts::from_calendar;
use crate::text::Shown;

/// Whose a certificate is, and when it runs out. Nothing about it is verified.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Certificate {
    subject: String,
    not_before: SystemTime,
    not_after: SystemTime,
}

impl Certificate {
    /// Reads one DER certificate.
    pub fn from_der(der: &[u8]) -> Result<Self, InputError> {
        let unreadable = || InputError::new("it is not an X.509 certificate");
        let (_, certificate) = x509_parser::parse_x509_certificate(der).map_err(|_| unreadable())?;
        Ok(Self {
            subject: Shown(&certificate.subject().to_string()).to_string(),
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

    /// The first moment at which it is valid.
    pub fn not_before(&self) -> SystemTime {
        self.not_before
    }

    /// The last moment at which it is valid.
    pub fn not_after(&self) -> SystemTime {
        self.not_after
    }
}
