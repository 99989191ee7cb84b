//! A banned node gets nothing, from us or from anybody.

use policy_core::admission::{Guard, Review};
use policy_core::tools::{Change, inspect};
use policy_core::{Facts, Node, Policy, Ready, tools};
use testkit::{Csr, Forge, WICD_ACCOUNT};

use crate::admission::admit;
use crate::{full, outcome, problems};

const KUBERNETES: &str = "system:serviceaccount:kube-system:certificate-controller";

#[test]
fn every_request_for_it_or_by_it_is_rejected_whatever_else_the_spec_says() {
    for rest in ["nodes: {a: {}}", "nodes: {'*': {names: '{node}', agents: ovn}}\nclient: {renew: true}"] {
        let policy = full(&format!("{rest}\nbanned: [z, ' W1. ']\nignore: {{users: operator}}"));
        for csr in [
            Csr::serving("w1", &["w1"]),
            Csr::serving("w1", &["w1"]).by("operator"),
            Csr::renewal("w1"),
            Csr::renewal("w1").with_pem("unreadable"),
            Csr::renewal("a").by("system:node:w1"),
            Csr::bootstrap("w1"),
            Csr::bootstrap("W1"),
            Csr::agent("ovn", "w1"),
            Csr::agent("wicd", "w1").by(WICD_ACCOUNT),
        ] {
            assert_eq!(outcome(&policy, &csr), "node-banned", "{csr:?}");
        }
        assert_eq!(outcome(&policy, &Csr::side_door("w1")), "node-banned wrong-signer");
        assert!(!outcome(&policy, &Csr::renewal("w10")).contains("banned"));
        let other = Csr {
            signer: "example.com/other",
            ..Csr::renewal("w1").with_pem(Forge::new("o", "cn", &[]).pem())
        };
        assert_eq!(outcome(&policy, &other), "other-signer");
        assert_eq!(Vec::from_iter(inspect::banned(&policy)), ["w1", "z"]);
        assert_eq!(inspect::approves_renewals(&policy), rest.contains("renew"));
    }
}

#[test]
fn not_even_an_exempt_user_may_approve_it() {
    let (policy, guard) = (full("nodes: {a: {}}\nbanned: w1"), Guard::default());
    let ask =
        |guard: &Guard, csr: Csr| admit(guard, &policy, &csr.approval_review(KUBERNETES), &Facts::default());
    let refusal = ask(&guard, Csr::renewal("w1"));
    assert!(!refusal.allowed() && refusal.messages()[0].contains("node-banned"));
    let unlisted = ask(&guard, Csr::renewal("stranger"));
    assert!(unlisted.allowed() && unlisted.verdict().is_none());
    let warned = ask(&guard.clone().with_warn_only(true), Csr::renewal("w1"));
    assert!(warned.allowed() && warned.messages() == refusal.messages());
    let review = Csr::renewal("w1").approval_review(KUBERNETES).to_string();
    assert!(!guard.judges(&Review::from_json(review.as_bytes()).unwrap()));
}

#[test]
fn a_ban_unpins_nothing_and_its_node_should_go() {
    let policy = full("nodes: {w1: {ips: 10.0.0.1}, '*': {ips: 10.0.0.0/24}}\nbanned: [w1, a.lab]");
    assert_eq!(outcome(&policy, &Csr::serving("w2", &["10.0.0.1"])), "ip-not-allowed");
    let found = tools::drift(&policy, &["w2", "a.lab"].map(|name| Node::new(name, Ready::True)));
    assert_eq!(Vec::from_iter(found.iter().map(|found| found.code)), ["banned-node-registered"]);
    assert_eq!(
        tools::unused_bans(&policy, ["a.lab"]).unwrap().message,
        "no Node and no record fits the ban of w1"
    );
}

#[test]
fn a_new_ban_withdraws_and_a_lifted_one_allows() {
    let (free, banned) = (full("nodes: {a: {}}"), full("nodes: {a: {names: more}}\nbanned: a"));
    let told =
        |changes: Vec<Change>| Vec::from_iter(changes.iter().map(|c| (c.allows(), c.path().to_owned())));
    assert_eq!(told(tools::diff(&free, &banned)), [(false, "banned".into())]);
    assert_eq!(told(tools::diff(&banned, &free)), [(true, "banned".into())]);
}

#[test]
fn what_would_ban_nothing_is_an_error() {
    for (spec, expected) in [
        (
            "apiVersion: csr-approver/v1\nnodes: {a: {}}\nbanned: ['w-*']",
            "line 3: banned[0]: w-* is a pattern",
        ),
        ("apiVersion: csr-approver/v1\nnodes: {a: {}}\nbanned: a, b", "write several as a list"),
        ("apiVersion: csr-approver/v1\nnodes: {a: {}}\nbanned: system:node:a", "is not a node's name"),
        ("a: {}\nbanned: [a]", "a ban needs the full form"),
    ] {
        let error = Policy::from_yaml(spec).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_short_name_bans_each_node_with_that_first_label_unless_an_entry_matches_it() {
    for (nodes, banned) in [
        ("{w7.lab: {}}", "w7 w7.lab W7.other.lab"),
        ("{'w*.lab': {}}", "w7 w7.lab W7.other.lab"),
        ("{w7: {}, w7.lab: {}}", "w7"),
        ("{'w*': {}, w7.lab: {}}", "w7"),
    ] {
        let policy = full(&format!("nodes: {nodes}\nbanned: w7"));
        let all = ["w7", "w7.lab", "W7.other.lab", "w70.lab", "a.w7"].into_iter();
        let found: Vec<_> =
            all.filter(|node| outcome(&policy, &Csr::renewal(node)) == "node-banned").collect();
        assert_eq!(found.join(" "), banned, "{nodes}");
    }
}

#[test]
fn an_entry_that_narrows_a_short_name_lifts_a_ban() {
    let [wide, narrow] =
        ["", "w7: {}"].map(|more| full(&format!("nodes: {{w7.lab: {{}}, {more}}}\nbanned: w7")));
    let changes = tools::diff(&wide, &narrow);
    let lifted = changes.iter().find(|change| change.allows()).unwrap();
    assert!(
        lifted.message().ends_with("each node whose first label is w7, as in entry w7.lab"),
        "{lifted:?}"
    );
    assert!(!tools::diff(&narrow, &wide).iter().any(Change::allows));
}

#[test]
fn a_name_that_bans_no_entrys_node_is_a_finding() {
    let policy = full(
        "nodes: {w07.lab: {}, 'p-*.lab': {}, a: {}}\nbanned: [w07, w7, w07.lab, w07.other, p-1, p-1.lab, a]",
    );
    let found: Vec<_> = problems(&policy, &Facts::default())
        .into_iter()
        .map(|found| (found.code, found.node.unwrap()))
        .collect();
    assert_eq!(found, ["w07.other", "w7"].map(|name| ("ban-matches-nothing", name.to_owned())));
}

#[test]
fn nobody_may_approve_a_persons_identity_for_it_or_its_ignored_agent() {
    let policy = full("nodes: {w1: {}}\nbanned: w1\nignore: {users: 'system:ovn-node:w1'}");
    let as_a_person = Csr::side_door("w1").with_pem(Forge::new("admins", "admin", &[]).pem());
    for csr in [as_a_person.clone(), as_a_person.by("system:ovn-node:w1")] {
        for approver in [KUBERNETES, "admin"] {
            let answer = admit(&Guard::default(), &policy, &csr.approval_review(approver), &Facts::default());
            assert!(!answer.allowed() && answer.messages()[0].contains("node-banned"), "{approver} {csr:?}");
        }
    }
}
