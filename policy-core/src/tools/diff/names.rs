//! The DNS names that nodes gain.

use super::{Comparison, Pair};
use crate::collections::{Set, sorted_set};
use crate::name::domain;
use crate::spec::{Entry, Globs, Spec, Template};

/// What the old spec kept from every template, and the new one does not.
pub(super) struct Freed<'a> {
    names: Vec<&'a str>,
    index: Globs<'a>,
}

fn freed<'a>(old: &'a Spec, new: &Spec) -> Freed<'a> {
    let anybody = Entry { id: usize::MAX, ..Entry::default() };
    let of_entries = old
        .entries
        .iter()
        .flat_map(|entry| entry.grants.names.iter().map(|name| &**name).chain([&*entry.key]));
    let pinned = of_entries.chain(old.reserved.names.iter().map(|name| &**name));
    let is_freed = |name: &&str| !name.contains('*') && new.name_is_unpinned(&anybody, name).is_ok();
    let mut seen = Set::default();
    let names: Vec<_> = pinned.filter(is_freed).filter(|&name| seen.insert(name)).collect();
    Freed { index: Globs::new(names.iter().copied()), names }
}

impl Comparison<'_> {
    pub(super) fn names(&mut self, pair: Pair) -> Vec<String> {
        let literal = pair.new.grants.names.iter().map(|name| name.to_string());
        let Some(node) = pair.node else {
            let mut gained: Vec<_> =
                literal.filter(|name| !pair.old.is_some_and(|old| old.grants.has_name(name))).collect();
            pair.new
                .grants
                .templates
                .iter()
                .for_each(|template| self.of_template(template, pair, &mut gained));
            return gained;
        };
        let made = pair.new.grants.templates.iter().map(|template| template.expand(node));
        let granted = literal.chain(made.filter(|name| self.new.name_is_unpinned(pair.new, name).is_ok()));
        let had = |name: &str| {
            pair.old.is_some_and(|old| {
                self.budget.spend(old.grants.templates.len()) && self.old.grant_name(old, node, name).is_ok()
            })
        };
        sorted_set(granted.filter(|name| !had(name)).collect())
    }

    fn of_template(&mut self, template: &Template, pair: Pair, gained: &mut Vec<String>) {
        let pattern = &*pair.new.key;
        // In a pattern with no dot, {node} and {host} are one.
        let is_the_same = |had: &Template| {
            had == template || (!pattern.contains('.') && had.expand("*") == template.expand("*"))
        };
        if !pair.old.is_some_and(|old| {
            self.budget.spend(old.grants.templates.len()) && old.grants.templates.iter().any(is_the_same)
        }) {
            return gained.push(template.to_string());
        }
        let freed = self.freed_names.get_or_init(|| freed(self.old, self.new));
        let glob = template.expand(pattern);
        let places = freed.index.overlapping(&glob, &self.budget);
        for name in sorted_set(places.filter_map(|place| freed.names.get(place).copied()).collect()) {
            if domain(pattern).contains('*') {
                gained.push(name.into());
            } else if let Some(node) = template.source(pattern, name) {
                // Only this one node can be given it.
                self.of_node(&node);
            }
        }
    }
}
