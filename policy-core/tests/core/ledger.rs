//! The rules about several requests at once.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use policy_core::watch::{Event, Ledger, Mark, Notice};
use policy_core::{Facts, Lease, Policy, Ready, Request};
use proptest::prelude::*;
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
        self.with("/metadata", "annotations", json!({Mark::SUPERSEDED_BY: "later"}))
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

/// A ledger, and the notices that it has given.
struct Watcher {
    ledger: Ledger<Policy>,
    notices: Vec<Notice>,
    now: SystemTime,
}

impl Watcher {
    fn new(policy: Policy, all: &[&Filed]) -> Self {
        let mut watcher = Self { ledger: Ledger::new(policy), notices: Vec::new(), now: UNIX_EPOCH };
        watcher.list(&[]);
        all.iter().for_each(|filed| watcher.tell(Event::Seen(&filed.request())));
        watcher
    }

    fn tell(&mut self, event: Event) {
        self.notices.extend(self.ledger.update(event, self.now));
    }

    fn list(&mut self, all: &[&Filed]) {
        self.tell(Event::ListStarted);
        all.iter().for_each(|filed| self.tell(Event::Seen(&filed.request())));
        self.tell(Event::ListEnded);
    }

    fn edit(&mut self, spec: &str) {
        self.notices.extend(self.ledger.set_policy(full(spec)));
    }
}

fn ledger(all: &[&Filed]) -> Watcher {
    Watcher::new(full(SPEC), all)
}

/// At a time when no request is old.
fn no_nodes() -> Facts {
    Facts::default().with_time(UNIX_EPOCH).with_nodes([])
}

fn verdict(watcher: &Watcher, filed: &Filed) -> String {
    codes(&watcher.ledger.preview(&filed.request(), &no_nodes()))
}

/// Takes the notices, and returns those that start with this word.
fn notices(watcher: &mut Watcher, word: &str) -> Vec<String> {
    let shown = watcher.notices.drain(..).map(|notice| match notice {
        Notice::Reconsider(uid) => format!("reconsider {uid}"),
        Notice::Mark(Mark { uid, key: Mark::STALE, .. }) => format!("mark {uid} as stale"),
        Notice::Mark(Mark { uid, value, .. }) => format!("mark {uid} by {value}"),
        Notice::Contested(contest) => {
            format!("contest {}", contest.requests().map(Request::name).join(" by "))
        }
        other => panic!("{other:?}"),
    });
    shown.filter(|notice| notice.starts_with(word)).collect()
}

#[test]
fn nobody_joins_until_a_list_is_whole() {
    let join = filed("join", "01:00:00");
    let request = join.request();
    let mut watcher = Watcher { ledger: Ledger::new(full(SPEC)), notices: Vec::new(), now: UNIX_EPOCH };
    for (event, expected) in [
        (Event::Seen(&request), "facts-unknown"),
        (Event::ListEnded, "facts-unknown"),
        (Event::ListStarted, "facts-unknown"),
        (Event::Seen(&request), "facts-unknown"),
        (Event::ListEnded, ""),
        (Event::Failed, "facts-unknown"),
        (Event::ListStarted, "facts-unknown"),
        (Event::Failed, "facts-unknown"),
        (Event::ListEnded, "facts-unknown"),
    ] {
        watcher.tell(event);
        assert_eq!(codes(&watcher.ledger.decide(&request, &no_nodes()).0), expected, "{event:?}");
        assert_eq!(
            notices(&mut watcher, ""),
            Vec::from_iter(expected.is_empty().then_some("reconsider join"))
        );
    }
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
    let verdict = policy.evaluate(&marked.request(), &no_nodes());
    assert!(codes(&verdict) == "superseded" && verdict.reasons()[0].message().contains("delete it"));
    assert_eq!(codes(&policy.evaluate(&marked.request(), &cluster(&[("a", Ready::True)]))), "node-exists");
    for (annotations, expected) in [
        (json!({Mark::SUPERSEDED_BY: ""}), "superseded"),
        (json!({Mark::SUPERSEDED_BY: 5}), "superseded"),
        (json!({"other": 5}), ""),
        (json!("no map"), ""),
    ] {
        let request = marked.clone().with("/metadata", "annotations", annotations).request();
        assert_eq!(codes(&policy.evaluate(&request, &no_nodes())), expected);
    }
}

