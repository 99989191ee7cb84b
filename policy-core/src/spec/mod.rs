//! The admin's list of nodes: read, validated and indexed.

mod bound;
mod credentials;
mod entry;
mod error;
mod fields;
mod finding;
mod globs;
mod grant;
mod hidden;
pub(crate) mod holders;
mod ignored;
mod joining;
mod locate;
mod pattern;
mod pattern_index;
mod read;

use std::cmp::Reverse;
use std::net::IpAddr;
use std::sync::Arc;

pub(crate) use credentials::{Credentials, Names, SubjectKind, filled, is_template};
pub(crate) use entry::{Entry, Grants};
pub use error::SpecError;
pub use finding::{Finding, Severity};
pub(crate) use globs::{Budget, Globs};
pub(crate) use grant::Refusal;
pub(crate) use joining::{Bootstrap, Deadline, Silence, Window};
pub(crate) use locate::load;
pub(crate) use pattern::{HOST, NODE, Template, globs_overlap, matches, source};
pub(crate) use pattern_index::PatternIndex;
pub(crate) use read::{API_VERSION, OTHER_APPROVERS, is_node_key};

use crate::collections::{Map, sorted_set};
use crate::identity::Identity;
use crate::name::{address, host, is_node_name, normalise};
use crate::text::Shown;

#[derive(Clone, Debug, Default)]
pub(crate) struct Spec {
    pub full_form: bool,
    /// In the order written. An entry's `id` is its place here.
    pub entries: Vec<Entry>,
    pub reserved: Grants,
    /// Normalised node names, sorted.
    pub banned: Vec<String>,
    /// Those of them that have no dot and no entry. Each also bans the nodes whose first label it is.
    pub banned_labels: Vec<String>,
    pub renew: bool,
    pub bootstrap: Option<Bootstrap>,
    /// Under `--rejoin`, who may bring back a node that has no credential.
    pub fallback_credentials: Option<Credentials>,

    pub ignore: Credentials,
    pub max_expiration_seconds: Option<i64>,
    pub warnings: Vec<Finding>,
    /// Aliases can repeat one mistake a million times.
    unlisted_warnings: usize,

    /// The agents that any entry lists.
    pub agents: Vec<&'static Identity>,
    /// Every credential that may bootstrap some node.
    pub joiners: Credentials,
    pub has_entry_credentials: bool,
    /// Each bootstrap user that only one exact entry lists, and that entry.
    own_users: Map<Box<str>, usize>,
    /// Every entry, by its key.
    keys: Map<Arc<str>, usize>,
    /// For each first label of a key with a dot, the first entry that has it.
    first_labels: Map<Box<str>, usize>,
    /// The pattern entries, the one that wins first.
    patterns: Vec<usize>,
    /// For each literal name, the first entry that has it.
    pinned_names: Map<Box<str>, usize>,
    /// For each single address, the first and last entry that has it.
    pinned_ips: Map<IpAddr, [usize; 2]>,
}

impl Spec {
    /// The entry for a node whose name is taken exactly as the request spells it.
    pub fn entry(&self, node: &str) -> Option<&Entry> {
        if !is_node_name(node) {
            return None;
        }
        self.keyed(node).or_else(|| self.patterns().find(|entry| pattern::matches(&entry.key, node)))
    }

    pub fn bans(&self, node: &str) -> bool {
        let node = normalise(node);
        is_listed(&self.banned, &node) || self.bans_first_label(host(&node))
    }

    pub fn bans_first_label(&self, label: &str) -> bool {
        is_listed(&self.banned_labels, label)
    }

    /// The first entry that has a node with this first label.
    pub fn matching_first_label(&self, label: &str) -> Option<&Entry> {
        let by_pattern = || self.patterns().find(|pool| pattern::matches(host(&pool.key), label));
        self.with_first_label(label).or_else(by_pattern)
    }

    pub fn keyed(&self, key: &str) -> Option<&Entry> {
        self.entries.get(*self.keys.get(key)?)
    }

    pub fn with_first_label(&self, label: &str) -> Option<&Entry> {
        self.entries.get(*self.first_labels.get(label)?)
    }

    pub fn patterns(&self) -> impl Iterator<Item = &Entry> {
        self.patterns.iter().filter_map(|&id| self.entries.get(id))
    }

    pub fn pattern_count(&self) -> usize {
        self.patterns.len()
    }

    pub fn pinned_ips(&self) -> impl Iterator<Item = IpAddr> {
        self.pinned_ips.keys().copied()
    }

    /// The path of an entry's key, followed by `rest`.
    pub fn path(&self, entry: &Entry, rest: &str) -> String {
        format!("{}{}{rest}", if self.full_form { "nodes." } else { "" }, Shown(&entry.key))
    }

    fn index(&mut self) {
        let literal = |entry: &Entry| entry.key.bytes().filter(|&b| b != b'*').count();
        let patterns = self.entries.iter().filter(|entry| entry.is_pattern());
        let ranked =
            sorted_set(patterns.map(|entry| (Reverse(literal(entry)), &entry.key, entry.id)).collect());
        self.patterns = ranked.into_iter().map(|(.., id)| id).collect();
        let patterns = PatternIndex::new(self.patterns().map(|pool| &*pool.key));
        let is_short =
            |name: &&String| !name.contains('.') && self.keyed(name).is_none() && !patterns.matches(name);
        self.banned_labels = self.banned.iter().filter(is_short).cloned().collect();

        self.pinned_names.reserve(self.entries.iter().map(|e| e.grants.names.len()).sum());
        self.pinned_ips.reserve(self.entries.iter().map(|e| e.grants.ips.len()).sum());
        for entry in &self.entries {
            if let Some((label, _)) = entry.key.split_once('.') {
                self.first_labels.entry(label.into()).or_insert(entry.id);
            }
            for name in &entry.grants.names {
                self.pinned_names.entry(name.clone()).or_insert(entry.id);
            }
            let single = entry.grants.nets.iter().filter(|net| net.prefix_len() == net.max_prefix_len());
            let ips = entry.grants.ips.iter().copied().chain(single.map(|net| net.addr()));
            for ip in ips.chain(address(&entry.key)) {
                let [_, last] = self.pinned_ips.entry(ip).or_insert([entry.id; 2]);
                *last = entry.id;
            }
            for agent in &entry.agents {
                if !self.agents.contains(agent) {
                    self.agents.push(agent);
                }
            }
        }
    }
}

fn is_listed(sorted: &[String], name: &str) -> bool {
    sorted.binary_search_by(|listed| listed.as_str().cmp(name)).is_ok()
}
