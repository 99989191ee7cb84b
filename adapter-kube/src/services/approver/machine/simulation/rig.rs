//! Stands where `approver/mod.rs` does, between each replica's machine and a [`World`], and is as
//! unreliable as it is told to be.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, UNIX_EPOCH};

use fastrand::Rng;
use policy_core::audit;
use policy_core::audit::Evidence;
use policy_core::{Node, Ready, watch};

use super::super::{Action, Controller, Failure, GateCall, Input, Now, Pass, SpecSource, Summary};
use super::either::Either;
use super::gate::Gate;
use super::world::{Asks, Condition, Filed, NODES, NodeIs, SpecModel, World};
use crate::local_io::log::csrs::AuditEntry;
use crate::net::cluster::{Change, Csr, RETRY_FOR, RecordWrite, Written};
use crate::services::approver::WriteMode;

pub const STEP: Duration = Duration::from_millis(250);
pub const RETRY_AFTER: Duration = Duration::from_secs(30);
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
    MarksFail,
    AnswersAreLost,
    EventsFail,
    LeasesFail,
    NoRecord,
    /// Every write of any kind gets a `Retry-After`.
    TooManyWrites,
    TooManyMarks,
    SpecIsUnreadable,
}

#[derive(Default)]
pub struct Tally {
    pub failed_writes: usize,
    pub lifted: Vec<String>,
    pub spec_reads: usize,
    pub failed_marks: usize,
    pub not_ready_lines: usize,
    pub contests: usize,
    pub approved: Vec<String>,
    /// The CSRs that have a line for our decision, and those that have one for their certificate.
    pub decision_lines: Vec<String>,
    pub issued_lines: BTreeSet<String>,
    /// Approvals recorded as somebody else's, and whether as refused.
    pub anothers: Vec<(String, bool)>,
    /// The approvals that the installed spec allowed when they were made, and those that it refused.
    pub right: BTreeSet<String>,
    pub wrong: BTreeSet<String>,
}

/// One process, from its start to its end.
pub struct Replica {
    pub machine: Either,
    /// The spec that it has in force, and the last that its watch brought.
    pub spec: SpecModel,
    watched: SpecModel,
    /// For each CSR, what its Node and that Lease were when they were last read for it.
    pub read: HashMap<String, (NodeIs, Option<Duration>)>,
    /// The approvals that it has been told of.
    pub approvals_seen: BTreeSet<String>,
    /// The CSRs that it has decided, and that have no line yet.
    pub lines_owed: BTreeSet<String>,
    /// When a pass listed the requests to join.
    pub listed_at: Option<Duration>,
    /// When the last `Retry-After` that it was given ends.
    pub told_to_wait_until: Duration,
    /// When each feed lists next, and whether it is watching.
    feeds: BTreeMap<&'static str, (Duration, bool)>,
    paused_until: Duration,
    late: Vec<(Duration, Input)>,
    calls: Vec<(Duration, Action)>,
}

impl Replica {
    pub fn is_a_pass(&self) -> bool {
        self.machine.summary().is_some()
    }
}

pub struct Rig {
    pub rng: Rng,
    pub world: World,
    pub spec: SpecModel,
    pub source: SpecSource,
    pub gate: Gate,
    /// Each earlier spec, and when it was replaced.
    pub history: Vec<(SpecModel, Duration)>,
    /// How long each call takes.
    pub latency: Duration,
    /// For how long the machine has been suspended, which its uptime does not count.
    pub suspended: Duration,
    pub replicas: Vec<Replica>,
    pub time: Duration,
    pub outage: Option<(Outage, Duration)>,
    /// In a hundred events or calls, how many are lost, late, repeated or failed.
    pub mishaps: u8,
    /// When the spec was last edited.
    pub edited: Duration,
    pub has_the_gate: bool,
    pub signs: bool,
    /// Whether running kubelets renew their Leases.
    pub renews: bool,
    pub tally: Tally,
    pub may_have_missed: bool,
    pub write_mode: WriteMode,
}

impl Rig {
    pub fn new(seed: u64, spec: SpecModel, write_mode: WriteMode) -> Self {
        let mut rig = Self::without_a_controller(seed, spec, write_mode);
        rig.add_replica();
        rig
    }

