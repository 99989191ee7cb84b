//! All that the controller and a single pass decide, with no IO and no clock. Inputs and the time go
//! in, and actions come out. `simulation/` runs it against a cluster that loses, delays and fails.
//!
//! Each other file holds one part, with its own state. This file passes work between them. A CSR is
//! judged by cached facts, waits for its turn, is judged again with its Node just read, and is written.

mod audits;
mod backoff;
mod controller;
mod decided;
mod events;
mod fair_queue;
mod freshness;
mod health;
mod keeper;
mod last_reads;
mod leases;
mod lifts;
mod marks;
mod messages;
mod nodes;
mod pass;
mod pending;
mod records;
#[cfg(test)]
mod simulation;
mod timers;
mod unanswered;
mod writes;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use policy_core::tools::record::Record;
use policy_core::watch::{Event, JOIN_SIGNER, Ledger, Mark, Notice, SIGNERS};
use policy_core::{Code, Decision, Facts, Kind, Lease, Node, Policy, Verdict, escape};

use super::WriteMode;
use crate::net::cluster::{CONCURRENCY, Change, Csr, RETRY_FOR, Written};
use crate::shared::record::AuditEntry;
use crate::shared::spec::Spec;
use backoff::Hold;
use controller::Controller;
use decided::Decided;
use freshness::Freshness;
pub use health::Status;
use keeper::Keeper;
pub use keeper::{GateAnswer, GateCall};
use last_reads::LastReads;
use lifts::Lifts;
use marks::Marks;
pub use messages::{Action, Failure, Input, Now, SpecSource, Uid};
use pass::Pass;
pub use pass::Summary;
use pending::Pending;
use records::Records;
use unanswered::Unanswered;
use writes::{Job, Writes};

/// Together with the last write's timeout, this is within a pod's usual 30 s of grace.
const TIME_TO_READ_BACK: Duration = Duration::from_secs(10);
const TIME_TO_SIGN: Duration = Duration::from_secs(2);
/// A flag that somebody forgot must not leave every silent node open.
const REJOIN_FOR: Duration = Duration::from_secs(60 * 60);
/// A pass lists no further while this many CSRs wait for their turn.
const MAX_PASS_BACKLOG: usize = 1000;

pub struct Machine {
    spec: Arc<Spec>,
    /// A spec from a file needs no confirming.
    freshness: Option<Freshness>,
    keeper: Option<Keeper>,
    lifts: Lifts,
    write_mode: WriteMode,
    mode: Mode,
    phase: Phase,
    was_stopped: bool,
    ledger: Ledger<Arc<Policy>>,
    pending: Pending,
    writes: Writes,
    marks: Marks,
    unanswered: Unanswered,
    decided: Decided,
    records: Records,
    hold: Hold,
    out: VecDeque<Action>,
}

enum Mode {
    /// It watches CSRs and Nodes until it is stopped.
    Controller(Box<Controller>),
    /// It lists the CSRs once, and reads each Node that it needs. It forgets a CSR once that is
    /// counted, so those that are left at the end have failed.
    Pass(Pass),
}

enum Phase {
    Deciding,
    /// The calls under way get their answers.
    Stopping,
    /// The CSRs are read whose writes got no answer.
    ReadingBack(LastReads),
    /// A pass waits a moment for the signer.
    AwaitingCertificates(LastReads),
    /// A pass writes its last records. A controller leaves those to the next, which lists the same CSRs.
    Recording,
    Done,
}

/// What a verdict calls for.
#[derive(PartialEq)]
enum Next {
    Write,
    /// A pass must read the Node before it can tell.
    ReadNode,
    Nothing,
}

impl Machine {
    pub fn controller(spec: Arc<Spec>, source: SpecSource, write_mode: WriteMode) -> Self {
        let mut controller = Box::<Controller>::default();
        let watch_nodes = controller.set_policy(&spec.policy);
        let mut machine = Self::new(spec, source, write_mode, Mode::Controller(controller));
        machine.out.extend(watch_nodes);
        machine
    }

    pub fn pass(spec: Arc<Spec>, source: SpecSource, write_mode: WriteMode) -> Self {
        Self::new(spec, source, write_mode, Mode::Pass(Pass::default()))
    }

