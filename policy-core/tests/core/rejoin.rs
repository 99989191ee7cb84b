//! `rejoinAfter`, and what is said to a silent Node that may not come back.

use std::time::{Duration, UNIX_EPOCH};

use policy_core::tools::inspect;
use policy_core::{Facts, Lease, Node, Policy, Ready, Verdict, tools};
use serde_json::{Value, json};
use testkit::Csr;

use crate::{cluster, codes, full, judge, now, policy, problems};

fn spec(entry: &str, cluster: &str) -> Policy {
    full(&format!(
        "nodes: {{a: {{join: false, bootstrap: {{{entry}}}}}}}\nclient: {{bootstrap: {{users: u, {cluster}}}}}"
    ))
}

fn node(ready: &str, heartbeat: Value) -> Node {
    let mut node = testkit::node("a", ready, &[]);
    node["status"]["conditions"][0]["lastHeartbeatTime"] = heartbeat;
    node["status"]["conditions"][0]["lastTransitionTime"] = crate::NOW.into();
    Node::from_json(node.to_string().as_bytes()).unwrap()
}

fn ask(policy: &Policy, facts: &Facts) -> Verdict {
    judge(policy, &Csr::bootstrap("a").by("u"), facts)
}

#[test]
fn a_node_may_come_back_once_it_has_been_silent_for_long_enough() {
    let (two_days, less) = (json!("2027-01-13T12:00:00Z"), json!("2027-01-13T12:00:01Z"));
    for (entry, cluster, ready, heartbeat, is_approved) in [
        ("", "rejoinAfter: 48h", "Unknown", &two_days, true),
        ("", "rejoinafter: 2D", "Unknown", &two_days, true),
        ("", "rejoinAfter: 2880m", "Unknown", &two_days, true),
        ("", "rejoinAfter: 2880m", "Unknown", &less, false),
        ("", "rejoinAfter: 48h", "Unknown", &less, false),
        ("", "rejoinAfter: 2d", "Unknown", &less, false),
        ("", "rejoinAfter: 1m", "True", &two_days, false),
        ("", "rejoinAfter: 1m", "False", &two_days, false),
        ("", "rejoinAfter: 1m", "Unknown", &Value::Null, false),
        ("", "rejoinAfter: 1m", "Unknown", &json!("0001-01-01T00:00:00Z"), false),
        ("", "rejoinAfter: 1m", "Unknown", &json!("long ago"), false),
        ("", "rejoinAfter: 4000000000d", "Unknown", &two_days, false),
        ("rejoinAfter: 7d", "rejoinAfter: 1h", "Unknown", &two_days, false),
        ("rejoinAfter: 1h", "rejoinAfter: 7d", "Unknown", &two_days, true),
        ("rejoinUntil: 2020-01-01T00:00:00Z", "rejoinAfter: 1h", "Unknown", &two_days, true),
        ("rejoinAfter: 7d", "rejoinUntil: 2030-01-01T00:00:00Z", "Unknown", &two_days, true),
    ] {
        let verdict = ask(&spec(entry, cluster), &now().with_nodes([node(ready, heartbeat.clone())]));
        assert_eq!(
            codes(&verdict),
            if is_approved { "" } else { "node-exists" },
            "{entry} {cluster} {ready} {heartbeat}"
        );
        assert_eq!(verdict.needs_rejoin(), !is_approved && ready == "Unknown");
    }
}

#[test]
fn where_only_time_is_lacking_the_verdict_says_from_when() {
    let (policy, silent) =
        (spec("", "rejoinAfter: 2d"), Node::new("a", Ready::Unknown).with_heartbeat(UNIX_EPOCH));
    let verdict = ask(&policy, &Facts::default().with_time(UNIX_EPOCH).with_nodes([silent.clone()]));
    assert!(
        verdict.reasons()[0]
            .message()
            .contains("only from 1970-01-03T00:00:00Z, when it has been silent for 2d")
    );
    assert_eq!(verdict.reconsider_at(), Some(UNIX_EPOCH + Duration::from_secs(2 * 86_400)));
    assert_eq!(codes(&ask(&policy, &Facts::default().with_nodes([silent]))), "facts-unknown");
    assert_eq!(ask(&policy, &cluster(&[("a", Ready::Unknown)])).reconsider_at(), None);
    assert!(inspect::has_rejoin_after(&policy) && !inspect::has_rejoin_after(&spec("", "")));
}

#[test]
fn a_node_that_is_listed_twice_counts_at_its_liveliest_and_a_heartbeat_is_news_only_in_silence() {
    let (policy, old) = (spec("", "rejoinAfter: 1h"), node("Unknown", "2020-01-01T00:00:00Z".into()));
    for other in [
        node("Unknown", crate::NOW.into()),
        node("Unknown", Value::Null),
        node("False", "2020-01-01T00:00:00Z".into()),
    ] {
        for nodes in [[old.clone(), other.clone()], [other.clone(), old.clone()]] {
            assert_eq!(codes(&ask(&policy, &now().with_nodes(nodes))), "node-exists");
        }
    }
    let mut facts = cluster(&[("a", Ready::True)]);
    assert!(!facts.set_node("a", Some(&node("True", crate::NOW.into()))));
    assert!(facts.set_node("a", Some(&old)));
    assert_eq!(codes(&ask(&policy, &facts)), "");
}

