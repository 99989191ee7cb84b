//! Part 2 of docs/kubeadm.md, by its own commands.

use testbed::{Api, ControlPlane, Guest, blocks};

use crate::{for_node, joining, probe};

const KUBEADM: &str = include_str!("../../../docs/kubeadm.md");

/// worker-1 becomes worker-2. Its pod runs on meanwhile, as one on another node would.
pub fn a_renamed_machine_joins_only_with_its_own_token(plane: &ControlPlane, guest: &Guest) {
    let entry = blocks(KUBEADM, "yaml").next().unwrap().replace("10.42.1.2", Guest::ADDRESS);
    let spec = plane.read("spec.yaml");
    plane.write(
        "spec.yaml",
        &format!(
            "apiVersion: csr-approver/v1\nnodes:\n  worker-3: {{}}\n  {entry}client:{}",
            spec.split_once("client:").unwrap().1
        ),
    );
    for_node(plane, ("day-two.md", "csr-approver manifests"), "");

    let token_of = |node| joining::with_the_token_of(node, plane);
    let refused = joining::cannot_join_as("worker-2", plane, guest, &token_of("worker-3"));
    joining::joins_as("worker-2", plane, guest, &token_of("worker-2"));
    plane.write("spec.yaml", &plane.read("spec.yaml").replace("  worker-3: {}\n", ""));
    for_node(plane, ("day-two.md", "csr-approver manifests"), "");
    // This control plane does not collect a deleted Node's pods.
    plane.kubectl("delete node worker-1", "").success();
    plane.kubectl("delete pods --all -n csr-approver --force", "").success();
    probe::finds(guest, "csr-pending");
    plane.api.delete(&Api::csr_path(&refused));
    probe::finds(guest, "no findings");
    let report = for_node(plane, ("kubeadm.md", "doctor --node"), "worker-2");
    assert!(report.contains("the gate is in force") && report.ends_with("no findings\n"), "{report}");
}
