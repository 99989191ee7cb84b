//! The commands of docs/migrating.md. No pod runs here, so the tests run what the Deployment would.

use std::process::Command;

use serde_json::{Value, json};
use testbed::{ControlPlane, Outcome, Process, documented_block, finish};
use testkit::Csr;

use crate::{BIN, NAME, PLAIN, bad, good, joining, manifests, start_the_pod};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// Hooks and `--wait` need pods. The tests of .ci/node have those.
fn step(plane: &ControlPlane, marker: &str) -> Outcome {
    let script = documented_block("migrating.md", marker)
        .replace("adapter-kube/", &format!("{ROOT}/adapter-kube/"))
        .replace("--wait", "--no-hooks");
    let mut bash = plane.command("bash", "-euo pipefail -c");
    bash.arg(format!("csr-approver() {{ {BIN} \"$@\"; }}\n{script}"))
        .env("REPOSITORY", "example/image")
        .env("TAG", "1");
    finish(&mut bash, "").success()
}

fn deployment(plane: &ControlPlane) -> Value {
    plane.api.get(&format!("/apis/apps/v1/namespaces/csr-approver/deployments/{NAME}"))
}

#[test]
fn somebody_approves_at_every_step_of_a_takeover() {
    let plane = ControlPlane::kubeadm();
    plane.api.add_node("m1", "True", &["m1", "10.0.0.1"]);
    let is_approved = |csr: Csr| {
        plane.api.submit(&csr);
        plane.api.certificate(&csr.name);
    };
    let script = "while sleep 0.3; do kubectl get csr -o name | xargs -r kubectl certificate approve; done";
    let old = Process::start(plane.command("bash", "-c").arg(script));

    step(&plane, "import --platform");
    step(&plane, "extraArgs={--dry-run}");
    let dry_run = start_the_pod(&plane);
    is_approved(good("during-the-dry-run"));
    is_approved(bad("blind"));
    dry_run.logs(&["blind", "somebody else approved this against the spec"]);
    assert!(dry_run.lines(&["INFO approved"]).is_empty());
    assert!(testbed::plain_get(&dry_run.address(), "/metrics").1.contains(r#"dry_run="true""#));
    let compared = step(&plane, "csr-approver doctor").stdout;
    assert!(
        compared.contains("is a dry run") && compared.contains("approved-against-spec csr/blind"),
        "{compared}"
    );

    step(&plane, "extraArgs=[]");
    is_approved(good("before-the-new-pod"));
    let ours = start_the_pod(&plane);
    is_approved(good("beside-each-other"));
    drop((old, dry_run));
    is_approved(good("afterwards"));
    ours.logs(&["approved", "afterwards"]);

    // Kubernetes deletes the old approver's mistake after an hour.
    plane.api.delete(&testbed::Api::csr_path("blind"));
    crate::clients::set_api_server(&plane, &["--kubelet-certificate-authority=/etc/kubernetes/pki/ca.crt"]);
    let report = step(&plane, "csr-approver doctor").stdout;
    assert!(report.ends_with("no findings\n") && report.lines().count() <= 6, "{report}");
}

#[test]
fn helm_adopts_rolls_back_and_leaves_a_cluster_in_which_nodes_join_and_renew() {
    let plane = ControlPlane::start();
    plane.write("spec.yaml", PLAIN);
    plane.apply(&manifests(&plane, PLAIN, ""));
    let uid = deployment(&plane)["metadata"]["uid"].take();
    step(&plane, "--take-ownership");
    assert_eq!(deployment(&plane)["metadata"]["uid"], uid);

    let installed = || {
        plane.kubectl(&format!("get configmap/{NAME} clusterrole/{NAME} -n csr-approver -o jsonpath={{..data}}{{..rules}}"), "").stdout
    };
    let before = installed();
    plane.write("spec.yaml", &joining("{m1: {}}"));
    plane.helm("upgrade", "--reuse-values --no-hooks").success();
    assert_ne!(installed(), before);
    step(&plane, "helm rollback");
    assert_eq!(installed(), before);

    step(&plane, "bind()");
    step(&plane, "helm uninstall");
    assert_eq!(installed(), "");
    let groups = vec!["system:bootstrappers:kubeadm:default-node-token", "system:authenticated"];
    plane.api.submit_all(&[
        Csr { groups, ..Csr::bootstrap("new").by("system:bootstrap:abcdef").named("joins") },
        Csr::renewal("m1").named("renews"),
    ]);
    plane.api.certificate("joins");
    plane.api.certificate("renews");
}

#[test]
fn the_first_chart_upgrades_with_its_old_values_and_loses_no_permission() {
    upgrade_from("38b87b3");
}

#[test]
fn the_last_releases_chart_upgrades_with_its_old_values_and_loses_no_permission() {
    upgrade_from("26357ee");
}

fn upgrade_from(commit: &str) {
    let plane = ControlPlane::start();
    let unpack =
        format!("git archive {commit}:adapter-kube/deploy chart | tar -x -C {}", plane.path("").display());
    finish(Command::new("bash").args(["-eo", "pipefail", "-c", &unpack]).current_dir(ROOT), "").success();
    let values = json!({
        "spec": testkit::odd::SPEC, "image": {"repository": "example/image", "tag": 20270105}, "labels": {"app.kubernetes.io/instance": "mine"},
        "webhook": {"enabled": true, "issuer": "openshift", "failClosed": true, "alsoExempt": ["robot"]},
    });
    plane.write("values.json", &values.to_string());
    plane.write("spec.yaml", testkit::odd::SPEC);
    finish(
        &mut plane.command(
            "helm",
            "install csr-approver ./chart -n csr-approver --create-namespace -f values.json",
        ),
        "",
    )
    .success();
    let rules =
        || plane.api.get(&format!("/apis/rbac.authorization.k8s.io/v1/clusterroles/{NAME}"))["rules"].take();
    let before = rules();
    plane.helm("upgrade", "--reuse-values").exits(1).logs("set rbac.agents to true or false");
    assert_eq!(rules(), before);
    for how in ["--reuse-values", "--reset-then-reuse-values", "-f values.json"] {
        let notes =
            plane.helm("upgrade", &format!("{how} --no-hooks --set rbac.agents=true")).success().stdout;
        assert!(notes.contains("kubelet client certificates   yes"), "{notes}");
        let after = rules();
        assert_eq!(
            before.as_array().unwrap().iter().find(|rule| !after.as_array().unwrap().contains(rule)),
            None
        );
        let template = &deployment(&plane)["spec"]["template"];
        assert_eq!(template["spec"]["containers"][0]["image"], "example/image:20270105");
        assert_eq!(template["spec"]["securityContext"]["runAsNonRoot"], true);
        assert_eq!(template["metadata"]["labels"]["app.kubernetes.io/instance"], "mine");
    }
}
