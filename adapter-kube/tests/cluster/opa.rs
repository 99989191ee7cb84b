//! OPA with our bundle, as a real API server's webhook, started by the manual's commands.

use std::net::TcpListener;
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use testbed::{Api, ControlPlane, Process, documented_block, eventually};
use testkit::Csr;

use crate::{bad, good, manifests};

const DIST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../adapter-wasm/dist/opa");

#[test]
fn opa_refuses_a_blind_approval_after_a_restart_and_takes_data_only_with_its_token() {
    let plane = ControlPlane::start();
    plane.issue("hook-ca", None, 30);
    plane.issue("hook", Some("hook-ca"), 30);
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let script = documented_block("policy-engines.md", "opa run --server").replace("opa run", "exec opa run");
    let spec = "apiVersion: csr-approver/v1
nodes: {m1: {names: m1, ips: 10.0.0.1}, new: {}, late: {joinUntil: 2020-01-01T00:00:00Z}}
client: {bootstrap: {groups: system:authenticated}}";
    let anybody = Api::new(&format!("https://{address}"), &plane.read("hook-ca.crt"), None);
    let start = |spec: &str| {
        plane.write("spec.yaml", spec);
        let mut opa = Command::new("sh");
        opa.args(["-ec", &script]).current_dir(DIST).env("ADDRESS", &address).env("OPA_TOKEN", "secret");
        opa.env("STATE", plane.path("state")).env("SPEC", plane.path("spec.yaml"));
        let opa = Process::start(opa.env("CERT", plane.path("hook.crt")).env("KEY", plane.path("hook.key")));
        eventually("OPA", || anybody.send("GET", "/health", &[]).ok());
        opa
    };
    let first = start("other: {}");
    let put = |api: &Api, path: &str, value: Value| {
        api.call("PUT", &format!("/v1/data/{path}"), value.to_string().as_bytes()).0
    };
    for stranger in [anybody.clone(), anybody.with_header("authorization", "Bearer wrong")] {
        assert_eq!(put(&stranger, "kubernetes/nodes", json!({})), 401);
    }
    let admin = anybody.with_header("authorization", "Bearer secret");
    plane.api.add_node("m1", "True", &[]);
    assert_eq!(put(&admin, "kubernetes/nodes/m1", plane.api.get("/api/v1/nodes/m1")), 204);
    // The next has the new spec, and still has that Node.
    drop(first);
    let _opa = start(spec);

    let ours = manifests(&plane, spec, "--webhook openshift");
    let configuration =
        ours.split("\n---\n").find(|object| object.contains("kind: ValidatingWebhook")).unwrap();
    let mut configuration: Value = serde_yaml::from_str(configuration).unwrap();
    let url = format!("https://{address}/v0/data/csr/admission/review");
    configuration["webhooks"][0]["clientConfig"] =
        json!({"url": url, "caBundle": STANDARD.encode(plane.read("hook-ca.crt"))});
    plane.apply(&configuration.to_string());
    let approve = |csr: Csr| {
        plane.api.submit(&csr);
        plane.kubectl(&format!("certificate approve {}", csr.name), "")
    };
    let mut names = (0..).map(|number| format!("blind-{number}"));
    eventually("the refusal", || Some(approve(bad(&names.next()?))).filter(|blind| blind.code == Some(1)))
        .logs("ip-not-allowed");
    approve(good("good")).success();
    approve(Csr::bootstrap("new").named("new")).success();
    approve(Csr::bootstrap("m1").named("thief")).exits(1).logs("node-exists");
    approve(Csr::bootstrap("late").named("late")).exits(1).logs("join-closed");
    plane.kubectl("certificate deny thief", "").success();
}

#[test]
fn kubewardens_role_lets_its_policy_server_read_nodes() {
    let plane = ControlPlane::start();
    plane.kubectl(&format!("apply -f {DIST}/kubewarden-role.yaml"), "").success();
    let may = |verb| {
        plane
            .kubectl(
                &format!("auth can-i {verb} nodes --as system:serviceaccount:kubewarden:policy-server"),
                "",
            )
            .code
            == Some(0)
    };
    eventually("the role", || may("list").then_some(()));
    assert_eq!(["get", "watch", "update"].map(may), [true, true, false]);
}
