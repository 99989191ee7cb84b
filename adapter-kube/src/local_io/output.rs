//! Results on standard output, for people and for scripts.

use std::fmt::Write as _;
use std::io::{ErrorKind, Write as _};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};
use policy_core::record::Holding;
use policy_core::text::timestamp;
use policy_core::tools::Finding;
use policy_core::{Code, Kind, Verdict};
use serde::Serialize;

pub const DAY: u64 = 24 * 60 * 60;
/// No reason is added to a line of this many bytes.
const MAX_LINE: usize = 2000;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// Styles are dropped unless this is a terminal that wants them.
pub fn print(text: &str) -> Result<()> {
    match anstream::stdout().write_all(text.as_bytes()) {
        // `| head` has seen enough.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// Prints ASCII only, since JSON alone lets some terminal controls through.
pub fn print_json(value: &impl Serialize) -> Result<()> {
    let mut ascii = String::new();
    for unit in serde_json::to_string_pretty(value)?.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ ..0x7f) => ascii.push(byte.into()),
            _ => write!(ascii, "\\u{unit:04x}")?,
        }
    }
    print(&(ascii + "\n"))
}

/// The first reasons, on one line. A request may have a thousand, of which `check` shows all.
pub fn reasons(verdict: &Verdict) -> String {
    let mut line = String::new();
    for (shown, reason) in verdict.reasons().iter().enumerate() {
        if line.len() >= MAX_LINE {
            return format!("{line} | and {} more", verdict.reasons().len() - shown);
        }
        line += &format!("{}{reason}{}", if shown == 0 { "" } else { " | " }, hint(verdict, reason.code()));
    }
    line
}

/// What to add to a reason. The core's own words name no flag and no page of the manual.
pub fn hint(verdict: &Verdict, code: Code) -> &'static str {
    match code {
        Code::NodeExists if verdict.needs_rejoin() => {
            ", or run `csr-approver run --watch --rejoin` from a workstation; see docs/recovery.md"
        }
        Code::WrongRequester if verdict.kind() == Some(Kind::Bootstrap) => {
            "; `csr-approver token` makes a node's own credential"
        }
        Code::NodeBanned => "; see docs/compromised-node.md",
        _ => "",
    }
}

/// For how long a ban must stay.
pub fn holding(holding: Holding) -> String {
    match holding {
        Holding::Nothing => "its certificates have all expired".into(),
        Holding::Until(time) => format!("its last certificate expires at {}", timestamp(time)),
        Holding::Unknown(lifetime) => format!(
            "the record is too young to know its last expiry, so assume {} from the ban",
            span(lifetime)
        ),
    }
}

pub fn span(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} minutes", seconds / 60),
        seconds if seconds < 2 * DAY => format!("{} hours", seconds / 3600),
        seconds => format!("{} days", seconds / DAY),
    }
}

/// Pads each column to its widest cell, up to a limit. The first row is the heading, and is bold.
/// The last column is not padded, so it may hold styles.
pub fn aligned<const N: usize>(rows: &[[String; N]]) -> Vec<String> {
    const WIDEST: usize = 60;
    let mut widths = [0; N];
    for (width, column) in widths.iter_mut().zip(0..N.saturating_sub(1)) {
        let cells = rows.iter().filter_map(|row| row.get(column));
        *width = cells.map(|cell| cell.chars().count()).max().unwrap_or(0).min(WIDEST);
    }
    let line = |(number, row): (usize, &[String; N])| {
        let style = if number == 0 { Style::new().bold() } else { Style::new() };
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        format!("{style}{}{style:#}\n", cells.join("  ").trim_end())
    };
    rows.iter().enumerate().map(line).collect()
}

pub fn print_findings(findings: &[Finding]) -> Result<()> {
    let (yellow, bold) = (AnsiColor::Yellow.on_default(), Style::new().bold());
    let mut text = String::new();
    for Finding { code, path, message, remedy, .. } in findings {
        writeln!(text, "{yellow}{code}{yellow:#} {bold}{path}{bold:#}\n  {message}\n  remedy: {remedy}")?;
    }
    match findings.len() {
        0 => text += "no findings\n",
        1 => text += "1 finding\n",
        count => writeln!(text, "{count} findings")?,
    }
    print(&text)
}
