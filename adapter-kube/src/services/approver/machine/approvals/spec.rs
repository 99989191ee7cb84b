//! Which spec is in force, and the gate that follows it.

use std::sync::Arc;
use std::time::Duration;

use super::keeper::Keeper;
use super::{Approvals, GateAnswer, Outcome};
use crate::local_io::spec::LoadedSpec;
use crate::services::approver::machine::{Action, Failure, Now, Uid};

/// A flag that somebody forgot must not leave every silent node open.
const REJOIN_FOR: Duration = Duration::from_secs(60 * 60);

impl Approvals {
    pub fn spec(&self) -> &Arc<LoadedSpec> {
        &self.spec
    }

    /// Whether the gate is wanted, and not proved to be in force.
    pub fn gate_is_stale(&self) -> bool {
        self.keeper.as_ref().is_some_and(Keeper::is_stale)
    }

    pub(super) fn note_time(&mut self, now: Now) {
        if let Some(freshness) = &mut self.freshness {
            freshness.note_time(now);
        }
    }

    pub(super) fn spec_edited(&mut self, spec: Arc<LoadedSpec>) {
        if let Some(freshness) = &mut self.freshness
            && spec.sha256 != self.spec.sha256
        {
            freshness.note_another_spec();
        }
        self.set_spec(spec);
    }

    pub(super) fn spec_read(&mut self, read: Result<Arc<LoadedSpec>, Failure>, now: Now) {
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
                    self.outcomes.push_back(Outcome::Blocked(failure.line));
                }
            }
        }
    }

    /// Returns whether this job, which is busy, must now wait for a read of the spec.
    pub(super) fn awaits_the_spec(&mut self, uid: &Uid, now: Now) -> bool {
        let (Some(freshness), Some(job)) = (&self.freshness, self.writes.job(uid)) else { return false };
        let waits = !freshness.covers(job.origin.first_seen, now);
        if waits {
            self.writes.await_the_spec(uid);
        }
        waits
    }

    pub(super) fn gate_answered(&mut self, answer: Result<GateAnswer, Failure>, now: Now) {
        if let Some(keeper) = &mut self.keeper {
            self.actions.extend(keeper.finish(answer, &self.spec, &mut self.lifts, now));
        }
    }

    pub(super) fn end_rejoin(&mut self, now: Now) {
        if now.uptime >= REJOIN_FOR
            && let Some(spec) = self.spec.without_rejoin.clone()
        {
            let line =
                "--rejoin has ended after an hour; start this command again if more nodes must come back";
            self.actions.push_back(Action::Warn(line.into()));
            self.set_spec(spec);
        }
    }

    fn set_spec(&mut self, spec: Arc<LoadedSpec>) {
        self.actions.push_back(Action::ShowSpec(spec.clone()));
        self.outcomes.push_back(Outcome::SpecChanged);
        // A watch can bring an older spec after a newer one was read, so the keeper's reads count where there are any.
        match &mut self.keeper {
            Some(keeper) => keeper.note_edit(),
            None => self.lifts.note_spec(&spec),
        }
        let notices = self.ledger.set_policy(spec.policy.clone());
        self.spec = spec;
        self.act_on(notices);
        self.pending.reconsider_all();
    }
}
