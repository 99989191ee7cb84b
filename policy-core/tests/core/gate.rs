//! What the gate is told. The adapter's tests run the gate itself.

use std::time::{Duration, UNIX_EPOCH};

use policy_core::gate;
use policy_core::gate::{Parameters, Probe, Unproved};
use policy_core::record::{self, Holding, Holdings, Record};
use policy_core::tools;
use policy_core::{Facts, Policy};
use proptest::prelude::*;
use serde_json::json;
use testkit::Csr;

use crate::{full, judge, problems};

fn values(policy: &Policy) -> [String; 3] {
    Vec::from_iter(Parameters::of(policy).annotations().into_values()).try_into().unwrap()
}

#[test]
fn the_parameters_follow_from_the_spec_as_it_is_written() {
    for (spec, expected) in [
        ("nodes: {a: {}}\nclient: {renew: true}", [" ", " ", "open"]),
        ("nodes: {a: {}}\nbanned: [B.lab., a, 007]", [" a b.lab ", " 007 ", "open"]),
        ("nodes: {a: {}}\nclient: {bootstrap: {users: u}}", [" ", " ", "gated"]),
        ("nodes: {a: {bootstrap: {groups: g}}, b: {}}", [" ", " ", "gated"]),
    ] {
        assert_eq!(values(&full(spec)), expected, "{spec}");
        assert_eq!(values(&full(spec).with_rejoin()), expected, "{spec}");
    }
}

#[test]
fn bans_past_the_limit_are_refused_and_never_cut_short() {
    let banning = |count| {
        let names: Vec<_> = (0..count).map(|n| format!("worker-{n:05}.example.com")).collect();
        full(&format!(
            "nodes: {{'*.example.com': {{}}}}\nbanned: {names:?}\nclient: {{bootstrap: {{users: u}}}}"
        ))
    };
    assert_eq!(values(&banning(10_000))[0].split_whitespace().count(), 10_000);
    assert!(gate::check_size(&banning(10_000)).is_ok());
    assert!(gate::check_size(&banning(10_001)).unwrap_err().to_string().contains("limit is 250000"));
    assert_eq!(problems(&banning(10_001), &Facts::default())[0].code, "too-many-bans");

    let before = Parameters::of(&full("nodes: {a: {}}\nbanned: a"));
    let after = before.update_for(&banning(10_001), "7").unwrap();
    assert_eq!(Vec::from_iter(after.annotations().into_values()), [" a ", " ", "gated", "7"]);
    assert!(matches!(after.check(&banning(10_001)), Err(Unproved::TooManyBans(_))));
}

#[test]
fn each_edit_is_written_unless_neither_the_spec_nor_the_namespace_has_anything_to_enforce() {
    let (plain, banning) = (full("nodes: {a: {}}"), full("nodes: {a: {}}\nbanned: a"));
    assert_eq!(Parameters::default().update_for(&plain, "1"), None);
    let banned = Parameters::default().update_for(&banning, "2").unwrap();
    assert_eq!(Parameters::read(&banned.annotations()), banned);
    assert!(banned.have_a_version() && !Parameters::default().have_a_version());
    assert_eq!(["2", "3"].map(|version| banned.update_for(&banning, version).is_some()), [false, true]);
    let lifted = banned.update_for(&plain, "4").unwrap();
    assert!(lifted.are_empty() && lifted.update_for(&plain, "5").is_none());
}

#[test]
fn proof_is_two_refusals_by_the_specs_own_parameters() {
    let policy = full("nodes: {a: {}}\nbanned: a\nclient: {bootstrap: {users: u}}");
    let stored = Parameters::default().update_for(&policy, "7").unwrap();
    let older = Parameters::default().update_for(&full("nodes: {a: {}}\nbanned: a"), "7").unwrap();
    const GATED: Option<&str> = Some("7, joins are gated");
    for (stored, answers, expected) in [
        (&stored, [GATED, Some("7")], Ok(())),
        (&stored, [None, Some("7")], Err(Unproved::Passed(Probe::Approvals))),
        (&stored, [GATED, None], Err(Unproved::Passed(Probe::Bans))),
        (&stored, [GATED, Some("6")], Err(Unproved::OtherVersion)),
        (&stored, [Some("6, joins are gated"), Some("6")], Err(Unproved::OtherVersion)),
        (&stored, [Some("7, joins are open"), Some("7")], Err(Unproved::JoinsAreOpen)),
        (&older, [GATED, Some("7")], Err(Unproved::ParametersDiffer)),
    ] {
        assert_eq!(gate::prove(&policy, stored, &answers.map(|answer| answer.map(String::from))), expected);
    }
    let by = |policy| {
        format!("ValidatingAdmissionPolicy '{policy}' with binding 'b' denied request: in force at 7")
    };
    assert_eq!(Probe::Bans.answer_in(&by(Probe::Bans.policy())), Some("7"));
    assert_eq!(Probe::Bans.answer_in(&by("somebody-elses")), None);
}

