//! What goes into a node's record, and how two versions of one merge.

use std::collections::BTreeSet;
use std::time::{Duration, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use policy_core::Request;
use policy_core::record::{Holding, KEPT_FOR, MAX_OF_A_KIND, NodeName, Question, Record, object_name};
use proptest::prelude::*;
use serde_json::{Value, json};
use testkit::{Csr, Forge};

/// Times are the hours of 1970, up to the end of January.
fn record(csr: &Csr, subject: &Forge, serial: u16, hours: [u16; 2]) -> Option<Record> {
    let [from, until] = hours.map(|hour| format!("7001{:02}{:02}0000Z", 1 + hour / 24, hour % 24));
    let serial = [&[1], &serial.to_be_bytes()[..]].concat();
    let mut object = csr.object();
    let approved = json!({"type": "Approved", "reason": "CSRApproverApprove", "message": "csr-approver: entry a of spec 0123456789ab allows this request"});
    object["status"] = json!({"conditions": [approved], "certificate": STANDARD.encode(subject.certificate(&serial, &from, &until))});
    Record::of(&Request::from_api_server(object.to_string().as_bytes()).unwrap())
}

fn of_node_a(kind: usize, serial: u16, hours: [u16; 2]) -> Record {
    static PARTS: std::sync::LazyLock<([Csr; 3], Forge)> = std::sync::LazyLock::new(|| {
        ([Csr::serving("a", &["a"]), Csr::renewal("a"), Csr::bootstrap("a")], Forge::kubelet("a", &[]))
    });
    record(&PARTS.0[kind], &PARTS.1, serial, hours).unwrap()
}

fn merged(records: impl IntoIterator<Item = Record>) -> Record {
    let merge = |mut all: Record, one| {
        all.merge(one);
        all
    };
    records.into_iter().reduce(merge).unwrap()
}

/// As the release with format 1 wrote it.
fn in_format_1(record: &Record) -> Record {
    let mut spec = json!(record);
    spec["format"] = 1.into();
    for certificate in spec["certificates"].as_array_mut().unwrap() {
        certificate
            .as_object_mut()
            .unwrap()
            .retain(|field, _| !["approvedBy", "specSha256", "agent"].contains(&&**field));
    }
    Record::read("a", &spec.to_string()).unwrap()
}

fn serials(record: &Record, question: &Question, now: u64, node_exists: bool) -> Vec<u16> {
    let answer = record.answer(question, hour(now), node_exists);
    answer.iter().map(|found| u32::from_str_radix(&found.serial, 16).unwrap() as u16).collect()
}

fn hour(hour: u64) -> std::time::SystemTime {
    UNIX_EPOCH + Duration::from_secs(hour * 3600)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, ..crate::seeded() })]

    #[test]
    fn merging_depends_on_neither_order_nor_repetition_and_the_last_expiry_is_the_latest(
        (all, shuffled) in prop::collection::vec((0..3usize, 1..60u16), 1..240)
            .prop_flat_map(|all| (Just(all.clone()), Just((0..2 * all.len()).collect::<Vec<_>>()).prop_shuffle())),
        size in 1..40usize,
    ) {
        let one = |place: usize| of_node_a(all[place].0, place as u16, [0, all[place].1]);
        let copy = |place: usize| place.checked_sub(all.len()).map_or_else(|| one(place), |place| in_format_1(&one(place)));
        let in_order = merged((0..all.len()).map(one));
        let by_replicas = merged(shuffled.chunks(size).map(|part| merged(part.iter().map(|&place| copy(place)))));
        prop_assert_eq!(&in_order, &by_replicas);

        prop_assert_eq!(in_order.last_expiry().get(), hour(all.iter().map(|&(_, end)| end.into()).max().unwrap()));
        let left_out = in_order.left_out().map_or(0, |left_out| left_out.count as usize);
        prop_assert_eq!(in_order.certificates().len() + left_out, all.len());
        let kinds: BTreeSet<_> = in_order.certificates().iter().map(|certificate| &certificate.kind).collect();
        prop_assert_eq!(kinds.len(), all.iter().map(|(kind, _)| kind).collect::<BTreeSet<_>>().len());
        prop_assert_eq!(Record::read("a", &json!(in_order).to_string()).unwrap(), in_order);
    }
}

