//! Credentials that fit one node, and an entry's own windows.

use policy_core::{Guard, Policy, Ready};
use proptest::prelude::*;
use testkit::{BOOTSTRAPPER, Csr, Forge};

use crate::admission::admit;
use crate::{cluster, codes, full, judge, now};

const SPEC: &str = r#"
nodes:
  master: {join: false}
  db: {bootstrap: {users: "system:bootstrap:a1b2c3", rejoinUntil: 2027-01-16T00:00:00Z}}
  old: {bootstrap: {rejoinUntil: 2027-01-01T00:00:00Z}}
  shut: {bootstrap: {groups: []}}
  "w-*.lab": {join: true}
client: {bootstrap: {groups: ["node:{host}", "{Node}"], users: "sa:{node}", rejoinUntil: 2027-01-16T00:00:00Z}}"#;

fn member(node: &str, group: &'static str) -> Csr {
    Csr { groups: vec![group], ..Csr::bootstrap(node).by("token") }
}

#[test]
fn a_credential_fits_the_node_that_it_names() {
    let by = |node, user| Csr::bootstrap(node).by(user);
    let silent = [
        ("master", Ready::Unknown),
        ("db", Ready::Unknown),
        ("old", Ready::Unknown),
        ("shut", Ready::Unknown),
    ];
    for (csr, absent, rejoining, with_rejoin) in [
        (member("w-1.lab", "node:w-1"), "", "", ""),
        (member("w-2.lab", "node:w-1"), "wrong-requester", "wrong-requester", "wrong-requester"),
        (member("w-2.lab", "node:{host}"), "wrong-requester", "wrong-requester", "wrong-requester"),
        (member("w-2.lab", "{Node}"), "", "", ""),
        (by("w-1.lab", "sa:w-1.lab"), "", "", ""),
        (by("w-1.lab", "node:w-1"), "wrong-requester", "wrong-requester", "wrong-requester"),
        (by("master", "sa:master"), "join-closed", "", ""),
        (by("db", "system:bootstrap:a1b2c3"), "", "", ""),
        (member("db", "node:db"), "wrong-requester", "wrong-requester", "wrong-requester"),
        (by("old", "sa:old"), "", "node-exists", ""),
        (by("shut", "sa:shut"), "not-enabled", "not-enabled", "wrong-requester"),
        (by("shut", BOOTSTRAPPER), "not-enabled", "not-enabled", ""),
    ] {
        let found = [(full(SPEC), &[][..]), (full(SPEC), &silent), (full(SPEC).with_rejoin(), &silent)];
        assert_eq!(
            found.map(|(policy, nodes)| codes(&judge(&policy, &csr, &cluster(nodes)))),
            [absent, rejoining, with_rejoin],
            "{csr:?}"
        );
    }
    let verdict = judge(&full(SPEC), &member("w-2.lab", "node:w-1"), &cluster(&[]));
    assert!(verdict.reasons()[0].message().ends_with("sa:w-2.lab, {Node}, node:w-2"), "{verdict:?}");
    assert!(
        judge(&full(SPEC), &by("master", "sa:master"), &cluster(&[])).reasons()[0]
            .message()
            .ends_with("has join: false")
    );
}

#[test]
fn an_entrys_credential_enables_that_entry_alone() {
    let policy = full("nodes: {a: {bootstrap: {users: u}}, b: {}}");
    assert!(policy.needs_nodes() && policy.binds_credentials() && policy.signers().count() == 2);
    assert!(!full("nodes: {a: {}}\nclient: {bootstrap: {users: u}}").binds_credentials());
    assert!(full("nodes: {a: {}}\nclient: {bootstrap: {users: '{node}'}}").binds_credentials());
    let ask = |policy: &Policy, node| codes(&judge(policy, &Csr::bootstrap(node).by("u"), &cluster(&[])));
    assert_eq!(["a", "b"].map(|node| ask(&policy, node)), ["", "not-enabled"]);
    assert_eq!(ask(&full("nodes: {a: {}}\nclient: {bootstrap: {}}"), "a"), "wrong-requester");
    assert_eq!(["u", "other"].map(|user| passes(&policy, &Csr::bootstrap("b").by(user))), [false, true]);
}

fn passes(policy: &Policy, csr: &Csr) -> bool {
    admit(&Guard::default(), policy, &csr.approval_review("admin"), &cluster(&[])).allowed()
}

#[test]
fn whatever_fits_a_placeholder_is_a_machine() {
    let policy = full("nodes: {a: {bootstrap: {users: 'x:{host}-{node}:y'}}}");
    let admin = Csr::side_door("a").with_pem(Forge::new("admins", "admin", &[]).pem());
    for (user, is_a_machine) in
        [("x:A B-c:y", true), ("x:-:y", true), ("x:ab:y", false), ("x:a-b", false), ("a-b:y", false)]
    {
        assert_eq!(passes(&policy, &admin.clone().by(user)), !is_a_machine, "{user}");
    }
}

