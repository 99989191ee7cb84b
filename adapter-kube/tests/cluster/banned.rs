//! A stolen machine, on a cluster with Kubernetes' own approver and kubeadm's binding for renewals.

use testbed::{CSRS, ControlPlane, eventually, finish};
use testkit::{Csr, Key};

use crate::doctor::doctor;
use crate::webhook::guard;
use crate::{BIN, install, ready_controller};

const BINDING: &str = "kubeadm:node-autoapprove-certificate-rotation";
const SPEC: &str = "apiVersion: csr-approver/v1\nnodes: {stolen: {}, neighbour: {}}\nclient: {renew: true}\n";

fn kubeadm() -> ControlPlane {
    let plane = ControlPlane::start_with(&[("CP_BUILTIN_APPROVER", "1")]);
    let role = "system:certificates.k8s.io:certificatesigningrequests:selfnodeclient";
    plane
        .kubectl(
            &format!("create clusterrolebinding {BINDING} --clusterrole {role} --group system:nodes"),
            "",
        )
        .success();
    plane
}

/// The neighbour asks last, so by the time of its certificate the other request has had its turn.
fn both_renew(plane: &ControlPlane, suffix: &str) {
    ["stolen", "neighbour"]
        .into_iter()
        .for_each(|node| plane.api.submit(&Csr::renewal(node).named(format!("{node}-{suffix}"))));
    plane.api.certificate(&format!("neighbour-{suffix}"));
}

#[test]
fn each_webhook_configuration_stops_its_renewal_while_the_webhook_is_up() {
    for flags in ["", "--webhook-fail-closed"] {
        let plane = kubeadm();
        let webhook = guard(&plane, &format!("{SPEC}banned: [stolen]"), flags);
        both_renew(&plane, "guarded");
        webhook.logs(&["approval refused", "certificate-controller", "stolen-guarded", "node-banned"]);
        assert_eq!(plane.api.state("stolen-guarded"), "Pending", "{flags}");

        // Rotation never depends on the webhook, and so the ban leaks while that is down.
        drop(webhook);
        both_renew(&plane, "unguarded");
        plane.api.certificate("stolen-unguarded");
    }
}

#[test]
fn the_manuals_steps_shut_it_out_with_no_webhook() {
    let plane = kubeadm();
    install(&plane, SPEC);
    plane.api.add_node("stolen", "True", &[]);
    both_renew(&plane, "before");
    let thief = plane.client(Some(&(plane.api.certificate("stolen-before") + &Key::shared().private_pem())));
    let finding = format!("selfnodeclient-binding clusterrolebinding/{BINDING}");
    let (findings, report) = doctor(&plane, "");
    assert!(!findings.contains(&finding) && report.contains(BINDING), "{report}");

    let step = |marker| {
        let mut steps = plane.documented(BIN, &[("compromised-node.md", marker)]);
        finish(steps.env("NODE", "stolen").env("IMAGE", "example/image"), "").success();
    };
    let banned = format!("{SPEC}banned: [stolen]");
    plane.write("spec.yaml", &banned);
    step("manifests");
    assert!(doctor(&plane, "").0.contains(&finding));
    assert!(doctor(&plane, "--node stolen").1.contains("next step: delete its Node"));
    step("delete clusterrolebinding");
    step("delete node");
    assert!(!doctor(&plane, "").0.contains(&finding));

    install(&plane, &banned);
    let controller = ready_controller(&plane);
    both_renew(&plane, "after");
    controller.logs(&["left pending", "stolen-after", "node-banned"]);
    assert_eq!(plane.api.state("stolen-after"), "Pending");

    // Its certificate still works, until the manual's admission policy is in place.
    let register = || {
        thief
            .call(
                "POST",
                "/api/v1/nodes?dryRun=All",
                testkit::node("stolen", "True", &[]).to_string().as_bytes(),
            )
            .0
    };
    assert_eq!(register(), 201);
    step("ValidatingAdmissionPolicy");
    eventually("the policy to apply", || (register() == 422).then_some(()));
    assert_eq!(thief.call("POST", CSRS, &Csr::renewal("stolen").json()).0, 422);
    plane.api.submit(&Csr::renewal("neighbour").named("unharmed"));

    step("create clusterrolebinding");
    assert!(doctor(&plane, "").0.contains(&finding));
}
