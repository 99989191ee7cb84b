//! What is missing, empty or unreadable is named, with the setting that pointed at it.

use serde_json::json;
use testbed::finish;

use crate::Dir;

const SPEC: (&str, &str) = ("spec.yaml", "m1: {}");

#[test]
fn the_drop_in_names_its_files() {
    // Nothing is sent in any of these.
    let run = |files: &[_]| {
        Dir::with(files)
            .run("--api-endpoint https://127.0.0.1:1 --config-file spec.yaml --service-account .", "")
            .exits(1)
    };
    run(&[]).logs("--config-file spec.yaml: cannot read it");
    run(&[("spec.yaml", "\n")]).logs("--config-file spec.yaml: it is empty");
    run(&[SPEC]).logs("--service-account ./token: cannot read it");
    run(&[SPEC, ("token", "")]).logs("--service-account ./token: it is empty");
    run(&[SPEC, ("token", "t\n")]).logs("--service-account ./ca.crt: cannot read it");
    run(&[SPEC, ("token", "t"), ("ca.crt", "text")])
        .logs("--service-account ./ca.crt: it holds no PEM certificate");
}

#[test]
fn a_kubeconfig_names_its_files() {
    let dir = Dir::with(&[SPEC, ("empty", ""), ("broken", "users: [{user: {token: not-to-be-echoed")]);
    dir.run("run --spec spec.yaml", "").exits(1).logs("give --kubeconfig, set KUBECONFIG, or run in a pod");
    dir.run("run --spec spec.yaml --kubeconfig absent", "")
        .exits(1)
        .logs("--kubeconfig absent: cannot read it");
    dir.run("doctor --spec spec.yaml --kubeconfig empty", "")
        .exits(2)
        .logs("--kubeconfig empty: it is empty");
    finish(dir.command("run --spec spec.yaml").env("KUBECONFIG", "absent"), "")
        .exits(1)
        .logs("KUBECONFIG absent");
    let broken = dir.run("run --spec spec.yaml --kubeconfig broken", "").exits(1).logs("--kubeconfig broken");
    assert!(!broken.stderr.contains("not-to-be-echoed"));

    for (section, key, expected) in [
        ("cluster", "certificate-authority", "empty: it is empty"),
        ("user", "tokenFile", "empty: it is empty"),
        ("user", "client-certificate", "empty: it is empty"),
    ] {
        let mut parts = json!({"cluster": {"server": "https://127.0.0.1:1"}, "user": {}});
        parts[section][key] = "empty".into();
        let kubeconfig = json!({
            "current-context": "it",
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "clusters": [{"name": "it", "cluster": parts["cluster"]}],
            "users": [{"name": "it", "user": parts["user"]}],
        });
        dir.write("config", kubeconfig.to_string().as_bytes());
        dir.run("run --spec spec.yaml --kubeconfig config", "")
            .exits(1)
            .logs(&format!("--kubeconfig config: {key} "))
            .logs(expected);
    }
    dir.run("run --spec spec.yaml --kubeconfig config --context other", "")
        .exits(1)
        .logs("it has no context other");
}

#[test]
fn the_webhook_names_its_files() {
    let dir = Dir::with(&[SPEC, ("text", "text")]);
    let run = |cert| {
        dir.run(
            &format!("webhook --spec spec.yaml --listen 127.0.0.1:0 --tls-cert {cert} --tls-key text"),
            "",
        )
    };
    run("absent").exits(1).logs("--tls-cert absent: cannot read it");
    run("text").exits(1).logs("--tls-key text");
}

#[test]
fn only_the_log_format_may_come_before_a_subcommand() {
    let dir = Dir::with(&[SPEC]);
    dir.run("--log-format json lint --spec absent", "").exits(2).logs(r#""level":"ERROR""#);
    dir.run("--config-file other lint --spec spec.yaml", "").exits(2).logs("take no subcommand");
}
