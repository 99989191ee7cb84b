//! Unquoted IPv6 addresses. In `[::1]` the parser takes the first colon for syntax, and in
//! `- fd00::` the last. Such a colon is masked while the text is parsed, and put back in each value,
//! so it does not matter whether it stood in a comment, in quotes or in a block.

use std::borrow::Cow;
use std::net::Ipv6Addr;

/// A noncharacter, which Unicode sets aside for a program's own use.
const MASK: &str = "\u{fdd0}";

pub(super) fn mask(text: &str) -> Cow<'_, str> {
    if !text.contains("::") || text.contains(MASK) {
        return text.into();
    }
    let ends_a_word = |c: char| c.is_ascii_whitespace() || matches!(c, '[' | ']' | ',' | '}');
    let mut masked = String::with_capacity(text.len());
    for piece in text.split_inclusive(ends_a_word) {
        let word = piece.strip_suffix(ends_a_word).unwrap_or(piece);
        if (word.starts_with(':') || word.ends_with(':')) && is_address_or_cidr(word) {
            masked += &piece.replace(':', MASK);
        } else {
            masked += piece;
        }
    }
    if masked.len() == text.len() { text.into() } else { masked.into() }
}

fn is_address_or_cidr(word: &str) -> bool {
    let (address, length) = word.split_once('/').unwrap_or((word, ""));
    address.parse::<Ipv6Addr>().is_ok() && length.bytes().all(|byte| byte.is_ascii_digit())
}

pub(super) fn unmask(value: Cow<'_, str>) -> Cow<'_, str> {
    if value.contains(MASK) { value.replace(MASK, ":").into() } else { value }
}
