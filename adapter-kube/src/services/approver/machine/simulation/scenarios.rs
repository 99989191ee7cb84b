//! One replica, and one thing that goes wrong.

use std::time::{Duration, UNIX_EPOCH};

use policy_core::audit;

use super::super::{Input, SpecSource};
use super::rig::{Outage, Rig};
use super::world::{Asks, NodeIs, SpecModel};
use super::{EVERYBODY, FAR_FUTURE, PLAIN_OUTAGES};
use crate::net::cluster::CONCURRENCY;
use crate::services::approver::WriteMode;

pub fn ready() -> Rig {
    let mut rig = Rig::new(0, EVERYBODY, WriteMode::default());
    rig.run(1);
    assert!(rig.machine().status().ready);
    rig
}

/// Node 1 exists, and requests to join as it wait. They are filed this many seconds apart.
fn waiting<const N: usize>(apart: u32) -> (Rig, [String; N]) {
    let mut rig = ready();
    rig.set_node(1, NodeIs::Running);
    let filed = [(); N].map(|()| {
        rig.run(apart);
        rig.file(1, Asks::ToJoin)
    });
    rig.run(1);
    (rig, filed)
}

#[test]
fn each_outage_shows_within_a_minute_in_one_line_and_clears() {
    for outage in PLAIN_OUTAGES.into_iter().chain([Outage::WritesFail]) {
        let mut rig = ready();
        rig.outage = Some((outage, rig.time));
        rig.file(0, Asks::Address(0));
        rig.run(45);
        assert!(!rig.machine().status().ready, "{outage:?}");
        rig.run(600);
        rig.outage = None;
        rig.run(45);
        assert!(rig.machine().status().ready, "{outage:?}");
        assert_eq!((rig.tally.not_ready_lines, rig.tally.approved.len()), (1, 1), "{outage:?}");
    }
}

#[test]
fn one_nodes_flood_does_not_hold_up_another() {
    let mut rig = ready();
    for _ in 0..1000 {
        rig.file(0, Asks::Address(0));
    }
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
        for _ in 0..1000 {
            rig.file(0, Asks::Address(0));
        }
        rig.run(120);
        assert!(rig.tally.failed_writes <= first_tries + 61, "{outage:?}: {}", rig.tally.failed_writes);
        rig.outage = None;
        rig.run(10);
        assert_eq!(rig.tally.approved.len(), 1000, "{outage:?}");
    }
}

