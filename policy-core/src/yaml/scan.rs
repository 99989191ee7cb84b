//! A first look by a streaming parser, for what serde_yaml would do badly.
//!
//! It holds a whole document in memory before its caller sees any of it, so oversized, deep and
//! explosive YAML is refused here. It also fails on some unquoted IPv6 addresses.

use std::net::Ipv6Addr;
use std::ops::Range;

use granit_parser::{Event, Parser, ScalarStyle};

use super::Error;
use crate::text::Shown;
use crate::{Map, Set};

pub(super) const SIZE_LIMIT: usize = 32 << 20;
pub(super) const DEPTH_LIMIT: usize = 32;

/// What each value adds to its own text when written out: a separator and some indentation.
pub(super) const VALUE_OVERHEAD: usize = 4;

pub(super) const TOO_DEEP: &str = "it is nested over the limit of 32 deep";
pub(super) const EXPANDS: &str = "its aliases expand past the limit of 32 MiB";

/// Enforces the limits, and gives the places of the addresses that need quotes.
pub(super) fn scan(text: &str, limit: usize) -> Result<Vec<Range<usize>>, Error> {
    if text.len() > limit {
        return Err(Error { line: None, cause: "it is over the limit of 32 MiB".into() });
    }
    let mut to_quote = Vec::new();
    let mut anchor_names = Set::default();
    let mut anchor_sizes = Map::default();
    // For each open collection: its anchor, and `size` when it began.
    let mut open = Vec::new();
    let (mut size, mut expanded) = (0, text.len());

    let options = granit_parser::options! { emit_anchor_events: true, strict_indentation: false };
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, span) = match event {
            Ok(event) => event,
            // The scanner looks ahead, and may meet its own nesting limit before we see ours.
            Err(error) if matches!(error.kind(), granit_parser::ErrorKind::RecursionLimitExceeded) => {
                return Err(Error { line: Some(error.marker().line()), cause: TOO_DEEP.into() });
            }
            // Syntax is for serde_yaml to judge. The tree builder keeps the same limits.
            Err(_) => break,
        };
        let refuse = |cause: &str| Err(Error { line: Some(span.start.line()), cause: cause.into() });
        match event {
            Event::DocumentEnd => anchor_names.clear(),
            // After a name is used twice, serde_yaml resolves aliases to the wrong values.
            Event::Anchor(_, name) if !anchor_names.insert(name.clone()) => {
                return refuse(&format!("the anchor &{} is defined twice; rename one", Shown(&name)));
            }
            Event::Scalar(value, style, anchor, _) => {
                if style == ScalarStyle::Plain && (value.starts_with(':') || value.ends_with(':')) {
                    to_quote.extend(span.byte_range().and_then(|place| address_at(text, place)));
                }
                size += value.len() + VALUE_OVERHEAD;
                if anchor != 0 {
                    anchor_sizes.insert(anchor, value.len() + VALUE_OVERHEAD);
                }
            }
            Event::SequenceStart(_, anchor, _) | Event::MappingStart(_, anchor, _) => {
                if open.len() == DEPTH_LIMIT {
                    return refuse(TOO_DEEP);
                }
                open.push((anchor, size));
                size += VALUE_OVERHEAD;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                if let Some((anchor @ 1.., before)) = open.pop() {
                    anchor_sizes.insert(anchor, size - before);
                }
            }
            Event::Alias(anchor) => {
                // An anchor with no size yet is still open, so it holds itself without end.
                let Some(copy) = anchor_sizes.get(&anchor).filter(|copy| expanded + *copy <= limit) else {
                    return refuse(EXPANDS);
                };
                size += copy;
                expanded += copy;
            }
            _ => {}
        }
    }
    Ok(to_quote)
}

/// In `[::1]` serde_yaml takes the first colon for syntax, and in `- fd00::` YAML itself the last.
fn address_at(text: &str, scalar: Range<usize>) -> Option<Range<usize>> {
    let is_address = |place: &Range<usize>| {
        let address = text.get(place.clone()).and_then(|value| value.split('/').next());
        address.is_some_and(|address| address.parse::<Ipv6Addr>().is_ok())
    };
    let with_colon = (text.as_bytes().get(scalar.end) == Some(&b':')).then(|| scalar.start..scalar.end + 1);
    Some(with_colon.unwrap_or(scalar)).filter(is_address)
}
