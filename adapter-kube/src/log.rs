//! The log on standard error, and the progress line beneath it on a terminal.

use std::io::{self, Write};
use std::sync::LazyLock;

use indicatif::ProgressBar;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// Draws only on a terminal, and only once it is given a message.
pub static PROGRESS: LazyLock<ProgressBar> = LazyLock::new(ProgressBar::new_spinner);

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

pub fn start(format: Format) {
    let lines = tracing_subscriber::fmt::layer().with_target(false).with_writer(|| Stderr);
    let lines = match format {
        Format::Text => lines.boxed(),
        Format::Json => lines.json().flatten_event(true).boxed(),
    };
    // Libraries' own logs would hold the API server's text unescaped.
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::INFO);
    tracing_subscriber::registry().with(lines.with_filter(ours)).init();
}

struct Stderr;

impl Write for Stderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        // A log that nobody reads any more is no reason to stop approving.
        let write = || drop(io::stderr().write_all(line));
        if PROGRESS.message().is_empty() {
            write()
        } else {
            PROGRESS.suspend(write)
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
