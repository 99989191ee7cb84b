//! Takes each CSR from its first sight to its write, and tells whoever wraps it what became of the CSR.
//!
//! A CSR is judged by cached facts, waits for its turn, is judged again with its Node just read, and is
//! written. `seeing.rs`, `judging.rs`, `writing.rs` and `spec.rs` pass the work between the parts.
//! Each other file holds one part, with its own state.

mod decided;
mod freshness;
mod judging;
mod keeper;
mod lifts;
mod marks;
mod nodes;
mod pending;
mod records;
mod seeing;
mod spec;
mod unanswered;
mod writes;
mod writing;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use policy_core::watch::{Contest, Ledger, Mark};
use policy_core::{Decision, Policy, Request};

use super::backoff::Hold;
use super::last_reads::LastReads;
use super::{Action, Failure, Input, Now, SpecSource, Uid};
use crate::local_io::spec::LoadedSpec;
use crate::net::cluster::{CONCURRENCY, RETRY_FOR};
use crate::services::approver::WriteMode;
use decided::Decided;
use freshness::Freshness;
use keeper::Keeper;
pub use keeper::{GateAnswer, GateCall};
use lifts::Lifts;
use marks::Marks;
use nodes::Nodes;
pub use pending::Pending;
use records::Records;
use unanswered::Unanswered;
use writes::Writes;

/// Together with the last write's timeout, this is within a pod's usual 30 s of grace.
const TIME_TO_READ_BACK: Duration = Duration::from_secs(10);

pub struct Approvals {
    spec: Arc<LoadedSpec>,
    /// A spec from a file needs no confirming.
    freshness: Option<Freshness>,
    keeper: Option<Keeper>,
    lifts: Lifts,
    write_mode: WriteMode,
    phase: Phase,
    was_stopped: bool,
    ledger: Ledger<Arc<Policy>>,
    /// Without this cache, each Node and Lease that a verdict lacks is read.
    nodes: Option<Nodes>,
    pending: Pending,
    writes: Writes,
    marks: Marks,
    unanswered: Unanswered,
    decided: Decided,
    records: Records,
    hold: Hold,
    actions: VecDeque<Action>,
    outcomes: VecDeque<Outcome>,
}

enum Phase {
    Deciding,
    /// The calls under way get their answers.
    Ending,
    /// The CSRs are read whose writes got no answer.
    ReadingBack(LastReads),
    Ended,
}

/// What whoever wraps [`Approvals`] may want to act on. Nothing here needs an answer.
pub enum Outcome {
    /// This CSR's verdict calls for no write.
    Waiting(Uid, Decision),
    /// This CSR has a new verdict in the log.
    Reported(Uid),
    /// We have approved or denied this CSR.
    Decided {
        uid: Uid,
        name: String,
        decision: Decision,
    },
    DecidedByAnother(Box<Request>),
    /// A CSR was gone when it was read again.
    Vanished,
    /// This CSR is no longer pending.
    Closed(Uid),
    /// The write will be tried again. With no failure, the CSR or its Node was not as expected.
    NotWritten {
        uid: Uid,
        name: String,
        failure: Option<Failure>,
    },
    /// The annotation will be tried again. `is_the_first` says that no other was failing.
    NotMarked {
        mark: Mark,
        failure: Failure,
        is_the_first: bool,
    },
    /// Every write has been held back for as long as a pass tries, for this cause.
    Blocked(String),
    /// A verdict rests on the cached Lease of the node with this name.
    UsesLease(String),
    /// The Lease of this node has gone into the cache. Without a failure it could be read.
    LeaseRead(String, Option<Failure>),
    Contested(Box<Contest>),
    /// Another spec is in force.
    SpecChanged,
}

impl Approvals {
    pub fn new(spec: Arc<LoadedSpec>, source: SpecSource, write_mode: WriteMode) -> Self {
        Self {
            ledger: Ledger::new(spec.policy.clone()),
            keeper: (source == SpecSource::Install && !write_mode.dry_run).then(|| Keeper::new(&spec)),
            lifts: Lifts::new(spec.clone()),
            spec,
            freshness: (source != SpecSource::File).then(Freshness::default),
            write_mode,
            phase: Phase::Deciding,
            was_stopped: false,
            nodes: None,
            pending: Pending::default(),
            writes: Writes::default(),
            marks: Marks::default(),
            unanswered: Unanswered::default(),
            decided: Decided::default(),
            records: Records::default(),
            hold: Hold::default(),
            actions: VecDeque::new(),
            outcomes: VecDeque::new(),
        }
    }

    /// Give it every input. It ignores the answers to calls that it did not ask for.
    pub fn handle(&mut self, input: Input, now: Now) {
        self.note_time(now);
        self.note_hold(&input, now);
        match input {
            Input::Csrs(signer, change) => self.csrs_changed(signer, change, now),
            Input::Nodes(change) => self.nodes_changed(change),
            Input::Spec(spec) => self.spec_edited(spec),
            Input::SpecRead(read) => self.spec_read(read, now),
            Input::Gate(answer) => self.gate_answered(answer, now),
            Input::LiftedReported => self.lifts.finish(),
            Input::CsrRead(uid, found) => self.csr_read(&uid, found, now),
            Input::NodeRead { uid, name, found, lease } => self.node_read(&uid, &name, found, lease, now),
            Input::LeaseRead(node, lease) => {
                self.note_lease(&node, &lease, now);
                self.pending.reconsider_node(&node);
            }
            Input::Written(entry, outcome) => self.written(entry, outcome, now),
            Input::Marked(uid, outcome) => self.marked(&uid, outcome, now),
            Input::RecordWritten(node, outcome) => {
                self.actions.extend(self.records.finish(&node, outcome, now))
            }
            Input::RecordsListed(names) => names.iter().for_each(|names| self.records.listed(names)),
            Input::Tick => {
                self.writes.tick(now);
                self.marks.tick(now);
            }
            Input::Stop => {
                self.end();
                self.was_stopped = true;
            }
            Input::Evidence(_) | Input::Explained(_) | Input::PermissionsChecked(_) => {}
        }
        self.end_rejoin(now);
    }