#[test]
fn a_pending_request_supersedes_only_while_it_exists() {
    let (old, new) = (filed("old", "01:00:00"), filed("new", "01:00:01"));
    assert_eq!(notices(&mut ledger(&[&old]), ""), [""; 0]);
    let by_event = |watcher: &mut Watcher| watcher.tell(Event::Deleted(&new.request()));
    let by_list = |watcher: &mut Watcher| watcher.list(&[&old]);
    for deletion in [&by_event as &dyn Fn(&mut Watcher), &by_list] {
        let mut watcher = ledger(&[&old, &new]);
        assert_eq!(notices(&mut watcher, ""), ["reconsider old"]);
        deletion(&mut watcher);
        assert_eq!(notices(&mut watcher, ""), ["reconsider old"]);
        assert_eq!(verdict(&watcher, &old), "");
    }
}

#[test]
fn a_flood_has_each_request_reconsidered_once() {
    let flood: Vec<_> =
        (10..60).map(|second| filed(&second.to_string(), &format!("01:00:{second}"))).collect();
    let expected: Vec<_> = (10..59).map(|second| format!("reconsider {second}")).collect();
    assert_eq!(notices(&mut ledger(&Vec::from_iter(&flood)), ""), expected);
}

#[test]
fn a_decision_to_approve_marks_all_that_it_supersedes() {
    let (stranger, old) = (filed("a-stranger", "01:00:00").by("x"), filed("old", "01:00:01"));
    let (denied, marked) =
        (filed("no", "01:00:00").condition("Denied", "01:00:00"), filed("m", "01:00:00").marked());
    let (twin, new) = (filed("twin", "01:00:02"), filed("new", "01:00:02"));
    let mut watcher = ledger(&[&stranger, &old, &denied, &marked, &twin, &new]);
    assert_eq!(notices(&mut watcher, "mark"), [""; 0]);
    let mut marks = |nodes| watcher.ledger.decide(&new.request(), &cluster(nodes).with_time(UNIX_EPOCH)).1;
    assert_eq!(marks(&[("a", Ready::True)]), []);
    let due = marks(&[]);
    assert_eq!(
        due.iter().map(|mark| [&mark.uid, &mark.value]).collect::<Vec<_>>(),
        [["old", "new"], ["a-stranger", "new"]]
    );
    assert_eq!(marks(&[]), []);
    let versions = [old.clone(), old.clone().marked(), old.clone().approved("01:00:03"), twin.clone()];
    assert_eq!(versions.map(|filed| due[0].is_needed_by(&filed.request())), [true, false, false, false]);

    let late = filed("late", "01:00:01");
    watcher.list(&[&old]);
    watcher.tell(Event::Seen(&late.request()));
    assert_eq!(notices(&mut watcher, "mark"), ["mark late by new"]);
    assert_eq!([&old, &late].map(|filed| verdict(&watcher, filed)), ["superseded"; 2]);
}

#[test]
fn anybodys_approval_marks_earlier_requests_in_whichever_order_they_are_seen() {
    let (old, pending) = (filed("old", "01:00:00"), filed("new", "01:00:01"));
    let new = pending.clone().approved("01:00:02");
    for all in [&[&old, &new][..], &[&new, &old], &[&new, &pending, &old], &[&old, &pending, &new]] {
        assert_eq!(notices(&mut ledger(all), "mark"), ["mark old by new"]);
    }

    let mut edited = ledger(&[&old, &new.clone().by("x")]);
    assert_eq!(notices(&mut edited, "mark"), [""; 0]);
    edited.edit(&SPEC.replace("users: u", "users: [u, x]"));
    assert_eq!(notices(&mut edited, "mark"), ["mark old by new"]);

    // A spec that approves no bootstrap request has no permission to annotate one.
    let mut plain = Watcher::new(policy("a: {}"), &[&old, &new]);
    assert_eq!(notices(&mut plain, "mark"), [""; 0]);
    plain.edit(SPEC);
    assert_eq!(notices(&mut plain, "mark"), ["mark old by new"]);
}

