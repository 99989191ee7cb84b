//! `diff` of all that a file says beside its spec.

use policy_core::tools::{File, HARMLESS_VALUES};
use serde_json::{Value, json};

const SPEC: &str = "a: {ips: 10.0.0.1}";

/// Each change's path, with `-` before one that withdraws.
fn changes(old: &str, new: &str) -> Vec<String> {
    let found = File::read(old).unwrap().diff(&File::read(new).unwrap());
    found
        .iter()
        .map(|change| format!("{}{}", if change.allows() { "" } else { "-" }, change.path()))
        .collect()
}

/// The same values in each kind of file.
fn holders(values: &str) -> [String; 5] {
    let values = format!("{{spec: '{SPEC}', {values}}}");
    let application = |rest: String| format!("kind: Application\nmetadata: {{name: it}}\nspec: {rest}");
    [
        values.clone(),
        format!("\u{feff}# ours\r\n<<: {values}\r\n"),
        format!("kind: HelmRelease\nmetadata: {{name: it}}\nspec: {{values: {values}}}"),
        application(format!("{{source: {{helm: {{valuesObject: {values}}}}}}}")),
        application(format!("{{sources: [{{ref: git}}, {{helm: {{values: {}}}}}]}}", json!(values))),
    ]
}

#[test]
fn a_value_allows_more_unless_it_is_known_not_to() {
    for (old, new, expected) in [
        ("", "gate: {enabled: false}", "gate.enabled"),
        ("gate: {enabled: yes}", "gate: {enabled: Off}", "gate.enabled"),
        ("gate: {enabled: true}", "gate: {enabled: true, enabled: false}", "gate.enabled"),
        ("gate: {enabled: False}", "gate: {enabled: }", "-gate.enabled"),
        ("", "gate: {enabled: true}, webhook: {enabled: false, extraArgs: []}, rbac: {}", ""),
        ("webhook: {enabled: true}", "", "webhook.enabled"),
        ("webhook: {enabled: true}", "webhook: {enabled: true, failClosed: false}", "webhook.failClosed"),
        ("", "extraArgs: [--dry-run]", "extraArgs"),
        ("webhook: {alsoExempt: [a]}", "webhook: {alsoExempt: [b]}", "webhook.alsoExempt"),
        ("webhook: {alsoExempt: [a, b]}", "webhook: {alsoExempt: [b]}", ""),
        ("webhook: {exempt: []}", "", "webhook.exempt"),
        ("", "rbac: {agents: true}", "rbac.agents"),
        ("image: {repository: a, tag: '1'}", "image: {repository: b, tag: '2'}", "image.repository"),
        ("", "replicas: 0", "replicas"),
        ("replicas: 0", "replicas: 3, resources: {limits: {cpu: 1}}, labels: {a.b/c: d}", ""),
        (
            "",
            "labels: {rbac.authorization.k8s.io/aggregate-to-edit: 'true'}",
            "labels.rbac.authorization.k8s.io/aggregate-to-edit",
        ),
        ("", "labelsOfTomorrow: 1", "labelsOfTomorrow"),
    ] {
        for (old, new) in holders(old).iter().zip(holders(new)) {
            assert_eq!(changes(old, &new).join(" "), expected, "{old}\n{new}");
        }
    }
}

/// A new value fails this, until somebody has put it on one side.
#[test]
fn each_of_the_charts_values_is_harmless_or_is_known_to_matter() {
    fn walk(schema: &Value, path: &str, found: &mut Vec<String>) {
        match schema["properties"].as_object() {
            Some(keys) if !HARMLESS_VALUES.contains(&path) => {
                keys.iter().for_each(|(key, schema)| {
                    walk(schema, format!("{path}.{key}").trim_start_matches('.'), found)
                });
            }
            _ => found.push(path.into()),
        }
    }
    let schema = concat!(env!("CARGO_MANIFEST_DIR"), "/../adapter-kube/deploy/chart/values.schema.json");
    let mut all = Vec::new();
    walk(&serde_json::from_str(&std::fs::read_to_string(schema).unwrap()).unwrap(), "", &mut all);
    all.sort();
    let (harmless, matter): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|path| HARMLESS_VALUES.contains(&&**path));
    assert_eq!(harmless.len(), HARMLESS_VALUES.len());
    let expected = "affinity annotations apiServer.host apiServer.port dnsPolicy enabled env extraArgs gate.enabled global hostNetwork
        image.repository nodeSelector podSecurityContext rbac.agents rbac.clientCertificates securityContext spec tolerations
        webhook.alsoExempt webhook.caBundle webhook.enabled webhook.exempt webhook.extraArgs webhook.failClosed webhook.issuer";
    assert_eq!(matter, Vec::from_iter(expected.split_whitespace()));
}