    fn new(spec: Arc<Spec>, source: SpecSource, write_mode: WriteMode, mode: Mode) -> Self {
        Self {
            ledger: Ledger::new(spec.policy.clone()),
            keeper: (source == SpecSource::Install && !write_mode.dry_run).then(|| Keeper::new(&spec)),
            lifts: Lifts::new(spec.clone()),
            spec,
            freshness: (source != SpecSource::File).then(Freshness::default),
            write_mode,
            mode,
            phase: Phase::Deciding,
            was_stopped: false,
            pending: Pending::default(),
            writes: Writes::default(),
            marks: Marks::default(),
            unanswered: Unanswered::default(),
            decided: Decided::default(),
            records: Records::default(),
            hold: Hold::default(),
            out: VecDeque::new(),
        }
    }

    pub fn handle(&mut self, input: Input, now: Now) {
        self.note_time(now);
        self.note_hold(&input, now);
        match (input, &mut self.mode) {
            (Input::Csrs(signer, change), _) => self.csrs_changed(signer, change, now),
            (Input::Spec(spec), _) => self.spec_edited(spec),
            (Input::SpecRead(read), _) => self.spec_read(read, now),
            (Input::Gate(answer), _) => self.out.extend(
                self.keeper
                    .as_mut()
                    .and_then(|keeper| keeper.finish(answer, &self.spec, &mut self.lifts, now)),
            ),
            (Input::LiftedReported, _) => self.lifts.finish(),
            (Input::CsrRead(uid, found), _) => self.csr_read(&uid, found, now),
            (Input::NodeRead { uid, name, found, lease }, _) => {
                self.node_read(&uid, &name, found, lease, now)
            }
            (Input::LeaseRead(node, lease), Mode::Controller(controller)) => {
                controller.leases.finish(&node);
                self.note_lease(&node, &lease, now);
                self.pending.reconsider_node(&node);
            }
            (Input::Written(entry, outcome), _) => self.written(entry, outcome, now),
            (Input::Marked(uid, outcome), _) => self.marked(&uid, outcome, now),
            (Input::RecordWritten(node, outcome), _) => {
                self.out.extend(self.records.finish(&node, outcome, now))
            }
            (Input::Tick, _) => self.tick(now),
            (Input::Stop, _) => self.stop(),
            (Input::Nodes(change), Mode::Controller(controller)) => {
                controller.nodes_changed(change, &mut self.pending, now)
            }
            (Input::Evidence(gathered), Mode::Controller(controller)) => {
                self.out.extend(controller.audits.finish(gathered, now))
            }
            (Input::Explained(outcome), Mode::Controller(controller)) => {
                self.out.extend(controller.events.finish(outcome, now))
            }
            (Input::PermissionsChecked(missing), Mode::Controller(controller)) => {
                controller.permissions_checked(missing, &mut self.writes, now)
            }
            (
                Input::Nodes(_)
                | Input::Evidence(_)
                | Input::LeaseRead(..)
                | Input::Explained(_)
                | Input::PermissionsChecked(_),
                Mode::Pass(_),
            ) => {}
        }
        self.end_rejoin(now);
        if let Mode::Controller(controller) = &mut self.mode {
            let failure = lasting_failure(&self.writes, self.freshness.as_ref());
            self.out.extend(controller.health.news(failure));
        }
    }

    /// Call it after each input, until it has nothing more.
    pub fn poll(&mut self, now: Now) -> Option<Action> {
        self.note_time(now);
        while self.out.is_empty() && (self.start_something(now) || self.next_phase(now)) {}
        self.out.pop_front()
    }

    pub fn is_done(&self) -> bool {
        matches!(self.phase, Phase::Done)
    }

    /// Whether it was stopped before its work was done.
    pub fn was_stopped(&self) -> bool {
        self.was_stopped
    }

    /// A controller always does, since its watch may still show what a write did.
    pub fn wants_csrs(&self) -> bool {
        match self.mode {
            Mode::Controller(_) => true,
            Mode::Pass(_) => matches!(self.phase, Phase::Deciding) && self.writes.len() < MAX_PASS_BACKLOG,
        }
    }

    pub fn status(&self) -> Status {
        match &self.mode {
            Mode::Controller(controller) => {
                controller.health.status(lasting_failure(&self.writes, self.freshness.as_ref()))
            }
            Mode::Pass(_) => Status::default(),
        }
    }

    /// Whether the gate is wanted, and not proved to be in force.
    pub fn gate_is_stale(&self) -> bool {
        self.keeper.as_ref().is_some_and(Keeper::is_stale)
    }

