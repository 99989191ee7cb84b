use policy_core::tools::Finding;
use policy_core::{Node, Ready, tools};
use proptest::prelude::*;
use serde_json::json;

use crate::{full, now, policy, problems};

fn summary(findings: &[Finding]) -> String {
    assert!(findings.iter().all(|finding| !finding.remedy.is_empty()));
    findings.iter().map(|f| format!("{} at {}", f.code, f.path)).collect::<Vec<_>>().join(", ")
}

#[test]
fn sound_specs_have_no_findings() {
    let pools = r#"
nodes:
  master-01: {names: [master-01, worker-0.os.example.com], ips: [10.42.1.10, 10.42.1.11/32]}
  worker-gpu: {names: ["{node}", "{host}.os.example.com"], ips: [10.42.9.1], agents: [wicd]}
  "worker-*":
    names: ["{node}", "{host}", "{host}.os.example.com"]
    ips: [10.42.1.0/24, 10.42.1.0/25, "2001:db8:1::/64"]
    joinUntil: 2027-01-31T00:00:00Z
  "edge-*.lab.example.com": {names: ["{node}", "{host}"], ips: [10.43.0.0/16]}
reserved: {ips: [10.42.1.250]}
client: {renew: true, bootstrap: {groups: [system:bootstrappers], rejoinUntil: 2027-01-16T00:00:00Z}}"#;
    assert_eq!(summary(&problems(&full(pools), &now())), "");
}

#[test]
fn each_way_to_anothers_identity_is_found() {
    for (spec, expected) in [
        ("a: {names: x}\nb: {names: X.}", "shared-name at b.names"),
        ("a: {names: b}\nb: {}", "shared-name at a.names"),
        ("a.x: {names: '{host}'}\na.y: {names: '{host}'}", "shared-name at a.y.names"),
        ("a: {names: '{node}.lab'}\n'*.lab': {names: '{node}'}", "shared-name at a.names"),
        ("a: {names: '{node}.x'}\n'*.lab': {names: '{host}.x'}", "shared-name at a.names"),
        ("a: {names: '{node}.x'}\n'*': {names: '{host}.y'}\n'w*.*': {names: '{node}.z'}", ""),
        ("'node.*': {}", "regex-key at node.*"),
        ("'w-*': {names: ingress}", "shared-name at w-*.names"),
        ("a: {ips: 10.0.0.1}\nb: {ips: '::ffff:10.0.0.1'}", "shared-address at b.ips"),
        ("a: {ips: 10.0.0.1}\n10.0.0.1: {}", "shared-address at a.ips"),
        ("a: {ips: 10.0.0.0/16}\nb: {ips: [10.0.7.0/24, 10.1.0.0/24]}", "shared-address at b.ips"),
        ("'w-*': {names: '{node}'}\n'w-e-*': {names: '{node}'}", "overlapping-patterns at w-*"),
        ("'a*x': {}\n'a*y': {}\n'a*-y': {}", "overlapping-patterns at a*y"),
        ("'*-a': {}\n'b-*': {}\n'*-c.lab': {}", "overlapping-patterns at b-*"),
        ("'w*.*': {names: '{host}.lab'}", "shared-template at w*.*.names"),
        ("'*.x': {names: '{host}'}\n'*.y': {names: '{host}'}", "shared-template at *.y.names"),
        ("'w-*': {names: ['{node}', '{node}-bmc']}", "shared-template at w-*.names"),
        ("a: {ips: [10.0.0.0/8, '::/0']}", "api-server-address at a.ips, wide-cidr at a.ips"),
        ("a: {ips: 172.30.0.1}\nb: {ips: 172.30.0.0/24}", "api-server-address at a.ips"),
        (
            "a: {ips: [10.0.0.0/16, 10.0.1.0/25]}\nb: {ips: 10.0.1.0/24}\nc: {ips: 10.0.2.0/24}",
            "shared-address at b.ips, shared-address at a.ips, shared-address at c.ips",
        ),
        ("a: {names: api-int.lab}", "api-server-name at a.names"),
        ("a: {ips: '::1'}", "loopback-address at a.ips"),
        ("a: {nmaes: a, ips: 10.0.0.1}", "unknown-key at a.nmaes"),
    ] {
        assert_eq!(summary(&problems(&policy(spec), &now())), expected, "{spec}");
    }
    for (rest, expected) in [
        ("nodes: {a: {ips: 10.0.0.1}}\nreserved: {ips: 10.0.0.0/24}", "reserved-granted at nodes.a.ips"),
        (
            "nodes: {a: {}}\nclient: {bootstrap: {groups: system:authenticated, rejoinUntil: 2027-06-01T00:00:00Z}}",
            "open-bootstrap at client.bootstrap.groups, window-too-long at client.bootstrap.rejoinUntil",
        ),
    ] {
        assert_eq!(summary(&problems(&full(rest), &now())), expected, "{rest}");
    }
}

