//! Three things hold whatever happens: nothing wrong is approved, which `rig.rs` asserts at each
//! write; everything right is approved in the end; and it is ready only when it can approve.

mod rig;
mod world;

use std::time::Duration;

use crate::cluster::{CONCURRENCY, Change};
use crate::orders::Orders;
use rig::{Outage, Rig};
use world::{Asks, NODES, Spec};

const EVERYBODY: Spec = Spec { listed: [Some(0); 4], bootstrap: true };
const OUTAGES: [Outage; 6] = [
    Outage::Down,
    Outage::Silent,
    Outage::WatchesFail,
    Outage::NoRightToApprove,
    Outage::WritesFail,
    Outage::EventsFail,
];

impl Rig {
    fn file(&mut self, node: usize, asks: Asks) -> String {
        let filed = self.world.file(node, asks, self.time);
        self.csr_changed(Change::Seen, &filed);
        filed.uid
    }

    fn something_happens(&mut self) {
        let node = self.rng.usize(..NODES.len());
        let some_csr = self.rng.choice(self.world.csrs.values()).cloned();
        match (self.rng.u16(..1000), some_csr) {
            (0..60, _) => {
                let asks = [Asks::Address(0), Asks::Address(1), Asks::ToJoin, Asks::ToJoinAsAStranger];
                let asks = self.rng.choice(asks).unwrap();
                self.file(node, asks);
            }
            (60..70, Some(filed)) => {
                self.world.csrs.remove(&filed.uid);
                self.csr_changed(Change::Gone, &filed);
            }
            // Somebody labels it, or denies it.
            (roll @ 70..90, Some(mut filed)) => {
                (filed.version, filed.ended) =
                    (filed.version + 1, filed.ended.or((roll < 73).then_some("Denied")));
                self.csr_changed(Change::Seen, &filed);
                self.world.csrs.insert(filed.uid.clone(), filed);
            }
            (90..110, _) => self.set_node(node, !self.world.exists[node]),
            (110..116, _) => {
                let spec = Spec::random(&mut self.rng);
                self.edit(spec);
            }
            (116..120, _) => self.relist(),
            (120..122, _) => self.restart(),
            (122..126, _) => {
                self.outage = self.outage.xor(self.rng.choice(OUTAGES).map(|outage| (outage, self.time)))
            }
            _ => {}
        }
    }
}

#[test]
fn whatever_happens_the_right_csrs_are_approved_and_no_others() {
    let seeds = std::env::var("SIMULATION_SEEDS").map_or(200, |seeds| seeds.parse().unwrap());
    let (mut approved, mut long_outages) = (0, 0);
    for seed in 0..seeds {
        let mut rig = Rig::new(seed, EVERYBODY, Orders { deny: seed % 4 == 0, dry_run: false });
        rig.mishaps = [0, 5, 30][seed as usize % 3];
        for _ in 0..1200 {
            rig.something_happens();
            rig.step();
            if let Some((outage, since)) = rig.outage
                && rig.time > since + Duration::from_secs(45)
                && !matches!(outage, Outage::WritesFail | Outage::EventsFail)
            {
                assert!(!rig.machine.status().ready, "seed {seed}: ready under {outage:?}");
                long_outages += 1;
            }
        }

        // A lost event is made good only by the next list.
        (rig.outage, rig.mishaps) = (None, 0);
        rig.run(360);
        assert!(rig.machine.status().ready, "seed {seed}");
        let mut ours = 0;
        for filed in rig.world.csrs.values().filter(|filed| filed.ended.is_none()) {
            let is_superseded = rig.world.later(filed).next().is_some()
                || (filed.asks == Asks::ToJoin
                    && rig.world.joined[filed.node] > Some(filed.created.as_secs()));
            assert!(
                is_superseded || !rig.spec.allows(filed, rig.world.exists[filed.node]),
                "seed {seed}: {filed:?} still waits"
            );
            if matches!(filed.asks, Asks::Address(_)) || rig.spec.bootstrap {
                assert!(filed.explained.is_some(), "seed {seed}: {filed:?} has no Event");
                ours += 1;
            }
        }
        assert_eq!(rig.machine.pending().count(), ours, "seed {seed}");
        approved += rig.tally.approved.len() as u64;
    }
    assert!(approved > 10 * seeds && long_outages > seeds, "{approved} {long_outages}");
}

fn ready() -> Rig {
    let mut rig = Rig::new(0, EVERYBODY, Orders::default());
    rig.run(1);
    assert!(rig.machine.status().ready);
    rig
}

#[test]
fn each_outage_shows_within_a_minute_in_one_line_and_clears() {
    for outage in OUTAGES.into_iter().filter(|&outage| outage != Outage::EventsFail) {
        let mut rig = ready();
        rig.outage = Some((outage, rig.time));
        rig.file(0, Asks::Address(0));
        rig.run(45);
        assert!(!rig.machine.status().ready, "{outage:?}");
        rig.run(600);
        rig.outage = None;
        rig.run(45);
        assert!(rig.machine.status().ready, "{outage:?}");
        assert_eq!((rig.tally.not_ready_lines, rig.tally.approved.len()), (1, 1), "{outage:?}");
    }
}

