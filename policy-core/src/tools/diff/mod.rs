//! What an edit of the spec newly allows, and what it withdraws. Meaning is compared, not text.
//!
//! A [`Comparison`] finds what one spec allows and another does not. Run with the two specs swapped,
//! it finds what is withdrawn. Where it cannot tell, it reports the thing as allowed.

mod addresses;
mod admission;
mod install;
mod joining;
mod names;
mod settings;
mod unbinding;

use std::cell::OnceCell;
use std::fmt::Display;

use serde::Serialize;

pub use install::HARMLESS_VALUES;

use self::settings::Install;
use crate::collections::Set;
use crate::name::is_node_name;
use crate::spec::{Budget, Entry, Spec, SubjectKind, globs_overlap, matches};
use crate::text::{Shown, listed};
use crate::{Policy, SpecError};

/// One difference. It serialises as `{change, path, message}`, with `change` either `allows` or `withdraws`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Change {
    change: Direction,
    path: String,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Direction {
    Allows,
    Withdraws,
}

impl Change {
    /// Whether this is newly allowed, and not withdrawn.
    pub fn allows(&self) -> bool {
        self.change == Direction::Allows
    }

    /// The key in whichever of the two specs allows it, or `role` for a permission.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// What is allowed or withdrawn, safe to print.
    pub fn message(&self) -> &str {
        &self.message
    }
}

/// What `new` allows that `old` does not, and then what it withdraws. If it allows nothing, then
/// whatever the facts are, it approves no request that `old` does not, and the admission rule passes
/// no approval that it refused. The one exception is `superseded`, which depends on other requests.
pub fn diff(old: &Policy, new: &Policy) -> Vec<Change> {
    let (allowed, withdrawn) =
        (Comparison::find(Direction::Allows, old, new), Comparison::find(Direction::Withdraws, new, old));
    let unfinished =
        [&allowed, &withdrawn].into_iter().find(|half| half.budget.is_spent()).map(|half| Change {
            change: half.change,
            path: "patterns".into(),
            message: "possibly more: diff could not tell, because the specs need over 5 million comparisons"
                .into(),
        });
    allowed.found.into_iter().chain(unfinished).chain(withdrawn.found).collect()
}

/// A file that holds a spec, with all else that it says about the install.
pub struct File {
    policy: Policy,
    /// A bare spec has none.
    install: Option<Install>,
}

impl File {
    /// Refuses a file whose values may come from somewhere else.
    pub fn read(text: &str) -> Result<Self, SpecError> {
        let (policy, embedded) = Policy::from_yaml_with_text(text)?;
        Ok(Self { policy, install: embedded.map(|_| Install::read(text)).transpose()? })
    }

    /// Its spec.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// As [`diff`], and for the rest of the two files. A bare spec as `new` leaves the install as it is.
    pub fn diff(&self, new: &Self) -> Vec<Change> {
        let mut changes = diff(&self.policy, &new.policy);
        match (&self.install, &new.install) {
            (Some(old), Some(new)) => changes.extend(install::compare(old, new)),
            (None, Some(new)) if !new.is_only_a_config_map() => {
                changes.extend(install::compare(&Install::default(), new))
            }
            _ => {}
        }
        changes.sort_by_key(|change| !change.allows());
        changes
    }
}

/// Some nodes, and the entries that they have in the two specs.
#[derive(Clone, Copy)]
struct Pair<'a, 'n> {
    /// The one node, or else all that match the new entry's pattern.
    node: Option<&'n str>,
    old: Option<&'a Entry>,
    new: &'a Entry,
}

/// As [`Spec::entry`], which may try every pattern.
fn entry<'a>(spec: &'a Spec, node: &str, budget: &Budget) -> Option<&'a Entry> {
    if spec.keyed(node).is_none() && !budget.spend(spec.pattern_count()) {
        return None;
    }
    spec.entry(node)
}

/// The patterns that share a node with this one, the one that wins first.
fn overlapping<'a>(spec: &'a Spec, pattern: &str, budget: &Budget) -> Vec<&'a Entry> {
    spec.patterns().take_while(|_| budget.spend(1)).filter(|pool| globs_overlap(&pool.key, pattern)).collect()
}

struct Comparison<'a> {
    change: Direction,
    old: &'a Spec,
    new: &'a Spec,
    budget: Budget,
    inherited: joining::Inherited<'a>,
    freed_names: OnceCell<names::Freed<'a>>,
    freed_addresses: Vec<std::net::IpAddr>,
    found: Vec<Change>,
    seen: Set<(String, String)>,
}

impl<'a> Comparison<'a> {
    fn find(change: Direction, before: &'a Policy, after: &'a Policy) -> Self {
        let (old, new) = (&before.spec, &after.spec);
        let mut comparison = Self {
            change,
            old,
            new,
            budget: Budget::default(),
            inherited: joining::Inherited::new(old, new),
            freed_names: OnceCell::new(),
            freed_addresses: addresses::freed(old, new),
            found: Vec::new(),
            seen: Set::default(),
        };
        comparison.of_settings();
        let settings = std::mem::take(&mut comparison.found);
        let dropped = old.entries.iter().filter(|entry| new.keyed(&entry.key).is_none());
        for entry in new.entries.iter().chain(dropped) {
            comparison.of_node(&entry.key);
        }
        comparison.of_patterns();
        comparison.found.extend(settings);
        comparison.of_bound_credentials();
        comparison.of_admission();
        for signer in after.signers().filter(|signer| !before.signers().any(|had| had == *signer)) {
            comparison.add("role".into(), format!("approving for the signer {signer}"));
        }
        if after.needs_nodes() && !before.needs_nodes() {
            comparison.add("role".into(), "reading Nodes".into());
        }
        comparison
    }

