//! What is asserted of each action, and of the cluster once all trouble is over.

use std::time::Duration;

use policy_core::audit::Audit;
use policy_core::watch::Contest;

use super::super::{Action, SpecSource};
use super::rig::{Rig, STEP, is_a_write};
use super::world::{Asks, Filed, NodeIs, SpecModel};
use crate::local_io::log::csrs::AuditEntry;

impl Rig {
    pub fn observe(&mut self, replica: usize, action: &Action) {
        let needs_the_controllers_role = matches!(
            action,
            Action::WatchNodes
                | Action::StopWatchingNodes
                | Action::Explain { .. }
                | Action::ReadLease(_)
                | Action::GatherEvidence { .. }
                | Action::Announce(_)
                | Action::CheckPermissions(_)
        );
        assert!(!(self.replicas[replica].is_a_pass() && needs_the_controllers_role));
        assert!(!is_a_write(action) || self.time >= self.replicas[replica].told_to_wait_until);
        match action {
            Action::Write(_, entry) => self.assert_write_is_right(replica, entry),
            Action::LogContest(contest) => self.assert_contest_is_real(contest),
            Action::ShowSpec(shown) => {
                let mut installed = self.history.iter().map(|&(spec, _)| spec).chain([self.spec]).rev();
                if let Some(spec) = installed.find(|spec| spec.digest() == shown.sha256) {
                    self.replicas[replica].spec = spec;
                }
            }
            Action::NotReady(_) => self.tally.not_ready_lines += 1,
            Action::LogOurs { entry, .. } => {
                let condition = self.world.last_version(&entry.uid).condition.as_ref();
                assert_eq!(condition.map(|condition| &condition.message), Some(&entry.message()));
                self.tally.decision_lines.push(entry.uid.to_string());
                let replica = &mut self.replicas[replica];
                replica.lines_owed.remove(&*entry.uid);
                replica.approvals_seen.insert(entry.uid.to_string());
            }
            Action::LogUnconfirmed(entry) => {
                self.replicas[replica].lines_owed.remove(&*entry.uid);
            }
            Action::LogIssued(request, _) => {
                self.tally.issued_lines.insert(request.uid().into());
            }
            Action::LogAnothers { entry, audit } => {
                let is_an_alarm = *audit == Audit::AgainstTheSpec;
                assert!(
                    !(is_an_alarm && self.tally.right.contains(&*entry.uid)),
                    "{:?}",
                    self.world.last_version(&entry.uid)
                );
                self.tally.anothers.push((entry.uid.to_string(), is_an_alarm));
            }
            _ => {}
        }
    }

    pub fn note_approval(&mut self, uid: &str) {
        let filed = &self.world.csrs[uid];
        let (node, changed) = (self.world.nodes[filed.node], self.world.changed[filed.node]);
        let was_running = node == NodeIs::Running && changed.as_secs() < filed.created.as_secs();
        let is_wrong = match filed.asks {
            _ if self.spec.listed[filed.node].is_none() || self.spec.banned == Some(filed.node) => true,
            Asks::Address(last) => self.spec.listed[filed.node] != Some(last),
            Asks::ToJoin => was_running,
            Asks::ToJoinAsAStranger => was_running || self.spec.bootstrap,
        };
        if is_wrong {
            self.tally.wrong.insert(uid.into());
        } else if self.spec.allows(filed, self.world.state(filed.node), self.time) {
            self.tally.right.insert(uid.into());
        }
    }

    /// For each wrong approval whose spec and Node have not changed since. Returns how many there are.
    pub fn assert_wrong_approvals_raised_alarms(&self) -> usize {
        let still_shows = |filed: &&Filed| {
            let Some(condition) = &filed.condition else { return false };
            // A replica that was behind believes its own approval.
            let is_believed = !condition.message.is_empty();
            let last_change = self.edited.max(self.world.changed[filed.node]);
            self.tally.wrong.contains(&filed.uid)
                && !is_believed
                && last_change.as_secs() < condition.time.as_secs()
        };
        let wrong: Vec<_> = self.world.csrs.values().filter(still_shows).collect();
        for filed in &wrong {
            assert!(self.tally.anothers.contains(&(filed.uid.clone(), true)), "{filed:?} raised no alarm");
        }
        wrong.len()
    }