#[test]
fn one_nodes_flood_does_not_hold_up_another() {
    let mut rig = ready();
    (0..1000).for_each(|_| drop(rig.file(0, Asks::Address(0))));
    let other = rig.file(1, Asks::Address(0));
    rig.run(10);
    assert!(rig.tally.approved.iter().position(|uid| *uid == other).unwrap() <= CONCURRENCY + 1);
    assert_eq!(rig.tally.approved.len(), 1001);
}

#[test]
fn failing_writes_are_not_hammered_and_catch_up_at_once() {
    for (outage, first_tries) in [(Outage::NoRightToApprove, 2 * CONCURRENCY), (Outage::WritesFail, 1000)] {
        let mut rig = ready();
        rig.outage = Some((outage, rig.time));
        (0..1000).for_each(|_| drop(rig.file(0, Asks::Address(0))));
        rig.run(120);
        assert!(rig.tally.failed_writes <= first_tries + 61, "{outage:?}: {}", rig.tally.failed_writes);
        rig.outage = None;
        rig.run(10);
        assert_eq!(rig.tally.approved.len(), 1000, "{outage:?}");
    }
}

#[test]
fn an_event_is_tried_again_and_renewed_before_it_expires() {
    let mut rig = ready();
    rig.outage = Some((Outage::EventsFail, rig.time));
    let bad = rig.file(0, Asks::Address(1));
    rig.run(300);
    rig.outage = None;
    for seconds in [60, 3600, 3600] {
        rig.run(seconds);
        assert!(rig.time - rig.world.csrs[&bad].explained.unwrap() < Duration::from_secs(2000));
    }
}

#[test]
fn a_dry_run_writes_nothing() {
    let mut rig = Rig::new(0, EVERYBODY, Orders { dry_run: true, deny: true });
    for asks in [Asks::Address(0), Asks::Address(1), Asks::ToJoin] {
        rig.file(0, asks);
    }
    rig.run(10);
    assert!(rig.world.csrs.values().all(|filed| filed.ended.is_none() && filed.explained.is_none()));
    assert_eq!(rig.machine.pending().count(), 3);
}

#[test]
fn anothers_approval_is_recorded_once_and_as_refused_if_it_is() {
    let mut rig = ready();
    rig.set_node(1, true);
    let ours = rig.file(0, Asks::Address(0));
    let [wrong, running, disguised] = [(0, Asks::Address(1)), (1, Asks::ToJoin), (2, Asks::Address(1))]
        .map(|(node, asks)| rig.file(node, asks));
    rig.run(2);
    let unseen = rig.world.file(3, Asks::Address(0), rig.time).uid;
    for uid in [&wrong, &running, &disguised, &unseen] {
        let filed = rig.world.csrs.get_mut(uid).unwrap();
        (filed.ended, filed.by_another) = (Some("Approved"), *uid != disguised);
        let filed = filed.clone();
        rig.csr_changed(Change::Seen, &filed);
    }
    rig.run(1000);
    assert_eq!(rig.tally.approved, [ours]);
    assert_eq!(rig.tally.anothers, [(wrong, true), (running, true), (disguised, true), (unseen, false)]);
}

#[test]
fn a_node_that_waited_for_its_entry_joins_once_and_its_old_requests_never() {
    let mut rig =
        Rig::new(0, Spec { listed: [Some(0), None, None, None], bootstrap: true }, Orders::default());
    let filed = [(); 4].map(|()| {
        rig.run(15 * 60);
        rig.file(1, Asks::ToJoin)
    });
    rig.run(1);
    rig.file(1, Asks::ToJoinAsAStranger);
    rig.edit(EVERYBODY);
    rig.run(2);
    assert_eq!(rig.tally.approved, filed[3..]);

    // Kubernetes deletes the approved one first, and the Node never comes.
    rig.run(3600);
    let approved = rig.world.csrs.remove(&filed[3]).unwrap();
    rig.csr_changed(Change::Gone, &approved);
    rig.run(7200);
    rig.edit(EVERYBODY);
    rig.run(2);
    assert_eq!((rig.tally.approved.len(), rig.tally.contests), (1, 0));
}

#[test]
fn when_the_newest_is_withdrawn_the_next_is_approved_and_the_contest_told_once() {
    let mut rig = ready();
    rig.set_node(1, true);
    let [first, _, last] = [(); 3].map(|()| {
        rig.run(500);
        rig.file(1, Asks::ToJoin)
    });
    rig.run(1);
    rig.outage = Some((Outage::WritesFail, rig.time));
    rig.set_node(1, false);
    rig.run(2);
    let withdrawn = rig.world.csrs.remove(&last).unwrap();
    rig.csr_changed(Change::Gone, &withdrawn);
    rig.outage = None;
    rig.run(700);
    assert!(rig.tally.approved.len() == 1 && rig.world.csrs[&first].ended.is_none());
    assert_eq!(rig.tally.contests, 2);
}

#[test]
fn a_replica_that_has_an_edit_first_is_not_somebody_else() {
    let mut rig = Rig::new(0, Spec { bootstrap: false, ..EVERYBODY }, Orders::default());
    rig.run(1);
    let uid = rig.file(0, Asks::Address(1));
    rig.run(1);
    let filed = rig.world.csrs.get_mut(&uid).unwrap();
    filed.ended = Some("Approved");
    let filed = filed.clone();
    rig.csr_changed(Change::Seen, &filed);
    rig.run(1);
    assert_eq!((rig.tally.anothers.len(), rig.machine.pending().count()), (0, 0));
}
