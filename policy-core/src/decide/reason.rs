//! One reason: a code and the values at fault. Its prose is made only when somebody asks.

use std::borrow::Cow;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::net::IpAddr;
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use serde::ser::{Serialize, SerializeStruct, Serializer};

use crate::Code;
use crate::name::is_node_name;
use crate::text::{Cut, MAX_LISTED, Shown, listed};

/// Something that a request asked for, or that the spec allows. It displays escaped.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Value {
    /// A name, user, group, usage or part of a subject, as it was spelt: [escape](crate::escape) it before you print it.
    Text(Box<str>),
    /// An address.
    Ip(IpAddr),
    /// A range's first address, and the length of its prefix.
    Cidr(IpAddr, u8),
    /// Seconds, or a key's bits.
    Number(i64),
}

impl Value {
    pub(crate) fn text(text: impl AsRef<str>) -> Self {
        Self::Text(text.as_ref().into())
    }

    /// Enough of a list to show, and to tell that there is more.
    pub(crate) fn few(values: impl IntoIterator<Item = Self>) -> Arc<[Self]> {
        let few: &mut dyn Iterator<Item = Self> = &mut values.into_iter().take(MAX_LISTED + 1);
        Vec::from_iter(few).into()
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => Shown(text).fmt(f),
            Self::Ip(ip) => ip.fmt(f),
            Self::Cidr(ip, length) => write!(f, "{ip}/{length}"),
            Self::Number(number) => number.fmt(f),
        }
    }
}

/// One reason why a request is not approved. It displays as `code: message`.
#[derive(Clone, Debug)]
pub struct Reason {
    pub(crate) parts: Parts,
    message: OnceLock<String>,
}

/// What many reasons of one verdict have in common is shared between them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Parts {
    code: Code,
    node: Option<Arc<str>>,
    /// With the slots `{found}`, `{allowed}` and `{entry}`, and `{}` for each of `words`.
    wording: &'static str,
    found: Arc<[Value]>,
    allowed: Arc<[Value]>,
    entry: Option<Arc<str>>,
    words: Vec<Cow<'static, str>>,
    /// Only for a Node that is silent.
    pub rejoin: Option<Rejoin>,
}

/// When a silent Node may rejoin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Rejoin {
    From(SystemTime),
    NotByThisSpec,
}

impl Parts {
    pub fn found(&mut self, values: impl IntoIterator<Item = Value>) -> &mut Self {
        self.found = Value::few(values);
        self
    }

    pub fn allowed(&mut self, values: Arc<[Value]>) -> &mut Self {
        self.allowed = values;
        self
    }

    pub fn entry(&mut self, key: &Arc<str>) -> &mut Self {
        self.entry = Some(key.clone());
        self
    }

    /// Fills the next `{}`. The text must be printable already.
    pub fn word(&mut self, word: impl Into<Cow<'static, str>>) -> &mut Self {
        self.words.push(word.into());
        self
    }
}

/// The reasons so far, all about one node.
pub(crate) struct Reasons<'a> {
    node: Option<&'a str>,
    found: Vec<Reason>,
}

impl<'a> Reasons<'a> {
    pub fn about(node: Option<&'a str>) -> Self {
        Self { node, found: Vec::new() }
    }

    #[cold]
    pub fn add(&mut self, code: Code, wording: &'static str) -> &mut Parts {
        let node =
            self.found.first().map_or_else(|| self.node.map(Arc::from), |first| first.parts.node.clone());
        let (found, allowed, entry, words) = Default::default();
        let parts = Parts { code, node, wording, found, allowed, entry, words, rejoin: None };
        &mut self.found.push_mut(Reason { parts, message: OnceLock::new() }).parts
    }

    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    pub fn into_vec(self) -> Vec<Reason> {
        self.found
    }
}

impl Reason {
    /// What programs should match on.
    pub fn code(&self) -> Code {
        self.parts.code
    }

    /// What is at fault, such as the address that was asked for. A long list is cut short.
    pub fn found(&self) -> &[Value] {
        &self.parts.found
    }

    /// What would have passed in its place, where that can be listed. A long list is cut short.
    pub fn allowed(&self) -> &[Value] {
        &self.parts.allowed
    }

    /// The key of the entry that the message names, such as the one that an address is pinned to.
    pub fn entry(&self) -> Option<&str> {
        self.parts.entry.as_deref()
    }

    /// The offending value and what the spec allows. It is printable ASCII whatever the request
    /// held, and its wording may change between releases. It is made at the first call, and kept.
    pub fn message(&self) -> &str {
        self.message.get_or_init(|| self.parts.to_string())
    }
}

impl fmt::Display for Parts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(node) = &self.node {
            // This starts every reason, and what is no node's name is worth little room.
            write!(f, "{}: ", Cut(node, if is_node_name(node) { node.len() } else { 40 }))?;
        }
        let (mut rest, mut words) = (self.wording, self.words.iter());
        while let Some((before, (slot, after))) =
            rest.split_once('{').and_then(|(before, slot)| Some((before, slot.split_once('}')?)))
        {
            f.write_str(before)?;
            match slot {
                "found" => f.write_str(&listed(&*self.found)),
                "allowed" => f.write_str(&listed(&*self.allowed)),
                "entry" => Shown(self.entry.as_deref().unwrap_or_default()).fmt(f),
                _ => f.write_str(words.next().map_or("", |word| word)),
            }?;
            rest = after;
        }
        f.write_str(rest)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code(), self.parts)
    }
}

impl Serialize for Reason {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut reason = serializer.serialize_struct("Reason", 2)?;
        reason.serialize_field("code", &self.code())?;
        reason.serialize_field("message", &self.parts.to_string())?;
        reason.end()
    }
}

impl PartialEq for Reason {
    fn eq(&self, other: &Self) -> bool {
        self.parts == other.parts
    }
}

impl Eq for Reason {}

impl Hash for Reason {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.parts.hash(state);
    }
}
