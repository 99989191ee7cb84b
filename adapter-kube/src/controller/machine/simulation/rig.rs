//! Stands where `controller/mod.rs` does, between the machine and a [`World`], and is as unreliable
//! as it is told to be. It asserts that nothing wrong is ever written.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, UNIX_EPOCH};

use fastrand::Rng;
use policy_core::{Decision, Node, Policy, Ready};

use super::super::{Action, Failure, Input, Machine, Now};
use super::world::{Asks, Filed, NODES, Spec, World};
use crate::cluster::{Change, Csr};
use crate::orders::Orders;

pub const STEP: Duration = Duration::from_millis(250);
const NODE_FEED: &str = "nodes";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outage {
    /// Every call fails, and every feed says that it has broken.
    Down,
    /// Every call fails, and the feeds say nothing.
    Silent,
    WatchesFail,
    NoRightToApprove,
    WritesFail,
    EventsFail,
}

#[derive(Default)]
pub struct Tally {
    pub failed_writes: usize,
    pub not_ready_lines: usize,
    pub contests: usize,
    pub approved: Vec<String>,
    /// Approvals recorded as somebody else's, and whether as refused.
    pub anothers: Vec<(String, bool)>,
}

pub struct Rig {
    pub rng: Rng,
    pub world: World,
    pub spec: Spec,
    pub machine: Machine,
    pub time: Duration,
    pub outage: Option<(Outage, Duration)>,
    /// In a hundred events or calls, how many are lost, late, repeated or failed.
    pub mishaps: u8,
    pub tally: Tally,
    may_have_missed: bool,
    orders: Orders,
    /// When each feed lists next, and whether it is watching.
    feeds: BTreeMap<&'static str, (Duration, bool)>,
    late: Vec<(Duration, Input)>,
    calls: Vec<(Duration, Action)>,
    /// For each CSR, whether its Node existed when that was last read for it.
    read: HashMap<String, bool>,
}

impl Rig {
    pub fn new(seed: u64, spec: Spec, orders: Orders) -> Self {
        let (world, time, outage, mishaps, tally, feeds, late, calls, read) = Default::default();
        let (rng, machine) = (Rng::with_seed(seed), Machine::new(spec.loaded(), orders));
        let mut rig = Self {
            rng,
            world,
            spec,
            machine,
            time,
            outage,
            mishaps,
            tally,
            may_have_missed: false,
            orders,
            feeds,
            late,
            calls,
            read,
        };
        rig.restart();
        rig
    }

    pub fn restart(&mut self) {
        self.machine = Machine::new(self.spec.loaded(), self.orders);
        self.feeds = Policy::known_signers().map(|signer| (signer, (self.time, false))).collect();
        (self.late, self.calls, self.read) = Default::default();
    }

    pub fn edit(&mut self, spec: Spec) {
        self.spec = spec;
        self.tell(Input::Spec(spec.loaded()));
    }

    pub fn relist(&mut self) {
        self.feeds.values_mut().for_each(|(due, _)| *due = self.time);
    }

    pub fn csr_changed(&mut self, change: fn(Csr) -> Change<Csr, Failure>, filed: &Filed) {
        self.send(filed.signer(), Input::Csrs(filed.signer(), change(filed.csr())));
    }

    pub fn set_node(&mut self, node: usize, exists: bool) {
        self.world.exists[node] = exists;
        let change = if exists { Change::Seen } else { Change::Gone };
        self.send(NODE_FEED, Input::Nodes(change(Node::new(NODES[node], Ready::True))));
    }

    pub fn run(&mut self, seconds: u32) {
        (0..seconds * 4).for_each(|_| self.step());
    }

    pub fn step(&mut self) {
        self.time += STEP;
        self.may_have_missed |= self.mishaps > 0 || self.is(&[Outage::Silent, Outage::WatchesFail]);
        let time = self.time;
        for (_, input) in self.late.extract_if(.., |(due, _)| *due <= time).collect::<Vec<_>>() {
            self.tell(input);
        }
        for (_, call) in self.calls.extract_if(.., |(due, _)| *due <= time).collect::<Vec<_>>() {
            self.answer(call);
        }
        self.feeds.keys().copied().collect::<Vec<_>>().into_iter().for_each(|feed| self.tend(feed));
        self.tell(Input::Tick);
    }

    fn is(&self, outages: &[Outage]) -> bool {
        self.outage.is_some_and(|(outage, _)| outages.contains(&outage))
    }

    fn mishap(&mut self) -> bool {
        self.rng.u8(..100) < self.mishaps
    }

    fn delay(&mut self) -> Duration {
        self.time + if self.mishap() { STEP * self.rng.u32(..40) } else { Duration::ZERO }
    }

    fn send(&mut self, feed: &str, event: Input) {
        if self.feeds.get(feed).is_some_and(|&(_, watching)| watching)
            && !self.mishap()
            && !self.is(&[Outage::Silent])
        {
            for _ in 0..=u8::from(self.mishap()) {
                let due = self.delay();
                self.late.push((due, event.clone()));
            }
        }
    }