    /// By the spec that the replica has been given, and a read of the Node that was made for this very write.
    fn assert_write_is_right(&mut self, replica: usize, entry: &AuditEntry) {
        assert!(!self.write_mode.dry_run);
        let node = self.replicas[replica].read.remove(&*entry.uid).unwrap_or((NodeIs::Running, None));
        let (replica, filed) = (&self.replicas[replica], self.world.last_version(&entry.uid));
        self.assert_spec_is_fresh(replica.spec, filed);
        if !entry.approves() {
            return assert!(
                self.write_mode.deny && !replica.spec.allows(filed, (NodeIs::Absent, None), self.time),
                "denied {filed:?}"
            );
        }
        assert!(replica.spec.allows(filed, node, self.time), "approved {filed:?} under {:?}", replica.spec);
        let mut seen = replica.approvals_seen.iter().map(|uid| self.world.last_version(uid));
        let approved = seen.find(|later| later.supersedes(filed));
        assert!(approved.is_none(), "approved {filed:?} after {approved:?}");
        // A pass knows what it listed. Where no event goes astray, a controller knows of all but the very latest.
        let knows_until = replica.listed_at.unwrap_or(self.time.saturating_sub(2 * STEP));
        if replica.is_a_pass() || !self.may_have_missed {
            let known = self.world.superseding(filed).find(|later| later.created < knows_until);
            assert!(known.is_none(), "approved {filed:?} beside {known:?}");
        }
    }

    /// A spec that was replaced over five seconds ago decides only what was filed before then, and not for long.
    fn assert_spec_is_fresh(&self, spec: SpecModel, filed: &Filed) {
        if self.source == SpecSource::File || spec.digest() == self.spec.digest() {
            return;
        }
        let (_, replaced) =
            self.history.iter().rfind(|(earlier, _)| earlier.digest() == spec.digest()).unwrap();
        let limit = Duration::from_secs(if filed.created <= *replaced { 10 } else { 5 });
        assert!(self.time <= *replaced + limit, "decided {filed:?} by a spec that ended at {replaced:?}");
    }

    /// What a kubelet filed before its approval contests nothing, unless that was issued too.
    fn assert_contest_is_real(&mut self, contest: &Contest) {
        let [first, second] = contest.requests().map(|request| self.world.last_version(request.uid()));
        let is_real = first.is_issued && (second.is_issued || Some(second.created) > first.approved());
        assert!(is_real && first.uid != second.uid, "{first:?} is contested by {second:?}");
        self.tally.contests += 1;
    }

    /// Everything right is approved, everything superseded is marked, and every certificate has its line and is in its record.
    pub fn assert_all_is_decided(&self) {
        for filed in self.world.csrs.values().filter(|filed| filed.is_pending()) {
            let is_superseded = filed.is_marked || self.world.superseding(filed).next().is_some();
            assert!(
                is_superseded || !self.spec.allows(filed, self.world.state(filed.node), self.time),
                "{filed:?} still waits"
            );
            let is_beaten = self.world.superseding(filed).any(|later| later.approved().is_some());
            assert!(
                filed.is_marked || !is_beaten || !self.spec.allows(filed, (NodeIs::Absent, None), self.time),
                "{filed:?} is not marked"
            );
        }
        for filed in self.world.csrs.values().chain(self.world.deleted.values()) {
            assert_eq!(filed.is_issued, self.tally.issued_lines.contains(&filed.uid), "{filed:?}");
            assert_eq!(filed.is_issued, self.world.is_recorded(filed), "{filed:?}");
        }
    }

    pub fn assert_controllers_are_settled(&self) {
        let pending = self.world.csrs.values().filter(|filed| filed.is_pending());
        let is_ours = |filed: &&Filed| {
            matches!(filed.asks, Asks::Address(_))
                || self.spec.bootstrap
                || self.spec.banned == Some(filed.node)
        };
        let ours: Vec<_> = pending.filter(is_ours).collect();
        for filed in &ours {
            assert!(filed.explained.is_some(), "{filed:?} has no Event");
            let renewed = self.world.leases[filed.node].filter(|&time| time <= self.time);
            let was_running = renewed.is_some_and(|time| time.as_secs() > filed.created.as_secs());
            let is_a_join = self.spec.bootstrap && !matches!(filed.asks, Asks::Address(_));
            assert!(filed.is_marked || !(is_a_join && was_running), "{filed:?} is not marked as stale");
        }
        for replica in &self.replicas {
            assert!(replica.machine.status().ready && replica.machine.oldest_unsigned().is_none());
            assert!(replica.lines_owed.is_empty(), "{:?} have no line", replica.lines_owed);
            assert_eq!(replica.machine.pending(), ours.len());
        }
    }
}
