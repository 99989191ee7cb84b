//! What a reviewer is told. That nothing is missed is held by the `diff` fuzz target and its test.

use policy_core::{Policy, tools};

use crate::{full, policy};

fn told(old: &Policy, new: &Policy) -> Vec<String> {
    tools::diff(old, new)
        .iter()
        .map(|c| format!("{} {}: {}", if c.allows() { "+" } else { "-" }, c.path(), c.message()))
        .collect()
}

#[test]
fn another_spelling_of_the_same_spec_shows_nothing() {
    let old = policy(
        "a: {names: [a, a.lab], ips: [10.0.0.1]}\n'w-*': {names: '{node}', ips: 10.0.0.0/24}\n'w-e*': {}",
    );
    let new = full(
        "nodes:\n  'w-e*':\n  'W-*': {ips: [10.0.0.128/25, 10.0.0.0/25], names: &n '{host}'}\n  A.: {ips: 10.0.0.1/32, names: ['{node}.LAB', *n]}",
    );
    assert_eq!(told(&old, &new), [""; 0]);
    assert_eq!(told(&policy(testkit::odd::SPEC), &policy(testkit::odd::SPEC)), [""; 0]);
    let pinned =
        full("nodes: {m: {names: w-1.lab}, 'w-*.*': {names: '{host}.lab'}}\nmaxExpirationSeconds: 600");
    assert_eq!(told(&pinned, &pinned), [""; 0]);
}

#[test]
fn each_edit_is_told_in_a_few_lines() {
    const POOL: &str = "'w-*': {names: '{node}.lab', ips: 10.0.0.0/24}";
    const USER: &str = "}\nclient: {bootstrap: {users: u}";
    for (old, new, expected) in [
        (
            "a: {}",
            "a: {}, b: {names: b, ips: 10.0.0.2, agents: ovn}",
            &[
                "+ nodes.b: node b: names b; addresses 10.0.0.2; agents ovn",
                "+ role: approving for the signer kubernetes.io/kube-apiserver-client",
                "- agents: blind approval of any node's ovn request: if you run the webhook, it passes an agent that no entry lists",
            ][..],
        ),
        (
            "a: {names: x, ips: 10.0.0.0/25}",
            "a: {names: y, ips: 10.0.0.0/24}",
            &[
                "+ nodes.a.names: the names y",
                "+ nodes.a.ips: the addresses 10.0.0.0/24",
                "- nodes.a.names: the names x",
            ],
        ),
        (
            &format!("{POOL}, m: {{names: w-1.lab, ips: 10.0.0.7}}"),
            POOL,
            &[
                "+ nodes.w-*.names: the names w-1.lab for node w-1",
                "+ nodes.w-*.ips: the addresses 10.0.0.7 for node w-1",
                "+ nodes.w-*.ips: the addresses 10.0.0.7",
                "- nodes.m: node m: names w-1.lab; addresses 10.0.0.7",
            ],
        ),
        (
            &format!("{POOL}}}\nreserved: {{ips: 10.0.0.8/30"),
            POOL,
            &["+ nodes.w-*.ips: the addresses 10.0.0.8/30"],
        ),
        (
            "'w-*': {names: x}, w-1: {}",
            "'w-*': {names: x}",
            &["+ nodes.w-*.names: the names x for node w-1", "- nodes.w-1.join: joining with no end"],
        ),
        ("'w-*': {agents: ovn}, 'w-e*': {}", "'w-*': {agents: ovn}", &["+ nodes.w-*.agents: the agents ovn"]),
        ("'w-*': {}", "'w-e*': {}", &["- nodes.w-*: any node that matches w-*: names none; addresses none"]),
        (
            &format!("a: {{}}, b: {{}}{USER}"),
            "a: {}, b: {}}\nclient: {renew: true, bootstrap: {users: u, groups: g}",
            &[
                "+ client.bootstrap.groups: members of g to bootstrap",
                "+ client.renew: renewals of client certificates",
                "- client.bootstrap.groups: blind approval of what g asks for: if you run the webhook, it passes what is no node's credential",
            ],
        ),
        (
            &format!("a: {{join: false}}{USER}"),
            &format!("a: {{joinUntil: 2027-01-01T00:00:00Z}}{USER}"),
            &["+ nodes.a.joinUntil: joining until 2027-01-01T00:00:00Z"],
        ),
        (
            &format!("a: {{}}{USER}"),
            &format!("a: {{bootstrap: {{users: '{{node}}', rejoinUntil: 2027-01-01T00:00:00Z}}}}{USER}"),
            &[
                "+ nodes.a.bootstrap.users: the user {node} to bootstrap",
                "+ nodes.a.bootstrap.rejoinUntil: silent Nodes to rejoin until 2027-01-01T00:00:00Z",
                "- client.bootstrap.users: the user u to bootstrap",
                "- nodes.a.bootstrap.users: blind approval of what {node} asks for: if you run the webhook, it passes what is no node's credential",
            ],
        ),
        (
            &format!("a: {{}}{USER}"),
            &format!("a: {{}}, '*': {{join: true}}{USER}"),
            &["+ nodes.*: any node that matches *: names none; addresses none; joining with no end, as u"],
        ),
        (
            "a: {}}\nmaxExpirationSeconds: 600\nreserved: {",
            "a: {}}\nignore: {users: u",
            &[
                "+ maxExpirationSeconds: lifetimes over 600 seconds",
                "+ ignore.users: anybody's approval of what u asks for",
            ],
        ),
        (
            "a: {}}\nmaxExpirationSeconds: 600\nreserved: {",
            "a: {}}\nmaxExpirationSeconds: 601\nreserved: {",
            &["+ maxExpirationSeconds: lifetimes over 600 seconds"],
        ),
        (
            &format!("a: {{joinUntil: 2027-01-01T00:00:00Z}}{USER}"),
            &format!("a: {{joinUntil: 2027-01-01T00:00:01Z}}{USER}"),
            &["+ nodes.a.joinUntil: joining until 2027-01-01T00:00:01Z"],
        ),
        (
            "'w-*': {names: '{node}.a'}, 'e-*.a': {names: '{node}'}",
            "'w-*': {names: ['{node}.a', '{node}.b']}, 'e-*.a': {names: ['{node}', '{host}']}",
            &["+ nodes.e-*.a.names: the names {host}", "+ nodes.w-*.names: the names {node}.b"],
        ),
        (
            "'w-*': {join: true, bootstrap: {users: '{node}'}}, 'e-*.a': {join: true, bootstrap: {users: '{node}'}}",
            "'w-*': {join: true, bootstrap: {users: '{host}'}}, 'e-*.a': {join: true, bootstrap: {users: '{host}'}}",
            &[
                "+ nodes.e-*.a.bootstrap.users: the user {host} to bootstrap",
                "- nodes.e-*.a.bootstrap.users: the user {node} to bootstrap",
            ],
        ),
        (
            "a: {ips: 10.0.0.0/25}, m: {ips: 10.0.0.0}",
            "a: {ips: 10.0.0.0/24}, m: {ips: 10.0.0.0}",
            &["+ nodes.a.ips: the addresses 10.0.0.0/24"],
        ),
        (
            "a: {ips: 10.0.0.0/24}, m: {ips: 10.0.0.0}",
            "a: {ips: [10.0.0.0, 10.0.0.0/24]}, m: {}",
            &["+ nodes.a.ips: the addresses 10.0.0.0", "- nodes.m.ips: the addresses 10.0.0.0"],
        ),
    ] {
        let [old, new] = [old, new].map(|spec| full(&format!("nodes: {{{spec}}}")));
        assert_eq!(told(&old, &new), expected);
    }
}