    /// What many entries inherit is told once. What was found after the budget ran out is unreliable.
    fn add(&mut self, path: String, message: String) {
        if !self.budget.is_spent() && self.seen.insert((path.clone(), message.clone())) {
            self.found.push(Change { change: self.change, path, message });
        }
    }

    fn add_values(&mut self, pair: Pair, key: &str, what: &str, values: &[impl Display]) {
        if !values.is_empty() {
            let whom =
                pair.node.filter(|node| **node != *pair.new.key).map(|node| format!(" for node {node}"));
            self.add(
                self.new.path(pair.new, key),
                format!("{what} {}{}", listed(values), whom.unwrap_or_default()),
            );
        }
    }

    fn of_node(&mut self, node: &str) {
        if self.new.bans(node) {
            return;
        }
        if let Some(new) = entry(self.new, node, &self.budget) {
            self.compare(Pair { node: Some(node), old: entry(self.old, node, &self.budget), new });
        }
    }

    /// A pattern's nodes had the old patterns that overlap it, down to the first that covers it.
    fn of_patterns(&mut self) {
        let new = self.new;
        let mut outranking = Set::default();
        for pool in new.patterns().filter(|pool| is_node_name(&pool.key.replace('*', "x"))) {
            let mut is_covered = false;
            for earlier in overlapping(self.old, &pool.key, &self.budget) {
                // An old pattern that outranks this pool in the new spec too keeps its nodes.
                if !outranking.contains(&earlier.key) {
                    self.compare(Pair { node: None, old: Some(earlier), new: pool });
                }
                is_covered = matches(&earlier.key, &pool.key);
                if is_covered {
                    break;
                }
            }
            if !is_covered {
                self.compare(Pair { node: None, old: None, new: pool });
            }
            outranking.insert(&pool.key);
        }
    }

    fn compare(&mut self, pair: Pair<'a, '_>) {
        if self.budget.is_spent() {
            return;
        }
        let had = |agent: &&_| pair.old.is_some_and(|old| old.agents.contains(agent));
        let agents: Vec<_> =
            pair.new.agents.iter().filter(|agent| !had(agent)).map(|agent| agent.name).collect();
        let (names, addresses) = (self.names(pair), self.addresses(pair));
        if let Some(old) = pair.old {
            self.add_values(pair, ".names", "the names", &names);
            self.add_values(pair, ".ips", "the addresses", &addresses);
            self.add_values(pair, ".agents", "the agents", &agents);
            self.joining(pair, old);
            return self.admission_for(pair);
        }
        let who = pair
            .node
            .map_or_else(|| format!("any node that matches {}", pair.new.key), |node| format!("node {node}"));
        let agents = if agents.is_empty() { String::new() } else { format!("; agents {}", listed(agents)) };
        let message = format!(
            "{who}: names {}; addresses {}{agents}{}",
            listed(names),
            listed(addresses),
            self.ways_in(pair.new)
        );
        let path = self.new.path(pair.new, "");
        if pair.node.is_none() {
            self.add(path, message);
        } else if !self.budget.is_spent() {
            // Each node comes only once, and there may be very many.
            self.found.push(Change { change: self.change, path, message });
        }
    }

    fn of_settings(&mut self) {
        let (old, new) = (self.old, self.new);
        for name in &old.banned {
            let nodes = if old.bans_first_label(name) && !new.bans_first_label(name) {
                if !self.budget.spend(old.pattern_count()) {
                    break;
                }
                let entry = old
                    .matching_first_label(name)
                    .map(|entry| format!(", as in entry {}", Shown(&entry.key)));
                format!("each node whose first label is {name}{}", entry.unwrap_or_default())
            } else if new.bans(name) {
                continue;
            } else {
                format!("node {name}")
            };
            self.add(
                "banned".into(),
                format!("certificates, renewals and writes to the API server for {nodes}"),
            );
        }
        if new.renew && !old.renew {
            self.add("client.renew".into(), "renewals of client certificates".into());
        }
        if let Some(before) = old.max_expiration_seconds
            && new.max_expiration_seconds.is_none_or(|limit| limit > before)
        {
            self.add("maxExpirationSeconds".into(), format!("lifetimes over {before} seconds"));
        }
        let only_in = |one: &'a Spec, other: &Spec| {
            let others: Set<_> = other.ignore.all().collect();
            one.ignore.all().filter(|requester| !others.contains(requester)).collect::<Vec<_>>()
        };
        for (key, name) in only_in(new, old) {
            self.add(format!("ignore.{key}"), format!("anybody's approval of what {} asks for", Shown(name)));
        }
        // A user that is ignored cannot be a node, but a group could hold one.
        for (_, name) in only_in(old, new).into_iter().filter(|(key, _)| *key == SubjectKind::Group) {
            self.add(
                "ignore.groups".into(),
                format!("serving certificates for any node in the group {}", Shown(name)),
            );
        }
    }
}
