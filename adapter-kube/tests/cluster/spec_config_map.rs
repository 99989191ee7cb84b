//! `run --spec-configmap`, with the installed role and nothing more.

use serde_json::json;
use testbed::{ControlPlane, Process, eventually};

use crate::{BIN, NAME, PLAIN, bad, good, install, manifests, run};

const FLAGS: &str = "--spec-configmap csr-approver --kubeconfig account/kubeconfig";

fn start(plane: &ControlPlane) -> Process {
    Process::start(&mut plane.command(BIN, &format!("run --watch {FLAGS} --metrics-listen 127.0.0.1:0")))
}

#[test]
fn a_pass_reads_that_config_map_and_no_other() {
    let plane = ControlPlane::start();
    install(&plane, PLAIN);
    plane.api.submit(&good("good"));
    run(&plane, "run --spec-configmap default").exits(1).logs("there is no such ConfigMap");
    run(&plane, "run --spec-configmap csr-approver/kube-root-ca.crt")
        .exits(1)
        .logs("it has no key spec.yaml");
    run(&plane, "run --spec-configmap csr-approver/other --kubeconfig account/kubeconfig")
        .exits(1)
        .logs("missing permission: list configmaps");
    run(&plane, "run --spec-configmap csr-approver/a,b").exits(2).logs("a name is");
    assert_eq!(plane.api.state("good"), "Pending");
    run(&plane, &format!("run {FLAGS}")).success();
    assert_eq!(plane.api.state("good"), "Approved");
}

#[test]
fn the_controller_waits_for_the_api_server_and_keeps_the_last_good_spec() {
    let plane = ControlPlane::start();
    install(&plane, PLAIN);
    plane.stop("kube-apiserver");
    let controller = start(&plane);
    controller.logs(&["waiting for the spec"]);
    controller.readiness_becomes(503);
    assert_eq!(testbed::plain_get(&controller.address(), "/healthz").0, 200);
    assert_eq!(controller.metric("spec_stale"), Some(1.0));
    plane.resume("kube-apiserver");
    controller.wait_until_ready();

    let path = format!("/api/v1/namespaces/csr-approver/configmaps/{NAME}");
    let edit = |spec: &str| plane.api.ok("PATCH", &path, &json!({"data": {"spec.yaml": spec}}));
    let stale_becomes = |stale: f64| {
        eventually("spec_stale", || (controller.metric("spec_stale") == Some(stale)).then_some(()));
    };
    let still_approves = |name: &str| {
        stale_becomes(1.0);
        plane.api.submit(&good(name));
        plane.api.certificate(name);
        plane.apply(&manifests(&plane, PLAIN, ""));
        stale_becomes(0.0);
    };
    edit("m1: {ips: [10.0.0.300]}");
    still_approves("while-broken");
    plane.api.delete(&path);
    still_approves("while-deleted");
    // The read for that approval would count for five seconds more, but not for another spec.
    edit(&format!("{PLAIN}\n# edited"));
    controller.logs_times(3, &["spec reloaded"]);
    plane.kubectl(&format!("delete rolebinding {NAME} -n csr-approver"), "").success();
    stale_becomes(1.0);
    plane.api.submit(&good("while-forbidden"));
    controller.logs(&["not ready", "the spec cannot be confirmed", "missing permission: get configmaps"]);
    assert_eq!(plane.api.state("while-forbidden"), "Pending");
    plane.apply(&manifests(&plane, PLAIN, ""));
    plane.api.certificate("while-forbidden");
    stale_becomes(0.0);
    assert_eq!(controller.metric("spec_errors_total"), Some(3.0));

    plane.api.submit(&bad("renumbered"));
    controller.logs(&["renumbered", "ip-not-allowed"]);
    edit("m1: {names: m1, ips: 10.9.9.9}");
    plane.api.certificate("renumbered");
}