    /// A pass's counts. What it has not decided yet counts as failed.
    pub fn summary(&self) -> Option<Summary> {
        let Mode::Pass(pass) = &self.mode else { return None };
        let counted = pass.summary();
        let unwritten = if self.was_stopped { 0 } else { self.records.unwritten() };
        Some(Summary { failed: counted.failed + self.pending.len() + unwritten, ..counted })
    }

    /// How many pending CSRs are not somebody else's.
    pub fn pending(&self) -> usize {
        self.pending.ours()
    }

    pub fn oldest_pending(&self) -> Option<SystemTime> {
        self.pending.oldest()
    }

    pub fn oldest_unsigned(&self) -> Option<SystemTime> {
        self.decided.oldest_unsigned()
    }

    // Inputs that are not answers to calls.

    fn note_hold(&mut self, input: &Input, now: Now) {
        match input.outcome_of_a_write() {
            Some(Ok(())) => self.hold.note_success(),
            Some(Err(failure)) if !failure.retry_after.is_zero() => {
                self.hold.note(failure.retry_after, now);
                if self.hold.has_lasted(RETRY_FOR, now) {
                    self.end_a_pass_early(&failure.line);
                }
            }
            _ => {}
        }
    }

    /// For a failure that all the rest of its work would meet too. A controller never gives up.
    fn end_a_pass_early(&mut self, cause: &str) {
        if let (Mode::Pass(pass), Phase::Deciding) = (&mut self.mode, &self.phase) {
            self.out.push_back(pass.fail(format!("the rest is left for the next pass: {cause}")));
            self.phase = Phase::Stopping;
        }
    }

    fn note_time(&mut self, now: Now) {
        if let Some(freshness) = &mut self.freshness {
            freshness.note_time(now);
        }
    }

    fn spec_edited(&mut self, spec: Arc<Spec>) {
        if let Some(freshness) = &mut self.freshness
            && spec.sha256 != self.spec.sha256
        {
            freshness.note_another_spec();
        }
        self.set_spec(spec);
    }

    fn spec_read(&mut self, read: Result<Arc<Spec>, Failure>, now: Now) {
        let Some(freshness) = &mut self.freshness else { return };
        match read {
            Ok(spec) => {
                let is_in_force = spec.sha256 == self.spec.sha256;
                if freshness.finish(is_in_force, now) && !is_in_force {
                    self.set_spec(spec);
                }
                self.writes.note_spec_confirmed();
            }
            Err(failure) => {
                if freshness.fail(&failure, now) {
                    self.end_a_pass_early(&failure.line);
                }
            }
        }
    }

    /// Returns whether this job, which is busy, must now wait for a read of the spec.
    fn awaits_the_spec(&mut self, uid: &Uid, now: Now) -> bool {
        let (Some(freshness), Some(job)) = (&self.freshness, self.writes.job(uid)) else { return false };
        let waits = !freshness.covers(job.origin.first_seen, now);
        if waits {
            self.writes.await_the_spec(uid);
        }
        waits
    }

    fn set_spec(&mut self, spec: Arc<Spec>) {
        self.out.push_back(Action::ShowSpec(spec.clone()));
        // A watch can bring an older spec after a newer one was read, so the keeper's reads count where there are any.
        match &mut self.keeper {
            Some(keeper) => keeper.note_edit(),
            None => self.lifts.note_spec(&spec),
        }
        if let Mode::Controller(controller) = &mut self.mode {
            self.out.extend(controller.set_policy(&spec.policy));
        }
        let notices = self.ledger.set_policy(spec.policy.clone());
        self.spec = spec;
        self.act_on(notices);
        self.pending.reconsider_all();
    }

    fn end_rejoin(&mut self, now: Now) {
        if now.uptime >= REJOIN_FOR
            && let Some(spec) = self.spec.without_rejoin.clone()
        {
            let line =
                "--rejoin has ended after an hour; start this command again if more nodes must come back";
            self.out.push_back(Action::Warn(line.into()));
            self.set_spec(spec);
        }
    }

    fn tick(&mut self, now: Now) {
        self.writes.tick(now);
        self.marks.tick(now);
        if let Mode::Controller(controller) = &mut self.mode {
            controller.tick(&self.pending, now);
            if matches!(self.phase, Phase::Deciding) {
                self.out.extend(controller.tend_leases(&mut self.pending, now));
                self.out.extend(controller.audits.start(&self.spec, now));
            }
        }
    }

    fn stop(&mut self) {
        if matches!(self.phase, Phase::Deciding) {
            self.phase = Phase::Stopping;
        }
        self.was_stopped |= !self.is_done();
    }

