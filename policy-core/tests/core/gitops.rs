//! A spec inside the chart's values, a HelmRelease or an Application.

use policy_core::tools::inspect;
use policy_core::{Policy, tools};

use crate::policy;

const RELEASE: &str = "kind: HelmRelease\nspec:\n";
const APPLICATION: &str = "kind: Application\nspec:\n";
const CONFIG_MAP: &str = "kind: ConfigMap\nmetadata: {name: ours}\ndata:\n";
const FROM_BESIDE: &str =
    "{kind: ConfigMap, name: ours, valuesKey: spec.yaml, targetPath: spec, literal: true}";

fn error(file: &str) -> String {
    Policy::from_yaml(file).unwrap_err().to_string()
}

#[test]
fn each_holder_gives_the_same_spec_and_counts_lines_from_its_own_top() {
    for holder in [
        "image: {repository: r}\nspec: |\n  SPEC\n".to_owned(),
        format!("{RELEASE}  values:\n    spec: |\n      SPEC\n"),
        "<<: {labels: {spec: v1}}\nspec: |\n  SPEC\n".to_owned(),
        format!(
            "{RELEASE}  values: {{another: chart}}\n---\n{RELEASE}  valuesFrom: [{{name: a-spec}}]\n  values:\n    spec: |\n      SPEC\n"
        ),
        format!("{RELEASE}  valuesFrom: [{FROM_BESIDE}]\n---\n{CONFIG_MAP}  spec.yaml: |\n    SPEC\n"),
        format!(
            "{CONFIG_MAP}  spec.yaml: 'openapi: 3'\n---\n{}  spec.yaml: |\n    SPEC\n",
            CONFIG_MAP.replace("ours", "openshift-csr-approver")
        ),
        format!(
            "{APPLICATION}  source:\n    helm:\n      values: 'spec: b'\n      valuesObject:\n        spec: |\n          SPEC\n"
        ),
        format!(
            "{APPLICATION}  sources:\n  - ref: git\n  - helm: {{values: 'note: node specific'}}\n  - helm:\n      values: |\n        a: b\n        spec: |\n          SPEC\n"
        ),
    ] {
        let file = holder.replace("SPEC", "a: {ips: 10.0.0.1}");
        for typed in [
            file.clone(),
            file.trim_end().into(),
            format!("\u{feff}# note\r\n{}", file.replace('\n', "\r\n")),
        ] {
            assert_eq!(Policy::from_yaml_with_text(&typed).unwrap().1.unwrap(), "a: {ips: 10.0.0.1}\n");
            assert_eq!(tools::diff(&policy(&typed), &policy("a: {ips: 10.0.0.1}")), []);
        }
        let line = holder.lines().count();
        assert!(
            error(&holder.replace("SPEC", "a: {ips: x}")).starts_with(&format!("line {line}: a.ips")),
            "{holder}"
        );
    }
}

#[test]
fn what_is_not_the_spec_in_force_is_refused_with_the_way_forward() {
    for (file, expected) in [
        (format!("{RELEASE}  values: {{spec: {{a: {{}}}}}}"), "write `spec: |`"),
        (format!("{APPLICATION}  source: {{helm: {{values: 'spec: {{a: {{}}}}'}}}}"), "write `spec: |`"),
        ("image: {repository: r}\nspec: {w1: {names: w1}}".into(), "write `spec: |`"),
        ("replicas: 2\nspec: {apiVersion: csr-approver/v1}".into(), "write `spec: |`"),
        ("image: {repository: r}".into(), "it is not a spec: it grants nothing (image.repository: "),
        ("spec: 'a:'\n!!binary c3BlYw==: 'b:'".into(), "hidden by !!binary"),
        ("%TAG !e! tag:yaml.org,2002:bi\n---\nspec: !e!nary YTo=".into(), "hidden by !!binary"),
        ("a: {ips: '${ADDRESS}'}".into(), "as `flux envsubst` does"),
        ("a: {ips: [${ADDRESS}]}".into(), "as `flux envsubst` does"),
    ] {
        assert!(error(&file).contains(expected), "{file}: {}", error(&file));
    }
}

