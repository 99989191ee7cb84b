//! A DER writer that will write anything, right or wrong.

use std::net::IpAddr;

pub const UTF8: u8 = 0x0c;
pub const PRINTABLE: u8 = 0x13;
pub const T61: u8 = 0x14;
pub const IA5: u8 = 0x16;
pub const VISIBLE: u8 = 0x1a;
pub const UNIVERSAL: u8 = 0x1c;
pub const BMP: u8 = 0x1e;

pub const CN: &[u8] = &[0x55, 4, 3];
pub const O: &[u8] = &[0x55, 4, 10];
pub const OU: &[u8] = &[0x55, 4, 11];
pub const SUBJECT_KEY_ID: &[u8] = &[0x55, 29, 14];
pub const KEY_USAGE: &[u8] = &[0x55, 29, 15];
pub const SAN: &[u8] = &[0x55, 29, 17];
pub const BASIC_CONSTRAINTS: &[u8] = &[0x55, 29, 19];
pub const CHALLENGE_PASSWORD: &[u8] = &[0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 9, 7];
pub const EXTENSION_REQUEST: &[u8] = &[0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 9, 14];
pub const MICROSOFT_EXTENSIONS: &[u8] = &[0x2b, 6, 1, 4, 1, 0x82, 0x37, 2, 1, 14];

pub fn tlv(tag: u8, content: &[u8]) -> Vec<u8> {
    let length = content.len().to_be_bytes();
    let length = &length[content.len().leading_zeros() as usize / 8..];
    match content.len() {
        short @ 0..0x80 => [&[tag, short as u8], content].concat(),
        _ => [&[tag, 0x80 | length.len() as u8], length, content].concat(),
    }
}

pub fn seq(parts: &[Vec<u8>]) -> Vec<u8> {
    tlv(0x30, &parts.concat())
}

pub fn set(parts: &[Vec<u8>]) -> Vec<u8> {
    tlv(0x31, &parts.concat())
}

pub fn oid(oid: &[u8]) -> Vec<u8> {
    tlv(6, oid)
}

pub fn bits(bytes: &[u8]) -> Vec<u8> {
    tlv(3, &[&[0], bytes].concat())
}

/// One attribute of a subject, as a string of this type.
pub fn pair(field: &[u8], string_type: u8, text: &str) -> Vec<u8> {
    let bytes: Vec<u8> = match string_type {
        BMP => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        UNIVERSAL => text.chars().flat_map(|c| u32::from(c).to_be_bytes()).collect(),
        _ => text.into(),
    };
    seq(&[oid(field), tlv(string_type, &bytes)])
}

pub fn rdn(field: &[u8], string_type: u8, text: &str) -> Vec<u8> {
    set(&[pair(field, string_type, text)])
}

/// An IP SAN if the text is an address, and else a DNS SAN.
pub fn san(text: &str) -> Vec<u8> {
    match text.parse() {
        Ok(IpAddr::V4(ip)) => tlv(0x87, &ip.octets()),
        Ok(IpAddr::V6(ip)) => tlv(0x87, &ip.octets()),
        Err(_) => tlv(0x82, text.as_bytes()),
    }
}

pub fn extension(id: &[u8], value: &[u8]) -> Vec<u8> {
    seq(&[oid(id), tlv(4, value)])
}

pub fn san_extension(sans: &[&str]) -> Vec<u8> {
    extension(SAN, &seq(&sans.iter().map(|text| san(text)).collect::<Vec<_>>()))
}

pub fn attribute(id: &[u8], values: &[Vec<u8>]) -> Vec<u8> {
    seq(&[oid(id), set(values)])
}
