//! The subject, with every value decoded as the signer would decode it.

use std::borrow::Cow;

use x509_parser::asn1_rs::Oid;
use x509_parser::oid_registry::{OID_X509_COMMON_NAME, OID_X509_ORGANIZATION_NAME};

use super::der::{Der, NOT_DER, Result, tag};

pub(crate) struct Subject<'a>(Vec<Attribute<'a>>);

struct Attribute<'a> {
    field: Field<'a>,
    /// `None` for a type that the signer silently drops.
    /// Source: Go's `crypto/x509/pkix/pkix.go`.
    value: Option<Cow<'a, str>>,
    /// A Printable or UTF8 string in an RDN of its own, which all parsers read alike.
    plain: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Field<'a> {
    CommonName,
    Organization,
    Other(&'a [u8]),
}

impl<'a> Subject<'a> {
    pub(super) fn parse(mut rdns: Der<'a>) -> Result<Self> {
        let mut attributes = Vec::with_capacity(2);
        while !rdns.is_empty() {
            let mut rdn = rdns.next(tag::SET)?;
            let mut first = true;
            while first || !rdn.is_empty() {
                let mut pair = rdn.next(tag::SEQUENCE)?;
                let field = match pair.oid()? {
                    oid if oid == OID_X509_COMMON_NAME.as_bytes() => Field::CommonName,
                    oid if oid == OID_X509_ORGANIZATION_NAME.as_bytes() => Field::Organization,
                    oid => Field::Other(oid),
                };
                let (tag, value) = pair.any()?;
                pair.end()?;
                let plain = first && rdn.is_empty() && matches!(tag, tag::PRINTABLE | tag::UTF8);
                attributes.push(Attribute { field, value: decode(tag, value)?, plain });
                first = false;
            }
        }
        Ok(Self(attributes))
    }

    pub fn common_names(&self) -> impl Iterator<Item = &str> {
        self.values(Field::CommonName)
    }

    pub fn organizations(&self) -> impl Iterator<Item = &str> {
        self.values(Field::Organization)
    }

    /// The CN and the O, if the subject is those two, plainly encoded, and nothing else.
    pub fn plain_identity(&self) -> Option<(&str, &str)> {
        match self.0.as_slice() {
            [a, b] if a.plain && b.plain => self.common_names().next().zip(self.organizations().next()),
            _ => None,
        }
    }

    pub fn is_plainly_encoded(&self) -> bool {
        self.0.iter().all(|attribute| attribute.plain)
    }

    /// Each as `CN=value`, `O=value` or `OID=value`, in the order encoded.
    pub fn attributes(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|attribute| {
            let field = match attribute.field {
                Field::CommonName => "CN".into(),
                Field::Organization => "O".into(),
                Field::Other(oid) => Oid::new(oid.into()).to_id_string(),
            };
            [&field, "=", attribute.value.as_deref().unwrap_or("?")].concat()
        })
    }

    pub fn has_undecodable_identity(&self) -> bool {
        self.0.iter().any(|a| a.value.is_none() && !matches!(a.field, Field::Other(_)))
    }

    fn values(&self, field: Field<'a>) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |a| a.field == field).filter_map(|a| a.value.as_deref())
    }
}

fn decode(tag: u8, bytes: &[u8]) -> Result<Option<Cow<'_, str>>> {
    // The signer also takes `*` and `&`, which X.680 does not.
    // Source: Go's `encoding/asn1/asn1.go`.
    let printable = |b: &u8| matches!(b, b'a'..=b'z' | b'A'..=b'Z' | b'&'..=b':' | b' ' | b'=' | b'?');
    Ok(Some(match tag {
        tag::PRINTABLE if !bytes.iter().all(printable) => return Err(NOT_DER),
        tag::PRINTABLE | tag::UTF8 | tag::IA5 | tag::NUMERIC => {
            str::from_utf8(bytes).map_err(|_| NOT_DER)?.into()
        }
        tag::T61 => bytes.iter().copied().map(char::from).collect(),
        tag::BMP => {
            let (units, []) = bytes.as_chunks() else {
                return Err(NOT_DER);
            };
            let units = units.strip_suffix(&[[0, 0]]).unwrap_or(units);
            char::decode_utf16(units.iter().copied().map(u16::from_be_bytes))
                .collect::<std::result::Result<_, _>>()
                .map_err(|_| NOT_DER)?
        }
        _ => return Ok(None),
    }))
}
