//! What goes into a node's record, and how two versions of one merge.

use std::collections::BTreeSet;
use std::time::{Duration, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use policy_core::Request;
use policy_core::record::{MAX_OF_A_KIND, Record, RecordedKind, object_name};
use proptest::prelude::*;
use serde_json::{Value, json};
use testkit::{Csr, Forge};

/// Times are the hours of 1970, up to the end of January.
fn record(csr: &Csr, subject: &Forge, serial: u16, hours: [u16; 2]) -> Option<Record> {
    let [from, until] = hours.map(|hour| format!("7001{:02}{:02}0000Z", 1 + hour / 24, hour % 24));
    let serial = [&[1], &serial.to_be_bytes()[..]].concat();
    let mut object = csr.object();
    object["status"] = json!({"certificate": STANDARD.encode(subject.certificate(&serial, &from, &until))});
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

fn hour(hour: u64) -> std::time::SystemTime {
    UNIX_EPOCH + Duration::from_secs(hour * 3600)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, ..crate::seeded() })]

    #[test]
    fn merging_depends_on_neither_order_nor_repetition_and_the_last_expiry_is_the_latest(
        (all, shuffled) in prop::collection::vec((0..3usize, 1..60u16), 1..120)
            .prop_flat_map(|all| (Just(all.clone()), Just((0..2 * all.len()).collect::<Vec<_>>()).prop_shuffle())),
        size in 1..40usize,
    ) {
        let one = |place: usize| of_node_a(all[place].0, place as u16, [0, all[place].1]);
        let in_order = merged((0..all.len()).map(one));
        let by_replicas = merged(shuffled.chunks(size).map(|part| merged(part.iter().map(|place| one(place % all.len())))));
        prop_assert_eq!(&in_order, &by_replicas);

        prop_assert_eq!(in_order.last_expiry().get(), hour(all.iter().map(|&(_, end)| end.into()).max().unwrap()));
        let left_out = in_order.left_out().map_or(0, |left_out| left_out.count as usize);
        prop_assert_eq!(in_order.certificates().len() + left_out, all.len());
        let kinds: BTreeSet<_> = in_order.certificates().iter().map(|certificate| &certificate.kind).collect();
        prop_assert_eq!(kinds.len(), all.iter().map(|(kind, _)| kind).collect::<BTreeSet<_>>().len());
        prop_assert_eq!(Record::read("a", &json!(in_order)).unwrap(), in_order);
    }
}

#[test]
fn a_flood_is_bounded_and_counted_and_pushes_out_no_other_kind() {
    let flood =
        merged((0..2000).map(|serial| of_node_a(0, serial, [0, 9])).chain([of_node_a(1, 9999, [0, 1])]));
    assert_eq!(flood.certificates().len(), MAX_OF_A_KIND + 1);
    assert!((1600..2400).contains(&flood.left_out().unwrap().count), "{:?}", flood.left_out());
    assert!(json!(flood).to_string().len() < 10_000);
    assert_eq!(flood.clone().unexpired(hour(9)).unwrap().certificates().len(), MAX_OF_A_KIND);
    assert_eq!(flood.unexpired(hour(10)), None);
}

#[test]
fn an_agents_certificate_needs_over_a_day_and_a_persons_is_never_there() {
    let (agent, subject) = (Csr::agent("ovn", "a"), Forge::new("system:ovn-nodes", "system:ovn-node:a", &[]));
    assert_eq!([24, 25].map(|hours| record(&agent, &subject, 1, [0, hours]).is_some()), [false, true]);
    let person = Forge::new("people", "alice", &[]);
    assert_eq!(record(&Csr::side_door("a").with_pem(person.pem()), &person, 1, [0, 99]), None);
}

#[test]
fn a_renewal_replaces_a_first_certificate_and_no_serving_one() {
    let record = merged([of_node_a(2, 1, [0, 50]), of_node_a(1, 2, [5, 6]), of_node_a(0, 3, [1, 2])]);
    let replaced = record.certificates().iter().filter(|certificate| record.has_replaced(certificate));
    assert_eq!(Vec::from_iter(replaced.map(|certificate| certificate.kind)), [Some(RecordedKind::Bootstrap)]);
}

#[test]
fn a_name_that_no_object_can_have_gets_a_digest_of_its_own() {
    let digest = object_name("A_b");
    assert!(digest.starts_with("sha256-") && object_name(&digest) != digest);
    assert_eq!(object_name("a.lab"), "a.lab");
}

/// Every later release must pass this with the file unchanged.
#[test]
fn the_first_format_opens_whole_and_what_is_later_or_damaged_does_not() {
    let stored: Value = serde_json::from_str(include_str!("../node-record-1.json")).unwrap();
    assert_eq!(json!(Record::read("worker-07", &stored["spec"]).unwrap()), stored["spec"]);
    for (key, value, expected) in [
        ("format", json!(2), "a later release"),
        ("more", json!(1), "unknown field"),
        ("node", json!("other"), "damaged"),
        ("lastExpiry", json!("soon"), "is not a time"),
    ] {
        let mut spec = stored["spec"].clone();
        spec[key] = value;
        assert!(Record::read("worker-07", &spec).unwrap_err().to_string().contains(expected), "{key}");
    }
}