    pub fn without_a_controller(seed: u64, spec: SpecModel, write_mode: WriteMode) -> Self {
        let (world, replicas, time, outage, mishaps, tally, may_have_missed) = Default::default();
        let rng = Rng::with_seed(seed);
        Self {
            rng,
            world,
            spec,
            source: SpecSource::Install,
            gate: Gate::default(),
            history: Vec::new(),
            latency: Duration::ZERO,
            suspended: Duration::ZERO,
            replicas,
            time,
            outage,
            mishaps,
            edited: Duration::ZERO,
            has_the_gate: false,
            signs: true,
            renews: false,
            tally,
            may_have_missed,
            write_mode,
        }
    }

    pub fn machine(&self) -> &Either {
        &self.replicas[0].machine
    }

    pub fn add_replica(&mut self) {
        self.start(Either::Controller(
            Controller::new(self.spec.loaded(), self.source, self.write_mode).into(),
        ));
    }

    /// Runs one pass to its end. `meanwhile` is called before each step.
    pub fn pass(&mut self, mut meanwhile: impl FnMut(&mut Self)) -> Summary {
        self.start(Either::Pass(Pass::new(self.spec.loaded(), self.source, self.write_mode).into()));
        let (start, lines) = (self.time, self.tally.decision_lines.len());
        while !self.machine().is_done() {
            assert!(self.time < start + Duration::from_secs(180), "the pass does not end");
            meanwhile(self);
            self.step();
        }
        let Replica { machine, lines_owed, .. } = self.replicas.remove(0);
        assert!(lines_owed.is_empty(), "{lines_owed:?} have no line");
        let summary = machine.summary().unwrap();
        if !self.write_mode.deny && !self.write_mode.dry_run {
            assert_eq!(summary.approved, self.tally.decision_lines.len() - lines);
        }
        summary
    }

    fn start(&mut self, machine: Either) {
        let (read, approvals_seen, lines_owed, late, calls) = Default::default();
        let feeds = watch::SIGNERS.into_iter().map(|signer| (signer, (self.time, false))).collect();
        self.replicas.push(Replica {
            machine,
            spec: self.spec,
            watched: self.spec,
            read,
            approvals_seen,
            lines_owed,
            listed_at: None,
            told_to_wait_until: Duration::ZERO,
            paused_until: Duration::ZERO,
            feeds,
            late,
            calls,
        });
    }

    /// As by `kill -9`: its writes that are under way may still land. A new replica takes its place.
    pub fn kill(&mut self, replica: usize) {
        for (_, call) in std::mem::take(&mut self.replicas[replica].calls) {
            if let (Action::Write(csr, entry), true) = (call, self.rng.bool()) {
                self.write(replica, &csr, &entry);
            }
        }
        self.add_replica();
        self.replicas.swap_remove(replica);
    }

    /// As by SIGTERM: each of its writes must then have its line.
    pub fn stop(&mut self, replica: usize) {
        self.tell(replica, Input::Stop);
        while !self.replicas[replica].machine.is_done() {
            let (_, call) = self.replicas[replica].calls.remove(0);
            self.answer(replica, call);
        }
        self.add_replica();
        let lines_owed = self.replicas.swap_remove(replica).lines_owed;
        assert!(lines_owed.is_empty(), "{lines_owed:?} have no line");
    }

    /// No replica hears of it yet.
    pub fn install(&mut self, spec: SpecModel) {
        self.history.push((self.spec, self.time));
        (self.spec, self.edited) = (spec, self.time);
    }

    pub fn catch_all_up(&mut self) {
        for replica in 0..self.replicas.len() {
            self.catch_up(replica);
        }
    }

    /// As by SIGSTOP.
    pub fn pause(&mut self, replica: usize, time: Duration) {
        self.replicas[replica].paused_until = self.time + time;
        self.may_have_missed = true;
    }

    /// Gives this replica the newest spec.
    pub fn catch_up(&mut self, replica: usize) {
        if std::mem::replace(&mut self.replicas[replica].watched, self.spec) != self.spec {
            self.tell(replica, Input::Spec(self.spec.loaded()));
        }
    }

    pub fn relist(&mut self, replica: usize) {
        self.replicas[replica].feeds.values_mut().for_each(|(due, _)| *due = self.time);
    }

    pub fn file(&mut self, node: usize, asks: Asks) -> String {
        let filed = self.world.file(node, asks, self.time);
        self.send(filed.signer(), &Input::Csrs(filed.signer(), Change::Seen(filed.csr())));
        filed.uid
    }

