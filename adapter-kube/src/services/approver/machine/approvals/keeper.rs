//! Keeps the gate's parameters in step with the installed spec, and proves that the gate is in force.
//!
//! A round reads the Namespace first and the spec second, and its write names the Namespace's version.
//! So a replica that is behind can never write over what a newer spec has put there.

use std::sync::Arc;
use std::time::Duration;

use policy_core::gate::{self, Unproved};

use super::lifts::Lifts;
use crate::local_io::spec::LoadedSpec;
use crate::net::cluster::{InstalledSpec, MAX_CONFLICTS, StoredParameters, Written};
use crate::services::approver::machine::backoff::Backoff;
use crate::services::approver::machine::{Action, Failure, Now};

/// Each refused probe shows in the API server's audit log, so this is nearly the minute that is promised.
const ROUND_EVERY: Duration = Duration::from_secs(55);
/// The API server takes a second to load a new policy, and a moment to see new parameters.
/// Source: `k8s.io/apiserver/pkg/admission/plugin/policy/generic/policy_source.go`.
const TIME_TO_TAKE_EFFECT: Duration = Duration::from_secs(3);

pub enum GateCall {
    ReadParameters,
    /// Holds the spec in force, so that the same text need not be parsed again.
    ReadSpec(Arc<LoadedSpec>),
    Write(StoredParameters),
    Probe,
}

#[derive(Clone)]
pub enum GateAnswer {
    Parameters(StoredParameters),
    Spec(InstalledSpec),
    Written(Written),
    Probed([Option<String>; 2]),
}

/// The call that is next, or under way.
enum Step {
    ReadParameters,
    /// The spec is read even if the parameters could not be, since it says whether that matters.
    ReadSpec(Result<StoredParameters, Failure>),
    Write {
        spec: Arc<LoadedSpec>,
        old: gate::Parameters,
        new: StoredParameters,
    },
    Probe {
        spec: Arc<LoadedSpec>,
        stored: gate::Parameters,
    },
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// The spec needs no gate and no old parameter remains.
    NotNeeded,
    Proved,
    Unproved,
}

pub struct Keeper {
    /// `None` between rounds.
    step: Option<Step>,
    is_busy: bool,
    next_round: Duration,
    state: State,
    /// Whether the Namespace had anything to enforce when it was last read.
    has_parameters: bool,
    conflicts: usize,
    backoff: Backoff,
    /// Whether the present trouble has had its line in the log, and has lasted as long as a pass tries.
    is_logged: bool,
    has_given_up: bool,
}

impl Keeper {
    pub fn new(in_force: &LoadedSpec) -> Self {
        Self {
            step: None,
            is_busy: false,
            next_round: Duration::ZERO,
            state: if gate::is_needed(&in_force.policy) { State::Unproved } else { State::NotNeeded },
            has_parameters: false,
            conflicts: 0,
            backoff: Backoff::default(),
            is_logged: false,
            has_given_up: false,
        }
    }

    pub fn is_stale(&self) -> bool {
        self.state == State::Unproved
    }

    /// Whether a pass has nothing more to wait for.
    pub fn is_settled(&self, now: Now) -> bool {
        self.has_given_up
            || (self.step.is_none() && !self.backoff.is_failing() && now.uptime < self.next_round)
    }

    pub fn note_edit(&mut self) {
        self.next_round = Duration::ZERO;
    }

    /// Answer it with `finish`.
    pub fn start(&mut self, in_force: &Arc<LoadedSpec>, may_write: bool, now: Now) -> Option<GateCall> {
        if self.is_busy {
            return None;
        }
        if self.step.is_none() && self.next_round <= now.uptime {
            (self.step, self.next_round) = (Some(Step::ReadParameters), now.uptime + ROUND_EVERY);
        }
        let call = match self.step.as_ref()? {
            Step::ReadParameters => GateCall::ReadParameters,
            Step::ReadSpec(_) => GateCall::ReadSpec(in_force.clone()),
            Step::Write { .. } | Step::Probe { .. } if !may_write => return None,
            Step::Write { new, .. } => GateCall::Write(new.clone()),
            Step::Probe { .. } => GateCall::Probe,
        };
        self.is_busy = true;
        Some(call)
    }