#[test]
fn a_flood_is_bounded_and_counted_and_pushes_out_no_other_kind() {
    let flood =
        merged((0..2000).map(|serial| of_node_a(0, serial, [0, 9])).chain([of_node_a(1, 9999, [0, 1])]));
    assert_eq!(flood.certificates().len(), MAX_OF_A_KIND + 1);
    assert!((1600..2400).contains(&flood.left_out().unwrap().count), "{:?}", flood.left_out());
    assert!(json!(flood).to_string().len() < 25_000);
    let only_the_count = flood.clone().kept(hour(9) + KEPT_FOR).unwrap();
    assert!(only_the_count.left_out().is_some());
    assert_eq!((only_the_count.node(), only_the_count.next_drop()), ("a", hour(9) + KEPT_FOR));
    assert_eq!(flood.kept(hour(10) + KEPT_FOR), None);
}

#[test]
fn a_certificate_stays_until_it_has_expired_and_is_400_days_old() {
    let record = merged([of_node_a(0, 1, [1, 2]), of_node_a(0, 2, [5, 6])]);
    assert_eq!((KEPT_FOR.as_secs(), record.next_drop()), (400 * 86_400, hour(1) + KEPT_FOR));
    let count = |at| record.clone().kept(hour(at) + KEPT_FOR).map(|kept| kept.certificates().len());
    assert_eq!([1, 2, 5, 6].map(count), [Some(2), Some(1), Some(1), None]);
    let long = json!(record).to_string().replace("1970-01-01T06", "1980-01-01T06");
    let long = Record::read("a", &long).unwrap().kept(hour(100) + KEPT_FOR).unwrap();
    assert_eq!((long.certificates().len(), long.next_drop()), (1, long.last_expiry().get()));
}

#[test]
fn only_our_approval_has_a_spec_and_a_reason_stays_text() {
    let said = |reason: Value, message: &str| {
        let mut object = Csr::renewal("a").object();
        let certificate =
            STANDARD.encode(Forge::kubelet("a", &[]).certificate(&[1], "700101000000Z", "700102000000Z"));
        object["status"] = json!({"conditions": [{"type": "Approved", "reason": reason, "message": message}], "certificate": certificate});
        let record = Record::of(&Request::from_api_server(object.to_string().as_bytes()).unwrap()).unwrap();
        json!([record.certificates()[0].approved_by, record.certificates()[0].spec_sha256])
    };
    let ours = "csr-approver: entry a of spec 0123456789ab allows this request, but only with --rejoin";
    assert_eq!(said("CSRApproverApprove".into(), ours), json!(["CSRApproverApprove", "0123456789ab"]));
    assert_eq!(
        said("CSRApproverApprove".into(), "x of spec 0123456789az"),
        json!(["CSRApproverApprove", null])
    );
    assert_eq!(said("CSRApproverApprove".into(), "x of spec 01"), json!(["CSRApproverApprove", null]));
    assert_eq!(said("Kubectl\x1b".into(), ours), json!([r"Kubectl\u{1b}", null]));
    assert_eq!(said(Value::Null, ours), json!([null, null]));
    assert!(said("x".repeat(5000).into(), "").to_string().len() < 150);
}

#[test]
fn an_agents_certificate_needs_over_a_day_and_a_persons_is_never_there() {
    let (agent, subject) = (Csr::agent("ovn", "a"), Forge::new("system:ovn-nodes", "system:ovn-node:a", &[]));
    assert_eq!([24, 25].map(|hours| record(&agent, &subject, 1, [0, hours]).is_some()), [false, true]);
    let person = Forge::new("people", "alice", &[]);
    assert_eq!(record(&Csr::side_door("a").with_pem(person.pem()), &person, 1, [0, 99]), None);
}

#[test]
fn each_question_gets_its_own_certificates() {
    // A first certificate, its short renewal, and two serving ones.
    let record = merged([
        of_node_a(2, 1, [0, 50]),
        of_node_a(1, 2, [5, 6]),
        of_node_a(0, 3, [1, 2]),
        of_node_a(0, 4, [2, 30]),
    ]);
    assert_eq!(serials(&record, &Question::default(), 30, true), [1, 4]);
    assert_eq!(
        serials(&record, &Question { since: Some(hour(6).into()), ..Question::default() }, 99, true),
        [1, 2, 4]
    );
    assert_eq!(
        serials(&record, &Question { serial: Some("10003".into()), ..Question::default() }, 99, true),
        [3]
    );
    let within =
        |hours: u64| Question { expiring: Some(Duration::from_secs(hours * 3600)), ..Question::default() };
    assert_eq!([23, 24].map(|hours| serials(&record, &within(hours), 6, false)), [vec![2], vec![2, 4]]);
    assert_eq!([true, false].map(|exists| serials(&record, &within(1), 99, exists)), [vec![2, 4], vec![]]);
}

