//! Each check at its edges. The expected codes are exact.

use policy_core::{Decision, Facts, Kind, Node, Ready, Request, watch};
use serde_json::json;
use testkit::{BOOTSTRAPPER, CLIENT, Csr, Forge, KUBELET_CLIENT, WICD_ACCOUNT, der, odd};

use crate::{NOW, cluster, codes, full, judge, now, outcome, policy};

#[test]
fn the_requester_must_be_entitled() {
    let policy = policy(odd::SPEC);
    let groups = |groups: &[&'static str], csr| Csr { groups: groups.into(), ..csr };
    let serving = || Csr::serving("m1", &["m1"]);
    for (csr, expected) in [
        (groups(&["x", "system:authenticated", "system:nodes"], serving()), ""),
        (groups(&["system:nodes"], serving()), "wrong-requester"),
        (groups(&["system:authenticated"], serving()), "wrong-requester"),
        (groups(&["system:authenticated"], Csr::renewal("m1")), "wrong-requester"),
        (groups(&["system:authenticated"], Csr::agent("ovn", "m1")), "wrong-requester"),
        (Csr { username: "alice".into(), ..serving() }, "wrong-requester"),
        (Csr::agent("multus", "m1").by("system:multus:m1"), ""),
        (Csr::agent("multus", "m1").by("system:ovn-node:m1"), "wrong-requester"),
        (Csr::agent("ovn", "m1").by(WICD_ACCOUNT), "wrong-requester"),
        (Csr { username: "system:node:m2".into(), ..Csr::agent("ovn", "m1") }, "wrong-requester"),
        (Csr::agent("wicd", "m2"), ""),
        (Csr::agent("wicd", "m2").by(WICD_ACCOUNT), "facts-unknown"),
        (Csr::agent("ovn", "m2"), "agent-not-allowed"),
        (Csr::agent("ovn", "stranger"), "unknown-node"),
    ] {
        assert_eq!(outcome(&policy, &csr), expected, "{csr:?}");
    }
}

#[test]
fn a_node_name_is_taken_exactly() {
    let policy = policy("'*': {ips: [10.0.0.1]}\n'*.*': {ips: [10.0.0.1]}");
    let longest = "a".repeat(253);
    for node in ["a", "a-1.b", &longest] {
        assert_eq!(outcome(&policy, &Csr::serving(node, &["10.0.0.1"])), "", "{node}");
    }
    for node in ["", "A", "a.", "*", "-a", "a-", "a_b", "a b", "a:b", "a\n", "é", &format!("{longest}a")] {
        assert_eq!(outcome(&policy, &Csr::serving(node, &["10.0.0.1"])), "unknown-node", "{node}");
    }
}

#[test]
fn usages_are_a_set() {
    let policy = policy(odd::SPEC);
    for (usages, expected) in [
        (&["server auth", "digital signature", "server auth"][..], ""),
        (&["server auth"], "wrong-usages"),
        (&["digital signature", "key encipherment"], "wrong-usages"),
        (&["digital signature", "client auth"], "wrong-usages"),
        (&["digital signature", "server auth", "cert sign"], "wrong-usages"),
        (&[], "wrong-usages"),
    ] {
        let csr = Csr { usages: usages.into(), ..Csr::serving("m1", &["m1"]) };
        assert_eq!(outcome(&policy, &csr), expected, "{usages:?}");
    }
}

#[test]
fn lifetimes_end_at_the_tighter_limit() {
    let spec =
        |limit| full(&format!("nodes: {{m1: {{names: m1, agents: ovn}}}}\nmaxExpirationSeconds: {limit}"));
    let (serving, agent) = (Csr::serving("m1", &["m1"]), Csr::agent("ovn", "m1"));
    for (limit, csr, seconds, expected) in [
        (3600, &serving, None, ""),
        (3600, &serving, Some(3600), ""),
        (3600, &serving, Some(3601), "expiration-too-long"),
        (3600, &agent, Some(3601), "expiration-too-long"),
        (999_999, &agent, Some(86_400), ""),
        (999_999, &agent, Some(86_401), "expiration-too-long"),
        (999_999, &agent, None, "expiration-too-long"),
    ] {
        let csr = Csr { expiration_seconds: seconds, ..csr.clone() };
        assert_eq!(outcome(&spec(limit), &csr), expected, "{limit} {seconds:?}");
    }
}

#[test]
fn sans_compare_as_names_and_addresses() {
    let policy = policy(odd::SPEC);
    for (sans, expected) in [
        (&["M1.Lab.", "::ffff:10.0.0.1"][..], ""),
        (&["m1.."], "name-not-allowed"),
        (&["m1", "."], "name-not-allowed"),
        (&["m1\0.evil"], "name-not-allowed"),
        (&["::10.0.0.1"], "ip-not-allowed"),
        (&["a", "b", "10.9.9.9"], "name-not-allowed name-not-allowed ip-not-allowed"),
        (&[""], "no-san"),
    ] {
        assert_eq!(outcome(&policy, &Csr::serving("m1", sans)), expected, "{sans:?}");
    }
    let address_as_name = Forge { sans: vec![der::tlv(0x82, b"10.0.0.1")], ..Forge::kubelet("m1", &[]) };
    assert_eq!(
        outcome(&policy, &Csr::serving("m1", &[]).with_pem(address_as_name.pem())),
        "name-not-allowed"
    );
    let empty_name = Forge::kubelet("m1", &[""]).pem();
    assert_eq!(outcome(&policy, &Csr::renewal("m1").with_pem(empty_name)), "san-not-allowed");
}

#[test]
fn no_cidr_or_template_reaches_what_is_pinned() {
    let policy = full(
        r#"
nodes:
  "*": {names: ["{node}", "{host}.lab"], ips: [0.0.0.0/0, "::/0"]}
  own: {names: ["{node}", taken.lab, api], ips: [10.0.0.1, 10.0.0.2/32, 127.0.0.1, 10.0.9.1]}
  "*.x": {names: ["{host}"]}
  10.0.0.3: {ips: [10.0.0.0/24]}
reserved: {names: [vip.lab], ips: [10.0.9.0/24, 10.0.8.8]}"#,
    );
    for (node, san, granted) in [
        ("a", "a.lab", true),
        ("a", "10.0.0.9", true),
        ("taken", "taken.lab", false),
        ("own.x", "own", false),
        ("vip", "vip.lab", false),
        ("kubernetes", "kubernetes", false),
        ("openshift", "openshift.lab", false),
        ("api-int", "api-int.lab", false),
        ("localhost", "localhost", false),
        ("a", "10.0.0.1", false),
        ("a", "::ffff:10.0.0.1", false),
        ("a", "10.0.0.2", false),
        ("a", "10.0.0.3", false),
        ("a", "10.0.8.8", false),
        ("a", "10.0.9.7", false),
        ("a", "127.0.0.2", false),
        ("a", "::1", false),
        ("a", "0.0.0.0", false),
        ("own", "own", true),
        ("own", "api", true),
        ("own", "10.0.0.2", true),
        ("own", "10.0.9.1", true),
        ("own", "127.0.0.1", true),
        ("10.0.0.3", "10.0.0.3", true),
    ] {
        assert_eq!(outcome(&policy, &Csr::serving(node, &[san])).is_empty(), granted, "{node} {san}");
    }
}

#[test]
fn the_most_literal_pattern_wins_and_then_the_first_in_the_alphabet() {
    let policy =
        policy("'w*': {names: short}\n'w-*': {names: w}\n'*-1': {names: star}\n'a*b**c': {names: abc}");
    for (node, name) in
        [("wx", "short"), ("w-2", "w"), ("w-1", "star"), ("w-", ""), ("a1b23c", "abc"), ("abbbbc", "abc")]
    {
        let expected = if name.is_empty() { "unknown-node no-san" } else { "" };
        assert_eq!(outcome(&policy, &Csr::serving(node, &[name])), expected, "{node}");
    }
    for node in ["w", "ab23c", "a1b2c", "a1b23cd", "w-2.lab"] {
        assert_eq!(outcome(&policy, &Csr::serving(node, &["abc"])), "unknown-node", "{node}");
    }
}

#[test]
fn windows_close_after_their_last_instant() {
    let spec = |until: &str| {
        full(&format!(
            "nodes: {{m1: {{joinUntil: {until}}}}}\nclient: {{bootstrap: {{users: '{BOOTSTRAPPER}', rejoinUntil: {until}}}}}"
        ))
    };
    let (absent, silent) = (cluster(&[]), cluster(&[("m1", Ready::Unknown)]));
    let timeless = |ready| Facts::default().with_nodes([Node::new("m1", ready)]);
    for (until, facts, expected) in [
        (NOW, &absent, ""),
        (NOW, &silent, ""),
        ("2027-01-15T12:59:59+01:00", &absent, "join-closed"),
        ("2027-01-15T11:59:59.9Z", &silent, "node-exists"),
        ("null", &absent, ""),
        ("null", &silent, "node-exists"),
        (NOW, &now(), "facts-unknown"),
        (NOW, &timeless(Ready::Unknown), "facts-unknown"),
        (NOW, &timeless(Ready::True), "facts-unknown node-exists"),
        (NOW, &cluster(&[("m1", Ready::True), ("m1", Ready::Unknown)]), "node-exists"),
        (NOW, &cluster(&[("m1", Ready::Unknown), ("m1", Ready::False)]), "node-exists"),
    ] {
        assert_eq!(codes(&judge(&spec(until), &Csr::bootstrap("m1"), facts)), expected, "{until} {facts:?}");
    }
}

#[test]
fn rejoin_brings_back_silent_nodes_and_nothing_else() {
    let policy = policy("{silent: {}, running: {}, absent: {}}").with_rejoin();
    let facts = cluster(&[("silent", Ready::Unknown), ("running", Ready::True)]);
    for (csr, expected) in [
        (Csr::bootstrap("silent"), ""),
        (Csr::bootstrap("silent").by("alice"), "wrong-requester"),
        (Csr::bootstrap("running"), "node-exists"),
        (Csr::bootstrap("absent"), "join-closed"),
    ] {
        assert_eq!(codes(&judge(&policy, &csr, &facts)), expected);
    }
    let own_identity = full("nodes: {silent: {}}\nclient: {bootstrap: {users: alice}}").with_rejoin();
    assert_eq!(codes(&judge(&own_identity, &Csr::bootstrap("silent"), &facts)), "wrong-requester");
    assert_eq!(codes(&judge(&own_identity, &Csr::bootstrap("silent").by("alice"), &facts)), "");
}

#[test]
fn one_node_does_not_make_the_others_known() {
    let running = Node::new("m1", Ready::True);
    for (facts, expected) in [
        (now().with_node("m2", None), "facts-unknown"),
        (now().with_node("m1", None), ""),
        (now().with_node("m1", Some(&running)), "node-exists"),
        (now().with_nodes([running.clone()]).with_node("m1", None), ""),
        (now().with_nodes([running.clone()]).with_node("m2", None), "node-exists"),
    ] {
        assert_eq!(codes(&judge(&policy(odd::SPEC), &Csr::bootstrap("m1"), &facts)), expected, "{facts:?}");
    }
}

#[test]
fn the_side_door_is_seen_in_any_encoding() {
    let policy = policy("m1: {}");
    let (o, cn) = (|kind, text| der::rdn(der::O, kind, text), |kind, text| der::rdn(der::CN, kind, text));
    for (subject, expected) in [
        (vec![o(der::BMP, "system:nodes\0"), cn(der::UTF8, "alice")], "wrong-signer"),
        (vec![o(der::T61, "system:nodes")], "wrong-signer"),
        (vec![cn(der::IA5, "system:node:m1"), cn(der::UTF8, "alice")], "wrong-signer"),
        (vec![cn(der::UTF8, "alice"), cn(der::VISIBLE, "system:node:m1")], "malformed-request"),
        (vec![cn(der::BMP, "alice"), der::rdn(der::OU, der::VISIBLE, "x")], "other-signer"),
    ] {
        let forge = Forge { subject, ..Forge::kubelet("m1", &[]) };
        assert_eq!(outcome(&policy, &Csr::side_door("m1").with_pem(forge.pem())), expected);
    }
    let password = der::attribute(der::CHALLENGE_PASSWORD, &[der::tlv(der::UTF8, b"x")]);
    let person = Forge { attributes: vec![password], ..Forge::new("staff", "alice", &[]) };
    assert_eq!(outcome(&policy, &Csr::side_door("m1").with_pem(person.pem())), "other-signer");
    assert_eq!(outcome(&policy, &Csr::side_door("m1").with_pem("junk")), "malformed-request");
}

#[test]
fn old_objects_are_serving_only_when_a_node_asks_for_server_auth() {
    let policy = policy(odd::SPEC);
    for signer in ["", "kubernetes.io/legacy-unknown"] {
        assert_eq!(outcome(&policy, &Csr { signer, ..Csr::serving("m1", &["m1"]) }), "");
        assert_eq!(
            outcome(&policy, &Csr { signer, ..Csr::serving("m1", &["m1"]).by("alice") }),
            "other-signer"
        );
        assert_eq!(outcome(&policy, &Csr { signer, ..Csr::renewal("m1") }), "other-signer");
    }
}

#[test]
fn any_ending_makes_a_request_decided() {
    let condition = |kind| json!({"conditions": [{"type": kind, "status": "True"}]});
    for (status, expected) in [
        (condition("Failed"), Decision::Ignore),
        (json!({"certificate": "eA=="}), Decision::Ignore),
        (json!({"conditions": [{"type": "Denied"}]}), Decision::Ignore),
        (condition("Reviewed"), Decision::Approve),
        (json!({"conditions": null, "certificate": ""}), Decision::Approve),
    ] {
        let mut object = Csr::serving("m1", &["m1"]).object();
        object["status"] = status;
        let request = Request::from_json(object.to_string().as_bytes()).unwrap();
        assert_eq!(policy(odd::SPEC).evaluate(&request, &now()).decision(), expected, "{}", object["status"]);
    }
}

#[test]
fn an_unreadable_request_still_gets_its_other_reasons() {
    let csr = Csr { usages: vec![], ..Csr::serving("stranger", &[]).with_pem("junk") };
    let verdict = judge(&policy(odd::SPEC), &csr, &now());
    assert_eq!(codes(&verdict), "unknown-node malformed-request wrong-usages");
    assert_eq!((verdict.kind(), verdict.node()), (Some(Kind::Serving), Some("stranger")));
}

#[test]
fn a_bootstrap_for_something_other_than_a_node_is_rejected() {
    let csr = Csr::bootstrap("m1").with_pem(Forge::new("system:nodes", "admin", &[]).pem());
    assert_eq!(codes(&judge(&policy(odd::SPEC), &csr, &cluster(&[]))), "wrong-subject");
}

#[test]
fn a_policy_names_only_the_signers_and_facts_that_it_needs() {
    for (rest, signers, nodes) in [
        ("nodes: {a: {}}", &[][..], false),
        ("nodes: {a: {agents: ovn}}\nclient: {renew: true}", &[KUBELET_CLIENT, CLIENT], false),
        ("nodes: {a: {agents: wicd}}", &[CLIENT], true),
        ("nodes: {a: {}}\nclient: {bootstrap: {users: u}}", &[KUBELET_CLIENT], true),
    ] {
        assert_eq!(full(rest).signers().skip(1).collect::<Vec<_>>(), signers);
        assert_eq!(full(rest).needs_nodes(), nodes);
    }
    let rescue = policy("a: {}").with_rejoin();
    assert!(rescue.needs_nodes() && rescue.signers().any(|signer| signer == KUBELET_CLIENT));
    assert!(watch::SIGNERS.into_iter().eq(policy(odd::SPEC).signers()));
}

#[test]
fn messages_cannot_act_on_a_terminal() {
    let csr = Csr::serving("m1\u{1b}[2J\u{202e}\n", &["x"]);
    let verdict = judge(&policy(odd::SPEC), &csr, &now());
    assert!(verdict.reasons()[0].message().starts_with(r"m1\u{1b}[2J\u{202e}\n: "), "{verdict:?}");
}

#[test]
fn messages_name_what_to_mend() {
    let policy = full("nodes: {m1: {joinUntil: 2027-01-01T00:00:00Z}}\nclient: {bootstrap: {users: u}}");
    for (node, expected) in [
        (
            "m1",
            "m1: this node may not join: joinUntil of entry m1 passed at 2027-01-01T00:00:00Z; if it should, set `joinUntil: TIME` in nodes.m1",
        ),
        ("m2", "m2: no entry of the spec matches this node"),
        ("M1", "M1: this is not a lower-case DNS subdomain, so no entry of the spec can match"),
    ] {
        assert_eq!(
            judge(&policy, &Csr::bootstrap(node).by("u"), &cluster(&[])).reasons()[0].message(),
            expected
        );
    }
}
