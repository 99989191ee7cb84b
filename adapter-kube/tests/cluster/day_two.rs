//! The commands of docs/day-two.md, through one node's life.

use testbed::{ControlPlane, documented_block, finish};
use testkit::Csr;

use crate::{BIN, NAME, install, joining, ready_controller, set_spec};

#[test]
fn a_node_is_added_replaced_renamed_renumbered_and_retired() {
    let plane = ControlPlane::start();
    install(&plane, &joining("{m1: {}}"));
    let controller = ready_controller(&plane);
    let steps = |marker| {
        finish(plane.documented(BIN, &[("day-two.md", marker)]).env("IMAGE", "example/image"), "")
            .success()
            .stdout
    };
    let edit = |entry: &str| {
        let reloads = controller.lines(&["spec reloaded"]).len();
        plane.write("spec.yaml", &joining(&format!("{{m1: {{}}, {entry}}}")));
        let told = steps("installed.yaml");
        steps("csr-approver manifests");
        let installed = plane.api.get(&format!("/api/v1/namespaces/csr-approver/configmaps/{NAME}"));
        set_spec(&plane, installed["data"]["spec.yaml"].as_str().unwrap());
        controller.logs_times(reloads + 1, &["spec reloaded"]);
        told
    };

    assert!(edit("w1: {ips: 10.0.0.1}").contains("allows     nodes.w1: node w1"));
    plane.api.submit(&Csr::bootstrap("w1").named("added"));
    plane.api.certificate("added");
    plane.api.add_node("w1", "Unknown", &[]);

    std::thread::sleep(std::time::Duration::from_secs(1));
    plane.kubectl("delete node w1", "").success();
    plane.api.submit(&Csr::bootstrap("w1").named("replaced"));
    plane.api.certificate("replaced");

    plane.api.submit(&Csr::serving("w2", &["10.0.0.1"]).by("system:node:w1").named("renamed"));
    controller.logs(&["renamed", "wrong-subject"]);

    plane.api.submit(&Csr::serving("w1", &["10.0.0.2"]).named("renumbered"));
    assert!(edit("w1: {ips: [10.0.0.1, 10.0.0.2], join: false}").contains("the addresses 10.0.0.2"));
    plane.api.certificate("renumbered");

    assert!(edit("").contains("nothing is newly allowed"));
    plane.api.submit(&Csr::serving("w1", &["10.0.0.2"]).named("retired"));
    controller.logs(&["retired", "unknown-node"]);
}

#[test]
fn an_edit_is_installed_with_helm() {
    let plane = ControlPlane::start();
    plane.write("spec.yaml", "m1: {names: before}");
    plane.helm("install", "--create-namespace --set image.repository=example/image").success();
    plane.write("spec.yaml", "m1: {names: after}");
    // The check's Job needs a pod.
    let chart = concat!("--no-hooks ", env!("CARGO_MANIFEST_DIR"), "/");
    let upgrade = documented_block("day-two.md", "helm upgrade").replace("adapter-kube/", chart);
    finish(&mut plane.script(BIN, &upgrade), "").success();
    let installed = plane.api.get(&format!("/api/v1/namespaces/csr-approver/configmaps/{NAME}"));
    assert_eq!(installed["data"]["spec.yaml"], "m1: {names: after}");
}
