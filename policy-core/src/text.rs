//! Puts untrusted text into messages, so that it cannot act on a terminal or forge a log line.

use std::fmt::{self, Display, Write};

/// Shows a value with control and invisible characters escaped, and cut short if it is long.
pub(crate) struct Shown<'a>(pub &'a str);

impl Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LONGEST: usize = 300;
        if self.0.is_empty() {
            return f.write_str("\"\"");
        }
        let mut chars = self.0.chars();
        for c in chars.by_ref().take(LONGEST) {
            match c {
                ' '..='~' => f.write_char(c)?,
                _ => write!(f, "{}", c.escape_default())?,
            }
        }
        match chars.next() {
            Some(_) => f.write_str("..."),
            None => Ok(()),
        }
    }
}

/// The first few of `items` with commas between, or "none".
pub(crate) fn listed<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    const MOST: usize = 8;
    let mut items = items.into_iter();
    let mut shown: Vec<String> = items.by_ref().take(MOST).map(|i| i.to_string()).collect();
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