    pub fn change(&mut self, uid: &str, change: impl FnOnce(&mut Filed)) {
        let filed = self.world.csrs.get_mut(uid).unwrap();
        change(filed);
        filed.version += 1;
        let (signer, csr) = (filed.signer(), filed.csr());
        self.send(signer, &Input::Csrs(signer, Change::Seen(csr)));
    }

    pub fn decide(&mut self, uid: &str, sort: &'static str, reason: &'static str, message: String) {
        if sort == "Approved" {
            self.note_approval(uid);
        }
        let condition = Condition { sort, reason, message, time: self.time };
        self.change(uid, |filed| assert!(filed.condition.replace(condition).is_none()));
    }

    pub fn delete(&mut self, uid: &str) {
        let filed = self.world.csrs.remove(uid).unwrap();
        self.send(filed.signer(), &Input::Csrs(filed.signer(), Change::Gone(filed.csr())));
        self.world.deleted.insert(uid.into(), filed);
    }

    pub fn set_node(&mut self, node: usize, state: NodeIs) {
        if std::mem::replace(&mut self.world.nodes[node], state) != state {
            self.world.changed[node] = self.time;
        }
        if state == NodeIs::Absent {
            self.world.leases[node] = None;
        }
        let change =
            self.world.node(node).map_or(Change::Gone(Node::new(NODES[node], Ready::True)), Change::Seen);
        self.send(NODE_FEED, &Input::Nodes(change));
    }

    pub fn run(&mut self, seconds: u32) {
        (0..seconds * 4).for_each(|_| self.step());
    }

