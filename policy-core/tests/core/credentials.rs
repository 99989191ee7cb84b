//! Credentials that fit one node, and an entry's own windows.

use policy_core::admission::Guard;
use policy_core::tools::inspect;
use policy_core::{Policy, Ready};
use proptest::prelude::*;
use serde_json::{Value, json};
use testkit::{BOOTSTRAPPER, Csr, Forge};

use crate::admission::admit;
use crate::{cluster, codes, full, judge, now, problems};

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
            .contains("has join: false;")
    );
}

#[test]
fn a_bound_credential_joins_no_pool_by_a_shared_one() {
    const DEFAULT: &str = "system:bootstrappers:kubeadm:default-node-token";
    let policy = full(&format!(
        "nodes:
  w4: {{}}
  db: {{bootstrap: {{users: db-token}}}}
  twin-1: &twin {{bootstrap: {{users: twins}}}}
  twin-2: *twin
  openshift: {{bootstrap: {{users: '{BOOTSTRAPPER}'}}}}
  listed: {{bootstrap: {{groups: 'system:bootstrappers:rack'}}}}
  'pool-*': {{join: true, bootstrap: {{groups: '{DEFAULT}'}}}}
client: {{bootstrap: {{groups: 'system:bootstrappers:{{host}}', users: ['sa:{{node}}', '{{host}}@{{node}}']}}}}"
    ));
    for (user, group, node, expected) in [
        ("token", "system:bootstrappers:w4", "w4", ""),
        ("token", "system:bootstrappers:w4", "pool-1", "wrong-requester"),
        ("token", "system:bootstrappers:has-no-entry", "pool-1", "wrong-requester"),
        ("token", "system:bootstrappers:pool-1", "pool-1", ""),
        ("sa:w4", "other", "pool-1", "wrong-requester"),
        ("w4@w4.lab", "other", "pool-1", "wrong-requester"),
        ("sa:pool-1", "system:bootstrappers:w4", "w4", "wrong-requester"),
        ("db-token", "other", "db", ""),
        ("db-token", "other", "pool-1", "wrong-requester"),
        // None of these is bound.
        ("twins", "other", "pool-1", ""),
        (BOOTSTRAPPER, "other", "pool-1", ""),
        ("token", "system:bootstrappers:rack", "pool-1", ""),
        ("token", "system:bootstrappers:nodes", "pool-1", ""),
        ("token", "system:bootstrappers:csr-approver", "pool-1", ""),
        ("token", "system:bootstrappers:no:name", "pool-1", ""),
        ("token", "system:bootstrappers:no.host", "pool-1", ""),
    ] {
        let csr = Csr { groups: vec![DEFAULT, group], ..Csr::bootstrap(node).by(user) };
        assert_eq!(codes(&judge(&policy, &csr, &cluster(&[]))), expected, "{user} {group} {node}");
        assert_eq!(passes(&policy, &csr), expected.is_empty(), "{user} {group} {node}");
    }
}

#[test]
fn an_entrys_credential_enables_that_entry_alone() {
    let policy = full("nodes: {a: {bootstrap: {users: u}}, b: {}}");
    assert!(policy.needs_nodes() && inspect::binds_credentials(&policy) && policy.signers().count() == 2);
    assert!(!inspect::binds_credentials(&full("nodes: {a: {}}\nclient: {bootstrap: {users: u}}")));
    assert!(inspect::binds_credentials(&full("nodes: {a: {}}\nclient: {bootstrap: {users: '{node}'}}")));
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
        (
            "db: {bootstrap: {groups: 'n:w-1'}}, 'w-*': {joinUntil: 2027-01-16T00:00:00Z}",
            "groups: 'n:{host}'",
            "shared-credential nodes.db.bootstrap.groups",
        ),
        (
            "db: {bootstrap: {groups: 'n:w-1'}}, w-1.lab: {}",
            "groups: 'n:{host}'",
            "shared-credential nodes.db.bootstrap.groups",
        ),
        (
            "a: {}, x-a: {bootstrap: {users: '{node}'}}",
            "users: 'x-{node}'",
            "shared-credential client.bootstrap.users",
        ),
        ("w-1: {bootstrap: {groups: 'n:w-1'}}, 'w-*': {join: true}", "groups: 'n:{host}'", ""),
        ("db: {bootstrap: {users: 'n:w-1'}}, 'w-*': {join: true}", "groups: 'n:{host}'", ""),
        ("db: {bootstrap: {groups: 'n:w-1'}}, 'w-*': {}", "groups: 'n:{host}'", ""),
        ("'w-*': {join: true}", "groups: ['n:{host}', 'n:{node}']", ""),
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
        let findings = problems(
            &full(&format!("nodes: {{{nodes}}}\nclient: {{bootstrap: {{{cluster}}}}}").replace("LONG", LONG)),
            &now(),
        );
        let found: Vec<_> = findings.iter().map(|f| format!("{} {}", f.code, f.path)).collect();
        assert_eq!(found.join(", "), expected, "{nodes}");
    }
    assert!(
        policy_core::tools::lint(&full("nodes: {a: {joinUntil: 2027-01-01T00:00:00Z}}"), &now())[0]
            .remedy
            .contains("join: false")
    );
}

