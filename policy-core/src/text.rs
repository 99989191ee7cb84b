//! How values are written in messages, the log and the record. Untrusted text is escaped, so that it
//! cannot act on a terminal or forge a log line.

use std::fmt::{self, Display, Write};
use std::net::IpAddr;
use std::time::SystemTime;

use sha2::{Digest, Sha256};
use time::OffsetDateTime;

/// Makes text from a request safe for a terminal or a log. It escapes control and direction
/// characters, keeps names in every script as they are, and cuts the text at 2,000 bytes.
///
/// ```
/// assert_eq!(policy_core::escape("zoë\n\x1b[2J"), r"zoë\n\u{1b}[2J");
/// assert_eq!(policy_core::escape("कुमार\u{202e}"), r"कुमार\u{202e}");
/// ```
pub fn escape(text: &str) -> String {
    fmt::from_fn(|f| write_escaped(f, text, 2000, |c| !c.is_control() && !changes_layout(c))).to_string()
}

/// Unicode's Bidi_Control, and its separators of lines and paragraphs.
fn changes_layout(c: char) -> bool {
    matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Shows a value inside a message, as [`Cut`] does in 300 bytes.
pub(crate) struct Shown<'a>(pub &'a str);

impl Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Cut(self.0, 300).fmt(f)
    }
}

/// Shows a value in this many bytes of ASCII. A message compares names, so a letter of another
/// script must not look like the one that the spec allows.
pub(crate) struct Cut<'a>(pub &'a str, pub usize);

impl Display for Cut<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() { f.write_str("\"\"") } else { write_escaped(f, self.0, self.1, |_| false) }
    }
}

/// Escapes all but printable ASCII and the characters for which `also_keeps` is true.
fn write_escaped(
    f: &mut fmt::Formatter<'_>,
    text: &str,
    mut room: usize,
    also_keeps: fn(char) -> bool,
) -> fmt::Result {
    for c in text.chars() {
        let is_kept = matches!(c, ' '..='~') || also_keeps(c);
        let length = if is_kept { c.len_utf8() } else { c.escape_default().len() };
        if length > room {
            return f.write_str("...");
        }
        room -= length;
        if is_kept {
            f.write_char(c)?;
        } else {
            c.escape_default().fmt(f)?;
        }
    }
    Ok(())
}

pub(crate) const MAX_LISTED: usize = 8;

/// The first few of `items` with commas between, or "none".
pub(crate) fn listed<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let mut shown: Vec<String> = items.by_ref().take(MAX_LISTED).map(|i| i.to_string()).collect();
    if items.next().is_some() {
        shown.push("and more".into());
    }
    if shown.is_empty() {
        return "none".into();
    }
    shown.join(", ")
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The digest as `sha256sum` prints it.
pub fn sha256(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes))
}

/// The DNS names, each escaped, and then the addresses, with commas between.
pub fn sans(names: &[String], ips: &[IpAddr]) -> String {
    let names = names.iter().map(|name| escape(name));
    names.chain(ips.iter().map(ToString::to_string)).collect::<Vec<_>>().join(",")
}

/// RFC 3339, in UTC and in whole seconds.
pub fn timestamp(time: SystemTime) -> String {
    let seconds = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
    let Ok(time) = OffsetDateTime::from_unix_timestamp(seconds.cast_signed()) else {
        return "after the year 9999".into();
    };
    let ((year, month, day), (hour, minute, second)) = (time.to_calendar_date(), time.to_hms());
    format!("{year}-{:02}-{day:02}T{hour:02}:{minute:02}:{second:02}Z", u8::from(month))
}

/// Drops the byte order mark that Windows editors put first.
pub(crate) fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}
