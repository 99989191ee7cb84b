//! Finds, among many patterns, those that share a name with a given name or pattern.

use std::cell::Cell;

use super::pattern::globs_overlap;
use crate::common::collections::Map;

/// A bound on comparisons. Patterns that differ only between two stars cannot be indexed.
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

/// Globs that overlap have as many labels, and each pair of labels agrees as far as both are
/// literal, from the front and from the back. Each such end of a label is a column, kept sorted.
pub(crate) struct Globs<'a> {
    globs: Vec<&'a str>,
    by_labels: Map<usize, Vec<Column>>,
}

type Column = Vec<(Vec<u8>, usize)>;

impl<'a> Globs<'a> {
    pub fn new(globs: impl IntoIterator<Item = &'a str>) -> Self {
        let globs: Vec<_> = globs.into_iter().collect();
        let mut by_labels = Map::<_, Vec<Column>>::default();
        for (place, glob) in globs.iter().enumerate() {
            let columns = by_labels.entry(glob.split('.').count()).or_default();
            columns.resize_with(ends(glob).count(), Vec::new);
            columns.iter_mut().zip(ends(glob)).for_each(|(column, end)| column.push((end, place)));
        }
        by_labels.values_mut().flatten().for_each(|column| column.sort_unstable());
        Self { globs, by_labels }
    }

    /// The places of those that overlap `glob`, for as long as the budget lasts.
    pub fn overlapping(&self, glob: &str, budget: &Budget) -> impl Iterator<Item = usize> {
        let size = |runs: &Vec<&[_]>| runs.iter().map(|run| run.len()).sum::<usize>();
        let mut fewest = None;
        for (column, end) in
            self.by_labels.get(&glob.split('.').count()).into_iter().flatten().zip(ends(glob))
        {
            let runs = agreeing(column, &end);
            if fewest.as_ref().is_none_or(|fewest| size(&runs) < size(fewest)) {
                fewest = Some(runs);
            }
            if fewest.as_ref().is_some_and(|fewest| size(fewest) <= 4) {
                break;
            }
        }
        let candidates = fewest.into_iter().flatten().flatten().map(|&(_, place)| place);
        candidates
            .take_while(|_| budget.spend(1))
            .filter(move |&place| self.globs.get(place).is_some_and(|other| globs_overlap(other, glob)))
    }
}

/// Both ends of the first labels. A label with no star ends in a dot, so only its equal extends it.
fn ends(glob: &str) -> impl Iterator<Item = Vec<u8>> {
    let literal =
        |bytes: &mut dyn Iterator<Item = u8>| bytes.chain(*b".").take_while(|&b| b != b'*').collect();
    glob.split('.')
        .take(8)
        .flat_map(move |label| [literal(&mut label.bytes()), literal(&mut label.bytes().rev())])
}

/// The runs of a column whose ends are a start of `end`, or start with it.
fn agreeing<'c>(column: &'c Column, end: &[u8]) -> Vec<&'c [(Vec<u8>, usize)]> {
    let (mut runs, mut rest) = (Vec::new(), column.as_slice());
    for (place, byte) in end.iter().enumerate() {
        // All of `rest` agree with `end` up to here, and those that stop here sort first.
        let until =
            |limit: &dyn Fn(Option<&u8>) -> bool| rest.partition_point(|(other, _)| limit(other.get(place)));
        runs.extend(rest.get(..until(&|next| next.is_none())));
        rest =
            rest.get(until(&|next| next < Some(byte))..until(&|next| next <= Some(byte))).unwrap_or_default();
    }
    runs.push(rest);
    runs
}
