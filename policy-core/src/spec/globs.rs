//! Finds, among names and patterns, those that share a name with a given name or pattern.

use std::cell::Cell;

use super::pattern::globs_overlap;
use crate::collections::Map;

/// A bound on comparisons, since patterns are compared in pairs.
pub(crate) struct Budget(Cell<usize>);

impl Default for Budget {
    fn default() -> Self {
        Self(Cell::new(5_000_000))
    }
}

impl Budget {
    /// Tells whether there was that much left.
    pub fn spend(&self, steps: usize) -> bool {
        self.0.set(self.0.get().saturating_sub(steps));
        !self.is_spent()
    }

    pub fn is_spent(&self) -> bool {
        self.0.get() == 0
    }
}

pub(crate) struct Globs<'a> {
    all: Vec<&'a str>,
    /// The places of those that have a star.
    patterns: Vec<usize>,
    /// The places of the others.
    names: Map<&'a str, Vec<usize>>,
}

impl<'a> Globs<'a> {
    pub fn new(globs: impl IntoIterator<Item = &'a str>) -> Self {
        let mut index =
            Self { all: globs.into_iter().collect(), patterns: Vec::new(), names: Map::default() };
        for (place, glob) in index.all.iter().enumerate() {
            if glob.contains('*') {
                index.patterns.push(place);
            } else {
                index.names.entry(glob).or_default().push(place);
            }
        }
        index
    }

    /// The places of those that overlap `glob`, for as long as the budget lasts.
    pub fn overlapping(&self, glob: &str, budget: &Budget) -> impl Iterator<Item = usize> {
        let candidates: Box<dyn Iterator<Item = usize>> = if glob.contains('*') {
            Box::new(0..self.all.len())
        } else {
            Box::new(self.names.get(glob).into_iter().flatten().chain(&self.patterns).copied())
        };
        candidates
            .take_while(|_| budget.spend(1))
            .filter(move |&place| self.all.get(place).is_some_and(|other| globs_overlap(other, glob)))
    }
}
