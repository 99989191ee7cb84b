//! The same machine, run as single passes.

use std::time::Duration;

use super::super::{Input, Summary};
use super::rig::{Outage, Rig};
use super::world::{Asks, NodeIs};
use super::{EVERYBODY, seeds};
use crate::services::approver::WriteMode;

fn cluster(write_mode: WriteMode) -> Rig {
    let mut rig = Rig::without_a_controller(0, EVERYBODY, write_mode);
    rig.set_node(2, NodeIs::Running);
    for (node, asks) in [(0, Asks::Address(0)), (0, Asks::Address(1)), (1, Asks::ToJoin), (2, Asks::ToJoin)] {
        rig.file(node, asks);
    }
    rig
}

fn summary([approved, rejected, deferred, ignored, failed]: [usize; 5]) -> Summary {
    Summary { approved, rejected, deferred, ignored, failed }
}

#[test]
fn whatever_happens_each_pass_ends_and_a_calm_one_finishes_the_work() {
    seeds::run([("approvals", 5.0), ("failures", 1.0), ("marks", 1.0)], |seed| {
        let mut failed = 0;
        let mut rig = Rig::of_seed(seed);
        for _ in 0..6 {
            for _ in 0..150 {
                rig.something_happens();
                rig.step();
            }
            let summary = rig.pass(|rig| {
                rig.something_happens();
                if rig.rng.u8(..) == 0 {
                    rig.tell(0, Input::Stop);
                }
            });
            failed += summary.failed;
        }

        (rig.outage, rig.mishaps) = (None, 0);
        // No Node's silence may become long enough between a pass and the check after it.
        rig.run(60);
        assert_eq!(rig.pass(|_| {}).failed, 0);
        rig.run(20);
        let last = rig.pass(|_| {});
        assert_eq!((last.approved, last.failed), (0, 0));
        assert_eq!(last.rejected + last.deferred + last.ignored, rig.world.csrs.len());
        rig.assert_all_is_decided();
        let marked = rig.world.csrs.values().filter(|filed| filed.is_marked).count();
        [rig.tally.approved.len(), failed, marked]
    });
}

#[test]
fn each_csr_is_counted_once_and_a_pass_records_its_own_certificates() {
    let mut dry = cluster(WriteMode { dry_run: true, deny: true });
    assert_eq!(dry.pass(|_| {}), summary([2, 1, 1, 0, 0]));
    assert!(dry.world.csrs.values().all(|filed| filed.is_pending()));

    let mut rig = cluster(WriteMode::default());
    assert_eq!(rig.pass(|_| {}), summary([2, 1, 1, 0, 0]));
    assert_eq!(rig.tally.issued_lines.len(), 2);
    assert_eq!(rig.pass(|_| {}), summary([0, 1, 1, 2, 0]));
}

#[test]
fn a_pass_gives_up_at_once_on_a_refusal_and_in_half_a_minute_on_a_failure() {
    for (outage, tries) in [(Outage::NoRightToApprove, 1..=1), (Outage::WritesFail, 3..=8)] {
        let mut rig = cluster(WriteMode::default());
        rig.outage = Some((outage, rig.time));
        assert_eq!(rig.pass(|_| {}), summary([0, 1, 1, 0, 2]), "{outage:?}");
        assert!(tries.contains(&(rig.tally.failed_writes / 2)), "{outage:?}: {}", rig.tally.failed_writes);
        assert!(rig.time < Duration::from_secs(30));
    }
}

#[test]
fn a_lost_answer_is_read_back_even_after_a_stop() {
    for stops in [false, true] {
        let mut rig = cluster(WriteMode::default());
        rig.outage = Some((Outage::AnswersAreLost, rig.time));
        let found = rig.pass(|rig| {
            if stops && rig.tally.approved.len() == 2 {
                rig.tell(0, Input::Stop);
            }
        });
        assert_eq!(found, summary([2, 1, 1, 0, 0]));
    }
}

#[test]
fn a_mark_that_cannot_be_written_fails_the_pass_but_not_the_join() {
    let mut rig = cluster(WriteMode::default());
    rig.run(2);
    let owner = rig.file(1, Asks::ToJoin);
    rig.outage = Some((Outage::MarksFail, rig.time));
    assert_eq!(rig.pass(|_| {}), summary([2, 1, 2, 0, 1]));
    assert!(rig.tally.approved.contains(&owner));
}

#[test]
fn a_signer_that_does_not_answer_holds_a_pass_for_seconds() {
    let mut rig = cluster(WriteMode::default());
    rig.signs = false;
    assert_eq!(rig.pass(|_| {}).approved, 2);
    assert!(rig.time < Duration::from_secs(5) && rig.tally.issued_lines.is_empty());
}

#[test]
fn with_no_record_a_pass_does_its_other_work_as_before() {
    let mut rig = cluster(WriteMode::default());
    rig.outage = Some((Outage::NoRecord, rig.time));
    assert_eq!(rig.pass(|_| {}), summary([2, 1, 1, 0, 0]));
    assert!(rig.time < Duration::from_secs(5) && rig.world.records.is_empty());
}

#[test]
fn a_pass_whose_every_write_fails_ends_however_many_there_are() {
    for outage in [Outage::TooManyWrites, Outage::TooManyMarks, Outage::MarksFail] {
        let mut rig = cluster(WriteMode::default());
        for _ in 0..200 {
            rig.file(0, Asks::Address(0));
            rig.file(2, Asks::ToJoin);
        }
        rig.run(2);
        rig.world.leases[2] = Some(rig.time);
        rig.outage = Some((outage, rig.time));
        assert!(rig.pass(|_| {}).failed > 0, "{outage:?}");
        assert!(rig.tally.failed_marks + rig.tally.failed_writes < 100, "{outage:?}");
    }
}
