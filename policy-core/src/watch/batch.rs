//! Requests that are judged side by side, and do not change.

use super::joins::Joins;
use super::supersession::Supersession;
use crate::{Facts, Policy, Request, Verdict};

impl Policy {
    /// Decides requests that stand side by side, such as all of a cluster's. Unlike
    /// [`Policy::evaluate`], it lets a later bootstrap request supersede an earlier one.
    pub fn evaluate_all(&self, requests: &[Request], facts: &Facts) -> Vec<Verdict> {
        let batch = Batch::new(self, requests);
        requests.iter().map(|request| batch.evaluate(request, facts)).collect()
    }
}

/// What [`Policy::evaluate_all`] does, in two steps, so that the second can run on many threads.
#[derive(Debug)]
pub struct Batch<'a> {
    policy: &'a Policy,
    joins: Joins,
    supersession: Supersession,
}

impl<'a> Batch<'a> {
    /// Takes all of the requests.
    pub fn new<'r>(policy: &'a Policy, requests: impl IntoIterator<Item = &'r Request>) -> Self {
        let (mut joins, mut supersession) = (Joins::default(), Supersession::default());
        for request in requests {
            if let Some(join) = joins.insert(policy, request).and_then(|id| joins.get(id)) {
                supersession.update(join);
            }
        }
        Self { policy, joins, supersession }
    }

    /// The verdict on one of them.
    pub fn evaluate(&self, request: &Request, facts: &Facts) -> Verdict {
        self.supersession.evaluate(self.policy, &self.joins, request, facts)
    }
}