#[test]
fn an_entry_that_the_gate_keeps_out_is_noted_and_its_request_says_what_to_add() {
    let noted = |policy: &Policy| {
        let notes =
            tools::lint(policy, &Facts::default()).into_iter().filter(|note| note.code == "no-credential");
        notes.map(|note| note.path).collect::<Vec<_>>()
    };
    let policy = full("nodes: {a: {bootstrap: {users: u}}, b: {}, c: {}}\nbanned: c");
    assert_eq!(noted(&policy), ["nodes.b"]);
    assert_eq!(noted(&full("nodes: {b: {}}")), [""; 0]);
    let verdict = judge(&policy, &Csr::bootstrap("b"), &Facts::default());
    assert!(
        verdict.reasons()[0].message().contains("need bootstrap.users or bootstrap.groups"),
        "{verdict:?}"
    );
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_ban_covers_a_first_label_only_if_no_pattern_matches_it(
        patterns in prop::collection::btree_set("[ab*]{1,5}", 1..6),
        name in "[ab]{1,6}",
    ) {
        let nodes: Vec<_> = patterns.iter().map(|pattern| format!("'{pattern}': {{}}")).collect();
        let policy = full(&format!("nodes: {{{}}}\nbanned: {name}", nodes.join(", ")));
        let has_an_entry = tools::inspect::entry(&policy, &name).is_some();
        prop_assert_eq!(gate::bans(&policy, &format!("{name}.lab")), !has_an_entry);
    }
}

#[test]
fn a_lifted_ban_may_hold_a_certificate_unless_a_record_of_a_year_shows_none() {
    let day = |days: u64| UNIX_EPOCH + Duration::from_secs(days * 24 * 60 * 60);
    let before =
        Parameters::of(&full("nodes: {exact: {}, stays: {}}\nbanned: [exact, label, stays, upper.lab]"));
    let bans = before.bans_lifted_by(&full("nodes: {exact: {}, stays: {}}\nbanned: [stays]"));
    let (unknown, until) =
        (Holding::Unknown(std::time::Duration::from_hours(365 * 24)), Holding::Until(day(400)));
    for (now, expected) in [
        (day(364), [unknown; 3]),
        (day(365), [Holding::Nothing, until, until]),
        (day(401), [Holding::Nothing; 3]),
    ] {
        let mut holdings = Holdings::new(bans.clone(), false, now);
        for node in ["exact.lab", "label.lab", "UPPER.lab.", "stays"] {
            let spec =
                json!({"format": 1, "node": node, "lastExpiry": "1971-02-05T00:00:00Z", "certificates": []});
            holdings.see(&Record::read(&record::object_name(node), &spec.to_string()).unwrap(), day(0));
        }
        let (names, holdings): (Vec<_>, Vec<_>) = holdings.finish(Some(day(0))).into_iter().unzip();
        assert_eq!((names.join(" "), holdings), ("exact label upper.lab".into(), expected.into()));
    }
}

#[test]
fn joins_are_approved_only_by_a_spec_that_bootstraps_or_with_rejoin() {
    let plain = full("nodes: {a: {}}");
    let all = [plain.clone(), plain.with_rejoin(), full("nodes: {a: {bootstrap: {users: u}}}")];
    assert_eq!(all.each_ref().map(gate::approves_joins), [false, true, true]);
    assert_eq!(all.each_ref().map(gate::decides_joins), [false, false, true]);
}
