//! What is for bash and git.

use std::process::Command;

use testbed::{blocks, documented_block, finish};

use crate::{Dir, read};

#[test]
fn the_pull_request_check_works_from_the_commit_that_adds_the_spec() {
    let dir = Dir::with(&[]);
    let sh = |script: &str| {
        let script = format!("csr-approver() {{ {} \"$@\"; }}\n{script}", env!("CARGO_BIN_EXE_csr-approver"));
        finish(
            Command::new("bash")
                .args(["-ec", &script])
                .env("FILE", "release.yaml")
                .env("BASE", "HEAD")
                .current_dir(dir.0.path()),
            "",
        )
    };
    let commit =
        "git add -A; git -c user.name=test -c user.email=test@example.com commit -q --allow-empty -m step";
    sh(&format!("git init -q; {commit}")).success();
    let check = |release: &str| {
        dir.write("release.yaml", release.as_bytes());
        let outcome = sh(&documented_block("gitops.md", "git show"));
        sh(commit).success();
        outcome
    };
    let release = blocks(&read("docs/gitops.md"), "yaml").next().unwrap();
    assert!(check(&release).success().stdout.contains("everything in this one is newly allowed"));
    assert!(
        check(&release.replace("10.42.1.1", "10.42.1.2"))
            .success()
            .stdout
            .contains("allows     worker-01.ips")
    );
    check(&release.replace("10.42.1.1", "127.0.0.1")).exits(1);
    check(&release.replace("spec: |", "spec:")).exits(2).logs("write `spec: |`");
    assert!(check(&release).success().stdout.contains("no usable spec"));
}

#[test]
fn bash_can_read_the_completions() {
    let script = Dir::with(&[]).run("completions bash", "").success().stdout;
    finish(Command::new("bash").arg("-n"), &script).success();
}
