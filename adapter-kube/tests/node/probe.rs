//! `doctor --probe` against a real kubelet. It runs in the guest, where alone the Node's address exists.

use serde_json::Value;
use testbed::{ControlPlane, Guest};

use crate::{slowly, write_spec};

pub fn report(plane: &ControlPlane, guest: &Guest) -> Value {
    let installed = plane.read("spec.yaml");
    write_spec(plane, Guest::ADDRESS, "1h");
    guest.write("/spec.yaml", &plane.read("spec.yaml"));
    plane.write("spec.yaml", &installed);
    let report =
        guest.sh("csr-approver doctor --probe --spec /spec.yaml --kubeconfig /admin.conf -o json; true");
    serde_json::from_str(&report).unwrap()
}

/// The messages of the findings about the kubelet, and the notes.
fn probe(plane: &ControlPlane, guest: &Guest) -> (String, String) {
    let report = report(plane, guest);
    let findings = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|found| found["path"] == "node/worker-1 kubelet");
    (
        findings.map(|found| format!("{} {}", found["code"], found["message"])).collect(),
        report["notes"].to_string(),
    )
}

/// The kubelet's serving CSR is pending.
pub fn it_sees_no_certificate_and_a_self_signed_one(plane: &ControlPlane, guest: &Guest) {
    guest.install_the_command();
    assert!(probe(plane, guest).0.contains("has no serving certificate yet"));
    let restart_with = |value: &str, expected: &str| {
        guest.sh(&format!("sed -i 's/^serverTLSBootstrap:.*/serverTLSBootstrap: {value}/' /var/lib/kubelet/config.yaml; restart-kubelet"));
        slowly(expected, || probe(plane, guest).0.contains(expected).then_some(()));
    };
    restart_with("false", "kubelet-self-signed");
    restart_with("true", "has no serving certificate yet");
}

pub fn it_sees_the_expiry_as_the_kubelets_own_metrics_do(plane: &ControlPlane, guest: &Guest) {
    let (findings, notes) = probe(plane, guest);
    assert!(
        findings.is_empty() && notes.contains("worker-1: the certificate that it serves expires in"),
        "{findings} {notes}"
    );
    let metrics = plane.kubectl("get --raw /api/v1/nodes/worker-1/proxy/metrics", "").success().stdout;
    for side in ["client", "server"] {
        assert!(metrics.contains(&format!("\nkubelet_certificate_manager_{side}_ttl_seconds ")));
    }
}

/// Runs the manual's check in the guest, which alone can reach the node's address.
#[track_caller]
pub fn finds(guest: &Guest, text: &str) {
    let check = testbed::documented_block("getting-started.md", "doctor --probe");
    let mut last = String::new();
    crate::slowly(text, || {
        let report = crate::on_the_node(guest, &check);
        if report != last {
            eprintln!("{report}");
            last = report;
        }
        last.contains(text).then_some(())
    });
}