    /// Returns the line to log.
    pub fn finish(
        &mut self,
        answer: Result<GateAnswer, Failure>,
        in_force: &Arc<LoadedSpec>,
        lifts: &mut Lifts,
        now: Now,
    ) -> Option<Action> {
        self.is_busy = false;
        match (self.step.take()?, answer) {
            (Step::ReadParameters, Ok(GateAnswer::Parameters(stored))) => {
                self.has_parameters = !stored.parameters.are_empty();
                self.step = Some(Step::ReadSpec(Ok(stored)));
            }
            (Step::ReadParameters, Err(failure)) => self.step = Some(Step::ReadSpec(Err(failure))),
            (Step::ReadSpec(stored), Ok(GateAnswer::Spec(installed))) => {
                if let Some(spec) = &installed.spec {
                    lifts.note_spec(spec);
                }
                return self.compare(stored, installed, in_force, now);
            }
            (Step::Write { spec, old, new }, Ok(GateAnswer::Written(Written::Yes))) => {
                lifts.note_replaced(&old);
                self.has_parameters = !new.parameters.are_empty();
                self.probe_if_needed(spec, new.parameters);
                return Some(Action::Info("the gate's parameters are written".into()));
            }
            (Step::Write { .. }, Ok(GateAnswer::Written(Written::Conflict))) => return self.start_over(now),
            (Step::Probe { spec, stored }, Ok(GateAnswer::Probed(answers))) => {
                return match gate::prove(&spec.policy, &stored, &answers) {
                    Ok(()) => self.succeed(State::Proved),
                    Err(unproved) => self.fail(&explain(unproved), now),
                };
            }
            (Step::ReadSpec(_), Err(_)) if !self.is_wanted(in_force) => {}
            (_, Err(failure)) => return self.fail(&failure, now),
            (_, Ok(_)) => {}
        }
        None
    }

    fn is_wanted(&self, spec: &LoadedSpec) -> bool {
        gate::is_needed(&spec.policy) || self.has_parameters
    }

    fn compare(
        &mut self,
        stored: Result<StoredParameters, Failure>,
        installed: InstalledSpec,
        in_force: &Arc<LoadedSpec>,
        now: Now,
    ) -> Option<Action> {
        let is_broken = installed.spec.is_none();
        let spec = installed.spec.unwrap_or_else(|| in_force.clone());
        if !self.is_wanted(&spec) {
            return self.succeed(State::NotNeeded);
        }
        let stored = match stored {
            Ok(stored) => stored,
            Err(failure) => return self.fail(&failure, now),
        };
        // While the installed spec is broken or gone, the parameters stay. If they were wiped too, the last good spec counts.
        let update = match is_broken && stored.parameters.have_a_version() {
            true => None,
            false => stored.parameters.update_for(&spec.policy, &installed.resource_version),
        };
        self.step = Some(match update {
            Some(parameters) => {
                self.state = State::Unproved;
                let new = StoredParameters { parameters, resource_version: stored.resource_version };
                Step::Write { spec, old: stored.parameters, new }
            }
            None => Step::Probe { spec, stored: stored.parameters },
        });
        None
    }

    fn probe_if_needed(&mut self, spec: Arc<LoadedSpec>, stored: gate::Parameters) {
        if gate::is_needed(&spec.policy) {
            self.step = Some(Step::Probe { spec, stored });
        } else {
            self.succeed(State::NotNeeded);
        }
    }

    /// Most likely another replica has written the same.
    fn start_over(&mut self, now: Now) -> Option<Action> {
        self.conflicts += 1;
        if self.conflicts >= MAX_CONFLICTS {
            return self.fail(&passing("our Namespace keeps changing".into()), now);
        }
        self.step = Some(Step::ReadParameters);
        None
    }

    fn succeed(&mut self, state: State) -> Option<Action> {
        let is_news = std::mem::replace(&mut self.state, state) != state;
        (self.conflicts, self.is_logged, self.has_given_up) = (0, false, false);
        self.backoff.reset();
        (is_news && state == State::Proved).then(|| Action::Info("the gate is in force".into()))
    }

    fn fail(&mut self, failure: &Failure, now: Now) -> Option<Action> {
        self.state = State::Unproved;
        let retry_at = self.backoff.fail(failure.retry_after, now);
        // An edit that came during this round has set it to zero.
        if !self.next_round.is_zero() {
            self.next_round = retry_at;
        }
        self.has_given_up = self.backoff.has_lasted(failure.retry_limit, now);
        let is_news =
            !self.is_logged && (self.has_given_up || self.backoff.has_lasted(TIME_TO_TAKE_EFFECT, now));
        self.is_logged |= is_news;
        is_news.then(|| Action::Warn(format!("the gate is not in step with the spec: {}", failure.line)))
    }
}

fn explain(unproved: Unproved) -> Failure {
    match unproved {
        Unproved::Passed(_) => passing(format!("{unproved}; `csr-approver doctor` says why")),
        _ => passing(unproved.to_string()),
    }
}

/// Trouble that may be over in a moment.
fn passing(line: String) -> Failure {
    Failure {
        line,
        forbidden: false,
        may_have_landed: false,
        retry_limit: TIME_TO_TAKE_EFFECT,
        retry_after: Duration::ZERO,
    }
}