#[test]
fn what_only_the_gate_or_the_webhook_newly_passes_is_told() {
    let paths = |old: &str, new: &str| {
        let changes = tools::diff(&full(&format!("nodes: {old}")), &full(&format!("nodes: {new}")));
        Vec::from_iter(changes.iter().filter(|change| change.allows()).map(|change| change.path().to_owned()))
    };
    let tokens = "\nclient: {bootstrap: {groups: 'system:bootstrappers:{host}'}}";
    for (old, new, expected) in [
        (
            "{a: {}}\nclient: {bootstrap: {groups: installers}}",
            "{a: {}}",
            &["client.bootstrap", "client.bootstrap", "client.bootstrap.groups"][..],
        ),
        ("{a: {agents: ovn}}", "{a: {}}", &["agents"]),
        ("{a: {join: false}}", "{a: {}}", &["nodes.a.join"]),
        (
            "{a: {join: false, bootstrap: {users: u}}}",
            "{a: {join: false, bootstrap: {users: [u, v]}}}",
            &["nodes.a.bootstrap.users"],
        ),
        // A token is a machine's credential whether or not the spec lists it, so it is only unbound.
        (
            &format!("{{a: {{}}, b: {{bootstrap: {{users: 'system:bootstrap:abc'}}}}}}{tokens}"),
            &format!("{{a: {{}}}}{tokens}"),
            &["bootstrap.users"],
        ),
    ] {
        assert_eq!(paths(old, new), expected, "{old}");
    }
}

