//! A cursor over DER that accepts one encoding of each value, and no bytes left over.

use x509_parser::asn1_rs::{FromDer, Header, Length};

/// The cause completes "the request is not usable: ".
pub(super) type Result<T> = std::result::Result<T, &'static str>;

pub(super) const NOT_DER: &str = "it is not well-formed DER for PKCS#10";

/// Whole identifier bytes: class, constructed bit and number.
pub(super) mod tag {
    pub const BOOLEAN: u8 = 0x01;
    pub const INTEGER: u8 = 0x02;
    pub const BIT_STRING: u8 = 0x03;
    pub const OCTET_STRING: u8 = 0x04;
    pub const NULL: u8 = 0x05;
    pub const OID: u8 = 0x06;
    pub const UTF8: u8 = 0x0c;
    pub const NUMERIC: u8 = 0x12;
    pub const PRINTABLE: u8 = 0x13;
    pub const T61: u8 = 0x14;
    pub const IA5: u8 = 0x16;
    pub const BMP: u8 = 0x1e;
    pub const SEQUENCE: u8 = 0x30;
    pub const SET: u8 = 0x31;
    pub const CONTEXT_0: u8 = 0xa0;
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Der<'a>(pub &'a [u8]);

impl<'a> Der<'a> {
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    pub fn peek(self) -> Option<u8> {
        self.0.first().copied()
    }

    /// The next value, whatever it is, as its tag and content.
    #[inline]
    pub fn any(&mut self) -> Result<(u8, &'a [u8])> {
        let (rest, header) = Header::from_der(self.0).map_err(|_| NOT_DER)?;
        let (Some(tag), Length::Definite(length)) = (self.peek(), header.length()) else {
            return Err(NOT_DER);
        };
        // x509-parser takes padded lengths and long tags, which the signer refuses.
        // Source: Go's `encoding/asn1/asn1.go`.
        let shortest = match length {
            0..0x80 => 2,
            0x80..0x100 => 3,
            0x100..0x1_0000 => 4,
            _ => 5,
        };
        if self.0.len() - rest.len() != shortest {
            return Err(NOT_DER);
        }
        let (content, rest) = rest.split_at_checked(length).ok_or(NOT_DER)?;
        self.0 = rest;
        Ok((tag, content))
    }

    /// The content of the next value, which must have this tag.
    #[inline]
    pub fn next(&mut self, tag: u8) -> Result<Self> {
        match self.any()? {
            (found, content) if found == tag => Ok(Self(content)),
            _ => Err(NOT_DER),
        }
    }

    /// Like [`Der::next`], with the value's whole encoding first.
    pub fn encoded(&mut self, tag: u8) -> Result<(&'a [u8], Self)> {
        let before = self.0;
        let content = self.next(tag)?;
        Ok((before.get(..before.len() - self.0.len()).ok_or(NOT_DER)?, content))
    }

    /// The content of the one value that is left.
    #[inline]
    pub fn only(mut self, tag: u8) -> Result<Self> {
        let content = self.next(tag)?;
        self.end()?;
        Ok(content)
    }

    pub fn end(self) -> Result<()> {
        if self.is_empty() { Ok(()) } else { Err("it has trailing bytes") }
    }

    /// An OID with no padded number, so that equal OIDs are equal bytes.
    #[inline]
    pub fn oid(&mut self) -> Result<&'a [u8]> {
        let oid = self.next(tag::OID)?.0;
        let mut number_starts = true;
        for &byte in oid {
            if number_starts && byte == 0x80 {
                return Err(NOT_DER);
            }
            number_starts = byte < 0x80;
        }
        if number_starts && !oid.is_empty() { Ok(oid) } else { Err(NOT_DER) }
    }

    /// A positive integer, big-endian and without leading zeros.
    pub fn positive(&mut self) -> Result<&'a [u8]> {
        match self.next(tag::INTEGER)?.0 {
            [0, number @ ..] if matches!(number, [0x80..=0xff, ..]) => Ok(number),
            number @ [0x01..=0x7f, ..] => Ok(number),
            _ => Err(NOT_DER),
        }
    }

    /// A boolean that is false when left out.
    pub fn optional_boolean(&mut self) -> Result<bool> {
        if self.peek() != Some(tag::BOOLEAN) {
            return Ok(false);
        }
        match self.next(tag::BOOLEAN)?.0 {
            [0x00] => Ok(false),
            [0xff] => Ok(true),
            _ => Err(NOT_DER),
        }
    }

    /// An algorithm and then a bit string of whole bytes: the shape of a key, and of a signature.
    #[inline]
    pub fn algorithm_and_bits(mut self) -> Result<(Algorithm<'a>, &'a [u8])> {
        let mut algorithm = self.next(tag::SEQUENCE)?;
        let oid = algorithm.oid()?;
        let parameters = if algorithm.is_empty() { None } else { Some(algorithm.any()?) };
        algorithm.end()?;
        match self.only(tag::BIT_STRING)?.0 {
            [0, bits @ ..] => Ok((Algorithm { oid, parameters }, bits)),
            _ => Err(NOT_DER),
        }
    }
}

pub(super) struct Algorithm<'a> {
    pub oid: &'a [u8],
    /// Their tag and content.
    pub parameters: Option<(u8, &'a [u8])>,
}