    fn csrs_changed(&mut self, signer: &'static str, change: Change<Csr, Failure>, now: Now) {
        match &mut self.mode {
            Mode::Controller(controller) => controller.health.note_feed(signer, &change, now),
            Mode::Pass(pass) => self.out.extend(pass.note_feed(signer, &change)),
        }
        match change {
            Change::ListBegan => {
                self.tell_ledger(signer, Event::ListStarted, now);
                self.pending.begin_list(signer);
                self.decided.begin_list(signer);
            }
            Change::Seen(csr) => self.see(signer, &csr, now),
            Change::ListEnded => {
                self.tell_ledger(signer, Event::ListEnded, now);
                self.decided.end_list(signer);
                for uid in self.pending.unlisted(signer) {
                    self.forget(&uid);
                }
            }
            Change::Gone(csr) => {
                self.tell_ledger(signer, Event::Deleted(&csr.request), now);
                if csr.request.is_pending() {
                    self.unanswered.remove(&csr.uid);
                    self.forget(&csr.uid);
                } else {
                    self.see_decided(signer, &csr, now);
                    self.decided.remove(&csr.uid);
                }
            }
            Change::Broke(_) => self.tell_ledger(signer, Event::Failed, now),
            Change::Watching => {}
        }
    }

    fn see(&mut self, signer: &'static str, csr: &Csr, now: Now) {
        self.tell_ledger(signer, Event::Seen(&csr.request), now);
        if !csr.request.is_pending() {
            return self.see_decided(signer, csr, now);
        }
        // The old version may be why a write failed.
        if !self.pending.has_this_version(csr) {
            self.writes.resume(&csr.uid);
        }
        self.pending.insert(signer, csr, now);
        if matches!(self.phase, Phase::Deciding) {
            self.judge(csr, now);
        }
    }

    fn see_decided(&mut self, signer: &'static str, csr: &Csr, now: Now) {
        if !self.decided.contains(&csr.uid) {
            // The watch often tells of our write before the write's answer does.
            if self.writes.is_busy(&csr.uid) {
                self.unanswered.add_overtaken(csr);
            } else {
                self.attribute(csr, now);
            }
        }
        if let Some(issued) = self.decided.see(signer, csr)
            && !self.write_mode.dry_run
        {
            self.out.push_back(Action::RecordIssued(csr.request.clone(), issued));
            if let Some(record) = Record::of(&csr.request) {
                self.records.add(record);
            }
        }
        self.forget(&csr.uid);
    }

    /// Records a decision for which no answer said that it was ours.
    fn attribute(&mut self, csr: &Csr, now: Now) {
        let job = self.writes.job(&csr.uid);
        if let Some(entry) = self.unanswered.confirm(csr) {
            return self.record(entry, job, now);
        }
        match &mut self.mode {
            Mode::Controller(controller) => controller.audits.add(&csr.request),
            Mode::Pass(pass) => pass.count(Decision::Ignore),
        }
    }

    fn record(&mut self, entry: AuditEntry, job: Option<Job>, now: Now) {
        if let Mode::Pass(pass) = &mut self.mode {
            pass.count_written(&entry);
        }
        let waited = job.map_or(Duration::ZERO, |job| now.uptime - job.origin.first_seen);
        self.out.push_back(Action::Record { entry, waited });
    }

    /// For a CSR that is decided or gone. A call under way for it still gets its answer.
    fn forget(&mut self, uid: &str) {
        self.pending.remove(uid);
        self.writes.cancel(uid);
        if let Mode::Controller(controller) = &mut self.mode {
            controller.events.cancel(uid);
        }
        if !self.writes.is_busy(uid) {
            self.out.extend(self.unanswered.remove(uid).map(Action::RecordUnconfirmed));
        }
    }

    fn tell_ledger(&mut self, signer: &str, event: Event, now: Now) {
        if signer == JOIN_SIGNER {
            let notices = self.ledger.update(event, now.clock);
            self.act_on(notices);
        }
    }

    fn act_on(&mut self, notices: Vec<Notice>) {
        for notice in notices {
            match notice {
                Notice::Reconsider(uid) => self.pending.reconsider(uid.into()),
                Notice::Mark(mark) => self.mark(mark),
                Notice::Contested(contest) => {
                    if let Mode::Controller(controller) = &mut self.mode
                        && !self.write_mode.dry_run
                    {
                        controller.contests.push_back(contest.clone());
                    }
                    self.out.push_back(Action::RecordContest(contest));
                }
                _ => {}
            }
        }
    }