    fn tend(&mut self, feed: &'static str) {
        let ((due, watching), broken) = (self.feeds[feed], self.is(&[Outage::Down, Outage::WatchesFail]));
        if self.is(&[Outage::Silent]) || (self.time < due && !(watching && broken)) {
            return;
        }
        let pause = Duration::from_secs(if broken { 8 } else { 300 });
        self.feeds.insert(feed, (self.time + pause, !broken));
        let listed = !self.is(&[Outage::Down]);
        let inputs: Vec<_> = if feed == NODE_FEED {
            course((0..NODES.len()).filter_map(|node| self.world.node(node)), listed, broken)
                .map(Input::Nodes)
                .collect()
        } else {
            let csrs = self.world.csrs.values().filter(|filed| filed.signer() == feed).map(Filed::csr);
            course(csrs, listed, broken).map(|change| Input::Csrs(feed, change)).collect()
        };
        inputs.into_iter().for_each(|input| self.tell(input));
    }

    fn tell(&mut self, input: Input) {
        let now = Now { clock: UNIX_EPOCH + self.time, uptime: self.time };
        self.machine.handle(input, now);
        while let Some(action) = self.machine.poll(now) {
            match &action {
                Action::WatchNodes(true) => drop(self.feeds.insert(NODE_FEED, (self.time, false))),
                Action::WatchNodes(false) => drop(self.feeds.remove(NODE_FEED)),
                Action::Contested(..) => self.tally.contests += 1,
                Action::NotReady(_) => self.tally.not_ready_lines += 1,
                Action::Write(ruling) => self.assert_right(&ruling.csr, ruling.verdict.decision()),
                Action::RecordAnothers { ruling, refused } => {
                    self.tally.anothers.push((ruling.csr.uid.clone(), *refused))
                }
                _ => {}
            }
            let due = self.delay();
            self.calls.push((due, action));
        }
    }

    /// By the spec that the machine has been given, and a read of the Node that was made for this very write.
    fn assert_right(&mut self, csr: &Csr, decision: Decision) {
        let exists = self.read.remove(&csr.uid).unwrap_or(true);
        let Some(filed) = self.world.csrs.get(&csr.uid) else { return };
        match decision {
            Decision::Approve => {
                assert!(self.spec.allows(filed, exists), "approved {filed:?} under {:?}", self.spec)
            }
            _ => assert!(
                self.orders.deny && !self.spec.allows(filed, false),
                "denied {filed:?} under {:?}",
                self.spec
            ),
        }
        assert!(!self.orders.dry_run);
        // Where no event goes astray, it knows of all but the very latest.
        if decision == Decision::Approve && !self.may_have_missed {
            let known = self.world.later(filed).find(|later| later.created + 2 * STEP < self.time);
            assert!(known.is_none(), "approved {filed:?} beside {known:?}");
        }
    }

    fn answer(&mut self, call: Action) {
        let fails = self.is(&[Outage::Down, Outage::Silent]) || self.mishap();
        let outcome = |fails: bool| if fails { Err(failure(false)) } else { Ok(()) };
        let input = match call {
            Action::ReadNode { uid, name } => {
                let node = self.world.node(NODES.iter().position(|node| *node == name).unwrap());
                self.read.extend((!fails).then(|| (uid.clone(), node.is_some())));
                Input::NodeRead(uid, outcome(fails).map(|()| node))
            }
            Action::Write(ruling) => {
                let outcome = match self.is(&[Outage::NoRightToApprove]) {
                    true => Err(failure(true)),
                    false => outcome(fails || self.is(&[Outage::WritesFail])),
                };
                self.tally.failed_writes += usize::from(outcome.is_err());
                let written = outcome.map(|()| self.write(&ruling.csr, ruling.verdict.decision()));
                // It may have been written, and only the answer lost.
                Input::Written(ruling, if self.mishap() { Err(failure(false)) } else { written })
            }
            Action::Explain { uid, .. } => {
                let outcome = outcome(fails || self.is(&[Outage::EventsFail]));
                if let (Ok(()), Some(filed)) = (&outcome, self.world.csrs.get_mut(&uid)) {
                    filed.explained = Some(self.time);
                }
                Input::Explained(uid, outcome)
            }
            Action::Audit(mut needs) => {
                needs.retain(|permission| {
                    permission.verb == "approve" && self.is(&[Outage::NoRightToApprove])
                });
                Input::Audited(outcome(fails).map(|()| needs))
            }
            _ => return,
        };
        self.tell(input);
    }

    fn write(&mut self, csr: &Csr, decision: Decision) -> bool {
        let is_that_version = |filed: &&mut Filed| filed.csr().json.get() == csr.json.get();
        let Some(filed) = self.world.csrs.get_mut(&csr.uid).filter(is_that_version) else { return false };
        assert_eq!(filed.ended, None);
        filed.ended = Some(if decision == Decision::Approve { "Approved" } else { "Denied" });
        filed.version += 1;
        self.tally.approved.extend((decision == Decision::Approve).then(|| csr.uid.clone()));
        let filed = filed.clone();
        if decision == Decision::Approve && filed.asks == Asks::ToJoin {
            self.world.joined[filed.node] = self.world.joined[filed.node].max(Some(filed.created.as_secs()));
        }
        self.csr_changed(Change::Seen, &filed);
        true
    }
}

fn failure(forbidden: bool) -> Failure {
    Failure { line: "trouble".into(), forbidden }
}

/// One list, and the start of the watch after it.
fn course<T>(
    objects: impl Iterator<Item = T>,
    listed: bool,
    broken: bool,
) -> impl Iterator<Item = Change<T, Failure>> {
    let list = objects.map(Change::Seen).chain([Change::ListEnded]).filter(move |_| listed);
    let end = if broken { Change::Broke(failure(false)) } else { Change::Watching };
    [Change::ListBegan].into_iter().chain(list).chain([end])
}
