//! What the gate is told of the spec. These are annotations on the approver's Namespace.

use std::collections::BTreeMap;
use std::fmt;

use super::{decides_joins, is_needed};
use crate::Policy;

/// Kubernetes allows an object 256 KiB of annotations. The rest is left for other tools' own.
/// Source: `k8s.io/apimachinery/pkg/api/validation/objectmeta.go`.
const MAX_BAN_BYTES: usize = 250_000;

const BANNED: &str = "csr-approver/banned";
const BANNED_FIRST_LABELS: &str = "csr-approver/banned-first-labels";
const JOINS: &str = "csr-approver/joins";
const SPEC_VERSION: &str = "csr-approver/spec-version";
const NOBODY: &str = " ";

/// The gate's parameters. By default they ban nobody, and leave joins open.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameters {
    /// In both lists, each name has a space on both sides.
    pub(super) names: String,
    pub(super) first_labels: String,
    pub(super) gates_joins: bool,
    /// The resourceVersion of the ConfigMap that they were made from.
    pub(super) spec_version: Option<String>,
}

impl Default for Parameters {
    fn default() -> Self {
        Self::read(&BTreeMap::new())
    }
}

/// The names under `banned` do not fit in the parameters. It holds their size in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TooManyBans(usize);

impl fmt::Display for TooManyBans {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the names under banned take {} bytes, and the gate's limit is {MAX_BAN_BYTES}; remove those whose certificates have all expired",
            self.0
        )
    }
}

impl std::error::Error for TooManyBans {}

/// Whether the spec's bans fit in the parameters.
pub fn check_size(Policy { spec }: &Policy) -> Result<(), TooManyBans> {
    let size = spec.banned.iter().map(|name| name.len() + 1).sum();
    if size > MAX_BAN_BYTES { Err(TooManyBans(size)) } else { Ok(()) }
}

impl Parameters {
    /// This spec's parameters, even if they are too large for the Namespace.
    pub fn of(policy @ Policy { spec }: &Policy) -> Self {
        let spaced =
            |names: Vec<&String>| names.into_iter().fold(NOBODY.to_owned(), |text, name| text + name + " ");
        let (first_labels, names) = spec.banned.iter().partition(|name| spec.bans_first_label(name));
        let (names, first_labels) = (spaced(names), spaced(first_labels));
        Self { names, first_labels, gates_joins: decides_joins(policy), spec_version: None }
    }

    /// Reads a Namespace's annotations as the policies do.
    pub fn read(annotations: &BTreeMap<String, String>) -> Self {
        let list = |key| annotations.get(key).map_or(NOBODY, String::as_str).to_owned();
        Self {
            names: list(BANNED),
            first_labels: list(BANNED_FIRST_LABELS),
            gates_joins: annotations.get(JOINS).is_some_and(|joins| joins == "gated"),
            spec_version: annotations.get(SPEC_VERSION).cloned(),
        }
    }

    /// Each annotation's key and value.
    pub fn annotations(&self) -> BTreeMap<String, String> {
        let joins = if self.gates_joins { "gated" } else { "open" };
        let all = [(BANNED, &*self.names), (BANNED_FIRST_LABELS, &self.first_labels), (JOINS, joins)];
        let version = self.spec_version.as_deref().map(|version| (SPEC_VERSION, version));
        all.into_iter().chain(version).map(|(key, value)| (key.into(), value.into())).collect()
    }

    /// Whether they ban nobody, and leave joins open.
    pub fn are_empty(&self) -> bool {
        self.enforce_the_same_as(&Self::default())
    }

    /// Whether an approver has written them since they were last wiped.
    pub fn have_a_version(&self) -> bool {
        self.spec_version.is_some()
    }

    pub(super) fn enforce_the_same_as(&self, other: &Self) -> bool {
        (&self.names, &self.first_labels, self.gates_joins)
            == (&other.names, &other.first_labels, other.gates_joins)
    }

    /// What to write over these for this version of the spec, if anything.
    ///
    /// While the spec needs the gate, each edit is written. That makes the write of a replica that
    /// has read an older spec conflict. A spec that needs no gate leaves the Namespace alone.
    pub fn update_for(&self, policy: &Policy, spec_version: &str) -> Option<Self> {
        let mut wanted = Self { spec_version: Some(spec_version.into()), ..Self::of(policy) };
        // The last bans that fitted stay, and the joins are gated all the same.
        if check_size(policy).is_err() {
            (wanted.names, wanted.first_labels) = (self.names.clone(), self.first_labels.clone());
        }
        let is_in_step = if is_needed(policy) { wanted == *self } else { self.are_empty() };
        (!is_in_step).then_some(wanted)
    }
}