    fn mark(&mut self, mark: Mark) {
        if !self.write_mode.dry_run {
            self.marks.add(mark);
        }
    }

    // From a verdict to a write.

    /// Returns whether there may be more to start.
    fn start_something(&mut self, now: Now) -> bool {
        let may_write = self.hold.until(now).is_none();
        if may_write
            && !self.was_stopped
            && !self.is_done()
            && let Some(write) = self.records.start(now)
        {
            self.out.push_back(write);
            return true;
        }
        match &mut self.phase {
            Phase::Deciding => {}
            Phase::ReadingBack(reads) | Phase::AwaitingCertificates(reads) if !reads.is_over(now) => {
                self.out.extend(reads.start(now));
                return false;
            }
            _ => return false,
        }
        if let Some(call) = self.keeper.as_mut().and_then(|keeper| keeper.start(&self.spec, may_write, now)) {
            self.out.push_back(Action::Gate(call));
        } else if let Some(report) = self.lifts.start() {
            self.out.push_back(report);
        } else if let Some(uid) = self.pending.next_to_judge(now) {
            if let Some(csr) = self.pending.csr(&uid) {
                self.judge(&csr, now);
            }
        } else if let Mode::Controller(controller) = &mut self.mode
            && controller.health.starts_check(now)
        {
            self.out.push_back(Action::CheckPermissions(self.write_mode.needs(&self.spec.policy)));
        } else if let Some(freshness) = &mut self.freshness
            && freshness.starts_read(self.writes.need_the_spec(), now)
        {
            self.out.push_back(Action::ReadSpec(self.spec.clone()));
        } else if !may_write {
            return false;
        } else if let Some((uid, job)) = self.writes.start() {
            self.start_write(uid, job, now);
        } else if let Some(mark) = self.marks.start(now) {
            self.out.push_back(Action::Mark(mark));
        } else if let Mode::Controller(controller) = &mut self.mode
            && let Some(contest) = controller.contests.pop_front()
        {
            self.out.push_back(Action::Announce(contest));
        } else if let Mode::Controller(controller) = &mut self.mode
            && let Some(uid) = controller.events.next(now)
        {
            self.start_event(uid, now);
        } else {
            return false;
        }
        true
    }

    fn cached_verdict(&mut self, csr: &Csr, now: Now) -> Verdict {
        if let Mode::Controller(controller) = &mut self.mode
            && let Some(nodes) = &mut controller.nodes
        {
            return self.ledger.preview(&csr.request, nodes.facts(now));
        }
        self.ledger.preview(&csr.request, &Facts::default().with_time(now.clock))
    }

    fn judge(&mut self, csr: &Csr, now: Now) {
        let verdict = self.cached_verdict(csr, now);
        match (self.take_cached_verdict(csr, &verdict, now), self.pending.origin(&csr.uid)) {
            (Next::Write | Next::ReadNode, Some(origin)) => self.writes.add(&csr.uid, origin),
            _ => self.writes.cancel(&csr.uid),
        }
    }

    /// Whether the verdict lacks a list that is on its way. The end of that list brings another verdict.
    fn awaits_a_list(&self, verdict: &Verdict) -> bool {
        let awaits_joins = verdict.kind() == Some(Kind::Bootstrap) && !self.ledger.is_synced();
        let awaits_nodes = match &self.mode {
            Mode::Controller(controller) => {
                controller.nodes.as_ref().is_some_and(|nodes| nodes.are_awaited())
            }
            Mode::Pass(_) => false,
        };
        verdict.has(Code::FactsUnknown) && (awaits_joins || awaits_nodes)
    }

    /// A pass has no cache, so it reads the Node and the Lease that a verdict lacks.
    fn take_cached_verdict(&mut self, csr: &Csr, verdict: &Verdict, now: Now) -> Next {
        if matches!(self.mode, Mode::Pass(_))
            && self.lacks_facts(csr, verdict)
            && !self.awaits_a_list(verdict)
        {
            self.pending.judged(&csr.uid, verdict);
            return Next::ReadNode;
        }
        self.take_verdict(csr, verdict, now)
    }

    fn lacks_facts(&self, csr: &Csr, verdict: &Verdict) -> bool {
        verdict.has(Code::FactsUnknown) || self.ledger.needs_lease(&csr.request, verdict)
    }

