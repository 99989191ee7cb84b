//! A reason holds its values, and its prose stays in proportion.

use std::collections::HashSet;

use policy_core::Value::{Cidr, Ip, Number, Text};
use policy_core::{Ready, Request};
use testkit::Csr;

use crate::{full, judge, now};

#[test]
fn a_reason_offers_what_was_found_and_what_is_allowed() {
    let policy = full(
        "nodes: {a: {names: [a, '{node}.lab'], ips: [10.0.0.1, 10.0.1.0/24]}, b: {ips: 10.0.1.2}}\nmaxExpirationSeconds: 600",
    );
    let csr = Csr { expiration_seconds: Some(601), ..Csr::serving("a", &["x\n", "10.0.1.2"]) };
    let verdict = judge(&policy, &csr, &now());
    let values: Vec<_> = verdict.reasons().iter().map(|r| (r.found(), r.allowed(), r.entry())).collect();
    let ip = |text: &str| text.parse().unwrap();
    assert_eq!(
        values,
        [
            (&[Text("x\n".into())][..], &[Text("a".into()), Text("a.lab".into())][..], None),
            (&[Ip(ip("10.0.1.2"))], &[Ip(ip("10.0.0.1")), Cidr(ip("10.0.1.0"), 24)], Some("b")),
            (&[Number(601)], &[Number(600)], None),
        ]
    );
    let messages: Vec<_> = verdict.reasons().iter().map(|reason| reason.message()).collect();
    assert_eq!(
        messages,
        [
            r"a: DNS name x\n is not allowed; the spec allows a, a.lab",
            "a: IP 10.0.1.2 is not allowed; the spec pins it to entry b",
            "a: expirationSeconds is 601; the limit is 600",
        ]
    );
    // Having been rendered changes nothing about it.
    #[allow(clippy::mutable_key_type, reason = "that is what is tested")]
    let both = HashSet::from([verdict.clone(), judge(&policy, &csr, &now())]);
    assert!(both.len() == 1 && verdict.reasons()[0] != verdict.reasons()[1]);
}

#[test]
fn a_small_request_has_a_small_verdict() {
    let policy = full("nodes: {a: {}}\nclient: {bootstrap: {users: u}}");
    let node = "\u{10fffd}".repeat(300);
    let csr = Csr::bootstrap(&node).with_pem(testkit::Forge::kubelet(&node, &["x"; 1000]).pem());
    let verdict = judge(&policy, &csr, &now());
    assert_eq!(verdict.reasons().len(), 1002);
    assert!(verdict.reasons().iter().map(|reason| reason.message().len()).max().unwrap() < 200);
}

#[test]
fn a_list_that_is_cut_short_says_so() {
    let told = |names| {
        let policy = full(&format!("nodes: {{a: {{names: [{names}]}}}}"));
        judge(&policy, &Csr::serving("a", &["x"]), &now()).reasons()[0].to_string()
    };
    assert!(told("a,b,c,d,e,f,g,h").ends_with("g, h"));
    assert!(told("a,b,c,d,e,f,g,h,i").ends_with("g, h, and more"));
}

#[test]
fn a_closed_entry_is_told_which_key_closes_it() {
    let policy = full("nodes: {a: {join: false}, 'w-*': {}}\nclient: {bootstrap: {users: u}}");
    for (node, cause) in [("a", "has join: false"), ("w-1", "has no joinUntil")] {
        let verdict = judge(&policy, &Csr::bootstrap(node).by("u"), &crate::cluster(&[]));
        assert!(verdict.reasons()[0].message().contains(cause), "{verdict:?}");
    }
}

