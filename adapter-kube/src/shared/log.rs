//! The log on standard error, and the progress line beneath it on a terminal.

use std::fmt;
use std::io::{self, Write};
use std::sync::{LazyLock, OnceLock, mpsc};
use std::time::Duration;

use indicatif::ProgressBar;
use tracing::{Event, Level, Subscriber};
use tracing_appender::non_blocking::{NonBlocking, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::{DefaultFields, Writer};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

/// Draws only on a terminal, and only once it is given a message.
pub static PROGRESS: LazyLock<ProgressBar> = LazyLock::new(ProgressBar::new_spinner);

/// The target of the lines that matter least.
pub const ROUTINE: &str = concat!(env!("CARGO_CRATE_NAME"), "::routine");

static QUEUE: OnceLock<NonBlocking> = OnceLock::new();
const QUEUED_LINES: usize = 8192;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// Commands that only read files write as command-line tools do, with no `timestamps`.
pub fn start(format: Format, timestamps: bool) {
    let lines = tracing_subscriber::fmt::layer().with_target(false).with_writer(|| Stderr);
    let lines = match format {
        Format::Text if timestamps => lines.boxed(),
        Format::Text => lines.event_format(Plain).boxed(),
        Format::Json => lines.json().flatten_event(true).boxed(),
    };
    // Libraries' own logs would hold the API server's text unescaped.
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::INFO);
    tracing_subscriber::registry().with(lines.with_filter(ours)).init();
}

struct Plain;

impl<S: Subscriber + for<'a> LookupSpan<'a>> FormatEvent<S, DefaultFields> for Plain {
    fn format_event(
        &self,
        context: &FmtContext<'_, S, DefaultFields>,
        mut line: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        line.write_str(match *event.metadata().level() {
            Level::ERROR => "error: ",
            Level::WARN => "warning: ",
            _ => "note: ",
        })?;
        context.format_fields(line.by_ref(), event)?;
        writeln!(line)
    }
}

/// While this lives a thread writes the log, and lines that it cannot keep up with are lost, so
/// that a reader who has stopped reading stops no approval.
pub struct Queued(Option<WorkerGuard>);

impl Queued {
    pub fn start() -> Self {
        let (queue, guard) =
            NonBlockingBuilder::default().buffered_lines_limit(QUEUED_LINES).finish(io::stderr());
        QUEUE.get_or_init(|| queue);
        Self(Some(guard))
    }
}

impl Drop for Queued {
    /// The guard flushes, and may then complain on standard output, which may be the same full pipe.
    fn drop(&mut self) {
        let (done, flushed) = mpsc::channel::<()>();
        let guard = self.0.take();
        std::thread::spawn(move || drop((guard, done)));
        let _ = flushed.recv_timeout(Duration::from_secs(2));
    }
}

pub fn lines_lost() -> usize {
    QUEUE.get().map_or(0, |queue| queue.error_counter().dropped_lines())
}

struct Stderr;

impl Write for Stderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if let Some(queue) = QUEUE.get() {
            return queue.clone().write(line);
        }
        // A log whose reader has gone is no reason to stop approving.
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