    /// Reports the verdict if it is news, and says what it calls for.
    fn take_verdict(&mut self, csr: &Csr, verdict: &Verdict, now: Now) -> Next {
        self.pending.judged(&csr.uid, verdict);
        if self.awaits_a_list(verdict) {
            return Next::Nothing;
        }
        if let Mode::Controller(controller) = &mut self.mode
            && self.ledger.needs_lease(&csr.request, verdict)
        {
            controller.watch_lease(verdict, now);
        }
        let decides = self.write_mode.decides(&self.spec.policy, &csr.request, verdict);
        let writes = decides && !self.write_mode.dry_run;
        // An approval is reported once it is written.
        if writes && verdict.decision() == Decision::Approve {
            return Next::Write;
        }
        self.report(&csr.uid, verdict, decides, now);
        if writes {
            return Next::Write;
        }
        if let Mode::Pass(pass) = &mut self.mode {
            pass.count(verdict.decision());
            self.pending.remove(&csr.uid);
        }
        Next::Nothing
    }

    fn report(&mut self, uid: &Uid, verdict: &Verdict, decides: bool, now: Now) {
        if !self.pending.note_report(uid, verdict) {
            return;
        }
        self.out.push_back(Action::Report { verdict: verdict.clone(), decides });
        if let Mode::Controller(controller) = &mut self.mode
            && !self.write_mode.dry_run
        {
            controller.events.explain_soon(uid, now);
        }
    }

    fn start_write(&mut self, uid: Uid, job: Job, now: Now) {
        if self.awaits_the_spec(&uid, now) {
            return;
        }
        let Some(csr) = self.pending.csr(&uid) else {
            self.writes.finish(&uid);
            return;
        };
        // A pass has no watch to tell it of a new version.
        if job.may_be_stale && matches!(self.mode, Mode::Pass(_)) {
            return self.out.push_back(Action::ReadCsr { uid, name: csr.request.name().into() });
        }
        let verdict = self.cached_verdict(&csr, now);
        let next = self.take_cached_verdict(&csr, &verdict, now);
        let is_a_denial = next == Next::Write && verdict.decision() != Decision::Approve;
        let node = match next {
            Next::ReadNode => verdict.node().map(String::from),
            Next::Write | Next::Nothing => self.spec.policy.needs_node(&csr.request),
        };
        match (next, node) {
            (Next::Write | Next::ReadNode, Some(name)) if !is_a_denial => {
                let with_lease = verdict.kind() == Some(Kind::Bootstrap);
                self.out.push_back(Action::ReadNode { uid, name, with_lease });
            }
            (Next::Write, _) => {
                let entry = AuditEntry::new(&csr.request, verdict, &self.spec);
                self.out.push_back(Action::Write(csr, entry));
            }
            (Next::ReadNode | Next::Nothing, _) => {
                self.writes.finish(&uid);
            }
        }
    }

    fn note_lease(&mut self, node: &str, read: &Result<Lease, Failure>, now: Now) -> Lease {
        let lease = *read.as_ref().unwrap_or(&Lease::Unreadable);
        if let Mode::Controller(controller) = &mut self.mode {
            controller.lease_read(node, read, now);
        }
        self.tell_ledger(JOIN_SIGNER, Event::Lease(node, lease), now);
        lease
    }

    fn node_read(
        &mut self,
        uid: &Uid,
        name: &str,
        found: Result<Option<Node>, Failure>,
        lease: Option<Result<Lease, Failure>>,
        now: Now,
    ) {
        let (csr, found) = match (self.pending.csr(uid), found) {
            (Some(csr), Ok(found)) if matches!(self.phase, Phase::Deciding) => (csr, found),
            (_, found) => return self.not_written(uid, found.err(), now),
        };
        if self.awaits_the_spec(uid, now) {
            return;
        }
        let mut facts = Facts::default().with_time(now.clock).with_node(name, found.as_ref());
        if let Some(read) = &lease {
            facts.set_lease(name, self.note_lease(name, read, now));
        }
        let (verdict, marks) = self.ledger.decide(&csr.request, &facts);
        for mark in marks {
            self.mark(mark);
        }
        if let (Some(Err(failure)), Mode::Pass(_)) = (lease, &self.mode)
            && self.lacks_facts(&csr, &verdict)
        {
            self.report(uid, &verdict, false, now);
            return self.not_written(uid, Some(failure), now);
        }
        if self.take_verdict(&csr, &verdict, now) != Next::Write {
            // The cache of Nodes has the pause to catch up.
            return self.not_written(uid, None, now);
        }
        if let Some(until) = self.hold.until(now) {
            return self.writes.pause(uid, until);
        }
        let joins = verdict.kind() == Some(Kind::Bootstrap) && verdict.decision() == Decision::Approve;
        if joins && let Some(until) = self.marks.wait(name, uid, now) {
            // The Node is read again afterwards.
            return self.writes.pause(uid, until);
        }
        let mut entry = AuditEntry::new(&csr.request, verdict, &self.spec);
        if joins && let Some(spec) = &self.spec.without_rejoin {
            entry.needed_rejoin = spec.policy.evaluate(&csr.request, &facts).decision() != Decision::Approve;
        }
        self.out.push_back(Action::Write(csr, entry));
    }

