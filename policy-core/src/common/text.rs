//! Puts untrusted text into messages, so that it cannot act on a terminal or forge a log line.

use std::fmt::{self, Display, Write};

/// Shows a value with control and invisible characters escaped, and cut short if it is long.
pub(crate) struct Shown<'a>(pub &'a str);

impl Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Cut(self.0, 300).fmt(f)
    }
}

/// Like [`Shown`], in this many bytes. An escape can be ten times as long as its character.
pub(crate) struct Cut<'a>(pub &'a str, pub usize);

impl Display for Cut<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(text, mut room) = *self;
        if text.is_empty() {
            return f.write_str("\"\"");
        }
        for c in text.chars() {
            let escape = (!matches!(c, ' '..='~')).then(|| c.escape_default());
            let Some(left) = room.checked_sub(escape.as_ref().map_or(1, ExactSizeIterator::len)) else {
                return f.write_str("...");
            };
            room = left;
            match escape {
                Some(escape) => escape.fmt(f)?,
                None => f.write_char(c)?,
            }
        }
        Ok(())
    }
}

pub(crate) const MOST_LISTED: usize = 8;

/// The first few of `items` with commas between, or "none".
pub(crate) fn listed<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let mut shown: Vec<String> = items.by_ref().take(MOST_LISTED).map(|i| i.to_string()).collect();
    if items.next().is_some() {
        shown.push("and more".into());
    }
    if shown.is_empty() {
        return "none".into();
    }
    shown.join(", ")
}

/// Drops the byte order mark that Windows editors put first.
pub(crate) fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}
