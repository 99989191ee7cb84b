//! `lint`: what a spec allows that its author may not mean.

use anyhow::Result;
use policy_core::Policy;

use super::SpecFile;
use crate::shared::input;
use crate::shared::output::{self, Finding, Format};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    spec: SpecFile,

    /// Check joinUntil and rejoinUntil against this time [default: now]
    #[arg(long, value_name = "RFC3339")]
    now: Option<String>,

    /// Leave out findings of this code; repeat it for more
    #[arg(long, value_name = "CODE")]
    ignore: Vec<String>,

    /// Text, or one JSON array
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

pub fn run(args: &Args) -> Result<bool> {
    let policy = args.spec.source().parse(Policy::from_yaml)?;
    let mut findings: Vec<_> =
        policy.lint(&input::time(args.now.as_deref())?).iter().map(Finding::from).collect();
    findings.retain(|finding| !args.ignore.contains(&finding.code));
    for note in policy.lint_notes().iter().filter(|note| !args.ignore.iter().any(|code| code == note.code()))
    {
        tracing::info!("{}: {note}", note.code());
    }
    match args.output {
        Format::Json => output::print_json(&findings)?,
        Format::Text => output::print_findings(&findings)?,
    }
    Ok(findings.is_empty())
}