#[test]
fn an_agents_certificate_is_replaced_only_by_the_same_agents() {
    let of = |agent: &str, serial, hours| {
        let csr = Csr::agent(agent, "a");
        let (group, prefix) = if agent == "ovn" { ("ovn-nodes", "ovn-node") } else { (agent, agent) };
        record(
            &csr,
            &Forge::new(&format!("system:{group}"), &format!("system:{prefix}:a"), &[]),
            serial,
            hours,
        )
        .unwrap()
    };
    let record = merged([of("ovn", 1, [0, 70]), of("multus", 2, [1, 72]), of("ovn", 3, [2, 700])]);
    let soon = Question { expiring: Some(Duration::from_secs(7 * 86_400)), ..Question::default() };
    assert_eq!([3, 99].map(|now| serials(&record, &soon, now, true)), [[2], [2]]);
    assert_eq!([3, 99].map(|now| serials(&in_format_1(&record), &soon, now, true)), [vec![1, 2], vec![]]);
    let many = merged((0..200).map(|serial| of("ovn", serial, [0, 30])));
    assert_eq!(many.certificates().len(), 3 * MAX_OF_A_KIND);
}

#[test]
fn a_young_record_gives_no_date_unless_it_has_a_certificate_of_full_length() {
    let (year, month) = (Duration::from_hours(365 * 24), Duration::from_hours(30 * 24));
    let (brief, full) = (of_node_a(1, 1, [0, 1]), of_node_a(1, 2, [0, 720]));
    let holding =
        |record, is_openshift, now| Holding::of(Some(record), Some(hour(0)), is_openshift, hour(now));
    assert_eq!(holding(&brief, false, 0), Holding::Unknown(year));
    assert_eq!([719, 720].map(|now| holding(&brief, true, now)), [Holding::Unknown(month), Holding::Nothing]);
    assert_eq!(
        [0, 720, 721].map(|now| holding(&full, true, now)),
        [Holding::Until(hour(720)), Holding::Until(hour(720)), Holding::Nothing]
    );
    assert_eq!(holding(&full, false, 721), Holding::Unknown(year));
    assert_eq!(Holding::of(None, None, false, hour(99_999)), Holding::Unknown(year));
}

#[test]
fn a_name_is_found_as_a_ban_would_find_it() {
    let (short, whole) = (NodeName::new("Worker-9."), NodeName::new("worker-9.lab"));
    assert!(short.is("WORKER-9") && short.may_be("worker-9.lab.") && !short.is("worker-9.lab"));
    assert!(!whole.may_be("worker-9") && !short.may_be("worker-90"));
    assert!(short.key() == whole.key() && short.key() != NodeName::new("worker-8").key());
    assert_eq!((short.of_a_node(), NodeName::new("a,b").of_a_node()), (Some("worker-9"), None));
}

#[test]
fn a_name_that_no_object_can_have_gets_a_digest_of_its_own() {
    let digest = object_name("A_b");
    assert!(digest.starts_with("sha256-") && object_name(&digest) != digest);
    assert_eq!(object_name("a.lab"), "a.lab");
}

/// Every later release must pass this with the files unchanged.
#[test]
fn each_format_opens_whole_and_what_is_later_or_damaged_does_not() {
    let [stored, second] = [include_str!("../node-record-1.json"), include_str!("../node-record-2.json")]
        .map(|text| serde_json::from_str::<Value>(text).unwrap());
    let [mut first, newer] = [&stored, &second].map(|sample| {
        let record = Record::read("worker-07", &sample["spec"].to_string()).unwrap();
        assert_eq!(json!(record), sample["spec"]);
        record
    });
    // The second is the first, with more known of one certificate, and another added.
    first.merge(newer.clone());
    assert_eq!(first, newer);
    for (key, value, expected) in [
        ("format", json!(3), "a later release"),
        ("format", json!(0), "damaged"),
        ("more", json!(1), "unknown field"),
        ("node", json!("other"), "damaged"),
        ("lastExpiry", json!("soon"), "is not a time"),
    ] {
        let mut spec = stored["spec"].clone();
        spec[key] = value;
        assert!(
            Record::read("worker-07", &spec.to_string()).unwrap_err().to_string().contains(expected),
            "{key}"
        );
    }
}
