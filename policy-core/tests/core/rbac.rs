//! What a ClusterRoleBinding lets its subjects do about certificates.

use policy_core::tools::rbac::{Binding, Rule, Subject};

const CERTIFICATES: &str = "certificates.k8s.io";

/// Takes one rule's verb, group, resource and names.
fn with_rule<T>(rule: [&str; 4], ask: impl Fn(&Binding) -> T) -> T {
    let [verbs, api_groups, resources, resource_names] =
        &rule.map(|list| list.split_whitespace().map(String::from).collect::<Vec<_>>());
    let subjects = [
        ("admins", None),
        ("system:bootstrappers", None),
        ("system:nodes", None),
        ("bot", Some("ci")),
        ("certificate-controller", Some("kube-system")),
    ];
    ask(&Binding {
        rules: vec![Rule { verbs, api_groups, resources, resource_names }],
        subjects: subjects.map(|(name, namespace)| Subject { name, namespace }).into(),
    })
}

#[test]
fn a_rule_approves_joins_if_it_covers_their_signer_and_is_not_only_wildcards() {
    for (rule, approves) in [
        (["approve", CERTIFICATES, "signers", "kubernetes.io/kube-apiserver-client-kubelet"], true),
        (["*", "*", "*", "kubernetes.io/*"], true),
        (["approve", "*", "*", ""], true),
        (["*", "*", "*", ""], false),
        (["approve", CERTIFICATES, "signers", "kubernetes.io/kubelet-serving"], false),
        (["sign", CERTIFICATES, "signers", ""], false),
    ] {
        let everybody = ["admins", "system:bootstrappers", "system:nodes", "system:serviceaccount:ci:bot"];
        let expected = if approves { &everybody[..] } else { &[] };
        assert_eq!(with_rule(rule, |binding| binding.approvers_of_joins()), expected, "{rule:?}");
    }
}

#[test]
fn a_subresource_counts_for_everybody_and_a_wildcard_only_for_machines() {
    for (rule, joiners, renewers) in [
        (["create", CERTIFICATES, "certificatesigningrequests/nodeclient", ""], 5, 0),
        (["*", "*", "*/selfnodeclient", ""], 0, 5),
        (["*", "*", "*", ""], 2, 2),
        (["create", CERTIFICATES, "certificatesigningrequests", ""], 0, 0),
        (["get", CERTIFICATES, "*", ""], 0, 0),
        (["create", "apps", "*", ""], 0, 0),
    ] {
        let found = with_rule(rule, |binding| {
            (binding.may_join_as_anybody().len(), binding.may_renew().len(), binding.renews_nodes())
        });
        assert_eq!(found, (joiners, renewers, renewers > 0), "{rule:?}");
    }
}
