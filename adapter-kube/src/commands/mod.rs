//! One file for each subcommand.

pub mod certificates;
pub mod check;
pub mod cli;
pub mod diff;
pub mod doctor;
pub mod import;
pub mod lint;
pub mod manifests;
pub mod run;
pub mod token;
pub mod webhook;

use std::path::PathBuf;

use crate::local_io::input::Source;

/// How a command that ran to its end went.
#[derive(Clone, Copy)]
pub enum Outcome {
    Success,
    /// It has a finding, a rejection or a failed write to report.
    Failure,
}

#[derive(clap::Args)]
pub struct SpecFile {
    /// The spec, which is your list of nodes, or a file that holds it; - for standard input
    #[arg(long, value_name = "FILE")]
    spec: PathBuf,
}

impl SpecFile {
    fn source(&self) -> Source {
        Source::new("--spec", &self.spec)
    }
}
