//! The rules about several requests at once.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use policy_core::watch::Notice;
use policy_core::{Facts, Ledger, Policy, Ready, Request, tools};
use serde_json::{Value, json};
use testkit::{Csr, Forge, Key};

use crate::{cluster, codes, full, policy};

const SPEC: &str = "nodes: {a: {}, b: {}}\nclient: {bootstrap: {users: u}}";

/// A request of the user `u` to join as node `a`. Times are on the first day of 1970.
#[derive(Clone)]
struct Filed(Value, Forge);

fn filed(name: &str, at: &str) -> Filed {
    let forge = Forge { key: Key::generate(), ..Forge::kubelet("a", &[]) };
    let mut object = Csr::bootstrap("a").by("u").with_pem(forge.pem()).object();
    object["metadata"] = json!({"name": name, "uid": name, "creationTimestamp": format!("1970-01-01T{at}Z")});
    object["status"] = json!({"conditions": []});
    Filed(object, forge)
}

impl Filed {
    fn with(mut self, pointer: &str, key: &str, value: impl Into<Value>) -> Self {
        self.0.pointer_mut(pointer).unwrap()[key] = value.into();
        self
    }

    fn by(self, user: &str) -> Self {
        self.with("/spec", "username", user)
    }

    fn marked(self) -> Self {
        self.with("/metadata", "annotations", json!({Request::SUPERSEDED_BY: "later"}))
    }

    fn condition(mut self, sort: &str, at: &str) -> Self {
        let condition = json!({"type": sort, "lastUpdateTime": format!("1970-01-01T{at}Z")});
        self.0["status"]["conditions"].as_array_mut().unwrap().push(condition);
        self
    }

    fn approved(self, at: &str) -> Self {
        self.condition("Approved", at)
    }

    fn signed(self, from: &str, until: &str) -> Self {
        let [from, until] = [from, until].map(|time| format!("700101{}Z", time.replace(':', "")));
        let certificate = STANDARD.encode(self.1.certificate(&[1], &from, &until));
        self.with("/status", "certificate", certificate)
    }

    fn issued(self, at: &str) -> Self {
        self.approved(at).signed("00:00:00", "23:00:00")
    }

    fn request(&self) -> Request {
        Request::from_json(self.0.to_string().as_bytes()).unwrap()
    }
}

fn second(seconds: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(seconds)
}

fn ledger(all: &[&Filed]) -> Ledger<Policy> {
    let mut ledger = Ledger::new(full(SPEC));
    all.iter().for_each(|filed| assert!(ledger.note(&filed.request())));
    ledger
}

fn verdict(ledger: &Ledger<Policy>, filed: &Filed) -> String {
    codes(&ledger.evaluate(&filed.request(), &cluster(&[])))
}

/// Those notices that start with this word.
fn notices(ledger: &mut Ledger<Policy>, word: &str) -> Vec<String> {
    let shown = std::iter::from_fn(|| ledger.poll()).map(|notice| match notice {
        Notice::Reconsider { node, .. } => format!("reconsider {node}"),
        Notice::Mark { uid, by, .. } => format!("mark {uid} by {by}"),
        Notice::Contested(contest) => {
            format!("contest {}", contest.requests().map(Request::name).join(" by "))
        }
        Notice::ApprovedByAnother { request, admission, .. } => {
            format!("approval {} {}", request.name(), if admission.allowed() { "passes" } else { "refused" })
        }
        other => panic!("{other:?}"),
    });
    shown.filter(|notice| notice.starts_with(word)).collect()
}

#[test]
fn a_failed_or_marked_request_supersedes_nothing() {
    let (real, later) = (filed("real", "01:00:00"), filed("later", "01:00:01"));
    let failed = later.clone().approved("01:00:02").condition("Failed", "01:00:03");
    for (other, expected) in [(&later, "superseded"), (&failed, ""), (&later.clone().marked(), "")] {
        assert_eq!(verdict(&ledger(&[&real, other]), &real), expected);
    }
}

#[test]
fn the_mark_alone_defers_what_would_otherwise_be_approved() {
    let (policy, marked) = (full(SPEC), filed("old", "01:00:00").marked());
    let verdict = policy.evaluate(&marked.request(), &cluster(&[]));
    assert!(codes(&verdict) == "superseded" && verdict.reasons()[0].message().contains("delete it"));
    assert_eq!(codes(&policy.evaluate(&marked.request(), &cluster(&[("a", Ready::True)]))), "node-exists");
    for (annotations, expected) in [
        (json!({Request::SUPERSEDED_BY: ""}), "superseded"),
        (json!({Request::SUPERSEDED_BY: 5}), "superseded"),
        (json!({"other": 5}), ""),
        (json!("no map"), ""),
    ] {
        let request = marked.clone().with("/metadata", "annotations", annotations).request();
        assert_eq!(codes(&policy.evaluate(&request, &cluster(&[]))), expected);
    }
}