#[test]
fn an_object_allows_more_unless_the_change_is_known_not_to() {
    let config_map = format!(
        "kind: ConfigMap\nmetadata: {{name: openshift-csr-approver, namespace: ours}}\ndata: {{spec.yaml: '{SPEC}'}}\n"
    );
    let old = format!(
        "{config_map}---
kind: Deployment
metadata: {{name: it, labels: {{v: one}}}}
spec: {{replicas: 1, template: {{spec: {{containers: [{{image: 'r:5000/it:1', args: [run], resources: {{}}}}]}}}}}}
---
{{kind: ClusterRole, metadata: {{name: it}}, rules: [{{verbs: [get]}}]}}
---
{{kind: ValidatingAdmissionPolicyBinding, metadata: {{name: bans}}}}
---
{{kind: HelmRelease, metadata: {{name: other}}, spec: {{values: {{labels: theirs}}}}}}
---
{{kind: Secret, metadata: {{name: it}}, stringData: {{args: hunter1}}}}"
    );
    let container = "Deployment/it spec.template.spec.containers.0";
    for (from, to, expected) in [
        ("it:1", "it:2@sha256:00", String::new()),
        ("v: one", "v: two", String::new()),
        ("resources: {}", "resources: {limits: {cpu: 1}}", String::new()),
        ("replicas: 1", "replicas: 2", String::new()),
        ("hunter1}}", "hunter1}}\n---\nkind: ServiceMonitor", String::new()),
        ("r:5000/it:1", "r:5001/it", format!("{container}.image")),
        ("[run]", "[run, --dry-run]", format!("{container}.args")),
        ("replicas: 1", "replicas: 0", "Deployment/it spec.replicas".into()),
        ("[get]", "['*']", "ClusterRole/it rules".into()),
        ("namespace: ours", "namespace: other", "ConfigMap/openshift-csr-approver metadata.namespace".into()),
        (
            "{kind: ValidatingAdmissionPolicyBinding, metadata: {name: bans}}",
            "",
            "ValidatingAdmissionPolicyBinding/bans".into(),
        ),
        ("theirs", "new", "HelmRelease/other spec.values.labels".into()),
        ("hunter1", "hunter2", "Secret/it stringData.args".into()),
    ] {
        let new = old.replace(from, to);
        assert_eq!(changes(&old, &new).join(" "), expected, "{to}");
        assert!(
            !json!(File::read(&old).unwrap().diff(&File::read(&new).unwrap())).to_string().contains("hunter")
        );
    }
    for (old, new) in [(&*old, SPEC), (SPEC, &config_map), (&config_map, SPEC)] {
        assert_eq!(changes(old, new), [""; 0]);
    }
    assert_eq!((changes(&old, &config_map).len(), changes(SPEC, &old).len()), (5, 6));
}

#[test]
fn values_that_come_to_stand_around_a_bare_spec_are_reviewed() {
    for new in holders("gate: {enabled: false}") {
        assert!(changes(SPEC, &new).contains(&"gate.enabled".into()), "{new}");
    }
}

#[test]
fn an_applications_own_fields_are_reviewed_even_an_empty_one() {
    let file = |rest: &str| {
        format!(
            "kind: Application\nmetadata: {{name: it}}\nspec: {{source: {{helm: {{valuesObject: {{spec: '{SPEC}'}}}}, {rest}}}}}"
        )
    };
    assert_eq!(changes(&file("path: a"), &file("path: b")), ["Application/it spec.source.path"]);
    assert_eq!(changes(&file(""), &file("plugin: {}")), ["Application/it spec.source.plugin"]);
}

#[test]
fn an_edit_of_a_config_maps_spec_is_told_once() {
    let file = |spec: &str| format!("kind: ConfigMap\nmetadata: {{name: it}}\ndata: {{spec.yaml: '{spec}'}}");
    assert_eq!(changes(&file(SPEC), &file("a: {}")), ["-a.ips"]);
}

#[test]
fn what_is_allowed_comes_first_and_only_a_public_value_is_quoted() {
    let old = File::read(&format!("spec: '{SPEC}'")).unwrap();
    let new = File::read("{spec: 'a: {}', env: [hunter2], replicas: 0}").unwrap();
    assert_eq!(
        Vec::from_iter(old.diff(&new).iter().map(|change| change.message())),
        [
            "possibly more: it changes, and is not known to be harmless",
            "possibly more: it changes from unset to 0",
            "the addresses 10.0.0.1"
        ]
    );
}

#[test]
fn values_from_elsewhere_are_refused() {
    let values = format!("{{spec: '{SPEC}'}}");
    for file in [
        format!("kind: HelmRelease\nspec: {{values: {values}, valuesFrom: [{{kind: Secret, name: more}}]}}"),
        format!(
            "kind: HelmRelease\nspec: {{values: {values}, chart: {{spec: {{valuesFiles: [more.yaml]}}}}}}"
        ),
        format!(
            "kind: Application\nspec: {{source: {{helm: {{valuesObject: {values}, valueFiles: [more.yaml]}}}}}}"
        ),
    ] {
        assert!(File::read(&file).err().unwrap().to_string().contains("helm template"), "{file}");
    }
}

#[test]
fn removing_client_speaks_of_the_gate() {
    let spec = |client: &str| {
        File::read(&format!("apiVersion: csr-approver/v1\nnodes: {{a: {{}}}}\n{client}")).unwrap()
    };
    let found = spec("client: {bootstrap: {groups: 'system:bootstrappers:node:{host}'}}").diff(&spec(""));
    assert!(found.iter().any(|change| change.allows() && change.message().contains("the gate refuses")));
    assert!(
        found
            .iter()
            .all(|change| !change.message().replace("if you run the webhook", "").contains("webhook"))
    );
}