#[test]
fn many_entries_patterns_and_credentials_are_all_compared_or_one_line_says_so() {
    let spec = |users: usize, exact: usize, pools: usize| {
        let users: Vec<_> = (0..users).map(|n| format!("j{n}:{{node}}")).collect();
        let exact = (0..exact).map(|n| format!("  n{n}: {{names: n{n}.lab}}\n"));
        let pools = (0..pools).map(|n| format!("  'r{n}-*': {{names: ['{{node}}', '{{host}}.r{n}']}}\n"));
        full(&format!(
            "client: {{bootstrap: {{users: {users:?}}}}}\nnodes:\n{}",
            exact.chain(pools).collect::<String>()
        ))
    };
    let all = spec(1100, 5000, 100);
    assert_eq!(tools::diff(&all, &all), []);
    assert!(!tools::diff(&all, &spec(1100, 0, 100)).iter().any(|change| change.allows()));

    let stars = policy(&(0..2300).map(|n| format!("'*-{n}-*': {{}}\n")).collect::<String>());
    let told = told(&stars, &stars);
    assert!(
        told.len() == 1 && told[0].starts_with("+ patterns: possibly more: diff could not tell"),
        "{told:?}"
    );
}

#[test]
fn a_shared_credential_is_told_even_after_another_entry_has_gained_one() {
    let spec = |nodes, users| full(&format!("nodes: {{{nodes}}}\nclient: {{bootstrap: {{users: {users}}}}}"));
    for (old, new, user) in [
        ("a: {}, b: {}", "a: {bootstrap: {users: v}}, b: {}", "v"),
        ("a: {}, b: {bootstrap: {users: w}}", "a: {}, b: {}", "u"),
    ] {
        let lines = told(&spec(old, "u"), &spec(new, "[u, v]"));
        let expected = format!("+ client.bootstrap.users: the user {user} to bootstrap");
        assert!(lines.contains(&expected), "{lines:?}");
    }
}

#[test]
fn a_removed_credential_is_told_only_if_the_webhook_stops_counting_it() {
    let spec = |credentials| full(&format!("nodes: {{a: {{bootstrap: {{{credentials}}}}}}}"));
    for (old, new, is_told) in [
        ("users: u, groups: g", "users: u", true),
        ("users: u, groups: 'system:serviceaccounts'", "users: u", false),
        ("users: x-a", "users: 'y-{node}'", true),
        ("users: x-a", "users: 'x-{node}'", false),
    ] {
        let lines = told(&spec(old), &spec(new));
        let is_blind = |line: &String| line.starts_with('+') && line.contains("blind approval");
        assert_eq!(lines.iter().any(is_blind), is_told, "{old}: {lines:?}");
    }
}

#[test]
fn an_edit_that_unbinds_a_credential_is_told() {
    const POOL: &str = "'pool-*': {join: true, bootstrap: {groups: shared}}";
    const BY_HOST: &str = "a: {bootstrap: {groups: 'node:{host}'}}";
    const OWN: &str = "a: {bootstrap: {users: token}}";
    for (old, new, unbound) in [
        (BY_HOST, "b: {}", Some("node:{host}")),
        (BY_HOST, "a: {bootstrap: {groups: 'node:{node}'}}", None),
        (BY_HOST, "a: {bootstrap: {groups: ['node:{host}', 'node:w4']}}", Some("node:w4")),
        (BY_HOST, "a: {bootstrap: {groups: ['node:{host}', 'node:w{host}']}}", Some("node:w{host}")),
        (BY_HOST, "a: {bootstrap: {groups: ['node:{host}', 'other:{host}']}}", None),
        (OWN, "b: {}", Some("token")),
        (OWN, &format!("{OWN}, b: {{bootstrap: {{users: token}}}}"), Some("token")),
        (OWN, &format!("{OWN}, b: {{}}"), None),
    ] {
        let [old, new] = [old, new].map(|nodes| full(&format!("nodes: {{{POOL}, {nodes}}}")));
        let told = told(&old, &new);
        let line = told.iter().find(|line| line.starts_with('+') && line.contains("no longer bound"));
        assert_eq!(line.map(|line| line.split(' ').nth(5).unwrap()), unbound, "{told:?}");
    }
    // With no other credential, its holder gains nothing.
    let [old, new] = [OWN, "c: {}"].map(|a| full(&format!("nodes: {{{a}, b: {{bootstrap: {{users: u}}}}}}")));
    assert!(!told(&old, &new).concat().contains("no longer bound"));
}

#[test]
fn what_many_entries_inherit_is_told_once_and_a_whole_names_ban_as_one_node() {
    let told = |old: &str, new: &str| {
        let changes = policy_core::tools::diff(&crate::full(old), &crate::full(new));
        Vec::from_iter(
            changes.iter().filter(|change| change.allows()).map(|change| change.message().to_owned()),
        )
    };
    let with_users =
        |users: &str| format!("nodes: {{a: {{}}, b: {{}}}}\nclient: {{bootstrap: {{users: [{users}]}}}}");
    assert_eq!(told(&with_users("u"), &with_users("u, v")).len(), 1);
    let banning = |bans: &str| format!("nodes: {{a: {{}}}}\nbanned: [{bans}]");
    assert_eq!(
        told(&banning("a, label"), &banning("label")),
        ["certificates, renewals and writes to the API server for node a"]
    );
}