    /// Starts one piece of work. Returns whether there was any.
    pub fn advance(&mut self, now: Now) -> bool {
        self.note_time(now);
        if self.may_write(now)
            && !self.was_stopped
            && let Some(write) =
                self.records.start(self.is_deciding() && self.writes.len() > CONCURRENCY, now)
        {
            self.actions.push_back(write);
            return true;
        }
        match &mut self.phase {
            Phase::Deciding => return self.start_something(now),
            Phase::Ending if !self.writes.is_any_busy() => {
                let deadline = now.uptime + TIME_TO_READ_BACK;
                self.phase =
                    Phase::ReadingBack(LastReads::new(self.unanswered.lost(), CONCURRENCY, deadline));
            }
            Phase::ReadingBack(reads) if reads.is_over(now) => {
                for (uid, _) in self.unanswered.lost() {
                    self.actions.extend(self.unanswered.remove(&uid).map(Action::LogUnconfirmed));
                }
                self.phase = Phase::Ended;
            }
            Phase::ReadingBack(reads) => {
                let Some(read) = reads.start(now) else { return false };
                self.actions.push_back(read);
            }
            Phase::Ending | Phase::Ended => return false,
        }
        true
    }

    fn start_something(&mut self, now: Now) -> bool {
        let may_write = self.may_write(now);
        if let Some(call) = self.keeper.as_mut().and_then(|keeper| keeper.start(&self.spec, may_write, now)) {
            self.actions.push_back(Action::Gate(call));
        } else if let Some(report) = self.lifts.start() {
            self.actions.push_back(report);
        } else if let Some(uid) = self.pending.next_to_judge(now) {
            if let Some(csr) = self.pending.csr(&uid) {
                self.judge(&csr, now);
            }
        } else if let Some(freshness) = &mut self.freshness
            && freshness.starts_read(self.writes.need_the_spec(), now)
        {
            self.actions.push_back(Action::ReadSpec(self.spec.clone()));
        } else if !may_write {
            return false;
        } else if let Some((uid, job)) = self.writes.start() {
            self.start_write(uid, job, now);
        } else if let Some(mark) = self.marks.start(now) {
            self.actions.push_back(Action::Mark(mark));
        } else {
            return false;
        }
        true
    }

    fn note_hold(&mut self, input: &Input, now: Now) {
        match input.outcome_of_a_write() {
            Some(Ok(())) => self.hold.note_success(),
            Some(Err(failure)) if !failure.retry_after.is_zero() => {
                self.hold.note(failure.retry_after, now);
                if self.hold.has_lasted(RETRY_FOR, now) {
                    self.outcomes.push_back(Outcome::Blocked(failure.line.clone()));
                }
            }
            _ => {}
        }
    }

    pub fn take_actions(&mut self) -> impl Iterator<Item = Action> {
        self.actions.drain(..)
    }

    /// Take them all after each call of `handle` or `advance`.
    pub fn next_outcome(&mut self) -> Option<Outcome> {
        self.outcomes.pop_front()
    }

    /// Decides nothing more. Each write that is under way is still accounted for.
    pub fn end(&mut self) {
        if self.is_deciding() {
            self.phase = Phase::Ending;
        }
    }

    pub fn is_deciding(&self) -> bool {
        matches!(self.phase, Phase::Deciding)
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.phase, Phase::Ended)
    }

    /// Whether it was told to stop. It then writes no more records either.
    pub fn was_stopped(&self) -> bool {
        self.was_stopped
    }

    /// Whether no write or mark is due, and the gate has been seen to.
    pub fn is_idle(&self, now: Now) -> bool {
        self.writes.len() == 0
            && self.marks.is_empty()
            && self.lifts.is_idle()
            && self.keeper.as_ref().is_none_or(|keeper| keeper.is_settled(now))
    }

    /// Whether the API server has not asked us to wait.
    pub fn may_write(&self, now: Now) -> bool {
        self.hold.until(now).is_none()
    }

    /// Why nothing can be approved, if that has lasted.
    pub fn lasting_failure(&self) -> Option<&Failure> {
        self.writes.lasting_failure().or_else(|| self.freshness.as_ref()?.lasting_failure())
    }

    pub fn pending(&self) -> &Pending {
        &self.pending
    }

    pub fn records(&self) -> &Records {
        &self.records
    }

    pub fn oldest_unsigned(&self) -> Option<SystemTime> {
        self.decided.oldest_unsigned()
    }

    /// Whether every request to join has been listed.
    pub fn knows_all_joins(&self) -> bool {
        self.ledger.is_synced()
    }
}
