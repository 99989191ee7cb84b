use policy_core::admission::{Admission, Guard, Review};
use policy_core::{Decision, Facts, Policy, Ready, Request, Verdict};
use serde_json::{Value, json};
use testkit::{BOOTSTRAPPER, Csr, Forge, WICD_ACCOUNT, odd};

use crate::{cluster, codes, full, judge, now, policy};

pub fn admit(guard: &Guard, policy: &Policy, review: &Value, facts: &Facts) -> Admission {
    guard.admit(policy, &Review::from_json(review.to_string().as_bytes()).unwrap(), facts)
}

fn audit(policy: &Policy, object: &Value) -> Option<Verdict> {
    let request = Request::from_json(object.to_string().as_bytes()).unwrap();
    Some(policy_core::audit::audit(policy, &request, &Default::default())?.1)
}

#[test]
fn an_approval_is_refused_warned_of_or_passed() {
    let plain = policy("{up: {names: up}, sick: {}, dead: {}, new: {}, 'pool-*': {}}");
    let facts = cluster(&[("up", Ready::True), ("sick", Ready::False), ("dead", Ready::Unknown)]);
    for (csr, facts, allowed, mention) in [
        (Csr::serving("up", &["up"]), &facts, true, None),
        (Csr::serving("up", &["10.9.9.9"]), &facts, false, Some("ip-not-allowed")),
        (Csr::side_door("up"), &facts, false, Some("wrong-signer")),
        (Csr::renewal("up"), &facts, true, None),
        (Csr::renewal("stranger"), &facts, false, Some("unknown-node")),
        (Csr::bootstrap("new").by("anybody"), &facts, true, None),
        (Csr::bootstrap("up"), &facts, false, Some("node-exists")),
        (Csr::bootstrap("sick"), &facts, true, Some("node-exists")),
        (Csr::bootstrap("dead"), &facts, true, Some("node-exists")),
        (Csr::bootstrap("pool-1"), &facts, false, Some("join-closed")),
        (Csr::bootstrap("up"), &now(), true, Some("facts-unknown")),
        (Csr::agent("ovn", "stranger"), &facts, true, None),
    ] {
        let admission = admit(&Guard::default(), &plain, &csr.approval_review("admin"), facts);
        let code = admission.messages().first().map(|message| message.split(": ").nth(1).unwrap());
        assert_eq!((admission.allowed(), code), (allowed, mention), "{admission:?}");
    }
    let stranger = Csr::bootstrap("m1").by("anybody").approval_review("admin");
    assert!(!admit(&Guard::default(), &policy(odd::SPEC), &stranger, &cluster(&[])).allowed());
}

#[test]
fn the_guard_names_the_node_that_it_needs() {
    let needs = |csr: Csr, approver| {
        let review = Review::from_json(csr.approval_review(approver).to_string().as_bytes()).unwrap();
        assert_eq!(review.username(), approver);
        Guard::default().needs_node(&policy("a: {names: a}"), &review)
    };
    assert_eq!(needs(Csr::bootstrap("a"), "admin").as_deref(), Some("a"));
    assert_eq!(needs(Csr::bootstrap("a"), "system:kube-controller-manager"), None);
    assert_eq!(needs(Csr::bootstrap("unlisted"), "admin"), None);
    assert_eq!(needs(Csr::serving("a", &["a"]), "admin"), None);
}

#[test]
fn only_a_new_approval_is_judged() {
    let bad = Csr::serving("m1", &["evil"]).approval_review("admin")["request"].clone();
    let with = |key: &str, value: Value| {
        let mut review = bad.clone();
        review[key] = value;
        admit(&Guard::default(), &policy(odd::SPEC), &review, &now()).allowed()
    };
    let mut denied = bad["object"].clone();
    denied["status"]["conditions"][0]["type"] = "Denied".into();
    assert!(with("object", denied), "a denial");
    assert!(with("oldObject", bad["object"].clone()), "the signer's write to an approved CSR");
    assert!(with("object", Value::Null), "a deletion");
    assert!(with("kind", json!({"kind": "Pod"})), "another resource");
    assert!(!with("kind", Value::Null), "no kind beside the object's own");
    assert!(!with("oldObject", Value::Null), "no earlier object");
    assert!(!with("oldObject", json!({"spec": 5})), "an unreadable earlier object");
    assert!(!with("object", json!({"status": 5})), "an unreadable object");
    assert!(Review::from_json(b"{}").is_err());
}

#[test]
fn settings_warn_or_exempt() {
    let controller = "system:serviceaccount:kube-system:certificate-controller";
    let by = |guard: Guard, user| {
        let admission =
            admit(&guard, &policy(odd::SPEC), &Csr::side_door("m1").approval_review(user), &now());
        (admission.allowed(), admission.messages().len())
    };
    assert!(Guard::default().exempt().contains(&controller.into()));
    let ovn = "system:serviceaccount:ovn-kubernetes:ovnkube-identity";
    for user in
        [controller, ovn, "system:serviceaccount:openshift-infra:cluster-csr-approver-controller", "robot"]
    {
        assert_eq!(by(Guard::default().with_also_exempt(["robot"]), user), (true, 0));
    }
    assert_eq!(by(Guard::default().with_warn_only(true), "admin"), (true, 1));
    assert_eq!(by(Guard::default().with_exempt(["admin"]), "admin"), (true, 0));
    assert_eq!(by(Guard::default().with_exempt(["admin"]), controller), (false, 1));
}

