//! `diff`: what an edit of the spec, or of the file around it, newly allows, for whoever reviews it.

use std::fmt::Write;
use std::path::PathBuf;

use anstyle::AnsiColor;
use anyhow::Result;
use policy_core::tools::{Change, File};

use super::Outcome;
use crate::local_io::input::{Source, log_warnings};
use crate::local_io::output::{self, Format};

#[derive(clap::Args)]
pub struct Args {
    /// The spec before the edit, or a file that holds it; - for standard input
    old: PathBuf,

    /// The spec after the edit
    new: PathBuf,

    /// Text, or one JSON array
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let read = |source: Source| source.parse(File::read).inspect(|file| log_warnings(&source, file.policy()));
    let changes = read(Source::new("OLD", &args.old))?.diff(&read(Source::new("NEW", &args.new))?);
    match args.output {
        Format::Json => output::print_json(&changes)?,
        Format::Text => output::print(&lines(&changes)?)?,
    }
    Ok(if changes.iter().any(Change::allows) { Outcome::Failure } else { Outcome::Success })
}

fn lines(changes: &[Change]) -> Result<String> {
    let mut text = String::new();
    for change in changes {
        let (word, colour) =
            if change.allows() { ("allows", AnsiColor::Yellow) } else { ("withdraws", AnsiColor::Green) };
        let colour = colour.on_default();
        writeln!(text, "{colour}{word:9}{colour:#}  {}: {}", change.path(), change.message())?;
    }
    if !changes.iter().any(Change::allows) {
        text += "nothing is newly allowed\n";
    }
    Ok(text)
}
