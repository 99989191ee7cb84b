//! YAML as a tree of text. This is the only module that knows serde_yaml.
//!
//! Every scalar keeps its spelling, so that a node called `007` or `1e3` is not renamed.

mod ipv6;
mod limits;
mod scan;
mod tree;

use std::borrow::Cow;
use std::cell::OnceCell;

use serde::{Serialize, Serializer};

use limits::Limits;

pub(crate) enum Yaml<'a> {
    Null,
    Text(Cow<'a, str>),
    List(Vec<Yaml<'a>>),
    /// In the order written, duplicates included. After [`Yaml::merge`], what merge keys bring comes last.
    Map(Vec<(Cow<'a, str>, Yaml<'a>)>),
}

pub(crate) struct Error {
    pub line: Option<usize>,
    pub cause: String,
}

impl Error {
    fn whole(cause: &str) -> Self {
        Self { line: None, cause: cause.into() }
    }

    /// Lines are counted as editors count them, by line feeds alone.
    fn at(text: &str, offset: usize, cause: impl Into<String>) -> Self {
        let line = 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        Self { line: Some(line), cause: cause.into() }
    }
}

/// A spec's text, ready to be parsed.
pub(crate) struct Source<'a> {
    pub text: Cow<'a, str>,
    /// What masking has added to its length.
    masks: usize,
}

impl<'a> Source<'a> {
    pub fn spec(typed: &'a str) -> Result<Self, Error> {
        Limits::SPEC.check(typed)?;
        let text = ipv6::mask(typed);
        Ok(Self { masks: text.len() - typed.len(), text })
    }

    /// Their merge keys are left in place.
    pub fn documents(&self) -> Result<Vec<Yaml<'_>>, Error> {
        let limits = Limits { bytes: Limits::SPEC.bytes + self.masks, ..Limits::SPEC };
        parse(&self.text, limits, self.masks > 0)
    }
}

pub(crate) fn parse_objects(text: &str) -> Result<Vec<Yaml<'_>>, Error> {
    let limits = Limits::of_objects(text);
    limits.check(text)?;
    let mut documents = parse(text, limits, false)?;
    documents.iter_mut().try_for_each(Yaml::merge)?;
    Ok(documents)
}

fn parse(text: &str, limits: Limits, masked: bool) -> Result<Vec<Yaml<'_>>, Error> {
    let well_formed = scan::is_well_formed(text, limits)?;
    // serde_yaml has the words for a syntax error. Whatever it says, unscanned text is never used.
    let documents = tree::build(text, limits.bytes, masked)?;
    if well_formed { Ok(documents) } else { Err(Error::whole("it is not usable YAML")) }
}

impl<'a> Yaml<'a> {
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.pairs().iter().find(|(k, _)| k == key).map(|(_, value)| value)
    }

    /// Each pair with this key, be it a duplicate or behind a merge key.
    pub fn each(&self, wanted: &str) -> Vec<(&str, &Self)> {
        let mut found = Vec::new();
        for (key, value) in self.pairs() {
            if key == wanted {
                found.push((&**key, value));
            } else if key == "<<" {
                found.extend(value.items().iter().flat_map(|brought| brought.each(wanted)));
            }
        }
        found
    }

    pub fn merge(&mut self) -> Result<(), Error> {
        tree::merge(self)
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
