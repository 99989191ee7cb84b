//! All that the controller decides, with no IO and no clock: inputs and the time go in, and
//! actions come out. `simulation/` runs it against a cluster that loses, delays and fails.

mod explaining;
mod health;
mod joins;
mod nodes;
mod others;
mod pending;
#[cfg(test)]
mod simulation;
mod turns;
mod writing;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use policy_core::{Join, Node, Verdict};

use crate::cluster::permissions::Permission;
use crate::cluster::{Change, Csr};
use crate::orders::Orders;
use crate::record::Ruling;
use crate::spec::Spec;
use explaining::Explaining;
use health::Health;
pub use health::Status;
use joins::Joins;
use nodes::Nodes;
use others::Approvals;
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
}

#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "one exists at a time")]
pub enum Input {
    Csrs(&'static str, Change<Csr, Failure>),
    Nodes(Change<Node, Failure>),
    Spec(Arc<Spec>),
    NodeRead(Uid, Result<Option<Node>, Failure>),
    /// `false` means that the CSR has changed or gone.
    Written(Ruling, Result<bool, Failure>),
    Explained(Uid, Result<(), Failure>),
    /// The permissions that are missing.
    Audited(Result<Vec<Permission>, Failure>),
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
    Write(Ruling),
    Explain {
        uid: Uid,
        verdict: Verdict,
    },
    Audit(Vec<Permission>),
    /// A verdict that is new for its CSR, and is no approval about to be written.
    Report {
        verdict: Verdict,
        decides: bool,
    },
    /// An approval or a denial that has been written.
    Record {
        ruling: Ruling,
        waited: Duration,
    },
    /// Somebody else's approval, and whether the spec or the admission rule refuses it.
    RecordAnothers {
        ruling: Ruling,
        refused: bool,
    },
    Contested(Join, Join),
    Warn(String),
    NotReady(String),
    Recovered,
}

pub struct Machine {
    spec: Arc<Spec>,
    orders: Orders,
    approvals: Approvals,
    csrs: HashMap<Uid, Box<Tracked>>,
    /// Verdicts are made one at a time, as they are polled for, so that none piles up.
    to_judge: VecDeque<Uid>,
    nodes: Nodes,
    joins: Joins,
    writing: Writing,
    explaining: Explaining,
    health: Health,
    out: VecDeque<Action>,
    stopped: bool,
}

impl Machine {
    pub fn new(spec: Arc<Spec>, orders: Orders) -> Self {
        let (approvals, csrs, to_judge, nodes, joins, writing, explaining, health, out) = Default::default();
        let mut machine = Self {
            spec,
            orders,
            approvals,
            csrs,
            to_judge,
            nodes,
            joins,
            writing,
            explaining,
            health,
            out,
            stopped: false,
        };
        machine.watch_nodes_if_needed();
        machine
    }

    pub fn handle(&mut self, input: Input, now: Now) {
        match input {
            Input::Csrs(signer, change) => {
                self.health.fed(signer, &change, now);
                self.note_approvals(signer, &change, now);
                self.note_joins(signer, &change, now);
                self.csrs_changed(signer, change, now);
            }
            Input::Nodes(change) => {
                self.health.fed(health::NODES, &change, now);
                self.nodes_changed(change);
            }
            Input::Spec(spec) => {
                self.spec = spec;
                self.watch_nodes_if_needed();
                self.health.audit_soon();
                self.judge_joins_again();
                self.reconsider(|_| true);
            }
            Input::NodeRead(uid, node) => self.node_read(&uid, node, now),
            Input::Written(ruling, outcome) => self.written(ruling, outcome, now),
            Input::Explained(uid, outcome) => self.explained(&uid, outcome, now),
            Input::Audited(missing) => {
                if self.health.audited(missing, now) {
                    self.permissions_changed(now);
                }
            }
            Input::Tick => {
                self.health.tick(now);
                self.joins.tidy(now);
                self.end_pauses(now);
                self.queue_explanations(now);
            }
            Input::Stop => self.stopped = true,
        }
        self.out.extend(self.health.news(self.writing.trouble()));
    }

    /// Call it after each input, until it has nothing more.
    pub fn poll(&mut self, now: Now) -> Option<Action> {
        while self.out.is_empty() && !self.stopped {
            if let Some(uid) = self.to_judge.pop_front() {
                self.judge(&uid, now);
            } else if self.health.starts_audit(now) {
                return Some(Action::Audit(self.orders.needs(&self.spec.policy)));
            } else if !(self.start_write(now) || self.start_explanation(now)) {
                break;
            }
        }
        self.out.pop_front()
    }

    pub fn status(&self) -> Status {
        self.health.status(self.writing.trouble())
    }
}

/// Doubles from half a second with each failure.
fn pause(failures: u32) -> Duration {
    const LONGEST: Duration = Duration::from_secs(30);
    LONGEST.min(Duration::from_millis(250 << failures.min(16)))
}