#[test]
fn lint_asks_for_a_day_with_a_shared_credential_and_an_hour_with_any() {
    for (entry, cluster, expected) in [
        ("", "rejoinAfter: 24h", ""),
        ("", "rejoinAfter: 23h", "client.bootstrap.rejoinAfter"),
        ("rejoinAfter: 23h", "", "nodes.a.bootstrap.rejoinAfter"),
        ("users: own", "rejoinAfter: 1h", ""),
        ("users: own, rejoinAfter: 60m", "", ""),
        ("users: own, rejoinAfter: 59m", "", "nodes.a.bootstrap.rejoinAfter"),
    ] {
        let findings = problems(&spec(entry, cluster), &Facts::default());
        assert!(findings.iter().all(|finding| finding.code == "short-rejoin"));
        assert_eq!(findings.iter().map(|finding| &*finding.path).collect::<String>(), expected);
    }
    let twins = "nodes: {a.x: {join: false}, a.y: {join: false}}\nclient: {bootstrap: {users: '{host}', rejoinAfter: 7d}}";
    assert_eq!(problems(&full(twins), &now())[0].code, "shared-credential");
}

#[test]
fn diff_tells_of_a_shorter_silence() {
    let changes = tools::diff(&spec("", "rejoinAfter: 2d"), &spec("rejoinAfter: 47h", "rejoinAfter: 2d"));
    let told: Vec<_> =
        changes.iter().map(|change| (change.allows(), change.path(), change.message())).collect();
    assert_eq!(told, [(true, "nodes.a.bootstrap.rejoinAfter", "Nodes to rejoin after 47h of silence")]);
    assert_eq!(tools::diff(&spec("", "rejoinAfter: 2d"), &spec("", "rejoinAfter: 48h")), []);
}

#[test]
fn a_token_is_told_that_openshift_was_assumed_and_which_line_lets_it_in() {
    let groups = vec![
        "system:bootstrappers",
        "system:bootstrappers:kubeadm:default-node-token",
        "system:authenticated",
    ];
    let (token, silent) = (
        Csr { groups, ..Csr::bootstrap("a").by("system:bootstrap:abcdef") },
        cluster(&[("a", Ready::Unknown)]),
    );
    let verdict = judge(&policy("a: {}").with_rejoin(), &token, &silent);
    let message = verdict.reasons()[0].message();
    assert!(
        message.contains("OpenShift's was assumed") && message.contains("default-node-token"),
        "{message}"
    );
    let corrected = full(&format!("nodes: {{a: {{}}}}\n{}", message.rsplit('`').nth(1).unwrap()));
    assert!(inspect::takes_bootstrap_tokens(&corrected) && !inspect::takes_bootstrap_tokens(&spec("", "")));
    assert_eq!(codes(&judge(&corrected.with_rejoin(), &token, &silent)), "");
}

#[test]
fn a_lease_that_cannot_be_read_stops_every_join() {
    let policy = full("nodes: {a: {}}\nclient: {bootstrap: {users: u}}").with_rejoin();
    let unreadable = |nodes| codes(&ask(&policy, &cluster(nodes).with_lease("a", Lease::Unreadable)));
    assert_eq!([unreadable(&[("a", Ready::Unknown)]), unreadable(&[])], ["facts-unknown"; 2]);
    assert_eq!(unreadable(&[("a", Ready::True)]), "facts-unknown node-exists");
}

#[test]
fn a_lease_holds_a_silent_nodes_name_for_40_seconds() {
    let policy = full("nodes: {a: {}}\nclient: {bootstrap: {users: u}}").with_rejoin();
    for (renewed, expected) in [("2027-01-15T11:59:21Z", "node-exists"), ("2027-01-15T11:59:20Z", "")] {
        let lease = json!({"metadata": {"name": "a"}, "spec": {"renewTime": renewed}});
        let lease = Lease::from_json(lease.to_string().as_bytes()).unwrap();
        let facts = cluster(&[("a", Ready::Unknown)]).with_lease("a", lease);
        assert_eq!(codes(&ask(&policy, &facts)), expected, "{renewed}");
    }
}

#[test]
fn a_lease_from_the_future_makes_no_request_stale_and_lets_no_node_rejoin() {
    let policy = full("nodes: {a: {}}\nclient: {bootstrap: {users: u}}").with_rejoin();
    let mut object = Csr::bootstrap("a").by("u").object();
    object["metadata"]["creationTimestamp"] = "2027-01-15T11:59:00Z".into();
    let request = policy_core::Request::from_json(object.to_string().as_bytes()).unwrap();
    for (renewed, nodes, expected) in [
        (crate::NOW, &[][..], "stale-request"),
        ("2027-01-15T12:00:01Z", &[], ""),
        ("2099-01-01T00:00:00Z", &[], ""),
        ("2099-01-01T00:00:00Z", &[("a", Ready::Unknown)], "node-exists"),
    ] {
        let lease = json!({"metadata": {"name": "a"}, "spec": {"renewTime": renewed}});
        let facts = cluster(nodes).with_lease("a", Lease::from_json(lease.to_string().as_bytes()).unwrap());
        assert_eq!(codes(&policy.evaluate(&request, &facts)), expected, "{renewed}");
    }
}

#[test]
fn leases_are_no_list_of_nodes() {
    let lease = |namespace| json!({"kind": "Lease", "metadata": {"name": "a", "namespace": namespace}});
    for (list, expected) in [
        (json!([lease("kube-node-lease")]), "give the Nodes too"),
        (json!([testkit::node("a", "True", &[]), lease("default")]), "not a node's Lease"),
    ] {
        assert!(Node::from_documents(&list.to_string()).unwrap_err().to_string().contains(expected));
    }
}
