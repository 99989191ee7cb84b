//! Each node's requests in order of time, searchable for the next one that has another key.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;
use std::time::SystemTime;

use super::joins::JoinId;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position {
    pub node: Arc<str>,
    pub time: SystemTime,
    pub id: JoinId,
}

#[derive(Debug, Default)]
pub(super) struct Timeline {
    keys: BTreeMap<Position, Arc<[u8]>>,
    /// The positions whose key differs from the one before. A search skips a flood with one key by these.
    run_starts: BTreeSet<Position>,
}

impl Timeline {
    pub fn contains(&self, position: &Position) -> bool {
        self.keys.contains_key(position)
    }

    pub fn insert(&mut self, position: &Position, key: &Arc<[u8]>) {
        self.keys.insert(position.clone(), key.clone());
        self.update_run_starts(position);
    }

    pub fn remove(&mut self, position: &Position) {
        self.keys.remove(position);
        self.run_starts.remove(position);
        self.update_run_starts(position);
    }

    /// The first position of the same node after this one, whose key is not `key`.
    pub fn next_other_key(&self, after: &Position, key: &[u8]) -> Option<&Position> {
        let (mut next, its_key) = self.keys.range((Excluded(after), Unbounded)).next()?;
        if **its_key == *key {
            next = self.run_starts.range((Excluded(next), Unbounded)).next()?;
        }
        (next.node == after.node).then_some(next)
    }

    /// A change affects only the changed position and the one after it.
    fn update_run_starts(&mut self, changed: &Position) {
        let mut previous = self.keys.range(..changed).next_back().map(|(_, key)| key);
        for (position, key) in self.keys.range(changed..).take(2) {
            if previous == Some(key) {
                self.run_starts.remove(position);
            } else {
                self.run_starts.insert(position.clone());
            }
            previous = Some(key);
        }
    }
}
