//! The CSRs that are still pending, each with its verdict. Nothing is kept about decided ones.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use policy_core::{Code, Decision, Facts, Verdict};

use super::metrics::Metrics;
use crate::approver::Approver;
use crate::cluster::{Csr, NodeChange};

/// Another approver gets this long before a CSR counts as staying pending.
const EVENT_DELAY: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);

pub struct Pending {
    approver: Approver,
    metrics: Arc<Metrics>,
    facts: Facts,
    nodes: Nodes,
    /// By uid, so that a CSR made again under the same name is another CSR.
    csrs: HashMap<String, Box<Tracked>>,
    to_write: VecDeque<String>,
    to_explain: VecDeque<(Instant, String)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Nodes {
    Awaited,
    Unavailable,
    Known,
}

struct Tracked {
    csr: Csr,
    first_seen: Instant,
    state: State,
    failures: u32,
    /// The verdict that was last logged.
    verdict: Option<Verdict>,
    /// Cleared when it ends, and when a new list begins: what that lacks was deleted unseen.
    present: bool,
    event_due: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Waiting,
    Queued,
    Writing,
    PausedUntil(Instant),
}

impl Pending {
    pub fn new(approver: Approver, metrics: Arc<Metrics>) -> Self {
        let (csrs, to_write, to_explain) = Default::default();
        Self { approver, metrics, facts: Facts::default(), nodes: Nodes::Awaited, csrs, to_write, to_explain }
    }

    pub fn observe(&mut self, csr: Csr) {
        let uid = csr.uid.clone();
        if !csr.request.is_pending() {
            return self.forget(&uid);
        }
        if let Some(tracked) = self.csrs.get_mut(&uid) {
            (tracked.csr, tracked.present) = (csr, true);
        } else {
            let (first_seen, state) = (Instant::now(), State::Waiting);
            let tracked = Tracked {
                csr,
                first_seen,
                state,
                failures: 0,
                verdict: None,
                present: true,
                event_due: false,
            };
            self.csrs.insert(uid.clone(), Box::new(tracked));
        }
        self.consider(&uid);
    }

    pub fn forget(&mut self, uid: &str) {
        match self.csrs.get_mut(uid) {
            // A write under way is still reported: the watch often tells of it before its answer does.
            Some(tracked) if tracked.state == State::Writing => tracked.present = false,
            _ => drop(self.csrs.remove(uid)),
        }
    }

    pub fn begin_list(&mut self, signer: &str) {
        let of_signer = self.csrs.values_mut().filter(|tracked| tracked.csr.request.signer() == signer);
        of_signer.for_each(|tracked| tracked.present = false);
    }

    pub fn end_list(&mut self, signer: &str) {
        self.csrs.retain(|_, t| t.present || t.state == State::Writing || t.csr.request.signer() != signer);
    }

    pub fn knows_nodes(&self) -> bool {
        self.nodes == Nodes::Known
    }

    pub fn forget_nodes(&mut self) {
        (self.facts, self.nodes) = (Facts::default(), Nodes::Awaited);
    }

    /// `None` is a failure to list or watch them.
    pub fn nodes_changed(&mut self, change: Option<NodeChange>) {
        match change {
            Some(NodeChange::One(name, ready)) => {
                let news = self.facts.update_node(&name, ready);
                if news {
                    // Without a verdict a CSR is about to be written, and is judged again for that.
                    self.reconsider(|tracked| {
                        tracked.verdict.as_ref().is_some_and(|v| v.node() == Some(&name))
                    });
                }
            }
            Some(all) => {
                all.apply_to(&mut self.facts);
                self.nodes = Nodes::Known;
                self.reconsider_all();
            }
            None if self.nodes == Nodes::Awaited => {
                self.nodes = Nodes::Unavailable;
                self.reconsider_all();
            }
            None => {}
        }
    }

    pub fn reconsider_all(&mut self) {
        self.reconsider(|_| true);
    }