    fn written(&mut self, entry: AuditEntry, outcome: Result<Written, Failure>, now: Now) {
        let uid = entry.uid.clone();
        match outcome {
            Ok(Written::Yes) => {}
            Ok(Written::Conflict) => return self.not_written(&uid, None, now),
            Err(failure) => {
                if failure.may_have_landed {
                    self.unanswered.add_lost(entry);
                }
                return self.not_written(&uid, Some(failure), now);
            }
        }
        let Some(job) = self.writes.finish(&uid) else { return };
        self.writes.note_success(job.origin.signer);
        self.unanswered.remove(&uid);
        if self.unanswered.take_overtaken(&uid).is_none() {
            self.decided.insert(job.origin.signer, &uid);
        }
        self.record(entry, Some(job), now);
        self.forget(&uid);
    }

    /// Ends an attempt. With no failure, the CSR or its Node was not as the attempt expected.
    fn not_written(&mut self, uid: &Uid, failure: Option<Failure>, now: Now) {
        if let Some(csr) = self.unanswered.take_overtaken(uid) {
            self.attribute(&csr, now);
            self.pending.remove(uid);
        }
        let (Some(job), Some(csr)) = (self.writes.job(uid), self.pending.csr(uid)) else {
            self.writes.finish(uid);
            return self.forget(uid);
        };
        let retry_after = failure.as_ref().map_or(Duration::ZERO, |failure| failure.retry_after);
        match (&mut self.mode, failure) {
            (Mode::Controller(controller), Some(failure)) => {
                let line = format!("it will be tried again: {}", failure.line);
                if self.writes.note_failure(job.origin.signer, failure) == 1 {
                    controller.health.check_soon();
                    self.out.extend(controller.health.is_quiet().then_some(Action::Warn(line)));
                }
            }
            // If the CSR has ended, the feed has said so or soon will. Until then a try costs one call.
            (Mode::Controller(_), None) => {}
            (Mode::Pass(_), failure) => {
                let changing = (RETRY_FOR, "it kept changing while it was being decided".into());
                let (limit, cause) = failure.map_or(changing, |failure| (failure.retry_limit, failure.line));
                if limit.is_zero() || job.backoff.has_lasted(limit, now) {
                    self.writes.finish(uid);
                    return self
                        .out
                        .push_back(Action::Error(format!("CSR {}: {cause}", escape(csr.request.name()))));
                }
            }
        }
        self.writes.retry_later(uid, retry_after, now);
    }

    fn marked(&mut self, uid: &Uid, outcome: Result<(), Failure>, now: Now) {
        if let (Err(failure), Some((mark, backoff))) = (outcome, self.marks.get(uid)) {
            match &mut self.mode {
                Mode::Pass(pass)
                    if failure.retry_limit.is_zero() || backoff.has_lasted(failure.retry_limit, now) =>
                {
                    let line = format!(
                        "CSR {} has not got its annotation {}: {}",
                        escape(&mark.name),
                        mark.key,
                        failure.line
                    );
                    self.out.push_back(pass.fail(line));
                }
                Mode::Controller(controller)
                    if controller.health.is_quiet() && !self.marks.is_any_failing() =>
                {
                    let line = format!(
                        "a superseded or stale CSR is not marked yet, and will be tried again: {}",
                        failure.line
                    );
                    self.out.push_back(Action::Warn(line));
                    return self.marks.retry_later(uid, &failure, now);
                }
                _ => {
                    // While all fail, they are tried one at a time, and a pass would never end.
                    if self.writes.len() == 0 && self.marks.have_failed_for(2 * RETRY_FOR, now) {
                        self.end_a_pass_early(&failure.line);
                    }
                    return self.marks.retry_later(uid, &failure, now);
                }
            }
        }
        for approval in self.marks.finish(uid) {
            self.writes.resume(&approval);
        }
    }

