//! The limits, and those of them that need no parser.

use super::Error;

const SIZE_LIMIT: usize = 32 << 20;
const VALUE_LIMIT: usize = 8_000_000;
pub(super) const DEPTH_LIMIT: usize = 32;
/// The parser compares each `%TAG` directive with all the others, before it gives any event.
const DIRECTIVE_LIMIT: usize = 100;

/// What each value adds to its own text when written out: a separator and some indentation.
pub(super) const VALUE_OVERHEAD: usize = 4;

pub(super) const TOO_DEEP: &str = "it is nested over the limit of 32 deep";
pub(super) const EXPANDS: &str = "its aliases expand past the limit of 32 MiB";
pub(super) const TOO_MANY: &str = "it is over the limit of 8 million values";

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// With aliases expanded.
    pub(super) bytes: usize,
    pub(super) values: usize,
    /// Whether a scalar may be `!!binary`. Helm decodes those, and serde_yaml does not.
    pub(super) binary: bool,
}

impl Limits {
    pub const SPEC: Self = Self { bytes: SIZE_LIMIT, values: VALUE_LIMIT, binary: false };

    /// A file of objects may be larger than any spec, but not much denser.
    pub fn of_objects(text: &str) -> Self {
        Self {
            bytes: text.len().saturating_add(SIZE_LIMIT),
            values: VALUE_LIMIT.max(text.len() / 8),
            binary: true,
        }
    }

    pub(super) fn check(self, text: &str) -> Result<(), Error> {
        if text.len() > self.bytes {
            return Err(Error::whole("it is over the limit of 32 MiB"));
        }
        // Parsing as far as the limit would take seconds.
        if text.len() > self.values && separators(text.as_bytes()) > self.values {
            return Err(Error::whole(TOO_MANY));
        }
        if memchr::memmem::find_iter(text.as_bytes(), "%TAG").count() > DIRECTIVE_LIMIT {
            return Err(Error::whole("it is over the limit of 100 %TAG directives"));
        }
        // The parser would refuse these too, but with no line.
        let is_plain = text.bytes().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~' | b'\n'));
        match text.char_indices().take_while(|_| !is_plain).find(|&(_, c)| is_forbidden(c)) {
            Some((at, c)) => {
                let cause = format!("YAML does not allow the control character {}", c.escape_unicode());
                Err(Error::at(text, at, cause))
            }
            None => Ok(()),
        }
    }
}

/// Outside comments and strings, each of these begins a value.
fn separators(text: &[u8]) -> usize {
    let begins_a_value = |pair: &&[u8]| matches!(pair, [b',' | b'[' | b'?', _] | [b'-' | b':', ..=b' ']);
    text.windows(2).filter(begins_a_value).count()
}

fn is_forbidden(c: char) -> bool {
    (c.is_control() && !matches!(c, '\t' | '\n' | '\r' | '\u{85}')) || matches!(c, '\u{fffe}' | '\u{ffff}')
}

#[cfg(test)]
mod tests {
    use super::super::{parse, scan};
    use super::*;

    /// The real limits take seconds to reach.
    #[test]
    fn each_limit_is_kept_to_the_last_byte_and_value() {
        let checks = |text: &str, bytes, values| Limits { bytes, values, ..Limits::SPEC }.check(text).is_ok();
        assert!(checks("abcd", 4, 0) && !checks("abcd", 3, 0));
        for five in ["[a,b,c,d,e]", "- - a: b\n? c\n: d"] {
            assert!(checks(five, 99, 5) && !checks(five, 99, 4), "{five}");
        }
        assert!(checks("w-1:x{", 99, 0) && checks(&"%TAG".repeat(100), 999, 0));

        let scans = |text, bytes, values| {
            scan::is_well_formed(text, Limits { bytes, values, ..Limits::SPEC }).is_ok()
        };
        assert!(scans("{a,b}", 99, 5) && !scans("{a,b}", 99, 4));
        assert!(scans("[&a b, *a]", 15, 9) && !scans("[&a b, *a]", 14, 9));
        // What is within the limit as it is written is built, however dense.
        let dense = format!("{{{}}}", "a,".repeat(50));
        assert!(parse(&dense, Limits { bytes: dense.len(), values: 999, ..Limits::SPEC }, false).is_ok());
        assert_eq!(Limits::of_objects(&" ".repeat(80_000_000)).values, 10_000_000);
    }
}
