//! The default install, with the gate. No pod runs here, so the approver runs as the installed account.

use serde_json::json;
use testbed::{Api, ControlPlane, Process, finish};

use crate::measure::approver;

const NAME: &str = "openshift-csr-approver";
pub const AS_INSTALLED: &str = "--spec-configmap csr-approver --kubeconfig account/kubeconfig";

/// Returns a client that has the approver's account.
pub fn install(plane: &ControlPlane, spec: &str, flags: &str) -> Api {
    let manifests =
        finish(&mut plane.command(&approver(), &format!("manifests --spec - --image i {flags}")), spec);
    plane.kubectl("apply --server-side --force-conflicts -f -", &manifests.success().stdout).success();
    plane.sign_in("account", "csr-approver", NAME);
    plane.client(None).with_header("authorization", &format!("Bearer {}", plane.read("account/token").trim()))
}

pub fn start(plane: &ControlPlane) -> Process {
    Process::start(
        &mut plane.command(&approver(), &format!("run --watch {AS_INSTALLED} --metrics-listen 127.0.0.1:0")),
    )
}

pub fn edit(plane: &ControlPlane, spec: &str) {
    let path = format!("/api/v1/namespaces/csr-approver/configmaps/{NAME}");
    plane.api.ok("PATCH", &path, &json!({"data": {"spec.yaml": spec}}));
}
