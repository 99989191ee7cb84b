//! YAML as a tree of text. This is the only module that knows serde_yaml.
//!
//! Every scalar keeps its spelling, so that a node called `007` or `1e3` is not renamed.

mod scan;
mod tree;

use std::borrow::Cow;
use std::cell::OnceCell;

use serde::{Serialize, Serializer};

use scan::SIZE_LIMIT;

pub(crate) enum Yaml<'a> {
    Null,
    Text(Cow<'a, str>),
    List(Vec<Yaml<'a>>),
    /// In the order written, duplicates included, and then what merge keys bring.
    Map(Vec<(Cow<'a, str>, Yaml<'a>)>),
}

pub(crate) struct Error {
    pub line: Option<usize>,
    pub cause: String,
}

/// Text that is within the limits, and ready to be parsed.
pub(crate) struct Scanned<'a>(Cow<'a, str>);

impl<'a> Scanned<'a> {
    /// Checks a spec, and puts quotes around the IPv6 addresses that need them.
    pub fn spec(text: &'a str) -> Result<Self, Error> {
        let places = scan::scan(text, SIZE_LIMIT)?;
        if places.is_empty() {
            return Ok(Self(text.into()));
        }
        let cuts = places.into_iter().flat_map(|place| [place.start, place.end]).chain([text.len()]);
        let mut start = 0;
        let pieces = cuts.map(|end| text.get(std::mem::replace(&mut start, end)..end).unwrap_or_default());
        Ok(Self(pieces.collect::<Vec<_>>().join("'").into()))
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    pub fn documents(&self) -> Result<Vec<Yaml<'_>>, Error> {
        tree::build(&self.0, SIZE_LIMIT)
    }
}

/// Reads a file of objects, which may be larger than any spec.
pub(crate) fn parse_objects(text: &str) -> Result<Vec<Yaml<'_>>, Error> {
    let limit = text.len().saturating_add(SIZE_LIMIT);
    scan::scan(text, limit)?;
    tree::build(text, limit)
}

impl<'a> Yaml<'a> {
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.pairs().iter().find(|(k, _)| k == key).map(|(_, value)| value)
    }

    /// Follows keys down from here.
    pub fn at(&self, keys: &[&str]) -> Option<&Self> {
        keys.iter().try_fold(self, |yaml, key| yaml.get(key))
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn pairs(&self) -> &[(Cow<'a, str>, Self)] {
        match self {
            Self::Map(pairs) => pairs,
            _ => &[],
        }
    }

    /// A list's items. Null is an empty list, and anything else a list of one.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::Null => &[],
            Self::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// JSON in which every scalar is a string.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}

impl Serialize for Yaml<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_none(),
            Self::Text(text) => serializer.serialize_str(text),
            Self::List(items) => serializer.collect_seq(items),
            Self::Map(pairs) => serializer.collect_map(pairs.iter().map(|(k, v)| (k, v))),
        }
    }
}

/// Finds the line of a scalar from where it lies in the source, since most scalars are borrowed.
pub(crate) struct Lines<'a> {
    source: &'a str,
    /// The number of lines before the source, in the file that holds it.
    skipped: usize,
    breaks: OnceCell<Vec<usize>>,
}

impl<'a> Lines<'a> {
    pub fn new(source: &'a str, skipped: usize) -> Self {
        Self { source, skipped, breaks: OnceCell::new() }
    }

    pub fn of(&self, scalar: &str) -> Option<usize> {
        let offset = scalar.as_ptr().addr().checked_sub(self.source.as_ptr().addr())?;
        let breaks = self.breaks.get_or_init(|| memchr::memchr_iter(b'\n', self.source.as_bytes()).collect());
        (offset < self.source.len()).then(|| self.skipped + 1 + breaks.partition_point(|&at| at < offset))
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.line {
            Some(line) => write!(f, "line {line}: {}", self.cause),
            None => f.write_str(&self.cause),
        }
    }
}
