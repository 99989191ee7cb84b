//! Specs as admins type them, and as they get them wrong.

use policy_core::Policy;
use testkit::Csr;

use crate::{outcome, policy};

fn error(spec: &str) -> String {
    Policy::from_yaml(spec).unwrap_err().to_string()
}

#[test]
fn a_spec_as_typed_is_the_same_as_a_clean_one() {
    let clean = "w1:\n  names: [w1, w1.lab]\n  ips: [10.0.0.1, '2001:db8::1']\n";
    let indented = clean.replace('\n', "\n    ");
    let config_map = format!("apiVersion: v1\nkind: ConfigMap\ndata:\n  spec.yaml: |\n    {indented}\n");
    for spec in [
        clean,
        &clean.replace('\n', "\r\n"),
        &format!("\u{feff}{clean}"),
        &clean.to_uppercase(),
        &format!("# nodes\n\n---\n{clean}\n...\n"),
        &format!("---\n{clean}---\n"),
        "w1.:\n  names:\n  - w1.\n  - ' w1.lab '\n  -\n  ips:\n  - 10.0.0.1  # eth0\n  - 2001:0DB8:0::1",
        "w1: {names: [w1, w1.lab], ips: ['::ffff:10.0.0.0/120', 2001:db8::1]}",
        "w1: {names: [w1, w1.lab], ips: [::ffff:10.0.0.1, ::/1, fd00::]} # é",
        "# é\nw1:\n  names: [w1, w1.lab]\n  ips:\n  - fd00::\n  - ::ffff:a00:1\n  - 2001:db8::/64",
        "w1:\n  names: [\nw1, w1.lab\n]\n  ips: [10.0.0.1,\t2001:db8::1]",
        "w0: &base {names: ['{node}', '{NODE}.lab'], ips: 10.9.9.9}\nw1: {<<: *base, IPs: [10.0.0.1, 2001:db8::1]}",
        ".v6: &v6 [2001:db8::1]\nw1: {<<: [{names: [w1, w1.lab]}, {names: x}], ips: [10.0.0.1, *v6]}",
        r#"{"w1": {"names": ["w1", "w1.lab"], "ips": ["10.0.0.1", "2001:db8::1"], "rack": {"row": 1}}}"#,
        &format!("APIVersion: CSR-Approver/V1\nNodes:\n    {indented}\nClient: {{Renew: No}}"),
        &config_map,
        &format!("kind: ServiceAccount\n---\n{config_map}---\nkind: CronJob\n").replace('\n', "\r\n"),
        &serde_json::json!({"kind": "List", "items": [{"data": {"spec.yaml": clean}}]}).to_string(),
    ] {
        let policy = policy(spec);
        assert_eq!(
            outcome(&policy, &Csr::serving("w1", &["w1", "w1.lab", "10.0.0.1", "2001:db8::1"])),
            "",
            "{spec}"
        );
        assert_eq!(
            outcome(&policy, &Csr::serving("w1", &["x", "10.9.9.9"])),
            "name-not-allowed ip-not-allowed"
        );
    }
    assert_eq!(Policy::from_yaml_with_text(&config_map).unwrap().1.unwrap(), clean);
}

#[test]
fn names_that_yaml_takes_for_other_things_keep_their_spelling() {
    for name in
        ["1001", "007", "0x1f", "0o17", "1e3", "1.10", "true", "no", "2027-01-01", "99999999999999999999999"]
    {
        for spec in [format!("{name}: {{names: {name}}}"), format!("{name}:\n  names:\n  - {name}")] {
            assert_eq!(outcome(&policy(&spec), &Csr::serving(name, &[name])), "", "{spec}");
        }
    }
    for name in ["null", "nodes", "kind", "apiversion", "client"] {
        assert_eq!(outcome(&policy(&format!("{name}: {{names: x}}")), &Csr::serving(name, &["x"])), "");
    }
}