    /// Ends the pauses that are over, and refreshes the gauges.
    pub fn tick(&mut self) {
        let now = Instant::now();
        self.reconsider(|tracked| matches!(tracked.state, State::PausedUntil(until) if until <= now));
        let is_ours = |t: &&Tracked| t.verdict.as_ref().is_none_or(|v| v.decision() != Decision::Ignore);
        self.metrics.set_pending(self.csrs.values().map(|t| &**t).filter(is_ours).map(|t| t.csr.created));
    }

    pub fn next_to_write(&mut self) -> Option<Csr> {
        loop {
            if let Some(tracked) = self.csrs.get_mut(&self.to_write.pop_front()?)
                && tracked.state == State::Queued
            {
                tracked.state = State::Writing;
                return Some(Csr { json: tracked.csr.json.take(), ..tracked.csr.clone() });
            }
        }
    }

    /// An error has been logged already.
    pub fn finish_write(&mut self, uid: &str, outcome: Result<Option<Verdict>, ()>) {
        let Some(tracked) = self.csrs.get_mut(uid) else { return };
        let pause = LONGEST_PAUSE.min(Duration::from_millis(500 << tracked.failures.min(8)));
        tracked.state = State::PausedUntil(Instant::now() + pause);
        tracked.failures = tracked.failures.saturating_add(1);
        match outcome {
            Ok(Some(verdict)) if self.approver.writes(&verdict) => {
                if verdict.decision() == Decision::Approve {
                    self.metrics.approved_after(tracked.first_seen.elapsed());
                }
                self.report(uid, verdict);
            }
            // A fresh read disagreed with our cache, which has the pause to catch up.
            Ok(Some(verdict)) if tracked.present && !verdict.has(Code::AlreadyDecided) => {
                return self.report(uid, verdict);
            }
            Err(()) if tracked.present => return,
            _ => {}
        }
        self.csrs.remove(uid);
    }

    pub fn next_to_explain(&mut self) -> Option<(String, Verdict)> {
        loop {
            let (_, uid) = self.to_explain.pop_front_if(|(since, _)| since.elapsed() >= EVENT_DELAY)?;
            let Some(tracked) = self.csrs.get_mut(&uid) else { continue };
            tracked.event_due = false;
            if let Some(verdict) = tracked.verdict.as_ref().filter(|verdict| needs_event(verdict)) {
                return Some((uid, verdict.clone()));
            }
        }
    }

    fn reconsider(&mut self, affected: impl Fn(&Tracked) -> bool) {
        let uids: Vec<_> =
            self.csrs.iter().filter(|(_, t)| affected(t)).map(|(uid, _)| uid.clone()).collect();
        uids.iter().for_each(|uid| self.consider(uid));
    }

    /// Judges by cached facts, which is enough to leave a CSR pending but not to write.
    fn consider(&mut self, uid: &str) {
        let Some(tracked) = self.csrs.get_mut(uid).filter(|tracked| tracked.state != State::Writing) else {
            return;
        };
        self.facts.set_time(SystemTime::now());
        let verdict = self.approver.policy.borrow().evaluate(&tracked.csr.request, &self.facts);
        if self.approver.writes(&verdict) {
            if std::mem::replace(&mut tracked.state, State::Queued) != State::Queued {
                self.to_write.push_back(uid.into());
            }
            return;
        }
        (tracked.state, tracked.csr.json) = (State::Waiting, None);
        // The list of Nodes is a moment away, and will bring the real verdict.
        if !(verdict.has(Code::FactsUnknown) && self.nodes == Nodes::Awaited) {
            self.report(uid, verdict);
        }
    }

    fn report(&mut self, uid: &str, verdict: Verdict) {
        let Some(tracked) = self.csrs.get_mut(uid).filter(|t| t.verdict.as_ref() != Some(&verdict)) else {
            return;
        };
        self.approver.log(&verdict);
        self.metrics.count(&verdict);
        if needs_event(&verdict) && !self.approver.dry_run && !std::mem::replace(&mut tracked.event_due, true)
        {
            self.to_explain.push_back((Instant::now(), uid.into()));
        }
        tracked.verdict = Some(verdict);
    }
}

fn needs_event(verdict: &Verdict) -> bool {
    matches!(verdict.decision(), Decision::Reject | Decision::Defer)
}