#[test]
fn lint_finds_each_machine_that_ignore_covers() {
    let wicd = "system:serviceaccounts:openshift-windows-machine-config-operator";
    for (joiners, ignore, is_found) in [
        ("", &*format!("users: {}", testkit::WICD_ACCOUNT), true),
        ("", &format!("groups: {wicd}"), true),
        ("", "users: system:multus:a", true),
        ("", "groups: system:ovn-nodes", true),
        ("users: 'system:serviceaccount:join:{node}'", "groups: system:serviceaccounts:join", true),
        ("users: 'system:serviceaccount:j-{host}:sa'", "groups: system:serviceaccounts:j-a", true),
        ("groups: system:serviceaccounts:join", "users: system:serviceaccount:join:a", true),
        ("groups: system:bootstrappers", "users: system:bootstrap:abcdef", true),
        ("groups: system:bootstrappers", "groups: system:bootstrappers:other", true),
        ("groups: system:bootstrappers:ours", "groups: system:bootstrappers:other", false),
        ("users: 'system:serviceaccount:join:{node}'", "groups: system:serviceaccounts:db", false),
        ("groups: system:serviceaccounts:join", "users: system:serviceaccount:db:operator", false),
    ] {
        let findings = problems(
            &full(&format!("nodes: {{a: {{}}}}\nclient: {{bootstrap: {{{joiners}}}}}\nignore: {{{ignore}}}")),
            &now(),
        );
        assert_eq!(
            Vec::from_iter(findings.iter().map(|f| f.code)),
            Vec::from_iter(is_found.then_some("ignored-machine")),
            "{ignore}"
        );
    }
}

const CREDENTIAL: &str = "a?(\\{node\\}|\\{host\\}|[ab])(a|\\.a)?";

proptest! {
    #![proptest_config(crate::seeded())]

    /// With `join: true` everywhere, a clean lint says that every credential is bound.
    #[test]
    fn where_lint_is_silent_no_credential_fits_two_nodes(
        entries in prop::collection::btree_map("([ab]|[ab]?\\*)(\\.[ab])?", prop::option::of(CREDENTIAL), 1..4),
        clusters in prop::collection::vec(CREDENTIAL, 0..3),
    ) {
        let entry = |(key, own): (&String, &Option<String>)| (key.clone(), json!({"join": true, "bootstrap": {"users": own}}));
        let nodes: Value = entries.iter().map(entry).collect();
        let policy = full(&format!("nodes: {nodes}\nclient: {}", json!({"bootstrap": {"users": clusters}})));
        if !problems(&policy, &now()).iter().any(|finding| matches!(finding.code, "shared-credential" | "open-join")) {
            let mut holders = std::collections::BTreeMap::new();
            let hosts = ["a", "b", "aa", "ab", "ba", "bb", "aab", "aba", "aaa"];
            for (host, domain) in hosts.iter().flat_map(|host| ["", ".a", ".b"].map(|domain| (host, domain))) {
                let node = format!("{host}{domain}");
                let Some(key) = inspect::entry(&policy, &node) else { continue };
                for name in entries[key].as_ref().map_or(&clusters[..], std::slice::from_ref) {
                    let first = holders.entry(name.replace("{node}", &node).replace("{host}", host)).or_insert(node.clone());
                    prop_assert_eq!(&*first, &node, "{}", name);
                }
            }
        }
    }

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