    fn start_event(&mut self, uid: Uid, now: Now) {
        let Some(csr) = self.pending.csr(&uid) else { return };
        let verdict = self.cached_verdict(&csr, now);
        let is_final = !self.awaits_a_list(&verdict);
        let Mode::Controller(controller) = &mut self.mode else { return };
        let waits = |decision| matches!(decision, Decision::Reject | Decision::Defer);
        if is_final && waits(verdict.decision()) {
            controller.events.start(&uid);
            self.out.push_back(Action::Explain { uid, verdict });
        } else if self.pending.last_reported(&uid).is_some_and(waits) {
            // A list is under way, or a fresh read found what the cache has yet to hear of.
            controller.events.explain_soon(&uid, now);
        }
    }

    // Reading CSRs again, and ending.

    fn csr_read(&mut self, uid: &Uid, found: Result<Option<Csr>, Failure>, now: Now) {
        let signer = |csr: &Csr| SIGNERS.into_iter().find(|signer| *signer == csr.request.signer());
        let found = found.map(|found| found.and_then(|csr| Some((signer(&csr)?, csr))));
        match (&mut self.phase, &mut self.mode, found) {
            (Phase::Deciding | Phase::Stopping, _, Err(failure)) => self.not_written(uid, Some(failure), now),
            (Phase::Deciding | Phase::Stopping, Mode::Pass(pass), Ok(None)) => {
                pass.count(Decision::Ignore);
                self.writes.finish(uid);
                self.forget(uid);
            }
            (Phase::Deciding | Phase::Stopping, _, Ok(Some((signer, csr)))) => {
                self.writes.refresh(uid, &csr.uid);
                if csr.uid != *uid {
                    self.forget(uid);
                }
                self.see(signer, &csr, now);
            }
            (Phase::AwaitingCertificates(reads), _, Ok(Some((_, csr))))
                if csr.request.unsigned_since().is_some() =>
            {
                reads.repeat(uid, now);
            }
            (Phase::ReadingBack(reads) | Phase::AwaitingCertificates(reads), _, found) => {
                reads.finish(uid);
                let Ok(Some((signer, csr))) = found else { return };
                if csr.uid == *uid && !csr.request.is_pending() {
                    self.see(signer, &csr, now);
                }
                if let (Phase::AwaitingCertificates(_), Mode::Pass(pass)) = (&self.phase, &mut self.mode) {
                    pass.note_signed();
                }
            }
            _ => {}
        }
    }

    /// Returns whether it has moved on.
    fn next_phase(&mut self, now: Now) -> bool {
        let read_back =
            || LastReads::new(self.unanswered.lost(), CONCURRENCY, now.uptime + TIME_TO_READ_BACK);
        let gate_is_settled =
            self.lifts.is_idle() && self.keeper.as_ref().is_none_or(|keeper| keeper.is_settled(now));
        self.phase = match (&self.phase, &mut self.mode) {
            (Phase::Deciding, Mode::Pass(pass))
                if !pass.is_listing()
                    && self.writes.len() == 0
                    && self.marks.is_empty()
                    && gate_is_settled =>
            {
                if !self.ledger.is_synced() && self.pending.len() > 0 {
                    let line = "requests to join are left pending, since the list of CSRs is incomplete";
                    self.out.push_back(Action::Error(line.into()));
                }
                Phase::ReadingBack(read_back())
            }
            (Phase::Stopping, _) if !self.writes.is_any_busy() => Phase::ReadingBack(read_back()),
            (Phase::ReadingBack(reads), mode) if reads.is_over(now) => {
                for (uid, _) in self.unanswered.lost() {
                    self.out.extend(self.unanswered.remove(&uid).map(Action::RecordUnconfirmed));
                }
                match mode {
                    Mode::Pass(pass) if !self.was_stopped => Phase::AwaitingCertificates(LastReads::new(
                        pass.take_awaited(),
                        1,
                        now.uptime + TIME_TO_SIGN,
                    )),
                    _ => Phase::Done,
                }
            }
            (Phase::AwaitingCertificates(reads), Mode::Pass(pass)) if reads.is_over(now) => {
                self.out.extend(pass.unsigned_note());
                Phase::Recording
            }
            (Phase::Recording, _) if self.was_stopped || self.records.is_over(now) => Phase::Done,
            _ => return false,
        };
        true
    }
}

/// Why nothing can be approved, if that has lasted.
fn lasting_failure<'a>(writes: &'a Writes, freshness: Option<&'a Freshness>) -> Option<&'a Failure> {
    writes.lasting_failure().or_else(|| freshness?.lasting_failure())
}
