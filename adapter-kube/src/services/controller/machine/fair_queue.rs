//! A queue in which requesters take turns, so that one's flood holds up nobody else.

use std::collections::{HashMap, VecDeque};

use super::Uid;

#[derive(Default)]
pub(super) struct FairQueue {
    order: VecDeque<u64>,
    waiting: HashMap<u64, VecDeque<Uid>>,
}

impl FairQueue {
    pub fn push(&mut self, requester: u64, uid: &str) {
        let own = self.waiting.entry(requester).or_default();
        if own.is_empty() {
            self.order.push_back(requester);
        }
        own.push_back(uid.into());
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
