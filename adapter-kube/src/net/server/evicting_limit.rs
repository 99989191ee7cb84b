//! A limit on a shared resource. When it is reached, the oldest holder is evicted to make room.
//! Were newcomers turned away instead, a few idle clients could switch the webhook off.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;

#[derive(Clone)]
pub struct EvictingLimit(Arc<Mutex<Holders>>);

struct Holders {
    free: usize,
    next: u64,
    /// What each holds, the longest holder first.
    all: BTreeMap<u64, (usize, Arc<Notify>)>,
}

/// A share of the resource, which is given back when this is dropped.
pub struct Permit {
    limit: EvictingLimit,
    number: Mutex<u64>,
    evicted: Arc<Notify>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl EvictingLimit {
    pub fn new(size: usize) -> Self {
        Self(Arc::new(Mutex::new(Holders { free: size, next: 0, all: BTreeMap::new() })))
    }

    pub fn holders(&self) -> usize {
        lock(&self.0).all.len()
    }

    pub fn permit(&self) -> Permit {
        let evicted = Arc::new(Notify::new());
        let number = lock(&self.0).add((0, evicted.clone()));
        Permit { limit: self.clone(), number: Mutex::new(number), evicted }
    }
}

impl Holders {
    fn add(&mut self, share: (usize, Arc<Notify>)) -> u64 {
        self.next += 1;
        self.all.insert(self.next, share);
        self.next
    }
}

impl Permit {
    /// Takes more of the resource, and tells whether this permit is still valid.
    pub fn take(&self, amount: usize) -> bool {
        let (mut holders, number) = (lock(&self.limit.0), *lock(&self.number));
        while holders.free < amount && holders.all.contains_key(&number) {
            let Some((_, (held, evicted))) = holders.all.pop_first() else { break };
            holders.free += held;
            evicted.notify_one();
        }
        let Some((held, _)) = holders.all.get_mut(&number) else { return false };
        *held += amount;
        holders.free -= amount;
        true
    }

    /// Makes it the newest holder.
    pub fn renew(&self) {
        let (mut holders, mut number) = (lock(&self.limit.0), lock(&self.number));
        if let Some(share) = holders.all.remove(&number) {
            *number = holders.add(share);
        }
    }

    /// Runs `work` until it is done, or this permit is evicted.
    pub async fn unless_evicted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.evicted.notified() => None,
            done = work => Some(done),
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut holders = lock(&self.limit.0);
        holders.free += holders.all.remove(&lock(&self.number)).map_or(0, |(held, _)| held);
    }
}
