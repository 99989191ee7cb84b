//! Each node's bootstrap requests, which supersede and contest each other by the core's rules.
//! An approved one is kept past its deletion only while it can still do either.

use std::collections::{BTreeMap, HashMap};
use std::time::SystemTime;

use policy_core::{Code, Decision, Facts, Join, Kind, Policy, Request, Verdict};

use super::pending::digest;
use super::{Action, Failure, Machine, Now, Uid};
use crate::cluster::{Change, Csr};

const SIGNER: &str = "kubernetes.io/kube-apiserver-client-kubelet";
const LONGEST_NODE_NAME: usize = 253;

#[derive(Default)]
pub(super) struct Joins {
    by_node: HashMap<String, BTreeMap<Uid, Known>>,
    /// Whether the list is whole and unbroken, so that no later request can have been missed.
    current: bool,
}

struct Known {
    created: SystemTime,
    /// `None` while the spec rejects it.
    join: Option<Join>,
    /// Once it is approved: when, and the request itself, for the next spec to judge.
    approved: Option<(SystemTime, Box<Request>)>,
    exists: bool,
    alarmed: bool,
}

impl Joins {
    /// The verdict by these facts and by the node's other requests.
    pub fn evaluate(&self, policy: &Policy, request: &Request, facts: &mut Facts) -> Verdict {
        let verdict = policy.evaluate(request, facts);
        let Some(node) = joining(&verdict) else { return verdict };
        facts.set_joins(self.of(node).max_by_key(|join| join.created()));
        let verdict = policy.evaluate(request, facts);
        facts.set_joins([]);
        verdict
    }

    /// Whether this verdict must wait for the list.
    pub fn hold_back(&self, verdict: &Verdict) -> bool {
        !self.current && joining(verdict).is_some()
    }

    fn of(&self, node: &str) -> impl Iterator<Item = &Join> {
        self.by_node.get(node).into_iter().flatten().filter_map(|(_, known)| known.join.as_ref())
    }

    pub fn tidy(&mut self, now: Now) {
        self.by_node.retain(|_, all| {
            let oldest_pending =
                all.values().filter(|known| known.approved.is_none()).map(|known| known.created).min();
            all.retain(|_, known| match &known.approved {
                Some((time, _)) if !known.exists => {
                    oldest_pending.is_some_and(|oldest| oldest < known.created)
                        || now.clock <= *time + Join::CONTESTABLE
                }
                _ => true,
            });
            !all.is_empty()
        });
    }
}

fn joining(verdict: &Verdict) -> Option<&str> {
    verdict
        .node()
        .filter(|_| verdict.kind() == Some(Kind::Bootstrap) && verdict.decision() == Decision::Approve)
}

impl Known {
    fn judge(&mut self, policy: &Policy, pending: Option<&Request>) {
        self.join = match &self.approved {
            Some((time, request)) => policy.join(request).map(|join| join.with_approval(*time)),
            None => pending.and_then(|request| policy.join(request)),
        };
    }
}

impl Machine {
    pub(super) fn note_joins(&mut self, signer: &str, change: &Change<Csr, Failure>, now: Now) {
        match change {
            _ if signer != SIGNER => {}
            Change::ListBegan => {
                self.joins.current = false;
                self.joins.by_node.values_mut().flatten().for_each(|(_, known)| known.exists = false);
            }
            Change::ListEnded => {
                self.joins.current = true;
                self.joins
                    .by_node
                    .values_mut()
                    .for_each(|all| all.retain(|_, known| known.exists || known.approved.is_some()));
                self.reconsider(|tracked| tracked.signer == SIGNER);
            }
            Change::Broke(_) => self.joins.current = false,
            Change::Seen(csr) => self.note_join(csr, true, None, now),
            Change::Gone(csr) => self.note_join(csr, false, None, now),
            Change::Watching => {}
        }
    }

    /// `approved` is the time of an approval of ours, which the CSR does not show yet.
    pub(super) fn note_join(&mut self, csr: &Csr, exists: bool, approved: Option<SystemTime>, now: Now) {
        let (policy, request) = (&self.spec.policy, &csr.request);
        let (verdict, approved) = match policy.audit(request) {
            Some(verdict) => {
                (verdict, policy.join(request).and_then(|join| join.approved()).or(Some(now.clock)))
            }
            None => (policy.evaluate(request, &Facts::default()), approved),
        };
        let is_a_join =
            |node: &&str| verdict.kind() == Some(Kind::Bootstrap) && node.len() <= LONGEST_NODE_NAME;
        let Some(node) = verdict.node().filter(is_a_join) else { return };

        let newest = |joins: &Joins| joins.of(node).map(Join::created).max();
        let before = newest(&self.joins);
        let all = self.joins.by_node.entry(node.into()).or_default();
        let new = Known { created: csr.created, join: None, approved: None, exists, alarmed: false };
        let known = all.entry(csr.uid.clone()).or_insert(new);
        let is_newly_approved = known.approved.is_none() && approved.is_some();
        if let Some(time) = approved.filter(|_| is_newly_approved) {
            (known.approved, known.alarmed) = (Some((time, Box::new(request.clone()))), false);
        }
        known.exists = exists;
        known.judge(policy, Some(request));
        if known.approved.is_none() && !(exists && request.is_pending()) {
            all.remove(&csr.uid);
        }
        // While a list is under way, its end does this.
        if self.joins.current && before.is_some() && before != newest(&self.joins) {
            let node = digest(Some(node));
            self.reconsider(|tracked| tracked.node == node && tracked.signer == SIGNER);
        }
        if is_newly_approved {
            self.alarm_if_contested(node, &csr.uid);
        }
    }

    pub(super) fn judge_joins_again(&mut self) {
        for (uid, known) in self.joins.by_node.values_mut().flatten() {
            let pending = self.csrs.get(uid).and_then(|tracked| tracked.csr(uid));
            known.judge(&self.spec.policy, pending.as_ref().map(|csr| &csr.request));
        }
    }

    pub(super) fn note_superseded(&mut self, uid: &str, verdict: &Verdict) {
        if let Some(node) = verdict.node().filter(|_| verdict.has(Code::Superseded)) {
            self.alarm_if_contested(node, uid);
        }
    }

    fn alarm_if_contested(&mut self, node: &str, uid: &str) -> Option<()> {
        let known = self.joins.by_node.get(node)?.get(uid).filter(|known| !known.alarmed)?;
        let join = known.join.as_ref()?;
        let other = self.joins.of(node).find(|other| join.is_contested_by(other))?;
        self.out.push_back(Action::Contested(join.clone(), other.clone()));
        self.joins.by_node.get_mut(node)?.get_mut(uid)?.alarmed = true;
        Some(())
    }
}
