//! `.ci/release`, against a registry on loopback. `.ci/run` runs this.

use std::process::Command;

use testbed::{ControlPlane, Process, finish};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[test]
fn what_is_published_installs_with_no_image_given() {
    let registry =
        Process::start(Command::new("crane").args(["registry", "serve", "--address", "127.0.0.1:0"]));
    let port = registry.logs(&["serving on port"]).rsplit(' ').next().unwrap().to_owned();
    let repository = format!("127.0.0.1:{port}/csr-approver");
    let image = format!("{repository}:{VERSION}");
    let files = tempfile::tempdir().unwrap();
    let release = |step: &str| {
        let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.ci/release"));
        // With what cargo sets for a test, it would build some dependencies again.
        for (name, _) in std::env::vars()
            .filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
        {
            script.env_remove(name);
        }
        finish(script.args([step, &repository]).arg(files.path()), "").success().stdout
    };
    release("build");
    let published = release("publish");

    let plane = ControlPlane::start();
    plane.write("spec.yaml", "m1: {names: m1}");
    let sh = |script: &str| {
        let mut bash = plane.command("bash", "-euo pipefail -c");
        finish(bash.arg(script).env("FILES", files.path()).env("IMAGE", &image), "").success().stdout
    };
    assert_eq!(sh("crane digest $IMAGE").lines().next(), published.lines().last());
    // The command, the image, the chart, the npm package and the OPA module.
    assert_eq!(sh("cd $FILES; sha256sum --check SHA256SUMS").lines().count(), 5);
    assert!(sh("tar tf $FILES/csr-approver-npm-*.tgz").contains("package/core_bg.wasm"));

    sh(&format!(
        "helm install csr-approver oci://{repository}/charts/csr-approver --version {VERSION} --plain-http \
            -n csr-approver --create-namespace --set-file spec=spec.yaml"
    ));
    assert_eq!(sh("kubectl -n csr-approver get deployment -o jsonpath={..image}"), image);
    let pulled = sh("crane export $IMAGE - | tar x csr-approver; ./csr-approver --version");
    assert_eq!(pulled, format!("csr-approver {VERSION}\n"));

    let printed = "tar xf $FILES/csr-approver-linux-*.tar.gz; ./csr-approver manifests --spec spec.yaml";
    assert_eq!(
        sh(&format!("{printed} | kubectl apply --dry-run=client -f - -o jsonpath={{..image}}")),
        image
    );
}