#[test]
fn a_deleted_approval_supersedes_for_an_hour() {
    let new = filed("new", "01:00:01").approved("01:00:02");
    for (now, expected) in [(7000, "superseded"), (7400, "")] {
        let (mut watcher, old) = (ledger(&[&new]), filed("old", "01:00:00"));
        watcher.tell(Event::Deleted(&new.request()));
        watcher.now = second(now);
        watcher.tell(Event::Seen(&old.request()));
        assert_eq!(verdict(&watcher, &old), expected);
    }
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
        (
            "once it has expired as its requester asked",
            &brief.clone().with("/spec", "expirationSeconds", 600),
            other("02:15:00"),
            true,
        ),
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
        Watcher::new(policy(spec), &pair.each_ref()).notices.into_iter().find_map(|notice| match notice {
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
        let first = filed("first", "01:00:00").issued("01:00:00");
        let mut watcher = ledger(&[&first]);
        watcher.now = second(99_999);
        watcher.tell(Event::Deleted(&first.request()));
        watcher.now = second(now);
        watcher.tell(Event::Seen(&filed("other", "01:30:00").request()));
        assert_eq!(notices(&mut watcher, "contest").len(), contests);
    }
}

#[test]
fn a_deleted_request_hides_no_later_contest() {
    let deleted = filed("deleted", "01:00:01");
    let mut watcher = ledger(&[&deleted, &filed("other", "01:00:02")]);
    watcher.tell(Event::Deleted(&deleted.request()));
    watcher.tell(Event::Seen(&filed("first", "01:00:00").issued("01:00:00").request()));
    assert_eq!(notices(&mut watcher, "contest"), ["contest first by other"]);
}

proptest! {
    #![proptest_config(crate::seeded())]

    /// Each request has one of three keys, and times in half hours. It may be issued, and may be a stranger's.
    #[test]
    fn the_indexes_find_the_contests_that_comparing_all_pairs_does(
        requests in prop::collection::vec((0..3usize, 0..5u32, prop::option::of(0..3u32), prop::bool::weighted(0.2)), 2..12),
    ) {
        let keys = [(); 3].map(|()| filed("", "00:00:00"));
        let time = |halves: u32| format!("{:02}:{:02}:00", halves / 2, halves % 2 * 30);
        let all: Vec<_> = requests.iter().enumerate().map(|(number, &(key, at, delay, is_a_stranger))| {
            let metadata = filed(&number.to_string(), &time(at)).0["metadata"].clone();
            let filed = keys[key].clone().with("", "metadata", metadata).by(if is_a_stranger { "x" } else { "u" });
            delay.map_or(filed.clone(), |delay| filed.issued(&time(at + delay)))
        }).collect();
        let mut found: Vec<usize> =
            notices(&mut ledger(&Vec::from_iter(&all)), "contest").iter().map(|notice| notice.split(' ').nth(1).unwrap().parse().unwrap()).collect();
        found.sort_unstable();

        let is_contested = |&first: &usize| {
            let (key, at, Some(delay), _) = requests[first] else { return false };
            let issued = at + delay;
            requests.iter().enumerate().any(|(second, &(its_key, its_at, its_delay, is_a_stranger))| {
                let is_asked_for = !is_a_stranger && issued < its_at && its_at <= issued + 2;
                let is_issued_too = its_delay.map(|delay| its_at + delay).is_some_and(|its| (issued, at, first) < (its, its_at, second) && its <= issued + 2);
                key != its_key && (is_asked_for || is_issued_too)
            })
        };
        prop_assert_eq!(found, (0..requests.len()).filter(is_contested).collect::<Vec<_>>());
    }
}

#[test]
fn the_policy_names_the_node_that_it_needs() {
    let needs = |csr: Csr| full(SPEC).needs_node(&Request::from_json(&csr.json()).unwrap());
    assert_eq!(needs(Csr::bootstrap("a").by("u")).as_deref(), Some("a"));
    assert_eq!([Csr::bootstrap("c").by("u"), Csr::serving("a", &["a"])].map(needs), [None, None]);
}

#[test]
fn a_ban_does_not_hide_a_contest() {
    let (first, other) = (filed("first", "01:00:00").issued("01:00:01"), filed("other", "01:15:00"));
    let mut watcher = Watcher::new(full(&format!("{SPEC}\nbanned: a")), &[&first, &other]);
    assert_eq!(notices(&mut watcher, "contest"), ["contest first by other"]);
}

#[test]
fn a_lease_marks_the_earlier_requests_which_stay_stale_and_can_still_contest() {
    let (before, after) = (filed("before", "00:00:09"), filed("after", "00:00:10"));
    let mut watcher = ledger(&[&before, &after]);
    let needs_lease = |watcher: &Watcher, filed: &Filed| {
        let verdict = watcher.ledger.preview(&filed.request(), &cluster(&[("a", Ready::True)]));
        watcher.ledger.needs_lease(&filed.request(), &verdict)
    };
    assert!(needs_lease(&watcher, &before));
    watcher.now = second(99);
    watcher.tell(Event::Lease("b", Lease::RenewedAt(second(99))));
    watcher.tell(Event::Lease("a", Lease::RenewedAt(second(100))));
    watcher.tell(Event::Lease("a", Lease::Unreadable));
    watcher.tell(Event::Lease("a", Lease::RenewedAt(second(10))));
    assert_eq!(notices(&mut watcher, "mark"), ["mark before as stale"]);
    assert_eq!([&before, &after].map(|filed| needs_lease(&watcher, filed)), [false, true]);
    assert_eq!([&before, &after].map(|filed| verdict(&watcher, filed)), ["stale-request", ""]);

    watcher.tell(Event::Seen(&filed("first", "00:00:01").issued("00:00:02").request()));
    assert_eq!(notices(&mut watcher, "contest"), ["contest first by before"]);
}

#[test]
fn a_request_that_is_filed_while_its_node_runs_is_marked_whatever_else_is_wrong_with_it() {
    const JOINS: &str = "client: {bootstrap: {users: u}}";
    for (spec, renewed, is_marked) in [
        (format!("nodes: {{b: {{}}}}\n{JOINS}"), 10, true),
        (format!("nodes: {{b: {{}}}}\n{JOINS}"), 8, false),
        ("nodes: {a: {}}\nclient: {bootstrap: {users: another}}".into(), 10, true),
        ("nodes: {a: {}, b: {bootstrap: {users: u}}}".into(), 10, true),
        // A banned node cannot renew its Lease.
        (format!("nodes: {{a: {{}}}}\nbanned: a\n{JOINS}"), 8, true),
    ] {
        let thief = filed("thief", "00:00:09");
        let mut watcher = Watcher::new(full(&spec), &[&thief]);
        let refusal = watcher.ledger.preview(&thief.request(), &no_nodes());
        assert!(watcher.ledger.needs_lease(&thief.request(), &refusal), "{spec}");
        watcher.now = second(20);
        watcher.tell(Event::Lease("a", Lease::Absent));
        assert_eq!(notices(&mut watcher, "mark"), [""; 0], "{spec}");
        watcher.tell(Event::Lease("a", Lease::RenewedAt(second(renewed))));
        watcher.edit(SPEC);
        assert_eq!(verdict(&watcher, &thief), if is_marked { "stale-request" } else { "" }, "{spec}");
    }
}
