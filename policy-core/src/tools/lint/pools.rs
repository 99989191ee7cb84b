//! `overlapping-patterns`, `shared-template` and `pooled-addresses`.

use super::Report;
use crate::name::domain;
use crate::spec::{Budget, Entry, Finding, Globs, Severity, Spec, Template};
use crate::text::Shown;

/// Only a note, since machines with DHCP addresses cannot be listed in any other way.
pub(super) fn pooled_addresses(spec: &Spec) -> impl Iterator<Item = Finding> {
    spec.patterns().filter_map(|pool| {
        let net = pool.grants.nets.iter().find(|net| net.prefix_len() < net.max_prefix_len())?;
        let note = Finding::new(
            "pooled-addresses",
            spec.path(pool, ".ips"),
            format!("each of its nodes can get a serving certificate for another's address in {net}"),
            "if their addresses are fixed, give each node its own entry, as `import` does",
        );
        Some(Finding { severity: Severity::Note, ..note })
    })
}

pub(super) fn overlapping_patterns(spec: &Spec, budget: &Budget, report: &mut Report) {
    let pools: Vec<_> = spec.patterns().collect();
    let globs = Globs::new(pools.iter().map(|pool| &*pool.key));
    for (place, loser) in pools.iter().enumerate() {
        let winner = globs.overlapping(&loser.key, budget).find(|&other| other < place);
        if let Some(winner) = winner.and_then(|winner| pools.get(winner)) {
            report.add(
                "overlapping-patterns",
                loser,
                "",
                format_args!(
                    "some nodes match both this and {}, which is the entry that they get",
                    Shown(&winner.key)
                ),
                "rename a pool so that each node matches one pattern",
            );
        }
    }
}

/// A pattern's template, and the pattern of all the names that it makes.
pub(super) struct Made<'a> {
    pool: &'a Entry,
    template: &'a Template,
    glob: String,
}

pub(super) fn made_names<'a>(spec: &'a Spec, budget: &Budget) -> Vec<Made<'a>> {
    const MAX: usize = 100_000;
    let made = |pool: &'a Entry| {
        pool.grants.templates.iter().map(move |template| Made {
            pool,
            template,
            glob: template.expand(&pool.key),
        })
    };
    let mut all = spec.patterns().flat_map(made);
    let taken = all.by_ref().take(MAX).collect();
    if all.next().is_some() {
        budget.spend(usize::MAX);
    }
    taken
}

/// The names that patterns' templates make.
pub(super) struct Pools<'a> {
    spec: &'a Spec,
    made: &'a [Made<'a>],
    globs: Globs<'a>,
    budget: &'a Budget,
}

impl<'a> Pools<'a> {
    pub fn new(spec: &'a Spec, made: &'a [Made], budget: &'a Budget) -> Self {
        Self { spec, made, globs: Globs::new(made.iter().map(|made| made.glob.as_str())), budget }
    }

    /// A pattern of which some node is granted this name.
    pub fn granting(&self, name: &str) -> Option<&'a Entry> {
        self.globs.overlapping(name, self.budget).find_map(|place| {
            let Made { pool, template, .. } = self.made.get(place)?;
            let node = template.source(&pool.key, name)?;
            // Finding a node's entry may try every pattern.
            self.budget.spend(self.made.len());
            self.spec.entry(&node).filter(|e| e.id == pool.id && self.spec.name_is_unpinned(e, name).is_ok())
        })
    }

    pub fn colliding_templates(&self, report: &mut Report) {
        const REMEDY: &str = "use {node}, with a prefix or domain that no other template can produce";
        for (place, made @ Made { pool, template, glob }) in self.made.iter().enumerate() {
            if !template.keeps_whole_name() && domain(&pool.key).contains('*') {
                let message = format_args!(
                    "{template} gives nodes that differ only after their first dot the same name"
                );
                report.add("shared-template", pool, ".names", message, REMEDY);
            }
            let earlier = self.globs.overlapping(glob, self.budget).filter(|&other| other < place);
            if let Some(other) =
                earlier.filter_map(|other| self.made.get(other)).find(|other| !other.is_like(made))
            {
                let (theirs, key) = (other.template, Shown(&other.pool.key));
                let message =
                    format_args!("{template} can give a node the name that {theirs} gives a node of {key}");
                report.add("shared-template", pool, ".names", message, REMEDY);
            }
        }
    }
}

impl Made<'_> {
    /// Two spellings of one function of the node give a name only to the one node that it is made from.
    fn is_like(&self, other: &Self) -> bool {
        let alike = self.template == other.template
            || (self.template.expand(&other.pool.key) == other.glob
                && other.template.expand(&self.pool.key) == self.glob);
        alike && (self.template.keeps_whole_name() || domain(&self.pool.key) == domain(&other.pool.key))
    }
}
