//! The controller: it watches CSRs and Nodes until it is stopped, and never gives up on a write.
//! To the approvals it adds the Leases, its health, the Events, and the audit of other people's approvals.

mod audits;
mod events;
mod health;
mod leases;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::SystemTime;

use policy_core::Decision;
use policy_core::watch::Contest;

use super::approvals::{Approvals, Outcome};
use super::{Action, Input, Machine, Now, SpecSource, Uid};
use crate::local_io::spec::LoadedSpec;
use crate::services::approver::WriteMode;
use audits::Audits;
use events::Events;
pub use health::Status;
use health::{Health, NODES};
use leases::{Due, Leases};

pub struct Controller {
    approvals: Approvals,
    write_mode: WriteMode,
    health: Health,
    events: Events,
    /// The contested joins that have no Event yet.
    contests: VecDeque<Box<Contest>>,
    leases: Leases,
    audits: Audits,
    actions: VecDeque<Action>,
}

impl Machine for Controller {
    fn handle(&mut self, input: Input, now: Now) {
        let is_a_tick = matches!(input, Input::Tick);
        match input {
            Input::Evidence(gathered) => self.actions.extend(self.audits.finish(gathered, now)),
            Input::PermissionsChecked(missing) => {
                self.health.checked(missing, now);
                self.approvals.set_lacks_permission(|signer| self.health.cannot_write(signer));
            }
            input => {
                self.note(&input, now);
                self.approvals.handle(input, now);
            }
        }
        self.take_outcomes(now);
        if is_a_tick {
            self.tick(now);
        }
        self.actions.extend(self.health.news(self.approvals.lasting_failure()));
    }

    fn poll(&mut self, now: Now) -> Option<Action> {
        while self.actions.is_empty() && (self.approvals.advance(now) || self.advance(now)) {
            self.take_outcomes(now);
        }
        self.actions.pop_front()
    }

    /// Even while it stops, the watch may show what a write did.
    fn wants_csrs(&self) -> bool {
        true
    }

    /// It leaves its last records to the next controller, which lists the same CSRs.
    fn is_done(&self) -> bool {
        self.approvals.has_ended()
    }
}

impl Controller {
    pub fn new(spec: Arc<LoadedSpec>, source: SpecSource, write_mode: WriteMode) -> Self {
        let mut controller = Self {
            approvals: Approvals::new(spec, source, write_mode),
            write_mode,
            health: Health::default(),
            events: Events::default(),
            contests: VecDeque::new(),
            leases: Leases::default(),
            audits: Audits::default(),
            actions: VecDeque::new(),
        };
        controller.follow_the_spec();
        controller
    }

    pub fn status(&self) -> Status {
        self.health.status(self.approvals.lasting_failure())
    }

    /// Whether the gate is wanted, and not proved to be in force.
    pub fn gate_is_stale(&self) -> bool {
        self.approvals.gate_is_stale()
    }

    /// How many pending CSRs are not somebody else's.
    pub fn pending(&self) -> usize {
        self.approvals.pending().ours()
    }

    pub fn oldest_pending(&self) -> Option<SystemTime> {
        self.approvals.pending().oldest()
    }

    pub fn oldest_unsigned(&self) -> Option<SystemTime> {
        self.approvals.oldest_unsigned()
    }

    /// For the inputs that the approvals get too.
    fn note(&mut self, input: &Input, now: Now) {
        match input {
            Input::Csrs(signer, change) => self.health.note_feed(signer, change, now),
            Input::Nodes(change) => self.health.note_feed(NODES, change, now),
            Input::LeaseRead(node, _) => self.leases.finish(node),
            Input::Explained(outcome) => self.actions.extend(self.events.finish(outcome.clone(), now)),
            _ => {}
        }
    }

    fn take_outcomes(&mut self, now: Now) {
        self.actions.extend(self.approvals.take_actions());
        let writes_events = !self.write_mode.dry_run;
        while let Some(outcome) = self.approvals.next_outcome() {
            match outcome {
                Outcome::SpecChanged => self.follow_the_spec(),
                Outcome::Reported(uid) if writes_events => self.events.explain_soon(&uid, now),
                Outcome::Contested(contest) if writes_events => self.contests.push_back(contest),
                Outcome::Closed(uid) => self.events.cancel(&uid),
                Outcome::DecidedByAnother(request) => self.audits.add(*request),
                Outcome::UsesLease(node) => self.leases.read_soon(&node, now),
                Outcome::LeaseRead(node, failure) => self.leases.note_read(&node, failure.as_ref(), now),
                Outcome::NotWritten { uid, failure: Some(failure), .. } => {
                    let line = format!("it will be tried again: {}", failure.line);
                    if self.approvals.throttle_after(&uid, failure) {
                        self.health.check_soon();
                        self.warn_unless_explained(line);
                    }
                }
                Outcome::NotMarked { failure, is_the_first: true, .. } => {
                    self.warn_unless_explained(format!(
                        "a superseded or stale CSR is not marked yet, and will be tried again: {}",
                        failure.line
                    ))
                }
                _ => {}
            }
        }
    }

    fn warn_unless_explained(&mut self, line: String) {
        if self.health.is_quiet() {
            self.actions.push_back(Action::Warn(line));
        }
    }

    /// It watches the Nodes only while the spec needs them.
    fn follow_the_spec(&mut self) {
        self.health.check_soon();
        let needs_nodes = self.approvals.spec().policy.needs_nodes();
        if needs_nodes != self.approvals.caches_nodes() {
            self.approvals.set_caches_nodes(needs_nodes);
            self.health.expect_nodes(needs_nodes);
            self.actions.push_back(if needs_nodes { Action::WatchNodes } else { Action::StopWatchingNodes });
        }
    }

    fn tick(&mut self, now: Now) {
        self.health.tick(now);
        self.events.tick(self.approvals.pending(), now);
        if !self.approvals.is_deciding() {
            return;
        }
        while let Some(due) = self.leases.next(now) {
            match due {
                Due::Read(node) => self.actions.push_back(Action::ReadLease(node.to_string())),
                Due::Forget(node) => self.approvals.forget_lease(&node),
            }
        }
        self.actions.extend(self.audits.start(self.approvals.spec(), now));
    }

    /// Starts one piece of its own work. Returns whether there was any.
    fn advance(&mut self, now: Now) -> bool {
        if !self.approvals.is_deciding() {
            return false;
        }
        if self.health.starts_check(now) {
            let needs = self.write_mode.needs(&self.approvals.spec().policy);
            self.actions.push_back(Action::CheckPermissions(needs));
        } else if !self.approvals.may_write(now) {
            return false;
        } else if let Some(contest) = self.contests.pop_front() {
            self.actions.push_back(Action::Announce(contest));
        } else if let Some(uid) = self.events.next(now) {
            self.start_event(uid, now);
        } else {
            return false;
        }
        true
    }

    fn start_event(&mut self, uid: Uid, now: Now) {
        let waits = |decision| matches!(decision, Decision::Reject | Decision::Defer);
        if let Some(verdict) = self.approvals.settled_verdict(&uid, now)
            && waits(verdict.decision())
        {
            self.events.start(&uid);
            self.actions.push_back(Action::Explain { uid, verdict });
        } else if self.approvals.pending().last_reported(&uid).is_some_and(waits) {
            // A list is under way, or a fresh read found what the cache has yet to hear of.
            self.events.explain_soon(&uid, now);
        }
    }
}
