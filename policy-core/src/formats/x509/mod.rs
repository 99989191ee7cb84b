//! PEM and DER. This is the only module that knows x509-parser.
//!
//! A request is read as Kubernetes' signer will read it, or refused. x509-parser's reader for
//! whole requests ignores trailing bytes, later attribute values and loose lengths, so this
//! module walks the structure itself with that crate's DER reader and leaves nothing over.

mod certificate;
mod der;
mod extensions;
mod key;
pub(crate) mod pem;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod ring_verifier;
mod signature;
mod subject;
pub(crate) mod wrong_input;

use x509_parser::oid_registry::OID_PKCS9_EXTENSION_REQUEST;

pub use certificate::Certificate;
use der::{Der, Result, tag};
pub(crate) use extensions::{San, names_and_ips};
pub(crate) use key::Key;
use signature::Signature;
use subject::Subject;

/// A parsed PKCS#10 request.
pub(crate) struct Csr<'a> {
    pub subject: Subject<'a>,
    pub key: Key<'a>,
    /// The whole SubjectPublicKeyInfo.
    pub key_info: &'a [u8],
    pub signature: Signature<'a>,
    pub sans: Vec<San<'a>>,
    pub asks_to_be_ca: bool,
    pub asks_to_sign: bool,
    /// Such as a challenge password, which people's requests have and nodes' never do.
    pub has_foreign_attribute: bool,
}

impl<'a> Csr<'a> {
    pub fn parse(der: &'a [u8]) -> Result<Self> {
        let mut request = Der(der).only(tag::SEQUENCE)?;
        let (signed, mut info) = request.encoded(tag::SEQUENCE)?;
        if info.next(tag::INTEGER)?.0 != [0] {
            return Err("its version is not 1");
        }
        let subject = Subject::parse(info.next(tag::SEQUENCE)?)?;
        let (key_info, key) = info.encoded(tag::SEQUENCE)?;
        let mut csr = Self {
            subject,
            key: Key::parse(key)?,
            key_info,
            signature: Signature::parse(signed, request)?,
            sans: Vec::new(),
            asks_to_be_ca: false,
            asks_to_sign: false,
            has_foreign_attribute: false,
        };
        csr.read_attributes(info.only(tag::CONTEXT_0)?)?;
        Ok(csr)
    }

    /// The signer merges every extension request, but reads only the first value of each.
    /// Source: Go's `crypto/x509/x509.go`.
    fn read_attributes(&mut self, mut attributes: Der<'a>) -> Result<()> {
        let mut seen = false;
        while !attributes.is_empty() {
            let mut attribute = attributes.next(tag::SEQUENCE)?;
            let oid = attribute.oid()?;
            let mut values = attribute.only(tag::SET)?;
            if oid != OID_PKCS9_EXTENSION_REQUEST.as_bytes() {
                self.has_foreign_attribute = true;
                continue;
            }
            let extensions = values.next(tag::SEQUENCE)?;
            if seen || !values.is_empty() {
                return Err("it has a second extension request");
            }
            seen = true;
            self.read_extensions(extensions)?;
        }
        Ok(())
    }
}