    pub fn step(&mut self) {
        self.time += STEP;
        self.may_have_missed |= self.mishaps > 0 || self.is(&[Outage::Silent, Outage::WatchesFail]);
        for (node, lease) in self.world.nodes.iter().zip(&mut self.world.leases) {
            let is_running = matches!(node, NodeIs::Running | NodeIs::ForgedSilent);
            if self.renews && is_running && self.time.as_millis().is_multiple_of(10_000) {
                *lease = Some(self.time);
            }
        }
        let unsigned = self
            .world
            .csrs
            .values()
            .find(|filed| self.signs && filed.approved().is_some() && !filed.is_issued);
        if let Some(uid) = unsigned.map(|filed| filed.uid.clone()) {
            self.change(&uid, |filed| filed.is_issued = true);
        }
        let time = self.time;
        for replica in 0..self.replicas.len() {
            if time < self.replicas[replica].paused_until {
                continue;
            }
            for (_, input) in
                self.replicas[replica].late.extract_if(.., |(due, _)| *due <= time).collect::<Vec<_>>()
            {
                self.tell(replica, input);
            }
            for (_, call) in
                self.replicas[replica].calls.extract_if(.., |(due, _)| *due <= time).collect::<Vec<_>>()
            {
                self.answer(replica, call);
            }
            for feed in self.replicas[replica].feeds.keys().copied().collect::<Vec<_>>() {
                self.tend(replica, feed);
            }
            self.tell(replica, Input::Tick);
        }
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

    fn send(&mut self, feed: &str, event: &Input) {
        for replica in 0..self.replicas.len() {
            let is_watching = self.replicas[replica].feeds.get(feed).is_some_and(|&(_, watching)| watching);
            if is_watching && !self.mishap() && !self.is(&[Outage::Silent]) {
                for _ in 0..=u8::from(self.mishap()) {
                    let due = self.delay();
                    self.replicas[replica].late.push((due, event.clone()));
                }
            }
        }
    }

    /// A pass lists each signer once, and its list may break off anywhere.
    fn list_once(&mut self, replica: usize, signer: &'static str) {
        self.replicas[replica].feeds.remove(signer);
        if signer == watch::JOIN_SIGNER {
            self.replicas[replica].listed_at = Some(self.time);
        }
        let mut csrs: Vec<_> =
            self.world.csrs.values().filter(|filed| filed.signer() == signer).map(Filed::csr).collect();
        self.rng.shuffle(&mut csrs);
        let mut end = Change::ListEnded;
        if self.is(&[Outage::Down, Outage::Silent]) || self.mishap() {
            csrs.truncate(self.rng.usize(..=csrs.len()));
            end = Change::Broke(failure(false));
        }
        for change in [Change::ListBegan].into_iter().chain(csrs.into_iter().map(Change::Seen)).chain([end]) {
            self.tell(replica, Input::Csrs(signer, change));
        }
    }

    fn tend(&mut self, replica: usize, feed: &'static str) {
        if self.replicas[replica].is_a_pass() {
            return self.list_once(replica, feed);
        }
        let ((due, watching), broken) =
            (self.replicas[replica].feeds[feed], self.is(&[Outage::Down, Outage::WatchesFail]));
        if self.is(&[Outage::Silent]) || (self.time < due && !(watching && broken)) {
            return;
        }
        let pause = Duration::from_secs(if broken { 8 } else { 300 });
        self.replicas[replica].feeds.insert(feed, (self.time + pause, !broken));
        let listed = !self.is(&[Outage::Down]);
        let inputs: Vec<_> = if feed == NODE_FEED {
            course((0..NODES.len()).filter_map(|node| self.world.node(node)), listed, broken)
                .map(Input::Nodes)
                .collect()
        } else {
            let csrs = self.world.csrs.values().filter(|filed| filed.signer() == feed).map(Filed::csr);
            course(csrs, listed, broken).map(|change| Input::Csrs(feed, change)).collect()
        };
        inputs.into_iter().for_each(|input| self.tell(replica, input));
    }

    pub fn tell(&mut self, replica: usize, input: Input) {
        let clock = UNIX_EPOCH + self.time;
        let now = Now { clock, uptime: self.time - self.suspended, wall: clock };
        if let Input::Csrs(_, Change::Seen(csr) | Change::Gone(csr)) = &input
            && !csr.request.is_pending()
        {
            self.replicas[replica].approvals_seen.insert(csr.uid.to_string());
        }
        if let Some(Err(failure)) = input.outcome_of_a_write()
            && !failure.retry_after.is_zero()
        {
            self.replicas[replica].told_to_wait_until = self.time + failure.retry_after;
        }
        self.replicas[replica].machine.handle(input, now);
        while let Some(action) = self.replicas[replica].machine.poll(now) {
            self.observe(replica, &action);
            let (due, replica) = (self.delay() + self.latency, &mut self.replicas[replica]);
            match action {
                Action::WatchNodes => {
                    replica.feeds.insert(NODE_FEED, (self.time, false));
                }
                Action::StopWatchingNodes => {
                    replica.feeds.remove(NODE_FEED);
                }
                call => replica.calls.push((due, call)),
            }
        }
    }

    fn answer(&mut self, replica: usize, call: Action) {
        let is_one_too_many = (self.is(&[Outage::TooManyWrites]) && is_a_write(&call))
            || (self.is(&[Outage::TooManyMarks]) && matches!(call, Action::Mark(_)));
        let fails = is_one_too_many || self.is(&[Outage::Down, Outage::Silent]) || self.mishap();
        let retry_after = if is_one_too_many { RETRY_AFTER } else { Duration::ZERO };
        let outcome =
            |fails: bool| if fails { Err(Failure { retry_after, ..failure(false) }) } else { Ok(()) };
        let write = match self.is(&[Outage::NoRightToApprove]) {
            true => Err(failure(true)),
            false => outcome(fails || self.is(&[Outage::WritesFail])),
        };
        let lease_read = outcome(fails || self.is(&[Outage::LeasesFail]));
        let number = |name: &str| NODES.iter().position(|node| *node == name).unwrap();
        let input = match call {
            Action::ReadNode { uid, name, with_lease } => {
                let node = number(&name);
                let mut state = self.world.state(node);
                // Without its Lease, any node must count as running.
                if lease_read.is_err() {
                    state.0 = NodeIs::Running;
                }
                self.replicas[replica].read.extend((!fails).then(|| (uid.to_string(), state)));
                let lease = with_lease.then(|| lease_read.map(|()| self.world.lease(node)));
                Input::NodeRead { uid, name, found: outcome(fails).map(|()| self.world.node(node)), lease }
            }
            Action::ReadSpec(_) => {
                self.tally.spec_reads += 1;
                let read = outcome(fails || self.is(&[Outage::SpecIsUnreadable]));
                Input::SpecRead(read.map(|()| self.spec.loaded()))
            }
            Action::Gate(call) => {
                let answer = outcome(fails).and_then(|()| self.answer_for_the_gate(call));
                Input::Gate(if self.mishap() { Err(failure(false)) } else { answer })
            }
            Action::ReportLifted(bans) => {
                self.tally.lifted.extend(bans.into_iter().map(|ban| ban.name));
                Input::LiftedReported
            }
            Action::ReadLease(name) => {
                let lease = lease_read.map(|()| self.world.lease(number(&name)));
                Input::LeaseRead(name, lease)
            }
            Action::ReadCsr { uid, name } => {
                Input::CsrRead(uid, outcome(fails).map(|()| self.world.csrs.get(&name).map(Filed::csr)))
            }
            Action::Write(csr, entry) => {
                self.tally.failed_writes += usize::from(write.is_err());
                let written = write.map(|()| self.write(replica, &csr, &entry));
                let is_lost = self.mishap() || self.is(&[Outage::AnswersAreLost]);
                Input::Written(entry, if is_lost { Err(failure(false)) } else { written })
            }
            Action::Mark(mark) => {
                let write = write.and(outcome(self.is(&[Outage::MarksFail])));
                self.tally.failed_marks += usize::from(write.is_err());
                if write.is_ok()
                    && self
                        .world
                        .csrs
                        .get(&mark.uid)
                        .is_some_and(|filed| filed.is_pending() && !filed.is_marked)
                {
                    self.change(&mark.uid, |filed| filed.is_marked = true);
                }
                Input::Marked(mark.uid.into(), write)
            }
            Action::WriteRecord(record) if self.is(&[Outage::NoRecord]) => {
                Input::RecordWritten(record.node().into(), Ok(RecordWrite::NoRecord("no such kind".into())))
            }
            Action::WriteRecord(record) => {
                let node = record.node().into();
                if !fails {
                    self.world.record(record);
                }
                let is_lost = self.is(&[Outage::AnswersAreLost]) && self.rng.bool();
                Input::RecordWritten(node, outcome(fails || is_lost).map(|()| RecordWrite::Done))
            }
            Action::ListRecords => {
                Input::RecordsListed(outcome(fails).map(|()| self.world.records.keys().cloned().collect()))
            }
            Action::GatherEvidence { approvals, .. } => {
                let mut evidence = Evidence {
                    guarded_since: self.has_the_gate.then_some(UNIX_EPOCH),
                    spec_edited: Some(UNIX_EPOCH + Duration::from_secs(self.edited.as_secs() + 1)),
                    ..Evidence::default()
                };
                for name in approvals.iter().filter_map(audit::node_for_audit) {
                    evidence.nodes.set_node(&name, self.world.node(number(&name)).as_ref());
                }
                Input::Evidence(outcome(fails).map(|()| (self.spec.loaded(), evidence)))
            }
            Action::Explain { uid, .. } => {
                let outcome = outcome(fails || self.is(&[Outage::EventsFail]));
                if let (Ok(()), Some(filed)) = (&outcome, self.world.csrs.get_mut(&*uid)) {
                    filed.explained = Some(self.time);
                }
                Input::Explained(outcome)
            }
            Action::CheckPermissions(mut needs) => {
                needs.retain(|permission| {
                    permission.verb == "approve" && self.is(&[Outage::NoRightToApprove])
                });
                Input::PermissionsChecked(outcome(fails).map(|()| needs))
            }
            _ => return,
        };
        self.tell(replica, input);
    }

    fn write(&mut self, replica: usize, csr: &Csr, entry: &AuditEntry) -> Written {
        let is_that_version = |filed: &&Filed| filed.csr().json.get() == csr.json.get();
        let Some(filed) = self.world.csrs.get(&*csr.uid).filter(is_that_version) else {
            return Written::Conflict;
        };
        assert!(!(entry.approves() && filed.is_marked), "approved {filed:?}, which is marked");
        self.tally.approved.extend(entry.approves().then(|| csr.uid.to_string()));
        self.replicas[replica].lines_owed.insert(csr.uid.to_string());
        let sort = if entry.approves() { "Approved" } else { "Denied" };
        self.decide(&csr.uid, sort, audit::APPROVAL_REASON, entry.message());
        Written::Yes
    }
}

pub fn is_a_write(call: &Action) -> bool {
    matches!(
        call,
        Action::Write(..)
            | Action::Mark(_)
            | Action::WriteRecord(_)
            | Action::Explain { .. }
            | Action::Announce(_)
            | Action::Gate(GateCall::Write(_) | GateCall::Probe)
    )
}

pub fn failure(forbidden: bool) -> Failure {
    let retry_limit = if forbidden { Duration::ZERO } else { RETRY_FOR };
    Failure {
        line: "trouble".into(),
        forbidden,
        may_have_landed: !forbidden,
        retry_limit,
        retry_after: Duration::ZERO,
    }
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
