//! Whenever we read a spec from a values file, it is the one that Helm installs.

use std::process::Command;

use policy_core::Policy;
use testbed::finish;

use crate::{Dir, ROOT, of_kind, parse};

/// Ways to give a spec. `@` stands for a node's name, which is another in each.
const SPECS: [&str; 14] = [
    "spec: |\n  @: {names: [@], ips: [::1]}\n",
    "spec: |+\n  @: {names: @} # <no value>\n\n",
    "spec: >-\n  @:\n   names: @\n",
    "'spec': '@: {names: ''@''}'\n",
    "\"s\\x70ec\": \"@: {names: @} # \\u00e9\\t\\\\\"\n",
    "? spec\n: '@: {names: @}'\n",
    "podAnnotations: {a: &@ '@: {names: @}'}\nspec: *@\n",
    "<<: {spec: '@: {names: @}'}\n",
    "<<: [{replicas: 2}, {<<: {spec: '@: {names: @}'}}]\n",
    "!!binary c3BlYw==: '@: {names: @}'\n",
    "!!str spec: !!str '@: {names: @}'\n",
    "spec: !!binary YToge25hbWVzOiBhfQ==\n",
    "spec: {@: {names: @}}\n",
    "spec:\n",
];
const BETWEEN: [&str; 6] = ["", "# spec: |\n", "\n", "---\n", "labels: {spec: v1}\n", "<<: {replicas: 3}\n"];

fn values(random: &mut fastrand::Rng) -> String {
    let mut file = String::new();
    for number in 0..random.choice([1, 1, 2]).unwrap() {
        file += random.choice(BETWEEN).unwrap();
        file += &random.choice(SPECS).unwrap().replace('@', &format!("n{number}"));
    }
    file += random.choice(BETWEEN).unwrap();
    match random.u8(..4) {
        0 => file.replace('\n', "\r\n"),
        1 => format!("\u{feff}{file}"),
        2 => file.trim_end().into(),
        _ => file,
    }
}

fn helm(dir: &Dir, args: &str) -> testbed::Outcome {
    finish(Command::new("helm").args(args.split(' ')).current_dir(dir.0.path()), "")
}

fn spec_in(file: &str) -> Option<String> {
    Policy::from_yaml_with_text(file).ok().map(|(_, text)| text.unwrap_or(file.into()))
}

#[test]
fn on_seeded_values_files() {
    let (mut random, mut compared) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..200 {
        let file = values(&mut random);
        let Some(ours) = spec_in(&file) else { continue };
        let dir = Dir::with(&[("values.yaml", &file)]);
        let args =
            format!("template it {ROOT}/adapter-kube/deploy/chart -f values.yaml --set image.repository=r");
        let helm = helm(&dir, &args);
        // What Helm refuses installs nothing.
        if helm.code == Some(0) {
            assert_eq!(of_kind(&parse(&helm.stdout), "ConfigMap")["data"]["spec.yaml"], ours, "{file:?}");
            assert_eq!(spec_in(&helm.stdout), Some(ours), "{file:?}");
            compared += 1;
        }
    }
    assert!(compared > 60, "{compared}");
}

#[test]
fn an_umbrella_chart_is_refused_until_it_is_rendered() {
    let values =
        |more| format!("approver:\n  image: {{repository: r}}\n  spec: |\n    a: {{names: a}}\n    {more}\n");
    let dependency = format!(
        "{{name: csr-approver, alias: approver, version: '*', repository: 'file://{ROOT}/adapter-kube/deploy/chart'}}"
    );
    let chart = format!("apiVersion: v2\nname: all\nversion: 1.0.0\ndependencies: [{dependency}]");
    let dir = Dir::with(&[("Chart.yaml", &chart)]);
    helm(&dir, "dependency build --skip-refresh").success();
    for (name, more) in [("old", ""), ("new", "evil: {names: kubernetes.default}")] {
        dir.write("values.yaml", values(more).as_bytes());
        dir.write(name, helm(&dir, "template it .").success().stdout.as_bytes());
    }
    dir.run("diff values.yaml values.yaml", "")
        .exits(2)
        .logs("a value `spec` under approver")
        .logs("helm template");
    assert!(dir.run("diff old new", "").exits(1).stdout.contains("kubernetes.default"));
}

#[test]
fn diff_judges_the_rendered_chart_as_it_does_the_values() {
    let dir = Dir::with(&[]);
    let render = |name: &str, values: &str| {
        let values = format!("spec: 'a: {{ips: 10.0.0.1}}'\n{values}\nimage: {{repository: i, tag: {name}}}");
        dir.write(name, values.as_bytes());
        let mut helm = std::process::Command::new("helm");
        helm.args(["template", "it", &format!("{}/adapter-kube/deploy/chart", crate::ROOT), "-f", "-"]);
        dir.write(
            &format!("{name}-rendered"),
            testbed::finish(&mut helm, &values).success().stdout.as_bytes(),
        );
    };
    render("old", "");
    for (values, code) in [
        (
            "labels: {team: platform}\nresources: {limits: {memory: 1Gi}}\nreplicas: 2\npodAnnotations: {a: b}",
            0,
        ),
        ("podDisruptionBudget: {enabled: true}\npriorityClassName: low\nimagePullSecrets: [{name: pull}]", 0),
        ("gate: {enabled: false}", 1),
        ("extraArgs: [--dry-run]", 1),
        ("webhook: {alsoExempt: [robot]}", 1),
        ("rbac: {agents: true}", 1),
    ] {
        render("new", values);
        dir.run("diff old new", "").exits(code);
        dir.run("diff old-rendered new-rendered", "").exits(code);
    }
}