#[test]
fn drift_gives_the_lines_to_add() {
    let node = |name, addresses: &[&str]| {
        Node::from_json(testkit::node(name, "True", addresses).to_string().as_bytes()).unwrap()
    };
    let nodes =
        [node("a", &["A", "10.0.0.9"][..]), node("w-1", &["10.0.1.1"]), node("new", &["new", "2001:db8::1"])];
    let findings = tools::drift(&policy("a: {names: a}\ngone: {}\n'w-*': {ips: 10.0.1.0/24}"), &nodes);
    assert_eq!(
        summary(&findings),
        "address-not-in-spec at a.ips, node-not-in-spec at , entry-without-node at gone"
    );
    assert!(findings[0].remedy.ends_with(r#"add to ips:  - "10.0.0.9""#));
    assert!(findings[1].remedy.ends_with(r#"new: {names: [new], ips: ["2001:db8::1"]}"#));
}

#[test]
fn a_remedy_is_one_that_can_be_followed() {
    let node = Node::from_json(testkit::node("a", "True", &["a", "my host"]).to_string().as_bytes()).unwrap();
    let [finding] = &tools::drift(&policy("a: {names: a}"), &[node])[..] else { panic!() };
    assert!(finding.remedy.starts_with("correct the Node's addresses"), "{finding}");

    let pools = |second| policy(&format!("'a-*': {{ips: 10.0.0.0/24}}\n'b-*': {{ips: {second}}}"));
    assert!(problems(&pools("10.0.0.0/24"), &now())[0].remedy.starts_with("give each pattern its own range"));
    assert_eq!(problems(&pools("10.0.1.0/24"), &now()), []);
}

#[test]
fn like_findings_are_grouped() {
    let names: Vec<_> = (0..50).map(|n| format!("n{n}")).collect();
    let copies: String = (0..3).map(|n| format!("copy{n}: *all\n")).collect();
    let findings = problems(&policy(&format!("a: &all {{names: {names:?}}}\n{copies}")), &now());
    assert_eq!(
        summary(&findings),
        "shared-name at copy0.names, shared-name at copy1.names, shared-name at copy2.names"
    );
    assert!(findings[0].message.ends_with("(and 49 more like it here)"));

    let findings =
        problems(&policy(&format!("z: {{names: z}}\na: &all {{{}}}\n{copies}", names.join(","))), &now());
    assert_eq!((findings.len(), &*findings[100].message), (101, "100 more keys have no effect"));
}

#[test]
fn many_patterns_are_all_compared_or_it_says_so() {
    let lint = |count, pattern: &str, last: &str| {
        let entry = |n: usize| format!("'{}': {{names: '{{node}}'}}\n", pattern.replace('#', &n.to_string()));
        summary(&problems(&policy(&((0..count).map(entry).collect::<String>() + last)), &now()))
    };
    assert_eq!(lint(1000, "r#-*", ""), "");
    assert_eq!(lint(3000, "r#-*", ""), "not-examined at patterns");
    assert_eq!(lint(1000, "*.*-r#.*", "'a*.*-r77.*': {}"), "overlapping-patterns at *.*-r77.*");
    let templates: Vec<_> = (0..1001).map(|n| format!("{{node}}.d{n}")).collect();
    let pools: String = (0..100).map(|n| format!("'p{n}-*': *all\n")).collect();
    assert_eq!(
        lint(0, "", &format!("'q-*': &all {{names: {templates:?}}}\n{pools}")),
        "not-examined at patterns"
    );
}

proptest! {
    #![proptest_config(crate::seeded())]

    /// Every name of up to four letters in a label shows an overlap, if there is one.
    #[test]
    fn lint_misses_no_overlap(patterns in prop::collection::btree_set("[ab]?\\*[ab]?(\\.([ab]|\\*))?", 2..12)) {
        let labels: Vec<String> = (2..32).map(|n: u32| format!("{n:b}").split_off(1).replace('0', "a").replace('1', "b")).collect();
        let names: Vec<_> = labels.iter().flat_map(|label| ["", ".a", ".b"].map(|domain| Node::new(format!("{label}{domain}"), Ready::True))).collect();
        let spec = |patterns: &[&String]| policy(&patterns.iter().map(|p| format!("'{p}': {{}}\n")).collect::<String>());
        let matched = |pattern| {
            let policy = spec(&[pattern]);
            names.iter().map(|node| tools::drift(&policy, std::slice::from_ref(node)).is_empty()).collect::<Vec<_>>()
        };
        let mut ranked: Vec<_> = patterns.iter().collect();
        ranked.sort_by_key(|pattern| std::cmp::Reverse(pattern.replace('*', "").len()));
        let sets: Vec<_> = ranked.iter().map(|pattern| matched(pattern)).collect();
        let loses = |&i: &usize| sets[..i].iter().any(|earlier| earlier.iter().zip(&sets[i]).any(|(a, b)| *a && *b));
        let expected: Vec<_> = (0..ranked.len()).filter(loses).map(|i| ranked[i].as_str()).collect();
        let findings = problems(&spec(&ranked), &now());
        prop_assert_eq!(findings.iter().map(|finding| &finding.path).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn a_floating_address_gets_one_answer_that_ends_in_a_clean_lint() {
    let list = |vip: &[&str]| {
        json!(["a", "b"].map(|name| testkit::node(name, "True", &[&[name], vip].concat()))).to_string()
    };
    let nodes = Node::from_documents(&list(&["10.0.0.5"])).unwrap();
    let mut import = tools::Import::default();
    import.add(&list(&["10.0.0.5"])).unwrap();
    let (spec, notes) = import.finish().unwrap();
    let drift = tools::drift(&policy(&spec), &nodes);
    let answer = &*drift[0].remedy;
    assert!(answer.contains("reserved.ips") && notes[1].contains(answer), "{notes:?}");
    assert!(problems(&policy("a: {ips: 10.0.0.5}\nb: {ips: 10.0.0.5}"), &now())[0].remedy.contains(answer));

    let fixed = full("nodes: {a: {names: a}, b: {names: b}}\nreserved: {ips: 10.0.0.5}");
    assert_eq!(tools::drift(&fixed, &nodes[..1])[0].remedy, answer);
    assert_eq!(
        [problems(&fixed, &now()), tools::drift(&fixed, &Node::from_documents(&list(&[])).unwrap())],
        [[], []]
    );
}

#[test]
fn a_finding_names_its_node_and_an_empty_pool_is_none() {
    let findings = tools::drift(&policy("gone: {}\n'pool-*': {}"), &[Node::new("stray", Ready::True)]);
    assert_eq!(
        findings.iter().map(|finding| finding.node.as_deref()).collect::<Vec<_>>(),
        [Some("stray"), Some("gone")]
    );
    let findings = problems(&policy("a: {ips: '::1'}\n'w-*': {ips: 11.0.0.0/8}"), &now());
    assert_eq!(json!(findings)[0]["node"], "a");
    assert_eq!(json!(findings)[1].get("node"), None);
}

#[test]
fn the_remedy_for_an_intruders_ban_leaves_nothing_to_say() {
    let spec = |entry: &str| full(&format!("nodes: {{m1: {{ips: 10.0.0.1}}, {entry}}}\nbanned: [intruder]"));
    let findings = policy_core::tools::lint(&spec(""), &now());
    let entry = findings[0].remedy.split('`').nth(1).unwrap();
    assert!(policy_core::tools::lint(&spec(entry), &now()).is_empty());
}

#[test]
fn a_window_that_has_passed_is_only_a_note() {
    let spec = full("nodes: {a: {ips: 10.0.0.1, joinUntil: 2027-01-01T00:00:00Z}}");
    assert_eq!(summary(&tools::lint(&spec, &now())), "window-passed at nodes.a.joinUntil");
    assert_eq!(problems(&spec, &now()), []);
}