#[test]
fn no_kind_of_write_is_hammered_after_a_retry_after_and_no_kind_starves_another() {
    for outage in [Outage::TooManyWrites, Outage::TooManyMarks] {
        let (mut rig, _) = waiting::<1000>(0);
        rig.renews = true;
        rig.outage = Some((outage, rig.time));
        rig.run(20);
        for _ in 0..200 {
            rig.file(0, Asks::Address(0));
        }
        rig.run(300);
        let failed = [rig.tally.failed_marks, rig.tally.failed_writes];
        assert!(failed[0] <= 16 + 10 && failed[1] <= CONCURRENCY + 10, "{outage:?}: {failed:?}");
        assert_eq!(rig.tally.approved.len(), if outage == Outage::TooManyMarks { 200 } else { 0 });
        rig.outage = None;
        rig.run(90);
        assert!(rig.world.csrs.values().all(|filed| filed.is_marked || !filed.is_pending()), "{outage:?}");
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
fn a_dry_run_writes_nothing_and_records_no_certificate() {
    let mut rig = Rig::new(0, EVERYBODY, WriteMode { dry_run: true, deny: true });
    for asks in [Asks::Address(0), Asks::Address(1), Asks::ToJoin] {
        rig.file(0, asks);
    }
    rig.run(10);
    assert!(rig.world.csrs.values().all(|filed| filed.is_pending() && filed.explained.is_none()));
    assert_eq!(rig.machine().pending(), 3);
    let later = rig.file(0, Asks::ToJoin);
    rig.decide(&later, "Approved", "ByHand", String::new());
    rig.run(10);
    assert!(rig.tally.issued_lines.is_empty() && !rig.world.csrs.values().any(|filed| filed.is_marked));
}

#[test]
fn a_lost_answer_costs_no_line_and_adds_none() {
    let mut rig = ready();
    rig.outage = Some((Outage::AnswersAreLost, rig.time));
    let filed = [Asks::Address(0), Asks::ToJoin].map(|asks| rig.file(0, asks));
    rig.run(1000);
    assert_eq!(rig.tally.decision_lines, filed);
    assert_eq!(rig.tally.anothers, []);
}

#[test]
fn an_approval_is_unsigned_until_its_certificate_comes() {
    let mut rig = ready();
    rig.signs = false;
    rig.file(0, Asks::Address(0));
    rig.run(100);
    assert_eq!(rig.machine().oldest_unsigned(), Some(UNIX_EPOCH + Duration::from_secs(1)));
    rig.signs = true;
    rig.run(1);
    assert_eq!((rig.machine().oldest_unsigned(), rig.tally.issued_lines.len()), (None, 1));
}

#[test]
fn anothers_approval_is_recorded_once_and_a_wrong_one_raises_an_alarm_at_once() {
    let mut rig = ready();
    rig.set_node(1, NodeIs::Running);
    let ours = rig.file(0, Asks::Address(0));
    let [wrong, running, forged] = [(0, Asks::Address(1)), (1, Asks::ToJoin), (2, Asks::Address(1))]
        .map(|(node, asks)| rig.file(node, asks));
    rig.run(2);
    let unseen = rig.world.file(3, Asks::Address(0), rig.time).uid;
    for uid in [&wrong, &running, &unseen] {
        rig.decide(uid, "Approved", "ByHand", String::new());
    }
    rig.decide(&forged, "Approved", audit::APPROVAL_REASON, String::new());
    rig.delete(&forged);
    let expected = [(wrong, true), (running, true), (unseen, false), (forged, true)];
    for seconds in [2, 1000] {
        rig.run(seconds);
        assert_eq!(rig.tally.anothers, expected);
    }
    assert_eq!(rig.tally.approved, [ours]);
}

#[test]
fn a_replica_that_has_an_edit_first_is_not_somebody_else() {
    let mut rig =
        Rig::new(0, SpecModel { listed: [Some(0), None, None, None], ..EVERYBODY }, WriteMode::default());
    rig.add_replica();
    rig.file(1, Asks::ToJoin);
    rig.run(1);
    rig.install(EVERYBODY);
    rig.catch_up(1);
    rig.run(5);
    rig.set_node(1, NodeIs::Running);
    rig.run(100);
    rig.catch_up(0);
    rig.run(200);
    assert_eq!((rig.tally.approved.len(), rig.tally.anothers.len()), (1, 0));
}

#[test]
fn a_kubelet_that_restarts_while_it_waits_joins_once_and_raises_no_alarm() {
    let (mut rig, filed) = waiting::<5>(3);
    rig.set_node(1, NodeIs::Absent);
    rig.run(5);
    rig.kill(0);
    rig.run(5);
    assert_eq!((&rig.tally.approved[..], rig.tally.contests), (&filed[4..], 0));

    rig.set_node(1, NodeIs::Running);
    rig.file(1, Asks::ToJoin);
    rig.run(600);
    rig.file(1, Asks::ToJoin);
    rig.run(600);
    assert_eq!(rig.tally.contests, 1);
}

#[test]
fn a_superseded_request_stays_so_after_the_later_one_is_deleted_and_a_restart() {
    let (mut rig, [thief, owner]) = waiting(60);
    rig.set_node(1, NodeIs::Absent);
    while rig.tally.approved.is_empty() {
        rig.step();
    }
    assert!(rig.world.csrs[&thief].is_marked);
    rig.delete(&owner);
    rig.kill(0);
    rig.run(7200);
    assert_eq!(rig.tally.approved, [owner]);
}

#[test]
fn marks_that_fail_or_flood_delay_an_approval_by_seconds_and_are_written_afterwards() {
    for (earlier, outage) in [(1, Some(Outage::MarksFail)), (1000, None)] {
        let (mut rig, []) = waiting(0);
        for _ in 0..earlier {
            rig.file(1, Asks::ToJoin);
        }
        rig.run(2);
        let owner = rig.file(1, Asks::ToJoin);
        rig.outage = outage.map(|outage| (outage, rig.time));
        rig.set_node(1, NodeIs::Absent);
        rig.run(5);
        assert_eq!(rig.tally.approved, [&*owner]);
        rig.delete(&owner);
        rig.run(60);
        rig.outage = None;
        rig.run(60);
        assert!(rig.world.csrs.values().all(|filed| filed.is_marked && filed.is_pending()));
    }
}

#[test]
fn when_the_newest_is_withdrawn_before_its_turn_the_next_is_approved() {
    let (mut rig, [_, second, last]) = waiting(500);
    rig.delete(&last);
    rig.set_node(1, NodeIs::Absent);
    rig.run(10);
    assert_eq!((rig.tally.approved, rig.tally.contests), (vec![second], 0));
}

#[test]
fn a_silent_node_comes_back_when_the_time_comes_though_no_object_changes() {
    let (mut rig, filed) = waiting::<1>(1);
    rig.set_node(1, NodeIs::SilentSince(rig.time));
    rig.run(59);
    assert!(rig.tally.approved.is_empty());
    rig.run(2);
    assert_eq!(rig.tally.approved, filed);
}

#[test]
fn a_request_for_a_running_node_is_stale_within_half_a_minute_and_stays_so() {
    for state in [NodeIs::Running, NodeIs::ForgedSilent] {
        let mut rig = ready();
        rig.renews = true;
        rig.set_node(1, state);
        rig.run(100);
        let thief = rig.file(1, Asks::ToJoin);
        rig.run(29);
        assert!(rig.world.csrs[&thief].is_marked, "{state:?}");
        rig.set_node(1, NodeIs::Absent);
        rig.kill(0);
        rig.run(60);
        let machine = rig.file(1, Asks::ToJoin);
        rig.run(1);
        assert_eq!(rig.tally.approved, [machine]);
    }
}

#[test]
fn a_request_for_a_running_node_is_stale_though_the_spec_did_not_list_it_then() {
    let unlisted = SpecModel { listed: [Some(0), None, None, None], ..EVERYBODY };
    for is_a_controller in [true, false] {
        let mut rig = Rig::without_a_controller(0, unlisted, WriteMode::default());
        rig.renews = true;
        rig.set_node(1, NodeIs::Running);
        let thief = rig.file(1, Asks::ToJoin);
        if is_a_controller {
            rig.add_replica();
            rig.run(29);
        } else {
            rig.run(29);
            assert_eq!(rig.pass(|_| {}).rejected, 1);
        }
        assert!(rig.world.csrs[&thief].is_marked, "{is_a_controller}");
    }
}

#[test]
fn a_first_join_waits_while_the_lease_cannot_be_read() {
    let mut rig = ready();
    rig.outage = Some((Outage::LeasesFail, rig.time));
    let machine = rig.file(1, Asks::ToJoin);
    rig.run(60);
    assert!(rig.tally.approved.is_empty());
    rig.outage = None;
    rig.run(10);
    assert_eq!(rig.tally.approved, [machine]);
}

#[test]
fn a_lease_from_the_future_locks_no_name_out_once_it_or_its_node_is_deleted() {
    for (deletes_the_node, seconds) in [(true, 1), (false, 16)] {
        let mut rig = ready();
        rig.run(100);
        rig.set_node(1, NodeIs::SilentSince(Duration::ZERO));
        rig.world.leases[1] = Some(FAR_FUTURE);
        let machine = rig.file(1, Asks::ToJoin);
        rig.run(60);
        assert!(rig.tally.approved.is_empty());
        if deletes_the_node {
            rig.set_node(1, NodeIs::Absent);
        }
        rig.world.leases[1] = deletes_the_node.then_some(FAR_FUTURE);
        rig.run(seconds);
        assert_eq!(rig.tally.approved, [machine], "{deletes_the_node}");
    }
}

#[test]
fn a_request_after_a_power_on_waits_for_the_lease_and_is_not_stale() {
    let mut rig = ready();
    rig.set_node(1, NodeIs::Running);
    rig.world.leases[1] = Some(rig.time);
    rig.run(100);
    let machine = rig.file(1, Asks::ToJoin);
    rig.run(50);
    rig.outage = Some((Outage::LeasesFail, rig.time));
    rig.set_node(1, NodeIs::SilentSince(Duration::ZERO));
    rig.run(60);
    assert!(rig.tally.approved.is_empty());
    rig.outage = None;
    rig.run(20);
    assert_eq!(rig.tally.approved, [machine]);
}

#[test]
fn a_request_that_its_kubelet_has_given_up_is_not_approved() {
    let (mut rig, [_]) = waiting(1);
    rig.run(1200);
    rig.set_node(1, NodeIs::Absent);
    rig.run(60);
    assert!(rig.tally.approved.is_empty());
}

#[test]
fn rejoin_ends_after_an_hour_even_if_the_spec_is_edited_and_an_approval_says_that_it_needed_it() {
    // The rig judges by its own spec, which lets a Node rejoin that has been silent for a minute.
    let mut rig = Rig::without_a_controller(0, EVERYBODY, WriteMode::default());
    rig.source = SpecSource::File;
    rig.add_replica();
    rig.run(1);
    let with_the_flag = || Input::Spec(SpecModel { rejoins: false, ..EVERYBODY }.load().with_rejoin().into());
    rig.tell(0, with_the_flag());
    rig.set_node(1, NodeIs::SilentSince(Duration::ZERO));
    rig.set_node(2, NodeIs::SilentSince(Duration::ZERO));
    rig.run(3590);
    let in_time = [0, 1].map(|node| rig.file(node, Asks::ToJoin));
    rig.run(10);
    rig.file(2, Asks::ToJoin);
    rig.run(10);
    rig.tell(0, with_the_flag());
    rig.run(60);
    assert_eq!(rig.tally.approved, in_time);
    let says_so = |uid: String| rig.world.csrs[&uid].condition.as_ref().unwrap().message.contains("--rejoin");
    assert_eq!(in_time.map(says_so), [false, true]);
}

#[test]
fn a_kubelets_request_that_is_not_enabled_ages_until_somebody_approves_it() {
    let mut rig = Rig::new(0, SpecModel { bootstrap: false, ..EVERYBODY }, WriteMode::default());
    let join = rig.file(0, Asks::ToJoin);
    rig.run(5);
    assert_eq!((rig.machine().pending(), rig.machine().oldest_pending()), (0, Some(UNIX_EPOCH)));
    rig.decide(&join, "Approved", "ByHand", String::new());
    rig.run(1);
    assert_eq!(rig.machine().oldest_pending(), None);
}

#[test]
fn a_certificate_is_recorded_though_its_csr_is_deleted_first() {
    // The record cannot be written, or the watch shows the certificate only with the deletion.
    for is_seen_first in [true, false] {
        let mut rig = ready();
        (rig.signs, rig.outage) = (is_seen_first, Some((Outage::NoRecord, rig.time)));
        let uid = rig.file(0, Asks::Address(0));
        rig.run(5);
        rig.world.csrs.get_mut(&uid).unwrap().is_issued = true;
        rig.delete(&uid);
        rig.run(5);
        assert!(!rig.world.is_recorded(&rig.world.deleted[&uid]));
        rig.outage = None;
        rig.run(60);
        assert!(rig.world.is_recorded(&rig.world.deleted[&uid]));
    }
}

#[test]
fn a_deleted_record_is_written_again_for_two_hours() {
    let mut rig = ready();
    let filed = [(); 2].map(|()| rig.file(0, Asks::Address(0)));
    let is_back_within_a_minute = |rig: &mut Rig| {
        rig.world.records.clear();
        rig.run(62);
        filed.iter().all(|uid| rig.world.is_recorded(&rig.world.csrs[uid]))
    };
    rig.run(2 * 3600 - 180);
    assert!(is_back_within_a_minute(&mut rig));
    rig.run(200);
    assert!(!is_back_within_a_minute(&mut rig));
}
