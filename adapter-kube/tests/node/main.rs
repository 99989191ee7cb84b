//! A real kubelet, and our image as a pod on it. Run these with `.ci/node`.
#![allow(clippy::unwrap_used, clippy::indexing_slicing, reason = "helpers fail as their tests do")]

mod image;
mod joining;
mod life;

use std::process::Command;

use serde_json::Value;
use testbed::{Api, CSRS, ControlPlane, Guest, eventually, finish};

const BIN: &str = env!("CARGO_BIN_EXE_csr-approver");

/// Kubernetes' own approver is off. The signer backdates by five minutes, so a kubelet renews a
/// three-minute certificate after one or two.
fn control_plane(certificates_last: &str) -> ControlPlane {
    let signing = format!("--cluster-signing-duration={certificates_last}");
    let plane = ControlPlane::start_with(&[("CP_NODE", "1"), ("CP_CONTROLLER_ARGS", &signing)]);
    // As kubeadm has it: leave to ask for a certificate, and to wait for it.
    plane.kubectl("create clusterrolebinding tokens --clusterrole system:node-bootstrapper --group system:bootstrappers", "").success();
    plane
}

/// Runs the manual's steps that write a bootstrap kubeconfig, and gives that.
fn bootstrap_kubeconfig(plane: &ControlPlane, mut steps: Command) -> String {
    finish(steps.env("SERVER", Guest::SERVER).env("CA", plane.path("ca.crt")), "").success();
    plane.read("bootstrap-kubelet.conf")
}

/// The CSRs that somebody whose name starts so has sent to this signer.
fn filed(plane: &ControlPlane, signer: &str, user: &str) -> Vec<Value> {
    let is_one = |csr: &Value| {
        csr["spec"]["signerName"] == signer && csr["spec"]["username"].as_str().unwrap().starts_with(user)
    };
    plane.api.items(CSRS).into_iter().filter(is_one).collect()
}

/// Waits until so many of them have been issued.
#[track_caller]
fn issued(plane: &ControlPlane, count: usize, signer: &str, user: &str) {
    let is_issued =
        |csr: &&Value| Api::state_of(csr) == "Approved" && csr["status"]["certificate"].is_string();
    eventually(&format!("certificate {count} from {signer} for {user}"), || {
        std::thread::sleep(std::time::Duration::from_secs(1));
        (filed(plane, signer, user).iter().filter(is_issued).count() >= count).then_some(())
    });
}
