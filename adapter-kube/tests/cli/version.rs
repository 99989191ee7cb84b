//! Every part of a release has the version in Cargo.toml. If this fails, run `.ci/version`.

use crate::{Dir, parse, read};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[test]
fn the_command_the_chart_the_package_and_the_changelog_have_one_version() {
    assert_eq!(Dir::with(&[]).run("--version", "").success().stdout, format!("csr-approver {VERSION}\n"));
    for (file, pointer) in [
        ("adapter-kube/deploy/chart/Chart.yaml", "/version"),
        ("adapter-kube/deploy/chart/Chart.yaml", "/appVersion"),
        ("adapter-wasm/js/package.json", "/version"),
        ("adapter-wasm/opa/metadata.yaml", "/annotations/io.kubewarden.policy.version"),
    ] {
        assert_eq!(parse(&read(file))[0].pointer(pointer).unwrap(), VERSION, "{file}");
    }
    assert_eq!(read("docs/changelog.md").lines().find_map(|line| line.strip_prefix("## ")), Some(VERSION));
    assert!(read("docs/install.md").contains(&format!("IMAGE=registry.example/csr-approver:{VERSION}\n")));
}