#[test]
fn a_pending_request_supersedes_only_while_it_exists() {
    let (old, new) = (filed("old", "01:00:00"), filed("new", "01:00:01"));
    assert_eq!(notices(&mut ledger(&[&old]), ""), [""; 0]);
    for deletion in
        [|l: &mut Ledger<Policy>| l.forget("new"), |l: &mut Ledger<Policy>| l.retain(|uid| uid == "old")]
    {
        let mut ledger = ledger(&[&old, &new]);
        assert_eq!(notices(&mut ledger, ""), ["reconsider a"]);
        deletion(&mut ledger);
        assert_eq!(notices(&mut ledger, ""), ["reconsider a"]);
        assert_eq!(verdict(&ledger, &old), "");
    }
}

#[test]
fn an_approval_is_prepared_by_marking_all_that_it_supersedes() {
    let (stranger, old) = (filed("a-stranger", "01:00:00").by("x"), filed("old", "01:00:01"));
    let (denied, marked) =
        (filed("no", "01:00:00").condition("Denied", "01:00:00"), filed("m", "01:00:00").marked());
    let (twin, new) = (filed("twin", "01:00:02"), filed("new", "01:00:02"));
    let mut ledger = ledger(&[&stranger, &old, &denied, &marked, &twin, &new]);
    assert_eq!(notices(&mut ledger, "mark"), [""; 0]);
    ledger.prepare_approval("new");
    ledger.prepare_approval("new");
    assert_eq!(notices(&mut ledger, "mark"), ["mark old by new", "mark a-stranger by new"]);
    assert_eq!(ledger.unmarked_before("new"), 2);
    ledger.note_mark("old");
    ledger.note(&stranger.marked().request());
    ledger.note(&old.request());
    assert_eq!(ledger.unmarked_before("new"), 0);

    ["new", "twin"].into_iter().for_each(|uid| ledger.forget(uid));
    assert_eq!(verdict(&ledger, &old), "superseded");
}

#[test]
fn anybodys_approval_marks_earlier_requests_in_whichever_order_they_are_seen() {
    let (old, pending) = (filed("old", "01:00:00"), filed("new", "01:00:01"));
    let new = pending.clone().approved("01:00:02");
    for all in [&[&old, &new][..], &[&new, &old], &[&new, &pending, &old]] {
        assert_eq!(notices(&mut ledger(all), "mark"), ["mark old by new"]);
    }
    let mut ours = ledger(&[&old, &pending]);
    ours.note_approval("new", second(3602));
    assert_eq!(notices(&mut ours, "mark"), ["mark old by new"]);

    let mut edited = ledger(&[&old, &new.clone().by("x")]);
    assert_eq!(notices(&mut edited, "mark"), [""; 0]);
    edited.set_policy(full(&SPEC.replace("users: u", "users: [u, x]")));
    assert_eq!(notices(&mut edited, "mark"), ["mark old by new"]);

    // A spec that approves no bootstrap request has no permission to annotate one.
    let mut plain = Ledger::new(policy("a: {}"));
    [old, new].iter().for_each(|filed| assert!(plain.note(&filed.request())));
    assert_eq!(notices(&mut plain, "mark"), [""; 0]);
    plain.set_policy(full(SPEC));
    assert_eq!(notices(&mut plain, "mark"), ["mark old by new"]);
}

#[test]
fn a_certificate_is_contested_by_a_second_key_within_the_hour() {
    let first = filed("first", "01:00:00");
    let (issued, unsigned) = (first.clone().issued("02:00:00"), first.clone().approved("02:00:00"));
    let brief = unsigned.clone().signed("02:00:00", "02:10:00");
    let signed_late = unsigned.clone().signed("05:00:00", "23:00:00");
    let other = |at| filed("other", at);
    let same_key = other("02:00:01").with("/spec", "request", first.0["spec"]["request"].clone());
    for (why, first, other, is_contested) in [
        ("a new request", &issued, other("02:00:01"), true),
        ("at the end of the hour", &issued, other("03:00:00"), true),
        ("after the hour", &issued, other("03:00:01"), false),
        ("left by a restart", &issued, other("02:00:00"), false),
        ("never signed", &unsigned, other("02:00:01"), false),
        ("signed late", &signed_late, other("05:30:00"), true),
        ("while it is valid", &brief, other("02:10:00"), true),
        ("once it has expired", &brief, other("02:10:01"), false),
        ("the same key", &issued, same_key, false),
        ("a request that the spec rejects", &issued, other("02:00:01").by("x"), false),
        ("a marked request", &issued, other("02:00:01").marked(), true),
        (
            "a failed request",
            &issued,
            other("02:00:01").approved("02:00:02").condition("Failed", "02:00:02"),
            false,
        ),
        ("an old request that is issued too", &issued, other("00:30:00").issued("03:00:00"), true),
        ("issued in the same second", &issued, other("01:00:01").issued("02:00:00"), true),
        ("issued against the spec", &issued, other("00:30:00").by("x").issued("02:30:00"), true),
        ("issued after the hour", &issued, other("00:30:00").issued("03:00:01"), false),
        ("an old request that is only approved", &issued, other("00:30:00").approved("02:30:00"), false),
    ] {
        for all in [[first, &other, &other, first], [&other, first, first, &other]] {
            let expected = Vec::from_iter(is_contested.then_some("contest first by other"));
            assert_eq!(notices(&mut ledger(&all), "contest"), expected, "{why}");
        }
    }
}

