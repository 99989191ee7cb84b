//! Two replicas, or single passes, on a cluster that loses, delays and fails. `invariants.rs` says what holds whatever
//! happens, and `scenarios.rs` has the cases that chance seldom brings.

mod either;
mod fresh_spec;
mod gate;
mod invariants;
mod passes;
mod rig;
mod scenarios;
mod seeds;
mod world;

use std::time::Duration;

use super::SpecSource;
use crate::services::approver::WriteMode;
use rig::{Outage, Rig};
use world::{Asks, NODES, NodeIs, SpecModel};

const EVERYBODY: SpecModel = SpecModel { listed: [Some(0); 4], bootstrap: true, rejoins: true, banned: None };
const FAR_FUTURE: Duration = Duration::from_secs(1 << 30);
/// Each of these must show in `/readyz` even while there is nothing to write.
const PLAIN_OUTAGES: [Outage; 4] =
    [Outage::Down, Outage::Silent, Outage::WatchesFail, Outage::NoRightToApprove];
const WRITE_OUTAGES: [Outage; 9] = [
    Outage::WritesFail,
    Outage::MarksFail,
    Outage::AnswersAreLost,
    Outage::EventsFail,
    Outage::LeasesFail,
    Outage::NoRecord,
    Outage::SpecIsUnreadable,
    Outage::TooManyWrites,
    Outage::TooManyMarks,
];

impl Rig {
    fn of_seed(seed: usize) -> Self {
        let write_mode = WriteMode { deny: seed.is_multiple_of(4), dry_run: false };
        let mut rig = Self::without_a_controller(seed as u64, EVERYBODY, write_mode);
        rig.mishaps = [0, 5, 30][seed % 3];
        rig.renews = !seed.is_multiple_of(5);
        if seed.is_multiple_of(7) {
            rig.source = SpecSource::File;
        }
        rig
    }

    fn something_happens_to_a_controller(&mut self) {
        let replica = self.rng.usize(..self.replicas.len());
        match self.rng.u16(..1000) {
            0..6 => self.relist(replica),
            6..9 => self.kill(replica),
            9..12 => self.stop(replica),
            // So an edit reaches one replica first.
            12..120 => self.catch_up(replica),
            120..126 => {
                let seconds = self.rng.u64(1..12);
                self.pause(replica, Duration::from_secs(seconds))
            }
            126..150 => {
                let pending = self.world.csrs.values().filter(|filed| filed.is_pending());
                if let Some(uid) = self.rng.choice(pending.map(|filed| filed.uid.clone()).collect::<Vec<_>>())
                {
                    let reason = if self.has_the_gate || self.rng.bool() {
                        "ByHand"
                    } else {
                        policy_core::audit::APPROVAL_REASON
                    };
                    self.decide(&uid, "Approved", reason, String::new());
                }
            }
            _ => {}
        }
    }

    fn something_happens(&mut self) {
        let node = self.rng.usize(..NODES.len());
        let some_csr = self.rng.choice(self.world.csrs.values()).cloned();
        match (self.rng.u16(..1000), some_csr) {
            (0..60, _) => {
                let asks =
                    [Asks::Address(0), Asks::Address(1), Asks::ToJoin, Asks::ToJoin, Asks::ToJoinAsAStranger];
                let asks = self.rng.choice(asks).unwrap();
                self.file(node, asks);
            }
            // Kubernetes keeps a certificate for an hour, which is longer than any outage here.
            (60..75, Some(filed)) if !filed.is_issued || self.world.is_recorded(&filed) => {
                self.delete(&filed.uid);
            }
            (75..78, Some(filed)) if filed.is_pending() => {
                self.decide(&filed.uid, "Denied", "ByHand", String::new())
            }
            // Somebody labels it.
            (78..90, Some(filed)) => self.change(&filed.uid, |_| {}),
            (90..110, _) => {
                let since = self.time.saturating_sub(Duration::from_secs(self.rng.u64(..60)));
                let state = self
                    .rng
                    .choice([
                        NodeIs::Absent,
                        NodeIs::Running,
                        NodeIs::SilentSince(since),
                        NodeIs::ForgedSilent,
                    ])
                    .unwrap();
                self.set_node(node, state);
            }
            (110..116, _) => {
                let spec = SpecModel::random(&mut self.rng);
                self.install(spec);
            }
            // A node dates its Lease in the future, or somebody deletes it.
            (121..125, _) => self.world.leases[node] = self.rng.bool().then_some(FAR_FUTURE),
            (125..128, _) => self.gate.wipe(),
            (128..130, _) => self.gate.is_unbound ^= true,
            (116..121, _) => {
                let outage = self.rng.choice([&PLAIN_OUTAGES[..], &WRITE_OUTAGES].concat());
                self.outage = self.outage.xor(outage.map(|outage| (outage, self.time)));
            }
            _ => {}
        }
    }
}

#[test]
fn whatever_happens_the_right_csrs_are_approved_and_recorded_and_no_others() {
    let floors =
        [("approvals", 10.0), ("long outages", 1.0), ("marks", 1.0), ("contests", 1.0), ("alarms", 0.5)];
    seeds::run(floors, |seed| {
        let mut long_outages = 0;
        let mut rig = Rig::of_seed(seed);
        rig.add_replica();
        rig.add_replica();
        rig.has_the_gate = seed % 2 == 0;
        for _ in 0..1200 {
            rig.something_happens();
            rig.something_happens_to_a_controller();
            rig.step();
            if let Some((outage, since)) = rig.outage
                && rig.time > since + Duration::from_secs(45)
                && PLAIN_OUTAGES.contains(&outage)
            {
                assert!(
                    rig.replicas.iter().all(|replica| !replica.machine.status().ready),
                    "ready under {outage:?}"
                );
                long_outages += 1;
            }
        }

        // A lost event is made good only by the next list.
        (rig.outage, rig.mishaps) = (None, 0);
        rig.catch_all_up();
        rig.run(360);
        rig.assert_all_is_decided();
        rig.assert_controllers_are_settled();
        rig.assert_the_gate_is_kept();
        let alarms = rig.assert_wrong_approvals_raised_alarms();
        let marked = rig.world.csrs.values().filter(|filed| filed.is_marked).count();
        [rig.tally.approved.len(), long_outages, marked, rig.tally.contests, alarms]
    });
}
