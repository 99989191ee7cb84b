//! A spec inside the chart's values, a HelmRelease or an Application.

use policy_core::tools::inspect;
use policy_core::{Policy, tools};

use crate::policy;

const RELEASE: &str = "kind: HelmRelease\nspec:\n";
const APPLICATION: &str = "kind: Application\nspec:\n";

fn error(file: &str) -> String {
    Policy::from_yaml(file).unwrap_err().to_string()
}

#[test]
fn each_holder_gives_the_same_spec_and_counts_lines_from_its_own_top() {
    for holder in [
        "image: {repository: r}\nspec: |\n  SPEC\n".to_owned(),
        format!("{RELEASE}  values:\n    spec: |\n      SPEC\n"),
        format!(
            "{RELEASE}  values: {{spec: {{another: chart}}}}\n---\n{RELEASE}  values:\n    spec: |\n      SPEC\n"
        ),
        format!(
            "{APPLICATION}  source:\n    helm:\n      values: 'spec: b'\n      valuesObject:\n        spec: |\n          SPEC\n"
        ),
        format!(
            "{APPLICATION}  sources:\n  - ref: git\n  - helm:\n      values: |\n        a: b\n        spec: |\n          SPEC\n"
        ),
    ] {
        let file = holder.replace("SPEC", "a: {ips: 10.0.0.1}");
        for typed in [file.clone(), format!("\u{feff}# note\r\n{}", file.replace('\n', "\r\n"))] {
            assert_eq!(tools::load(&typed).unwrap().1.unwrap(), "a: {ips: 10.0.0.1}\n");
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
        (
            format!("{RELEASE}  values: {{spec: 'a:'}}\n  valuesFrom: [{{targetPath: spec}}]"),
            "from valuesFrom",
        ),
        (
            format!("{APPLICATION}  source: {{helm: {{fileParameters: [{{name: spec}}]}}}}"),
            "from fileParameters",
        ),
        (
            format!("{RELEASE}  values: {{spec: 'a:'}}\n---\n{RELEASE}  values: {{spec: 'b:'}}"),
            "several releases",
        ),
        (format!("{RELEASE}  values: {{spec: 'a:', spec: 'b:'}}"), "twice"),
        (format!("{RELEASE}  values: {{}}"), "a HelmRelease or Application with the value `spec`"),
    ] {
        assert!(error(&file).contains(expected), "{file}: {}", error(&file));
    }
}

#[test]
fn a_plain_spec_may_have_a_node_called_spec() {
    for file in ["spec: {names: spec}", "spec: {}", "spec:", "spec: {IPs: 10.0.0.1, labels: {a: b}}"] {
        assert_eq!(inspect::entry(&policy(file), "spec"), Some("spec"), "{file}");
    }
}