#[test]
fn a_later_version_of_a_decided_request_counts_and_an_earlier_one_does_not() {
    let approved = filed("first", "01:00:00").approved("01:00:00");
    let (signed, other) = (approved.clone().signed("01:00:00", "23:00:00"), filed("other", "01:00:01"));
    assert_eq!(notices(&mut ledger(&[&approved, &signed, &other]), "contest"), ["contest first by other"]);

    let (old, denied) = (filed("old", "01:00:00"), other.clone().condition("Denied", "01:00:02"));
    assert_eq!(verdict(&ledger(&[&old, &denied, &other]), &old), "");
}

#[test]
fn a_contest_names_both_keys_and_needs_no_bootstrap_in_the_spec() {
    let pair = [filed("first", "01:00:00").issued("01:00:00"), filed("other", "01:00:01")];
    let contest = |spec| {
        let mut ledger = Ledger::new(policy(spec));
        pair.iter().for_each(|filed| assert!(ledger.note(&filed.request())));
        assert!(!ledger.note(&pair[1].clone().by("system:node:a").request()));
        std::iter::from_fn(|| ledger.poll()).find_map(|notice| match notice {
            Notice::Contested(contest) => {
                Some((contest.node().to_owned(), contest.public_keys().map(Vec::from)))
            }
            _ => None,
        })
    };
    assert_eq!(contest("a: {}"), Some(("a".into(), pair.each_ref().map(|filed| filed.1.key.public_info()))));
    assert_eq!(contest("b: {}"), None);
}

#[test]
fn deleting_the_first_request_hides_no_contest_and_is_forgotten_after_the_hour() {
    for (now, contests) in [(7200, 1), (7201, 0)] {
        let mut ledger = ledger(&[&filed("first", "01:00:00").issued("01:00:00")]);
        ledger.advance(second(99_999));
        ledger.forget("first");
        ledger.advance(second(now));
        ledger.note(&filed("other", "01:30:00").request());
        assert_eq!(notices(&mut ledger, "contest").len(), contests);
    }
}

#[test]
fn our_reason_in_a_condition_only_delays_the_report() {
    let by_hand = filed("csr", "01:00:00").approved("01:00:00");
    let claimed = by_hand.clone().with("/status/conditions/0", "reason", tools::APPROVAL_REASON);
    let (absent, running) = (cluster(&[("b", Ready::True)]), cluster(&[("a", Ready::True)]));
    let wider = SPEC.replace("users: u", "users: x");
    for (approval, facts, next_spec, at_once, later) in [
        (&by_hand, &absent, SPEC, &["approval csr passes"][..], &[][..]),
        (&by_hand, &running, SPEC, &["approval csr refused"], &[]),
        (&claimed, &absent, SPEC, &[], &[]),
        (&claimed, &Facts::default(), SPEC, &[], &[]),
        (&claimed, &running, SPEC, &[], &["approval csr refused"]),
        (&claimed.clone().by("x"), &absent, SPEC, &[], &["approval csr refused"]),
        (&claimed.clone().by("x"), &absent, &wider, &[], &[]),
        (&by_hand.clone().with("/spec", "signerName", "example.com/other"), &absent, SPEC, &[], &[]),
    ] {
        let mut ledger = ledger(&[]);
        let doubt = ledger.audit(&approval.request(), facts, second(1000));
        assert_eq!(doubt.is_some(), !later.is_empty() || next_spec != SPEC);
        ledger.advance(second(1149));
        assert_eq!(notices(&mut ledger, ""), at_once);
        ledger.set_policy(full(next_spec));
        ledger.advance(second(1150));
        assert_eq!(notices(&mut ledger, ""), later);
    }
}

#[test]
fn the_policy_names_the_node_that_it_needs() {
    let needs = |csr: Csr| full(SPEC).needs_node(&Request::from_json(&csr.json()).unwrap());
    assert_eq!(needs(Csr::bootstrap("a").by("u")).as_deref(), Some("a"));
    assert_eq!([Csr::bootstrap("c").by("u"), Csr::serving("a", &["a"])].map(needs), [None, None]);
}