#[test]
fn a_second_spec_or_a_way_to_override_the_first_is_named_beside_the_way_to_render() {
    let release = |rest: &str| format!("{RELEASE}  values: {{spec: 'a:'}}\n{rest}");
    let helm = |rest: &str| format!("{APPLICATION}  source: {{helm: {{{rest}}}}}");
    let config_map = format!("{CONFIG_MAP}  spec.yaml: 'b:'\n");
    let beside = |reference: &str| format!("{config_map}---\n{RELEASE}  valuesFrom: [{reference}]");
    let twice = "a value `spec`, a value `spec`";
    for (file, expected) in [
        (release(&format!("---\n{config_map}")), "the ConfigMap ours, a value `spec`"),
        (release(&format!("---\n{RELEASE}  valuesFrom: [{{name: values}}]")), "valuesFrom"),
        (release(&format!("---\n{RELEASE}  values: {{spec: 'b:'}}")), twice),
        (release("  valuesFrom: [{targetPath: spec}]"), "valuesFrom"),
        (release("  valuesFrom: [{targetPath: 'a=b,s\\pec'}]"), "valuesFrom"),
        (release("  postRenderers: [{kustomize: {}}]"), "postRenderers"),
        (release("  values: {spec: 'b:'}"), twice),
        (release("  <<: {values: {spec: 'b:'}}"), twice),
        (release("---\nkind: Kustomization\nmetadata: {name: apps}"), "the Kustomization apps"),
        (format!("{RELEASE}  values: {{spec: 'a: # ${{MORE}}'}}"), "flux envsubst"),
        (format!("{RELEASE}  values: {{approver: {{spec: 'a:'}}}}"), "a value `spec` under approver"),
        (format!("{RELEASE}  values: {{}}"), "a HelmRelease or Application with the value `spec`"),
        (beside(&FROM_BESIDE.replace("ours", "other")), "the ConfigMap ours, valuesFrom"),
        (
            beside(&format!("{FROM_BESIDE}, {{kind: ConfigMap, name: tuning}}")),
            "the ConfigMap ours, valuesFrom",
        ),
        (
            beside(FROM_BESIDE).replace("{name: ours}", "{name: ours, namespace: a}")
                + "\nmetadata: {namespace: b}",
            "the ConfigMap ours, valuesFrom",
        ),
        ("charts: [{spec: 'a:'}]".into(), "a value `spec` under charts"),
        (beside(&FROM_BESIDE.replace("true", "false")), "the ConfigMap ours, valuesFrom"),
        (
            format!("{config_map}---\n{}", config_map.replace("ours", "api")),
            "the ConfigMap ours, the ConfigMap api",
        ),
        (helm("values: 'spec: a', fileParameters: [{name: spec}]"), "fileParameters"),
        (helm("values: 'spec: a', parameters: [{name: a, value: '{a},spec=b,c={d}'}]"), "parameters"),
        (helm("values: \"spec: a\\n---\\nspec: b\""), twice),
        (helm("values: 'spec: a', valuesObject: {replicas: 2}"), "none is a ConfigMap"),
        (helm("values: 'replicas: 2'"), "no value `spec`"),
        (helm("valueFiles: [values.yaml]"), "valueFiles"),
        (
            release(&format!("---\n{}", helm("values: 'replicas: 2', valueFiles: [values.yaml]"))),
            "valueFiles",
        ),
        ("spec: 'a:'\n<<: {spec: 'b:'}".into(), twice),
        ("spec: 'a:'\n---\nspec: 'b:'".into(), twice),
        ("spec: 'a:'\n---\nspec:".into(), "a value `spec`, a value `spec` that is not text"),
        ("w1: {names: w1}\nspec: 'b:'".into(), "the entry w1 beside it"),
        ("csr-approver: {names: a, spec: 'a:'}".into(), "a value `spec` under csr-approver"),
        ("spec: 'a:'\n<<: {alias: {spec: 'b:'}}".into(), "a value `spec` under alias"),
        ("kind: ApplicationSet\nspec: {template: {}}".into(), "the ApplicationSet"),
        ("kind: Kustomization\nhelmCharts: [{valuesInline: {spec: 'a:'}}]".into(), "the Kustomization"),
        ("releases: [{values: [values.yaml]}]".into(), "a helmfile"),
    ] {
        let error = error(&file);
        assert!(error.contains(expected) && error.contains("helm template"), "{file}: {error}");
    }
}

#[test]
fn a_plain_spec_may_have_a_node_called_spec() {
    for file in ["spec: {names: spec}", "spec: {}", "spec:", "spec: {IPs: 10.0.0.1, labels: {a: b}}"] {
        assert_eq!(inspect::entry(&policy(file), "spec"), Some("spec"), "{file}");
    }
}
