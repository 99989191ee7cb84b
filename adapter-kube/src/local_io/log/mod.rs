//! The log on standard error, and the progress line beneath it on a terminal.

pub mod csrs;
mod queue;
mod text;

use std::io::{self, Write};
use std::sync::LazyLock;

use indicatif::ProgressBar;
use tracing::{Level, Metadata};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::prelude::*;

pub use queue::{QUEUE, WhenFull};
use text::{Fields, Plain};

/// Draws only on a terminal, and only once it is given a message.
pub static PROGRESS: LazyLock<ProgressBar> = LazyLock::new(ProgressBar::new_spinner);

/// The target of the lines that matter least.
pub const ROUTINE: &str = concat!(env!("CARGO_CRATE_NAME"), "::routine");

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// Commands that only read files write as command-line tools do, with no `timestamps`.
pub fn start(format: Format, timestamps: bool) {
    let lines = tracing_subscriber::fmt::layer().with_target(false).with_writer(Line { is_routine: false });
    let lines = match format {
        Format::Text if timestamps => lines.fmt_fields(Fields).boxed(),
        Format::Text => lines.fmt_fields(Fields).event_format(Plain).boxed(),
        Format::Json => lines.json().flatten_event(true).boxed(),
    };
    // Libraries' own logs would hold the API server's text unescaped.
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::INFO);
    tracing_subscriber::registry().with(lines.with_filter(ours)).init();
}

struct Line {
    is_routine: bool,
}

impl MakeWriter<'_> for Line {
    type Writer = Self;

    fn make_writer(&self) -> Self {
        Self { is_routine: false }
    }

    fn make_writer_for(&self, event: &Metadata<'_>) -> Self {
        Self { is_routine: event.target() == ROUTINE }
    }
}

impl Write for Line {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        QUEUE.push(line, self.is_routine);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
