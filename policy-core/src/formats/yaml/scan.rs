//! A first look, event by event, through the very parser that serde_yaml runs on.
//!
//! serde_yaml holds a whole document in memory before its caller sees any of it, so deep and
//! explosive YAML is refused here. One parser has one grammar: what this cannot read, nor can it.

use std::cell::Cell;
use std::io;

use libyaml::{Encoding, Event, ParserBuilder};

use super::Error;
use super::limits::{DEPTH_LIMIT, EXPANDS, Limits, TOO_DEEP, TOO_MANY, VALUE_OVERHEAD};
use crate::collections::Map;
use crate::text::Shown;

/// Enforces the limits up to the end of the text, or to a syntax error, and tells which it was.
pub(super) fn is_well_formed(text: &str, limits: Limits) -> Result<bool, Error> {
    let read = Cell::new(0);
    let Ok(parser) = ParserBuilder::new(LineByLine { rest: text.as_bytes(), read: &read }) else {
        return Ok(false);
    };
    let mut tally = Tally { expanded: text.len(), ..Tally::default() };
    for event in parser.encoding(Encoding::Utf8).finish() {
        let Ok(event) = event else { return Ok(false) };
        // The parser has read at most one token further.
        let near = || read.get().saturating_sub(1);
        if !limits.binary
            && matches!(&event, Event::Scalar { tag: Some(tag), .. } if tag.ends_with(":binary"))
        {
            return Err(Error::whole("a key or value is hidden by !!binary; write it as plain text"));
        }
        match tally.add(event) {
            // After a name is used twice, serde_yaml resolves aliases to the wrong values.
            Err(anchor) => {
                let seen = text.as_bytes().get(..read.get()).unwrap_or_default();
                let at = memchr::memmem::rfind(seen, format!("&{anchor}").as_bytes()).unwrap_or_else(near);
                let cause = format!("the anchor &{} is defined twice; rename one", Shown(&anchor));
                return Err(Error::at(text, at, cause));
            }
            Ok(()) if tally.open.len() > DEPTH_LIMIT => return Err(Error::at(text, near(), TOO_DEEP)),
            Ok(()) if tally.expanded > limits.bytes => return Err(Error::at(text, near(), EXPANDS)),
            Ok(()) if tally.values > limits.values => return Err(Error::whole(TOO_MANY)),
            Ok(()) => {}
        }
    }
    Ok(true)
}

#[derive(Default)]
struct Tally {
    values: usize,
    /// The length of the text with its aliases and tags written out.
    expanded: usize,
    /// What the values so far would take to write out.
    size: usize,
    /// For each open collection: its anchor, and `size` when it began.
    open: Vec<(Option<String>, usize)>,
    /// The size of what each anchor names. One that is still open holds itself without end.
    anchors: Map<String, usize>,
}

impl Tally {
    /// The error is an anchor that is defined a second time.
    fn add(&mut self, event: Event) -> Result<(), String> {
        match event {
            Event::Scalar { anchor, tag, value, .. } => {
                self.begin(anchor, tag)?;
                self.size += value.len();
                self.end();
            }
            Event::SequenceStart { anchor, tag, .. } | Event::MappingStart { anchor, tag, .. } => {
                self.begin(anchor, tag)?;
            }
            Event::SequenceEnd | Event::MappingEnd => self.end(),
            Event::Alias { anchor } => {
                // serde_yaml stops at an alias that has no anchor.
                let copy = self.anchors.get(&anchor).copied().unwrap_or_default();
                self.size = self.size.saturating_add(copy);
                self.expanded = self.expanded.saturating_add(copy);
            }
            Event::DocumentEnd { .. } => self.anchors = Map::default(),
            _ => {}
        }
        Ok(())
    }

    fn begin(&mut self, anchor: Option<String>, tag: Option<String>) -> Result<(), String> {
        if let Some(name) = &anchor
            && self.anchors.insert(name.clone(), usize::MAX).is_some()
        {
            return Err(name.clone());
        }
        self.open.push((anchor, self.size));
        self.values += 1;
        self.size += VALUE_OVERHEAD;
        self.expanded += tag.map_or(0, |tag| tag.len());
        Ok(())
    }

    fn end(&mut self) {
        if let Some((Some(anchor), before)) = self.open.pop() {
            self.anchors.insert(anchor, self.size - before);
        }
    }
}

/// The parser's events have no place, so it is fed slowly enough to tell where it is.
struct LineByLine<'a> {
    rest: &'a [u8],
    read: &'a Cell<usize>,
}

impl io::Read for LineByLine<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let line = memchr::memchr(b'\n', self.rest.get(..buffer.len()).unwrap_or(self.rest));
        let length = line.map_or(buffer.len(), |end| end + 1);
        let count = self.rest.read(buffer.get_mut(..length).unwrap_or_default())?;
        self.read.set(self.read.get() + count);
        Ok(count)
    }
}
