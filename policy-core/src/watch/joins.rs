//! The bootstrap requests that are known, and what the spec says of each.

use std::sync::Arc;
use std::time::SystemTime;

use crate::collections::Map;
use crate::decide::policy::Approver;
use crate::decide::request::Outcome;
use crate::formats::x509::Csr;
use crate::identity::{KUBELET, KUBELET_CLIENT_SIGNER};
use crate::name::is_node_name;
use crate::{Code, Decision, Facts, Policy, Request};

/// Orders requests by when they were filed, and then by when they were first seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct JoinId {
    pub filed: SystemTime,
    number: u64,
}

impl JoinId {
    /// Before every request that was filed at this time.
    pub fn first_at(filed: SystemTime) -> Self {
        Self { filed, number: 0 }
    }

    /// After every request that was filed at this time.
    pub fn last_at(filed: SystemTime) -> Self {
        Self { filed, number: u64::MAX }
    }
}

/// One bootstrap request.
#[derive(Debug)]
pub(super) struct Join {
    pub id: JoinId,
    pub node: Arc<str>,
    /// Its latest version.
    pub request: Request,
    /// The SubjectPublicKeyInfo.
    pub key: Arc<[u8]>,
    pub eligibility: Eligibility,
    pub approved: Option<SystemTime>,
}

/// What the spec says of a request, whatever the Nodes and the time are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Eligibility {
    Allowed,
    /// The spec leaves this node's bootstrap requests to another approver.
    NotEnabled,
    /// A ban hides every other reason. It must not hide a contest, to which it is the answer.
    Banned,
    Rejected,
}

#[derive(Debug, Default)]
pub(super) struct Joins {
    all: Map<JoinId, Box<Join>>,
    by_uid: Map<String, JoinId>,
    count: u64,
}

impl Joins {
    pub fn get(&self, id: JoinId) -> Option<&Join> {
        self.all.get(&id).map(|join| &**join)
    }

    pub fn id_of(&self, request: &Request) -> Option<JoinId> {
        self.by_uid.get(&request.uid).copied()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Join> {
        self.all.values().map(|join| &**join)
    }

    /// Keeps a request, or a new version of one with the same uid. It takes only bootstrap requests
    /// that have a creation time and a node.
    pub fn insert(&mut self, policy: &Policy, request: &Request) -> Option<JoinId> {
        if request.signer != KUBELET_CLIENT_SIGNER || KUBELET.node(&request.username).is_some() {
            return None;
        }
        let Some(id) = self.id_of(request) else { return self.add(policy, request) };
        let join = self.all.get_mut(&id)?;
        // A version from before the decision can arrive late.
        if request.is_pending() && !join.request.is_pending() {
            return Some(id);
        }
        join.request = request.clone();
        if join.approved != approval_time(request) {
            join.approved = approval_time(request);
            join.eligibility = eligibility(policy, request);
        }
        Some(id)
    }

    fn add(&mut self, policy: &Policy, request: &Request) -> Option<JoinId> {
        let id = JoinId { filed: request.created?, number: self.count + 1 };
        let join = Join {
            id,
            node: request.kind_and_node().1.filter(|node| is_node_name(node))?.into(),
            request: request.clone(),
            key: Csr::parse(&request.der().ok()?).ok()?.key_info.into(),
            eligibility: eligibility(policy, request),
            approved: approval_time(request),
        };
        self.count += 1;
        self.all.insert(id, Box::new(join));
        if !request.uid.is_empty() {
            self.by_uid.insert(request.uid.clone(), id);
        }
        Some(id)
    }

    pub fn remove(&mut self, id: JoinId) -> Option<Box<Join>> {
        let join = self.all.remove(&id)?;
        self.by_uid.remove(&join.request.uid);
        Some(join)
    }

    pub fn judge_again(&mut self, policy: &Policy) {
        for join in self.all.values_mut() {
            join.eligibility = eligibility(policy, &join.request);
        }
    }
}

/// An approver writes this time itself, so it may be missing or too early.
fn approval_time(request: &Request) -> Option<SystemTime> {
    if request.outcome == Some(Outcome::Approved) { request.approved.max(request.created) } else { None }
}

/// With no facts, a request that the spec allows is deferred.
fn eligibility(policy: &Policy, request: &Request) -> Eligibility {
    let verdict = |approver| policy.judge(request, None, &Facts::default(), approver);
    let is_approved = request.outcome == Some(Outcome::Approved);
    let first = verdict(if is_approved { Approver::Other } else { Approver::Policy });
    if first.decision() == Decision::Defer {
        Eligibility::Allowed
    } else if first.has(Code::NodeBanned) {
        Eligibility::Banned
    } else if first.has(Code::NotEnabled) && verdict(Approver::Other).decision() == Decision::Defer {
        Eligibility::NotEnabled
    } else {
        Eligibility::Rejected
    }
}
