//! All that the controller decides, with no IO and no clock: inputs and the time go in, and
//! actions come out. `simulation/` runs it against a cluster that loses, delays and fails.

mod decided;
mod explaining;
mod fair_queue;
mod health;
mod joins;
mod marking;
mod nodes;
mod pending;
#[cfg(test)]
mod simulation;
mod writing;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use policy_core::watch::Issued;
use policy_core::{Contest, Ledger, Node, Policy, Request, Verdict};

use crate::net::cluster::permissions::Permission;
use crate::net::cluster::{Change, Csr, Mark, pause};
use crate::services::common::unanswered::Unanswered;
use crate::services::common::write_mode::WriteMode;
use crate::shared::record::AuditEntry;
use crate::shared::spec::Spec;
use decided::Decided;
use explaining::Explaining;
use health::Health;
pub use health::Status;
use marking::Marking;
use nodes::Nodes;
use pending::Tracked;
use writing::Writing;

/// A CSR that is made again under the same name has another.
type Uid = String;

#[derive(Clone, Copy)]
pub struct Now {
    /// For verdicts.
    pub clock: SystemTime,
    /// For pauses, which a clock that is set back must not stretch.
    pub uptime: Duration,
}

#[derive(Clone)]
pub struct Failure {
    pub line: String,
    pub forbidden: bool,
    /// For a write: whether it may have been carried out all the same.
    pub may_have_landed: bool,
}

#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "one exists at a time")]
pub enum Input {
    Csrs(&'static str, Change<Csr, Failure>),
    Nodes(Change<Node, Failure>),
    Spec(Arc<Spec>),
    NodeRead(Uid, Result<Option<Node>, Failure>),
    /// `false` means that the CSR has changed or gone.
    Written(AuditEntry, Result<bool, Failure>),
    Marked(Uid, Result<(), Failure>),
    Explained(Uid, Result<(), Failure>),
    /// The permissions that are missing.
    PermissionsChecked(Result<Vec<Permission>, Failure>),
    /// Several times a second.
    Tick,
    /// Start nothing more.
    Stop,
}

/// Each of the calls is answered by exactly one input.
#[allow(clippy::large_enum_variant, reason = "few exist at a time")]
pub enum Action {
    WatchNodes(bool),
    ReadNode {
        uid: Uid,
        name: String,
    },
    Write(Csr, AuditEntry),
    Mark(Mark),
    Explain {
        uid: Uid,
        verdict: Verdict,
    },
    CheckPermissions(Vec<Permission>),
    /// A verdict that is new for its CSR, and is no approval about to be written.
    Report {
        verdict: Verdict,
        decides: bool,
    },
    /// An approval or a denial that has been written.
    Record {
        entry: AuditEntry,
        waited: Duration,
    },
    /// Somebody else's approval, and whether the spec or the admission rule refuses it.
    RecordAnothers {
        entry: AuditEntry,
        refused: bool,
    },
    /// A write whose answer was lost, for a CSR that has since gone unseen.
    RecordUnconfirmed(AuditEntry),
    RecordIssued(Request, Issued),
    Contested(Box<Contest>),
    Warn(String),
    NotReady(String),
    Recovered,
}

pub struct Machine {
    spec: Arc<Spec>,
    write_mode: WriteMode,
    csrs: HashMap<Uid, Box<Tracked>>,
    decided: HashMap<Uid, Decided>,
    unanswered: Unanswered,
    /// Verdicts are made one at a time, as they are polled for, so that none piles up.
    to_judge: VecDeque<Uid>,
    nodes: Nodes,
    ledger: Ledger<Arc<Policy>>,
    knows_all_joins: bool,
    marking: Marking,
    writing: Writing,
    explaining: Explaining,
    health: Health,
    out: VecDeque<Action>,
    stopped: bool,
}

impl Machine {
    pub fn new(spec: Arc<Spec>, write_mode: WriteMode) -> Self {
        let mut machine = Self {
            ledger: Ledger::new(spec.policy.clone()),
            spec,
            write_mode,
            csrs: HashMap::new(),
            decided: HashMap::new(),
            unanswered: Unanswered::default(),
            to_judge: VecDeque::new(),
            nodes: Nodes::default(),
            knows_all_joins: false,
            marking: Marking::default(),
            writing: Writing::default(),
            explaining: Explaining::default(),
            health: Health::default(),
            out: VecDeque::new(),
            stopped: false,
        };
        machine.watch_nodes_if_needed();
        machine
    }

    pub fn handle(&mut self, input: Input, now: Now) {
        match input {
            Input::Csrs(signer, change) => {
                self.health.fed(signer, &change, now);
                self.note_decided(signer, &change, now);
                self.note_joins(signer, &change);
                self.csrs_changed(signer, change, now);
            }
            Input::Nodes(change) => {
                self.health.fed(health::NODES, &change, now);
                self.nodes_changed(change);
            }
            Input::Spec(spec) => {
                self.spec = spec;
                self.watch_nodes_if_needed();
                self.health.check_soon();
                self.ledger.set_policy(self.spec.policy.clone());
                self.reconsider(|_| true);
            }
            Input::NodeRead(uid, node) => self.node_read(&uid, node, now),
            Input::Written(entry, outcome) => self.written(entry, outcome, now),
            Input::Marked(uid, outcome) => self.marked(&uid, outcome, now),
            Input::Explained(uid, outcome) => self.explained(&uid, outcome, now),
            Input::PermissionsChecked(missing) => {
                if self.health.checked(missing, now) {
                    self.permissions_changed(now);
                }
            }
            Input::Tick => {
                self.health.tick(now);
                self.ledger.advance(now.clock);
                self.reconsider(|tracked| tracked.reconsider_at.is_some_and(|time| time <= now.clock));
                self.marking.end_pauses(now);
                self.end_pauses(now);
                self.queue_explanations(now);
            }
            Input::Stop => self.stopped = true,
        }
        self.act_on_notices();
        self.out.extend(self.health.news(self.writing.trouble()));
    }

    /// Call it after each input, until it has nothing more.
    pub fn poll(&mut self, now: Now) -> Option<Action> {
        while self.out.is_empty() && !self.stopped {
            if let Some(uid) = self.to_judge.pop_front() {
                self.judge(&uid, now);
            } else if self.health.starts_check(now) {
                return Some(Action::CheckPermissions(self.write_mode.needs(&self.spec.policy)));
            } else if !(self.start_write(now) || self.start_mark() || self.start_explanation(now)) {
                break;
            }
        }
        self.out.pop_front()
    }

    /// The writes that still need their line in the log, once it has stopped.
    pub fn into_unanswered(self) -> Unanswered {
        self.unanswered
    }

    pub fn status(&self) -> Status {
        self.health.status(self.writing.trouble())
    }
}
