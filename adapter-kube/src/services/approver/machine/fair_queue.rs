//! A queue in which requesters take turns, so that one's flood holds up nobody else.

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use super::Uid;

/// Stands for text whose size a requester chooses. A collision at worst shares a turn, or causes one more verdict.
pub fn digest(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

#[derive(Default)]
pub struct FairQueue {
    order: VecDeque<u64>,
    waiting: HashMap<u64, VecDeque<Uid>>,
}

impl FairQueue {
    pub fn push(&mut self, requester: u64, uid: &Uid) {
        let own = self.waiting.entry(requester).or_default();
        if own.is_empty() {
            self.order.push_back(requester);
        }
        own.push_back(uid.clone());
    }

    pub fn pop(&mut self) -> Option<Uid> {
        let requester = self.order.pop_front()?;
        let mut own = self.waiting.remove(&requester)?;
        let uid = own.pop_front();
        if !own.is_empty() {
            self.waiting.insert(requester, own);
            self.order.push_back(requester);
        }
        uid
    }
}