#[test]
fn a_response_has_its_messages_as_a_status_or_as_warnings() {
    let review =
        Review::from_json(Csr::side_door("m1").approval_review("admin").to_string().as_bytes()).unwrap();
    let answer = |guard: Guard| {
        let admission = guard.admit(&policy(odd::SPEC), &review, &now());
        let whole: Value = serde_json::from_str(&review.response(&admission)).unwrap();
        (whole["response"].clone(), admission.messages().concat())
    };
    let (refused, message) = answer(Guard::default());
    assert_eq!(
        refused,
        json!({"uid": "review-1", "allowed": false, "status": {"code": 403, "message": message}})
    );
    let (warned, message) = answer(Guard::default().with_warn_only(true));
    assert_eq!(warned, json!({"uid": "review-1", "allowed": true, "warnings": [message]}));
    assert_eq!(
        answer(Guard::default().with_exempt(["admin"])).0,
        json!({"uid": "review-1", "allowed": true})
    );
}

#[test]
fn an_audit_finds_approvals_that_went_around_the_spec() {
    let audit = |key: &str, csr: Csr| {
        audit(&policy("m1: {}"), &csr.approval_review("admin")["request"][key])
            .map(|verdict| verdict.decision())
    };
    assert_eq!(audit("object", Csr::renewal("stranger")), Some(Decision::Reject));
    assert_eq!(audit("object", Csr::renewal("m1")), Some(Decision::Approve));
    assert_eq!(audit("oldObject", Csr::renewal("stranger")), None);
}

/// The codes for which an approval is refused, which an audit also finds, while our own verdict is `ignore`.
fn refused_for(policy: &Policy, csr: &Csr) -> String {
    assert_eq!(judge(policy, csr, &now()).decision(), Decision::Ignore, "{csr:?}");
    let review = csr.approval_review("admin");
    let audit = audit(policy, &review["request"]["object"]).unwrap();
    let admission = admit(&Guard::default(), policy, &review, &now());
    assert_eq!(
        (admission.allowed(), admission.verdict()),
        (audit.decision() == Decision::Ignore, Some(&audit))
    );
    if admission.allowed() { String::new() } else { codes(&audit) }
}

#[test]
fn a_machines_credential_cannot_become_a_person() {
    let spec = full(
        "nodes: {a: {}}\nclient: {bootstrap: {users: joiner, groups: [joiners, system:authenticated, system:serviceaccounts]}}",
    );
    let admin = Csr::side_door("a").with_pem(Forge::new("system:cluster-admins", "admin", &[]).pem());
    let member = |group| Csr { groups: vec!["system:authenticated", group], ..admin.clone().by("somebody") };
    let users =
        ["joiner", BOOTSTRAPPER, WICD_ACCOUNT, "system:ovn-node:a", "system:multus:a", "system:node:a"];
    let groups = ["joiners", "system:nodes", "system:bootstrappers", "system:wicd-nodes"];
    for machine in users.map(|user| admin.clone().by(user)).into_iter().chain(groups.map(member)) {
        assert_eq!(refused_for(&spec, &machine), "wrong-requester", "{machine:?}");
        assert_eq!(refused_for(&spec, &Csr { signer: "example.com/other", ..machine }), "");
    }
    for person in [admin.clone().by("alice"), member("system:serviceaccounts")] {
        assert_eq!(refused_for(&spec, &person), "");
    }
}

#[test]
fn an_agent_that_no_entry_lists_must_still_be_itself() {
    let ovn = || Csr::agent("ovn", "a");
    for (csr, expected) in [
        (ovn(), ""),
        (Csr { expiration_seconds: None, usages: vec!["client auth"], ..Csr::agent("ovn", "unlisted") }, ""),
        (Csr::agent("wicd", "a").by(WICD_ACCOUNT), ""),
        (ovn().by(BOOTSTRAPPER), "wrong-requester"),
        (
            ovn().with_pem(Forge::new("system:cluster-admins", "system:ovn-node:a", &[]).pem()),
            "wrong-subject",
        ),
    ] {
        assert_eq!(refused_for(&policy("a: {}"), &csr), expected, "{csr:?}");
    }
}

#[test]
fn each_refusal_names_a_way_forward() {
    let spec = full("nodes: {m1: {}, closed: {join: false}}\nbanned: [stolen]");
    for (csr, expected) in [
        (Csr::renewal("stranger"), "allow it in the spec"),
        (Csr::renewal("stolen"), "Leave it pending"),
        (Csr::side_door("m1"), "Find out who is asking"),
        (Csr::bootstrap("closed"), "set joinUntil or join: true"),
        (Csr::bootstrap("m1"), "replace the credential"),
    ] {
        let refusal =
            admit(&Guard::default(), &spec, &csr.approval_review("admin"), &cluster(&[("m1", Ready::True)]));
        assert!(!refusal.allowed() && refusal.messages().concat().contains(expected), "{refusal:?}");
    }
}
