//! One join, one certificate.

use std::time::UNIX_EPOCH;

use policy_core::{Policy, Ready, Request};
use serde_json::json;
use testkit::{Csr, odd};

use crate::{cluster, codes, policy};

/// Filed at this minute and second past noon, and perhaps with a condition from this time of day.
fn filed(csr: &Csr, at: &str, condition: Option<(&str, &str)>) -> Request {
    let mut object = csr.object();
    object["metadata"] = json!({"name": at, "creationTimestamp": format!("2027-01-15T12:{at}Z")});
    let condition = condition.map(
        |(sort, at)| json!({"type": sort, "status": "True", "lastUpdateTime": format!("2027-01-15T{at}Z")}),
    );
    object["status"] = json!({"conditions": Vec::from_iter(condition)});
    Request::from_json(object.to_string().as_bytes()).unwrap()
}

fn beside(policy: &Policy, request: &Request, others: &[Request], nodes: &[(&str, Ready)]) -> String {
    let batch = policy.evaluate_all(&[others, std::slice::from_ref(request)].concat(), &cluster(nodes));
    codes(batch.last().unwrap())
}

#[test]
fn only_a_later_sound_request_for_the_same_node_supersedes() {
    let (policy, csr) = (policy(odd::SPEC), Csr::bootstrap("m1"));
    let (request, approved) = (filed(&csr, "10:00", None), Some(("Approved", "13:00:00")));
    for (other, expected) in [
        (filed(&csr, "10:01", None), "superseded"),
        (filed(&csr, "10:01", approved), "superseded"),
        (filed(&csr, "10:00", None), ""),
        (filed(&csr, "09:59", approved), ""),
        (filed(&csr, "never", None), ""),
        (filed(&csr, "10:01", Some(("Denied", "13:00:00"))), ""),
        (filed(&csr.clone().by("stranger"), "10:01", None), ""),
        (filed(&csr.clone().by("stranger"), "10:01", approved), ""),
        (filed(&Csr::bootstrap("m2"), "10:01", None), ""),
        (filed(&Csr::renewal("m1"), "10:01", None), ""),
        (filed(&Csr::agent("wicd", "m2").by(testkit::WICD_ACCOUNT), "10:01", None), ""),
    ] {
        let earlier = filed(&csr, "00:00", None);
        assert_eq!(
            beside(&policy, &request, &[earlier.clone(), other.clone(), earlier], &[]),
            expected,
            "{other:?}"
        );
    }
    let later = [filed(&csr, "10:01", None)];
    assert_eq!(beside(&policy, &request, &later, &[("m1", Ready::True)]), "node-exists");
    assert_eq!(beside(&policy, &filed(&csr, "never", None), &later, &[]), "");
    assert_eq!(
        beside(&policy, &filed(&csr, "never", None).with_creation_time(UNIX_EPOCH), &later, &[]),
        "superseded"
    );
}

#[test]
fn with_no_time_a_window_that_had_closed_at_creation_is_closed() {
    let policy = crate::full("nodes: {a: {joinUntil: 2027-01-15T12:10:00Z, bootstrap: {users: u}}}");
    let judge = |at| {
        codes(&policy.evaluate(
            &filed(&Csr::bootstrap("a").by("u"), at, None),
            &policy_core::Facts::default().with_nodes([]),
        ))
    };
    assert_eq!(["10:00", "10:01"].map(judge), ["facts-unknown", "facts-unknown join-closed"]);
}
