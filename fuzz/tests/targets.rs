//! The targets themselves work: they accept their seeds, and reach every check.

use std::collections::BTreeSet;

#[test]
fn every_seed_passes_its_target() {
    let mut targets = BTreeSet::new();
    for (target, seed) in fuzz::seeds() {
        match target {
            "pem" => fuzz::pem(&seed),
            "spec" => fuzz::spec(&seed),
            "json" => fuzz::json(&seed),
            "diff" => drop(fuzz::diff(&seed)),
            _ => drop(fuzz::structured(&seed)),
        }
        targets.insert(target);
    }
    assert_eq!(targets, ["diff", "json", "pem", "spec", "structured"].into());
}

#[test]
fn the_structured_target_approves_every_kind_and_reaches_every_check() {
    let (mut approved, mut codes) = (BTreeSet::new(), BTreeSet::new());
    for verdict in (0..6000).filter_map(|seed| fuzz::structured(&testkit::odd::seeded(seed))) {
        codes.extend(verdict.reasons().iter().map(|reason| reason.code().as_str()));
        if verdict.reasons().is_empty() {
            approved.extend(verdict.kind().map(|kind| kind.as_str()));
        }
    }
    assert_eq!(approved, ["agent", "bootstrap", "renewal", "serving"].into());
    // Only `already-decided` is no check.
    assert_eq!(codes.len(), policy_core::Code::ALL.len() - 1, "{codes:?}");
}

#[test]
fn an_edit_that_allows_nothing_approves_nothing_new() {
    let outcomes: Vec<_> = (0..1000).filter_map(|seed| fuzz::diff(&testkit::odd::seeded(seed))).collect();
    let count = |outcome| outcomes.iter().filter(|found| **found == outcome).count();
    // Both answers are common, and it seldom cries wolf.
    let (quiet, shown, unshown) = (count((false, false)), count((true, true)), count((true, false)));
    assert!(quiet > 200 && shown > 200 && unshown < shown / 4, "{quiet} {shown} {unshown}");
}
