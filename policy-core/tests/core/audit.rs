//! Whether an approval went against the spec. Times are the seconds of one minute.

use std::time::{Duration, UNIX_EPOCH};

use policy_core::audit::Audit::{AgainstTheSpec, Allowed, BeforeAnEdit, Ours};
use policy_core::audit::{self, APPROVAL_REASON, Audit, Evidence};
use policy_core::{Facts, Node, Request, gate, tools};
use serde_json::{Value, json};
use testkit::Csr;

use crate::full;

fn time(second: u64) -> String {
    format!("1970-01-01T00:00:{second:02}Z")
}

/// Filed at second 20, and approved at 30.
pub fn approved(csr: &Csr, reason: &str) -> Value {
    let mut object = csr.object();
    object["metadata"]["creationTimestamp"] = time(20).into();
    object["status"] =
        json!({"conditions": [{"type": "Approved", "reason": reason, "lastUpdateTime": time(30)}]});
    object
}

fn audit(object: &Value, evidence: &Evidence) -> Audit {
    let policy =
        full("nodes: {a: {names: a}, closed: {join: false}}\nbanned: b\nclient: {bootstrap: {users: u}}");
    audit::audit(&policy, &Request::from_json(object.to_string().as_bytes()).unwrap(), evidence).unwrap().0
}

fn evidence(guarded_since: Option<u64>, spec_edited: Option<u64>) -> Evidence {
    let [guarded_since, spec_edited] =
        [guarded_since, spec_edited].map(|second| Some(UNIX_EPOCH + Duration::from_secs(second?)));
    Evidence { guarded_since, spec_edited, ..Evidence::default() }
}

#[test]
fn our_reason_is_believed_only_where_the_gate_guarded_it_and_an_edit_may_be_newer() {
    let (right, wrong) = (Csr::serving("a", &["a"]), Csr::serving("a", &["kubernetes"]));
    for (csr, reason, guarded_since, edited, expected) in [
        (&right, "ByHand", None, None, Allowed),
        (&right, APPROVAL_REASON, None, None, Ours),
        (&wrong, "ByHand", Some(0), Some(30), AgainstTheSpec),
        (&wrong, "ByHand", None, Some(31), BeforeAnEdit),
        (&wrong, APPROVAL_REASON, None, None, AgainstTheSpec),
        (&wrong, APPROVAL_REASON, Some(30), None, Ours),
        (&wrong, APPROVAL_REASON, Some(31), None, AgainstTheSpec),
        (&Csr::bootstrap("b").by("u"), APPROVAL_REASON, None, None, AgainstTheSpec),
    ] {
        assert_eq!(
            audit(&approved(csr, reason), &evidence(guarded_since, edited)),
            expected,
            "{reason} {guarded_since:?} {edited:?}"
        );
    }
}

#[test]
fn an_approver_cannot_date_its_approval_before_the_edit() {
    let mut backdated = approved(&Csr::serving("a", &["kubernetes"]), "ByHand");
    backdated["metadata"]["managedFields"] =
        json!([{"subresource": "approval", "time": time(50)}, {"time": time(20)}]);
    assert_eq!(audit(&backdated, &evidence(None, Some(40))), AgainstTheSpec);
}

#[test]
fn a_join_was_wrong_if_its_node_has_been_ready_since_before_the_request_or_its_entry_is_closed() {
    for (name, node, expected) in [
        ("a", Some(("True", 0, 10)), AgainstTheSpec),
        ("a", Some(("True", 20, 20)), AgainstTheSpec),
        ("a", Some(("True", 0, 35)), Allowed),
        ("a", Some(("True", 35, 0)), Allowed),
        ("a", Some(("Unknown", 0, 10)), Allowed),
        ("a", None, Allowed),
        ("closed", None, AgainstTheSpec),
        ("closed", Some(("True", 30, 35)), AgainstTheSpec),
        ("closed", Some(("True", 0, 35)), Allowed),
    ] {
        let found = node.map(|(ready, created, changed)| {
            let mut node = testkit::node(name, ready, &[]);
            node["metadata"]["creationTimestamp"] = time(created).into();
            node["status"]["conditions"][0]["lastTransitionTime"] = time(changed).into();
            Node::from_json(node.to_string().as_bytes()).unwrap()
        });
        let evidence = Evidence { nodes: Facts::default().with_nodes(found), ..Evidence::default() };
        assert_eq!(
            audit(&approved(&Csr::bootstrap(name).by("u"), "ByHand"), &evidence),
            expected,
            "{name} {node:?}"
        );
    }
}

pub fn request(object: &Value) -> Request {
    Request::from_json(object.to_string().as_bytes()).unwrap()
}

#[test]
fn a_machine_may_register_within_the_second_of_its_request_and_its_approval() {
    let mut object = approved(&Csr::bootstrap("a").by("u"), "ByHand");
    let with_a_node_since = |second| {
        let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": time(second)});
        let node = json!({"metadata": {"name": "a", "creationTimestamp": time(second)}, "status": {"conditions": [ready]}});
        let nodes = Facts::default().with_nodes(Node::from_documents(&node.to_string()).unwrap());
        Evidence { nodes, ..Evidence::default() }
    };
    assert_eq!(audit(&object, &with_a_node_since(25)), Allowed);
    object["metadata"]["creationTimestamp"] = time(30).into();
    assert_eq!(audit(&object, &with_a_node_since(30)), Allowed);
}

#[test]
fn only_our_reason_on_what_the_spec_refuses_is_worth_a_probe() {
    let policy = full("nodes: {a: {names: a}}");
    for (name, reason, expected) in
        [("a", APPROVAL_REASON, false), ("x", APPROVAL_REASON, true), ("x", "ByHand", false)]
    {
        let approval = request(&approved(&Csr::serving("a", &[name]), reason));
        assert_eq!(audit::rests_on_the_gate(&policy, &approval, &Evidence::default()), expected);
    }
}

#[test]
fn the_gate_would_have_stopped_only_anothers_approval_of_a_wrong_join() {
    let policy = full("nodes: {a: {}}\nclient: {bootstrap: {users: u}}");
    let (right, wrong) = (Csr::bootstrap("a").by("u"), Csr::bootstrap("a").by("thief"));
    let mut pending = approved(&wrong, "");
    pending["status"].take();
    for (object, expected) in [
        (approved(&wrong, "AutoApproved"), true),
        (approved(&wrong, APPROVAL_REASON), false),
        (approved(&right, "AutoApproved"), false),
        (approved(&Csr::serving("a", &["x"]), "ByHand"), false),
        (pending, false),
    ] {
        assert_eq!(gate::refusal_of_join(&policy, &request(&object)).is_some(), expected, "{object}");
    }
}

#[test]
fn a_request_that_is_taken_as_pending_keeps_nothing_of_its_approval() {
    let mut object = approved(&Csr::bootstrap("a").by("thief"), "AutoApproved");
    object["status"]["certificate"] = "AAAA".into();
    let again = tools::as_pending(request(&object));
    assert!(again.is_pending() && again.issued().is_none());
    assert!(
        gate::refusal_of_join(&full("nodes: {a: {}}\nclient: {bootstrap: {users: u}}"), &again).is_none()
    );
}
