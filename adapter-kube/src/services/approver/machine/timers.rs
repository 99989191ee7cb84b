//! At most one time for each CSR or node, and which is due next.

use std::collections::{BTreeSet, HashMap};

use super::Uid;

pub struct Timers<Time> {
    by_uid: HashMap<Uid, Time>,
    in_order: BTreeSet<(Time, Uid)>,
}

impl<Time> Default for Timers<Time> {
    fn default() -> Self {
        Self { by_uid: HashMap::new(), in_order: BTreeSet::new() }
    }
}

impl<Time: Copy + Ord> Timers<Time> {
    pub fn get(&self, uid: &str) -> Option<Time> {
        self.by_uid.get(uid).copied()
    }

    pub fn set(&mut self, uid: &Uid, time: Time) {
        self.cancel(uid);
        self.by_uid.insert(uid.clone(), time);
        self.in_order.insert((time, uid.clone()));
    }

    /// Keeps an earlier time, if there is one.
    pub fn set_by(&mut self, uid: &Uid, time: Time) {
        if self.get(uid).is_none_or(|earlier| time < earlier) {
            self.set(uid, time);
        }
    }

    pub fn cancel(&mut self, uid: &str) {
        if let Some((uid, time)) = self.by_uid.remove_entry(uid) {
            self.in_order.remove(&(time, uid));
        }
    }

    pub fn pop_due(&mut self, now: Time) -> Option<Uid> {
        let (_, uid) = self.in_order.first().filter(|(time, _)| *time <= now)?.clone();
        self.cancel(&uid);
        Some(uid)
    }
}