#[test]
fn a_verdict_shows_what_was_asked_and_the_entry_if_told_to() {
    let policy = full("nodes: {'w-*': {names: '{node}', ips: 10.0.0.0/24}}");
    let request = |csr: Csr| Request::from_json(&csr.json()).unwrap();
    let good = request(Csr::serving("w-1", &["W-1.", "", "::ffff:10.0.0.1"]));
    assert_eq!(policy.evaluate(&good, &now()).asked(), None);
    assert_eq!(good.username(), "system:node:w-1");

    let verdict = policy.evaluate(&good.with_details(), &now());
    let asked = verdict.asked().unwrap();
    assert_eq!((verdict.entry(), asked.requester()), (Some("w-*"), "system:node:w-1"));
    assert_eq!(
        [asked.common_names(), asked.organizations(), asked.dns_names()],
        [["system:node:w-1"], ["system:nodes"], ["W-1."]]
    );
    assert_eq!(
        (asked.ips(), asked.public_key()),
        (&[[10, 0, 0, 1].into()][..], &testkit::Key::shared().public_info()[..])
    );
    let unreadable = policy.evaluate(&request(Csr::renewal("x").with_pem("")).with_details(), &now());
    assert_eq!((unreadable.asked(), unreadable.entry()), (None, None));
}

#[test]
fn an_unknown_node_is_told_its_near_miss() {
    let policy = full("nodes: {m1: {}, m2.lab: {}, 'w-*': {}, 'e-*.lab': {}}");
    for (node, entry, hint) in [
        ("m1.lab", Some("m1"), "whole name"),
        ("m2", Some("m2.lab"), "whole name"),
        ("e-1.other", Some("e-*.lab"), "whole name"),
        ("w-1.lab", Some("w-*"), "* stops at a dot"),
        ("localhost.localdomain", None, "fix the machine's hostname"),
        ("other", None, "matches this node"),
    ] {
        let verdict = judge(&policy, &Csr::serving(node, &[node]), &now());
        let reason = &verdict.reasons()[0];
        assert!(reason.entry() == entry && reason.message().ends_with(hint), "{reason}");
    }
}

#[test]
fn a_silent_node_leads_to_rejoin_and_a_stale_one_is_not_to_be_deleted() {
    let policy = full("nodes: {a: {}}\nclient: {bootstrap: {users: u}}");
    let told = |policy, ready| {
        judge(policy, &Csr::bootstrap("a").by("u"), &crate::cluster(&[("a", ready)])).reasons()[0].to_string()
    };
    assert!(told(&policy, Ready::Unknown).contains("delete the Node; if it has lost its certificate"));
    assert!(
        told(&policy, Ready::True).ends_with("(Ready is True); if the machine was replaced, delete the Node")
    );
    assert!(!told(&policy.clone().with_rejoin(), Ready::True).contains("delete"));
}

#[test]
fn what_is_pasted_in_place_of_a_request_is_called_what_it_is() {
    let csr = Csr::serving("a", &["a"]);
    let text = "Certificate Request:\n    Data:\n        Version: 1 (0x0)\n";
    for (pasted, expected) in [
        (include_str!("../expired-ca.crt").into(), "it is a certificate"),
        (testkit::Key::generate().private_pem() + &csr.pem, "private key"),
        (text.into(), "openssl req -text"),
        (text.to_owned() + &csr.pem, "openssl req -text"),
        ("Name:   csr-1\nRequesting User:  system:node:a\n".into(), "get csr -o yaml"),
        (csr.object()["spec"]["request"].as_str().unwrap().into(), "base64 -d"),
        ("Name: csr-1".into(), "missing field `spec`"),
    ] {
        let told = match Request::from_documents(&pasted) {
            Ok(mut requests) => {
                full("nodes: {a: {}}").evaluate(&requests.remove(0).unwrap(), &now()).reasons()[0].to_string()
            }
            Err(error) => error.to_string(),
        };
        assert!(told.contains(expected) && !told.contains("column"), "{told}");
    }
}

#[test]
fn codes_kinds_and_decisions_are_listed_and_read_back() {
    use policy_core::{Code, Decision, Kind};
    let all = (Code::ALL.to_vec(), Kind::ALL.to_vec(), Decision::ALL.to_vec());
    assert_eq!(all, serde_json::from_str(&serde_json::to_string(&all).unwrap()).unwrap());
    assert_eq!("defer".parse(), Ok(Decision::Defer));
    assert_eq!("deny\n".parse::<Decision>().unwrap_err().to_string(), r"this release has no Decision deny\n");
}
