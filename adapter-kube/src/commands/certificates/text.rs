//! The answer for people, in 120 columns.

use std::fmt::Write;
use std::time::SystemTime;

use anyhow::Result;
use policy_core::record::{Holding, KEPT_FOR, Question, Record, RecordedCertificate};
use policy_core::text::timestamp;
use policy_core::{Kind, escape};

use super::{Found, Row, as_json};
use crate::local_io::output::{self, span};

const COLUMNS: usize = 120;

pub fn answer(question: &Question, rows: &[Row], now: SystemTime) -> String {
    let kind = |it: &RecordedCertificate| it.kind.map_or("-", |kind| Kind::from(kind).as_str()).to_owned();
    if rows.is_empty() {
        "The record has no such certificate.\n".into()
    } else if question.serial.is_some() {
        rows.iter().copied().map(details).collect::<Vec<_>>().join("\n")
    } else if question.since.is_some() {
        table(["KIND", "FROM", "UNTIL", "SERIAL", "APPROVED BY", "SPEC"], rows, |it| {
            let [from, until] =
                [&it.not_before, &it.not_after].map(|time| format!("{:.10}", timestamp(time.get())));
            let [by, spec] = [&it.approved_by, &it.spec_sha256]
                .map(|text| format!("{:.22}", text.as_deref().unwrap_or("-")));
            [kind(it), from, until, it.serial.clone(), by, spec]
        })
    } else {
        table(["KIND", "EXPIRES", "IN", "SERIAL", "ISSUER"], rows, |it| {
            let left = it.not_after.get().duration_since(now).map_or("expired".into(), span);
            let issuer = it
                .issuer
                .rsplit_once("keyid:")
                .map_or(format!("{:.20}", it.issuer), |(_, id)| format!("{id:.8}"));
            [kind(it), timestamp(it.not_after.get()), left, it.serial.clone(), issuer]
        })
    }
}

fn details(row: Row) -> String {
    let fields = as_json(row);
    let fields = fields.as_object().into_iter().flatten();
    fields.map(|(name, value)| format!("{name:12} {}\n", escape(value.as_str().unwrap_or("-")))).collect()
}

/// A name that is too long for the first column gets a line of its own.
fn table<const N: usize>(
    heading: [&str; N],
    rows: &[Row],
    cells: impl Fn(&RecordedCertificate) -> [String; N],
) -> String {
    let mut all = vec![heading.map(String::from)];
    all.extend(rows.iter().map(|(_, certificate)| cells(certificate).map(|cell| escape(&cell))));
    let lines = output::aligned(&all);
    let room = COLUMNS.saturating_sub(1 + lines.iter().skip(1).map(String::len).max().unwrap_or(0));
    let names: Vec<_> =
        ["NODE".into()].into_iter().chain(rows.iter().map(|(node, _)| escape(node))).collect();
    let width = names.iter().map(String::len).filter(|&length| length <= room).max().unwrap_or(0);
    let (mut text, mut above) = (String::new(), "");
    for (name, line) in names.iter().zip(lines) {
        if name.len() > width && name != above {
            text += &format!("{name}\n");
        }
        text += &format!("{:width$}  {line}", if name.len() > width { "" } else { name });
        above = name;
    }
    text
}

pub fn left_out(record: &Record) -> Option<String> {
    let (node, left_out) = (escape(record.node()), record.left_out()?);
    let until = timestamp(left_out.until.get());
    Some(format!(
        "{node} got about {} more certificates, which are only in the log. None expires after {until}.",
        left_out.count
    ))
}

/// What the table cannot show. `holding` is that of the one node that was asked for.
pub fn limits(found: &Found, holding: Option<Holding>) -> Result<String> {
    const MAX_NAMED: usize = 20;
    let mut text = String::from("\n");
    if let Some(holding) = holding {
        writeln!(text, "For a ban: {}.", output::holding(holding))?;
    }
    text.extend(found.records.iter().filter_map(|(record, _)| Some(left_out(record)? + "\n")));
    let unrecorded = found.unrecorded();
    if !unrecorded.is_empty() {
        writeln!(
            text,
            "These Nodes have no valid certificate in the record, so theirs may be older than it:"
        )?;
        unrecorded.iter().take(MAX_NAMED).try_for_each(|node| writeln!(text, "  {node}"))?;
        if unrecorded.len() > MAX_NAMED {
            writeln!(text, "  and more; -o json has them all")?;
        }
    }
    if found.unreadable > 0 {
        writeln!(text, "{} records could not be read, so this answer is incomplete.", found.unreadable)?;
    }
    let Some(began) = found.began else {
        return Ok(text + "No approver has recorded anything yet. A dry run records nothing.\n");
    };
    let whose =
        if holding.is_some() && !found.records.is_empty() { "This node's record" } else { "The record" };
    writeln!(
        text,
        "{whose} began at {}, and keeps a certificate for {} after its issue.",
        timestamp(began),
        span(KEPT_FOR)
    )?;
    Ok(
        text + "It may lack some if the approver was down for over an hour, a record was deleted, or etcd was restored.\n"
    )
}
