//! The log as text.

use std::fmt;

use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::field::RecordFields;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

/// `name="value"`. The default would escape combining marks, so that a search for a Hindi or Thai name fails.
pub struct Fields;

impl<'a> FormatFields<'a> for Fields {
    fn format_fields<R: RecordFields>(&self, mut line: Writer<'a>, fields: R) -> fmt::Result {
        let mut words = Words(Vec::new());
        fields.record(&mut words);
        line.write_str(&words.0.join(" "))
    }
}

struct Words(Vec<String>);

impl Visit for Words {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.push(format!("{field}=\"{}\"", escaped(value, &['"', '\\'])));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        let value = escaped(&format!("{value:?}"), &[]);
        self.0.push(if field.name() == "message" { value } else { format!("{field}={value}") });
    }
}

fn escaped(text: &str, also: &[char]) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || also.contains(&c) {
            escaped.extend(c.escape_debug());
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// A line with no time, as a command-line tool writes it.
pub struct Plain;

impl<S: Subscriber + for<'a> LookupSpan<'a>> FormatEvent<S, Fields> for Plain {
    fn format_event(
        &self,
        context: &FmtContext<'_, S, Fields>,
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