#[test]
fn a_fault_is_given_its_place_and_cause() {
    let full = |rest: &str| format!("apiVersion: csr-approver/v1\n{rest}");
    let one = |rest: &str| full(&format!("nodes: {{a: {{}}}}\n{rest}"));
    for (spec, expected) in [
        ("a: {}\nb: {}\nA.: {}", "line 3: A.: duplicate key"),
        ("a:\n  ips: []\n  IPS: []", "line 3: a.IPS: duplicate key"),
        ("a:\n  ips:\n  - 10.0.0.1\n  - 10.0.0.256", "line 4: a.ips[1]: 10.0.0.256 is not an IP address"),
        ("a:\r\n  ips: [10.0.0.01]", "line 2: a.ips[0]: 10.0.0.01 is not an IP address"),
        ("a:\n  ips: [10]", "line 2: a.ips[0]: 10 is not an IP address"),
        ("a: {ips: 10.0.0.0/33}", "line 1: a.ips: 10.0.0.0/33 is not an IP address or CIDR"),
        ("a: {ips: 10.0.0.7/24}", "write 10.0.0.7 for the one address, or 10.0.0.0/24 for the whole range"),
        ("a:\n  names: b, c", "b, c is not a DNS name; write several as a list"),
        ("a: {names: ['*.lab']}", "a.names[0]: *.lab is a wildcard"),
        ("a: {names: ['{name}.lab']}", "{name}.lab has an unknown placeholder"),
        ("a: {names: ['{node}..lab']}", "does not make a DNS name"),
        ("a: {names: [{node}]}", "a.names[0]: expected text, not a mapping; put quotes"),
        ("a: {names: [\"\\e[2J\"]}", r"\u{1b}[2J is not a DNS name"),
        ("a: [10.0.0.1]", "line 1: a: expected a mapping with the keys names, ips"),
        ("- a", "expected a mapping of node names"),
        ("a:\n\tnames: []", r#"the line is "\tnames: []""#),
        ("a:\n  names:\u{a0}[a]", r#"not "names:\u{a0}[a]""#),
        ("*-gpu: {}", "a value that starts with * or { needs quotes"),
        ("a:\n  ips: [::1,\n    x]", "line 3: a.ips[1]: x is not"),
        ("a: &x {}\nb: &x {}\nc: &y {}\nd: *x", "line 2: the anchor &x is defined twice"),
        (
            "providerRegex: ^node.*\nbypassDnsResolution: true",
            "kubelet-csr-approver's values; in a spec, write providerRegex as a key",
        ),
        ("'^node-[0-9]+$': {}", "write * for one or more characters"),
        (&full("nodes: {'node-.*': {}}"), "write * for one or more characters"),
        ("", "the spec is empty"),
        ("# nothing\n", "the spec is empty"),
        ("a_b: {}", "the spec is empty: it lists no node (a_b: this is not a node name"),
        ("a: {}\n---\nb: {}", "several YAML documents"),
        ("nodes:\n  a: {names: a}", "line 1: nodes: it belongs to the full form"),
        ("kind: ConfigMap\ndata: {other: x}", "none is a ConfigMap with a spec.yaml"),
        ("kind: ConfigMap\ndata:\n  spec.yaml: |\n    a:\n      ips: [x]", "line 5: a.ips[0]"),
        ("apiVersion: csr-approver/v2\nnew: 1", "apiVersion: csr-approver/v2 is unknown"),
        (&full("nodes: {}"), "the spec is empty"),
        (&full("nodes: {a_b: {}}"), "nodes.a_b: this is not a node name"),
        (&full("nodes:\n  a: {ip: []}"), "line 3: nodes.a.ip: unknown key; did you mean ips?"),
        (&full("nodes: {a: {agents: [sdn]}}"), "sdn is not an agent; there are wicd, ovn, multus"),
        (&full("nodes: {a: {joinUntil: 2027-01-31}}"), "2027-01-31 is not a time with a zone"),
        (
            &full("nodes: {a: {joinUntil: 2027-01-31T00:00:00+0000}}"),
            "a colon in its zone: 2027-01-31T00:00:00+00:00",
        ),
        (
            &full("nodes: {a: {join: true, joinUntil: 2027-01-31T00:00:00Z}}"),
            "nodes.a.join: it contradicts joinUntil",
        ),
        (&one("client: {renew: maybe}"), "line 3: client.renew: maybe is neither true nor false"),
        (&one("client: {bootstrap: {users: ['']}}"), "client.bootstrap.users[0]"),
        (&one("reserved: {names: '{node}'}"), "reserved.names: {node} has a placeholder"),
        (&one("maxExpirationSeconds: 0"), "0 is not a whole number of seconds"),
    ] {
        assert!(error(spec).contains(expected), "{spec:?} gave: {}", error(spec));
    }
    let fault = Policy::from_yaml("a:\n  ips: [x]").unwrap_err();
    assert_eq!((fault.path(), fault.line()), ("a.ips[0]", Some(2)));
}

#[test]
fn the_plain_form_warns_of_unknown_keys_and_approves_only_serving() {
    let policy = policy("a:\n  name: [a]\n  agents: [ovn]\nb_c: {ips: 10.0.0.1}\nd: {ips: 10.0.0.0/24}");
    let warnings: Vec<_> = policy.warnings().iter().map(ToString::to_string).collect();
    assert_eq!(warnings[0], "a.name: this key is unknown, and has no effect (line 2); did you mean names?");
    assert!(warnings[1].contains("full form") && warnings[2].starts_with("b_c: "), "{warnings:?}");
    assert!(
        crate::policy("a: {names: a}\nclient: {renew: true}").warnings()[0].to_string().contains("full form")
    );
    assert_eq!(outcome(&policy, &Csr::agent("ovn", "a")), "not-enabled");
    assert_eq!(outcome(&policy, &Csr::serving("b_c", &["10.0.0.1"])), "unknown-node");
    assert_eq!(outcome(&policy, &Csr::serving("d", &["10.0.0.1"])), "ip-not-allowed");
}

#[test]
fn the_errors_lead_from_a_ban_in_a_plain_spec_to_the_full_form() {
    for start in ["", "apiVersion: csr-approver/v1\n"] {
        let error =
            policy_core::Policy::from_yaml(&format!("{start}m1: {{names: m1}}\nbanned: [m2]")).unwrap_err();
        assert!(error.to_string().contains("entries under `nodes:`"), "{error}");
    }
}
