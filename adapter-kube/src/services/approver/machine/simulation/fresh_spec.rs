//! An approval rests on a spec that the API server has just confirmed.

use std::time::Duration;

use super::EVERYBODY;
use super::rig::{Outage, Rig};
use super::scenarios::ready;
use super::world::{Asks, SpecModel};
use crate::services::approver::WriteMode;

const BANNING: SpecModel = SpecModel { banned: Some(1), ..EVERYBODY };

/// It has just confirmed the spec.
fn busy() -> Rig {
    let mut rig = ready();
    rig.file(0, Asks::Address(0));
    rig.run(1);
    assert_eq!(std::mem::take(&mut rig.tally.approved).len(), 1);
    rig
}

#[test]
fn a_replica_that_has_missed_a_ban_approves_nothing_for_that_node() {
    let seven_seconds = Duration::from_secs(7);
    for cause in ["its watch is silent", "it is paused", "its machine is suspended"] {
        let mut rig = busy();
        rig.install(BANNING);
        match cause {
            "its watch is silent" => rig.run(7),
            "it is paused" => {
                rig.pause(0, seven_seconds + Duration::from_secs(1));
                rig.run(7);
            }
            _ => (rig.time, rig.suspended) = (rig.time + seven_seconds, seven_seconds),
        }
        rig.file(1, Asks::ToJoin);
        let neighbour = rig.file(2, Asks::ToJoin);
        rig.run(10);
        assert_eq!(rig.tally.approved, [neighbour], "{cause}");
    }
}

#[test]
fn a_read_from_before_a_pause_does_not_count_after_it() {
    let mut rig = ready();
    rig.file(1, Asks::ToJoin);
    while rig.tally.spec_reads == 0 {
        rig.step();
    }
    rig.install(BANNING);
    rig.pause(0, Duration::from_secs(7));
    rig.run(20);
    assert_eq!(rig.tally.approved, [""; 0]);
}

#[test]
fn a_slow_api_server_stops_no_approval() {
    let mut rig = ready();
    rig.latency = Duration::from_secs(9);
    rig.file(0, Asks::Address(0));
    rig.file(1, Asks::ToJoin);
    rig.run(30);
    assert_eq!(rig.tally.approved.len(), 2);
}

#[test]
fn one_read_serves_a_backlog_and_an_idle_replica_makes_none() {
    let mut rig = ready();
    for _ in 0..500 {
        rig.file(0, Asks::Address(0));
    }
    rig.run(120);
    assert_eq!((rig.tally.approved.len(), rig.tally.spec_reads), (500, 1));
}

#[test]
fn while_the_spec_cannot_be_read_approvals_wait_and_a_pass_ends() {
    let mut rig = ready();
    rig.outage = Some((Outage::SpecIsUnreadable, rig.time));
    let waiting = rig.file(0, Asks::Address(0));
    rig.run(60);
    assert!(rig.tally.approved.is_empty() && !rig.machine().status().ready && rig.tally.spec_reads < 15);
    rig.outage = None;
    rig.run(10);
    assert!(rig.tally.approved == [waiting] && rig.machine().status().ready);

    let mut rig = Rig::without_a_controller(0, EVERYBODY, WriteMode::default());
    rig.outage = Some((Outage::SpecIsUnreadable, rig.time));
    rig.file(0, Asks::Address(0));
    assert!(rig.pass(|_| {}).failed > 0 && rig.tally.approved.is_empty());
}
