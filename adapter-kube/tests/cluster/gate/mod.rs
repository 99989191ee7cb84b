//! The gate, on stock kubeadm: Kubernetes' own approver runs, with both of its blind bindings.

mod bans;
mod harmless;
mod joins;
pub mod last_release;
mod parameters;
mod proof;
mod upgrades;

use serde_json::{Value, json};
use testbed::{Api, ControlPlane, Process, eventually};
use testkit::Csr;

use crate::{NAME, manifests, start_the_pod};

const NAMESPACE: &str = "/api/v1/namespaces/csr-approver";
const ACCOUNT: &str = "system:serviceaccount:csr-approver:openshift-csr-approver";
const GATE_OFF: &str = "gate-off validatingadmissionpolicies";
const SPEC_PATH: &str = "/api/v1/namespaces/csr-approver/configmaps/openshift-csr-approver";
const DEFAULT_GROUP: &str = "system:bootstrappers:kubeadm:default-node-token";

/// Runs each of these functions on the newest Kubernetes that we test, and on the oldest.
macro_rules! on_both_versions {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            fn newest() {
                super::$test(&testbed::ControlPlane::kubeadm());
            }

            #[test]
            fn oldest() {
                super::$test(&testbed::ControlPlane::oldest_kubeadm());
            }
        }
    )*};
}
use on_both_versions;

/// Each machine has its own token, and renewals are left to Kubernetes.
fn spec(banned: &str) -> String {
    format!(
        "apiVersion: csr-approver/v1
nodes: {{stolen: {{}}, neighbour: {{}}, new: {{}}, w7.example.com: {{}}}}
client: {{bootstrap: {{groups: 'system:bootstrappers:node:{{host}}'}}}}
banned: [{banned}]\n"
    )
}

fn install(plane: &ControlPlane, spec: &str, flags: &str) -> Process {
    plane.apply(&manifests(plane, spec, flags));
    let pod = start_the_pod(plane);
    joins_become(plane, Refused);
    gate_stale_becomes(&pod, 0.0);
    pod
}

#[track_caller]
fn gate_stale_becomes(pod: &Process, value: f64) {
    eventually(&format!("gate_stale {value}"), || (pod.metric("gate_stale") == Some(value)).then_some(()));
}

/// An edit that changes no rule, so that the approver proves the gate now and not within the minute.
fn touch_the_spec(plane: &ControlPlane) {
    let installed = plane.api.get(SPEC_PATH);
    edit(plane, &format!("{}\n# again", installed["data"]["spec.yaml"].as_str().unwrap()));
}

/// Asserts that `doctor` reports `gate-off` for this cause, and gives its report.
#[track_caller]
fn doctor_blames(plane: &ControlPlane, flags: &str, cause: &str) -> String {
    let (findings, report) = crate::doctor::doctor(plane, flags);
    assert!(findings.contains(&GATE_OFF.into()) && report.contains(cause), "no {cause} in {report}");
    assert!(!report.contains("the gate is in force"), "{report}");
    report
}

fn edit(plane: &ControlPlane, spec: &str) {
    plane.api.ok("PATCH", SPEC_PATH, &json!({"data": {"spec.yaml": spec}}));
}

/// A request with what a plain `kubeadm token create` makes.
fn plain_token(node: &str) -> Csr {
    let groups = vec![DEFAULT_GROUP, "system:bootstrappers", "system:authenticated"];
    Csr { groups, ..Csr::bootstrap(node).by("system:bootstrap:abcdef") }
}

/// A request for the node `new`, with its own token.
fn own_token() -> Csr {
    Csr { groups: vec!["system:bootstrappers:node:new", "system:authenticated"], ..plain_token("new") }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Write {
    Passes,
    Refused,
}
use Write::{Passes, Refused};

/// Any other failure is the test's own.
#[track_caller]
fn dry_run(api: &Api, method: &str, path: &str, body: &Value) -> Write {
    let (status, answer) = api.call(method, &format!("{path}?dryRun=All"), body.to_string().as_bytes());
    let answer = String::from_utf8(answer).unwrap();
    assert!(status < 300 || (status == 403 && answer.contains("ValidatingAdmissionPolicy")), "{answer}");
    if status < 300 { Passes } else { Refused }
}

fn filing(plane: &ControlPlane, csr: &Csr) -> Write {
    dry_run(&plane.api.as_requester(csr), "POST", testbed::CSRS, &csr.clone().named("dry-run").object())
}

fn approval(plane: &ControlPlane, approver: &Api, name: &str, reason: &str) -> Write {
    let mut csr = plane.api.csr(name);
    csr["status"] = json!({"conditions": [{"type": "Approved", "status": "True", "reason": reason}]});
    dry_run(approver, "PUT", &(Api::csr_path(name) + "/approval"), &csr)
}

#[track_caller]
fn writes_become(plane: &ControlPlane, node: &str, expected: Write) {
    eventually(&format!("{expected:?} for {node}"), || {
        (filing(plane, &Csr::renewal(node)) == expected).then_some(())
    });
}

/// Waits until a person's approval of a stranger's join ends so.
#[track_caller]
fn joins_become(plane: &ControlPlane, expected: Write) {
    plane.api.submit(&Csr::bootstrap("probe").by("stranger").named("probe"));
    eventually(&format!("{expected:?} for joins"), || {
        (approval(plane, &plane.api, "probe", "") == expected).then_some(())
    });
    plane.api.delete(&Api::csr_path("probe"));
}

/// Waits until Kubernetes' own approver has tried it.
#[track_caller]
fn kubernetes_is_refused(plane: &ControlPlane, name: &str) {
    let is_a_refusal = |line: &str| line.contains(&format!("Sync {name} failed")) && line.contains(NAME);
    eventually(&format!("a refusal of {name}"), || {
        plane.read("kube-controller-manager.log").lines().any(is_a_refusal).then_some(())
    });
    assert_eq!(plane.api.state(name), "Pending");
}

#[track_caller]
fn is_issued(plane: &ControlPlane, csr: Csr, name: &str) {
    plane.api.submit(&csr.named(name));
    plane.api.certificate(name);
}

fn documented(plane: &ControlPlane, page: &str, marker: &str) {
    let mut step = plane.documented(crate::BIN, &[(page, marker)]);
    testbed::finish(step.env("NODE", "stolen").env("IMAGE", "example/image"), "").success();
}
