//! `lint`: what a spec allows that its author may not mean.

use anyhow::Result;
use policy_core::tools::Severity;
use policy_core::{Policy, tools};

use super::{Outcome, SpecFile};
use crate::local_io::input;
use crate::local_io::output::{self, Format};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    spec: SpecFile,

    /// Check joinUntil and rejoinUntil against this time [default: now]
    #[arg(long, value_name = "RFC3339")]
    now: Option<String>,

    /// Leave out findings of this code; repeat it for more
    #[arg(long, value_name = "CODE", value_parser = tools::LINT_CODES, hide_possible_values = true)]
    ignore: Vec<String>,

    /// Text, or one JSON array
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let policy = args.spec.source().parse(Policy::from_yaml)?;
    let mut findings = tools::lint(&policy, &input::time(args.now.as_deref())?);
    findings.retain(|finding| !args.ignore.iter().any(|code| code == finding.code));
    for note in findings.extract_if(.., |finding| finding.severity == Severity::Note) {
        tracing::info!("{}: {note}", note.code);
    }
    match args.output {
        Format::Json => output::print_json(&findings)?,
        Format::Text => output::print_findings(&findings)?,
    }
    Ok(if findings.is_empty() { Outcome::Success } else { Outcome::Failure })
}
