//! `lint`, `import`, `completions` and the help.

use crate::{Dir, json};

#[test]
fn lint_exits_by_what_it_finds() {
    let lint = |spec, format| Dir::with(&[]).run(&format!("lint --spec - -o {format}"), spec);
    assert_eq!(lint("a: {names: a}", "text").success().stdout, "no findings\n");
    assert_eq!(lint("a: {names: a}", "json").success().stdout, "[]\n");
    lint("a: {names: a}\nb: {}", "text").success().logs("note: no-address: a: it has no ips (and 1 more");
    assert_eq!(lint("a: {ips: 10.0.0.0/24}", "text").success().stderr, "");
    lint("w-*: {ips: 10.0.0.0/24}", "text")
        .success()
        .logs("note: pooled-addresses: w-*.ips: each of its nodes");
    let finding = &json(&lint("a: {names: a, ip: 10.0.0.1}", "json").exits(1))[0];
    assert_eq!(
        [&finding["code"], &finding["path"], &finding["remedy"]],
        ["unknown-key", "a.ip", "did you mean ips?"]
    );
    lint("a: {ip: x, ips: 10.96.0.1}", "text --ignore unknown-key").exits(1);
    lint("a: {ip: x, ips: 10.96.0.1}", "text --ignore unknown-key --ignore api-server-address").success();
    assert_eq!(
        lint("a: {ips: x}", "text").exits(2).stderr,
        "error: --spec -: line 1: a.ips: x is not an IP address or CIDR\n"
    );
}

#[test]
fn every_command_has_an_example_and_is_completed() {
    let dir = Dir::with(&[]);
    let script = dir.run("completions bash", "").success().stdout;
    for command in [
        "",
        "run",
        "check",
        "lint",
        "diff",
        "import",
        "manifests",
        "doctor",
        "token",
        "certificates",
        "webhook",
        "completions",
    ] {
        let help = dir.run(&format!("{command} --help"), "").success().stdout;
        assert!(
            help.split_once("Example:").unwrap().1.contains(&format!("csr-approver {command}")),
            "{help}"
        );
        assert!(script.contains(command));
    }
}

#[test]
fn diff_exits_by_whether_anything_is_newly_allowed() {
    let dir = Dir::with(&[("old", "a: {ips: 10.0.0.1}"), ("new", "a: {ips: [10.0.0.1, 10.0.0.2]}")]);
    let allowed = json(&dir.run("diff old new -o json", "").exits(1));
    assert_eq!(
        allowed,
        [serde_json::json!({"change": "allows", "path": "a.ips", "message": "the addresses 10.0.0.2"})]
    );
    assert_eq!(
        dir.run("diff new old", "").success().stdout,
        "withdraws  a.ips: the addresses 10.0.0.2\nnothing is newly allowed\n"
    );
    dir.run("diff old -", "a: [").exits(2).logs("NEW -: line");
}

#[test]
fn every_command_warns_of_a_machine_under_ignore() {
    let spec = "apiVersion: csr-approver/v1\nnodes: {a: {}}\nignore: {groups: ['system:ovn-nodes']}";
    let dir = Dir::with(&[("spec.yaml", spec), ("none.json", "[]")]);
    for args in [
        "check --spec spec.yaml none.json",
        "diff spec.yaml spec.yaml",
        "manifests --spec spec.yaml --image i",
    ] {
        dir.run(args, "").success().logs("ignore.groups: system:ovn-nodes holds every node's agent");
    }
}