#[test]
fn lint_asks_for_a_window_only_where_a_credential_is_not_bound() {
    const LONG: &str = "2030-01-01T00:00:00Z";
    for (nodes, cluster, expected) in [
        ("'w-*': {join: true}, w-1: {}, m: {join: false}", "groups: 'n:{host}'", ""),
        ("'w-*.*': {joinUntil: LONG}", "users: 'n:{node}', rejoinUntil: LONG", ""),
        (
            "a: {joinUntil: LONG, bootstrap: {users: a, rejoinUntil: LONG}}, b: {join: true, bootstrap: {groups: a}}",
            "",
            "",
        ),
        ("a.x: {}, a.y: {join: false}, a.z: {bootstrap: {users: z}}", "groups: 'n:{host}'", ""),
        ("a: {join: true}", "groups: ['n:{host}', all]", "open-join nodes.a.join"),
        ("'w-*': {join: true, bootstrap: {users: u}}", "", "open-join nodes.w-*.join"),
        ("a: {join: true, bootstrap: {users: u}}, b: {bootstrap: {users: u}}", "", "open-join nodes.a.join"),
        ("a: {join: true, bootstrap: {users: u}}, b: {}", "users: u", "open-join nodes.a.join"),
        (
            "a: {joinUntil: LONG, bootstrap: {groups: system:bootstrappers:nodes}}",
            "",
            "window-too-long nodes.a.joinUntil",
        ),
        ("a: {bootstrap: {rejoinUntil: LONG}}", "users: u", "window-too-long nodes.a.bootstrap.rejoinUntil"),
        ("a: {bootstrap: {groups: system:nodes}}", "", "open-bootstrap nodes.a.bootstrap.groups"),
        (
            "a.x: {}, 'a*.y': {}, '*.z': {join: true}",
            "groups: 'n:{host}'",
            "shared-credential client.bootstrap.groups, open-join nodes.*.z.join",
        ),
        (
            "'w*.*': {bootstrap: {users: '{host}', rejoinUntil: 2027-01-16T00:00:00Z}}",
            "",
            "shared-credential nodes.w*.*.bootstrap.users",
        ),
    ] {
        let findings =
            full(&format!("nodes: {{{nodes}}}\nclient: {{bootstrap: {{{cluster}}}}}").replace("LONG", LONG))
                .lint(&now());
        let found: Vec<_> = findings.iter().map(|f| format!("{} {}", f.code(), f.path())).collect();
        assert_eq!(found.join(", "), expected, "{nodes}");
    }
    assert!(
        full("nodes: {a: {joinUntil: 2027-01-01T00:00:00Z}}").lint(&now())[0]
            .remedy()
            .contains("join: false")
    );
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_bound_credential_is_never_approved_for_another_node(
        own in "[ab]{1,2}(\\.[ab])?",
        asked in "[abA]{1,2}(\\.[ab])?\\.?|\\{node\\}",
        template in "(sa:)?\\{(node|host)\\}(-\\{host\\})?",
        silent in any::<bool>(),
    ) {
        let spec = format!("nodes: {{'*': &open {{join: true}}, '*.*': *open}}\nclient: {{bootstrap: {{users: '{template}'}}}}");
        let policy = full(&spec).with_rejoin();
        let host = |name: &str| name.split('.').next().unwrap().to_owned();
        let csr = Csr::bootstrap(&asked).by(&template.replace("{node}", &own).replace("{host}", &host(&own)));
        let facts = cluster(&[(if silent { &asked } else { "other" }, Ready::Unknown)]);
        // Where two names share a first label, `{host}` is not bound, and lint says so.
        let is_twin = !template.contains("{node}") && host(&asked) == host(&own) && !asked.ends_with('.');
        prop_assert_eq!(codes(&judge(&policy, &csr, &facts)).is_empty(), asked == own || is_twin);
        prop_assert!(asked == own || is_twin || !passes(&policy, &csr));
    }
}

#[test]
fn ignore_covers_other_software_but_no_machines_login() {
    let policy = full(
        "nodes: {a: {agents: ovn}}\nclient: {bootstrap: {users: u}}\nignore: {users: operator, groups: system:bootstrappers:managedcluster}",
    );
    let person = |group| Csr::side_door("a").with_pem(Forge::new(group, "somebody", &[]).pem());
    for (csr, expected, passed) in [
        (Csr::serving("a", &["db.svc"]), "ignored-requester", true),
        (person("clusters"), "ignored-requester", true),
        (person("system:ovn-nodes"), "other-signer", false),
        (Csr::side_door("a"), "wrong-signer", false),
        (Csr::side_door("a").with_pem("unreadable"), "malformed-request", false),
        (Csr::bootstrap("a"), "wrong-requester", false),
        (Csr::agent("ovn", "a"), "wrong-requester", false),
    ] {
        let token = Csr {
            groups: vec!["system:bootstrappers", "system:bootstrappers:managedcluster"],
            ..csr.clone().by("token")
        };
        assert_eq!(
            (codes(&judge(&policy, &token, &cluster(&[]))).as_str(), passes(&policy, &token)),
            (expected, passed)
        );
        assert_eq!(codes(&judge(&policy, &csr.by("operator"), &cluster(&[]))), expected);
    }
    let unlisted = judge(&policy, &Csr::serving("a", &["db.svc"]).by("other"), &now());
    assert!(unlisted.reasons()[0].message().contains("ignore.users"));
}

#[test]
fn what_nodes_hold_cannot_be_ignored() {
    for (ignore, expected) in [
        ("users: system:node:a", "is a node"),
        ("groups: system:nodes", "every node"),
        ("groups: system:authenticated", "everybody"),
        ("groups: system:serviceaccounts", "everybody"),
        (&format!("users: {BOOTSTRAPPER}"), "all machines share"),
        ("groups: system:bootstrappers", "all machines share"),
        ("users: own", "may bootstrap"),
        ("groups: node:w-1", "may bootstrap"),
    ] {
        let spec = format!(
            "apiVersion: csr-approver/v1\nignore: {{{ignore}}}\nnodes: {{a: {{bootstrap: {{users: own}}}}}}\nclient: {{bootstrap: {{groups: 'node:{{host}}'}}}}"
        );
        let error = Policy::from_yaml(&spec).unwrap_err().to_string();
        assert!(error.starts_with("line 2: ignore.") && error.contains(expected), "{error}");
    }
}
