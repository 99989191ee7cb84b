//! A node's certificates from first to last, with no impersonation: each step signs in with what
//! the one before was issued.

use serde_json::json;
use testbed::{Api, CSRS, ControlPlane, Process};
use testkit::{Csr, Forge, Key};

use crate::{BIN, NAME, contents, install, ready_controller, run};

/// Asks with a new key, and gives the issued certificate followed by that key.
fn obtain(plane: &ControlPlane, requester: &Api, csr: Csr, forge: Forge) -> String {
    let key = Key::generate();
    let csr = csr.with_pem(Forge { key: key.clone(), ..forge }.pem());
    requester.ok("POST", CSRS, &csr.object());
    plane.api.certificate(&csr.name) + &key.private_pem()
}

fn bearer(plane: &ControlPlane, token: &str) -> Api {
    plane.client(None).with_header("authorization", &format!("Bearer {}", token.trim()))
}

fn who(api: &Api) -> String {
    let review = api.ok("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", &json!({}));
    review["status"]["userInfo"]["username"].as_str().unwrap().into()
}

#[test]
fn a_node_joins_serves_renews_and_gets_its_agent_a_certificate() {
    let plane = ControlPlane::start();
    let spec = "apiVersion: csr-approver/v1
nodes: {w1: {names: w1, ips: 10.0.0.1, agents: ovn}}
client: {renew: true, bootstrap: {groups: system:bootstrappers}}";
    install(&plane, spec);
    let token = "create secret generic bootstrap-token-abcdef -n kube-system --type bootstrap.kubernetes.io/token \
        --from-literal token-id=abcdef --from-literal token-secret=0123456789abcdef --from-literal usage-bootstrap-authentication=true";
    plane.kubectl(token, "").success();
    let _controller = ready_controller(&plane);

    let client = || Forge::kubelet("w1", &[]);
    let first = obtain(
        &plane,
        &bearer(&plane, "abcdef.0123456789abcdef"),
        Csr::bootstrap("w1").named("first"),
        client(),
    );
    let kubelet = plane.client(Some(&first));
    kubelet.add_node("w1", "True", &["w1", "10.0.0.1"]);

    let serving = obtain(
        &plane,
        &kubelet,
        Csr::serving("w1", &[]).named("serving"),
        Forge::kubelet("w1", &["w1", "10.0.0.1"]),
    );
    assert_eq!(contents(&serving).1, ["DNS name w1", "IP 10.0.0.1"]);
    let renewed =
        plane.client(Some(&obtain(&plane, &kubelet, Csr::renewal("w1").named("renewal"), client())));
    assert_eq!(who(&renewed), "system:node:w1");

    let agent = |requester: &Api, name| {
        let forge = Forge::new("system:ovn-nodes", "system:ovn-node:w1", &[]);
        plane.client(Some(&obtain(&plane, requester, Csr::agent("ovn", "w1").named(name), forge)))
    };
    assert_eq!(who(&agent(&agent(&renewed, "ovn"), "ovn-renewal")), "system:ovn-node:w1");
}

#[test]
fn after_a_long_shutdown_a_workstation_brings_the_silent_nodes_back() {
    let plane = ControlPlane::start();
    for (node, ready, ip) in
        [("off-1", "Unknown", "10.0.0.1"), ("off-2", "Unknown", "10.0.0.2"), ("up", "True", "10.0.0.3")]
    {
        plane.api.add_node(node, ready, &[node, ip]);
    }
    plane.write("nodes.yaml", &plane.kubectl("get nodes -o yaml", "").success().stdout);
    install(&plane, &run(&plane, "import nodes.yaml").success().stdout);
    let namespace = "openshift-machine-config-operator";
    plane.kubectl(&format!("create namespace {namespace}"), "").success();
    plane.kubectl(&format!("create serviceaccount node-bootstrapper -n {namespace}"), "").success();
    plane.sign_in("ignition", namespace, "node-bootstrapper");
    let bootstrapper = bearer(&plane, &plane.read("ignition/token"));

    let script = format!(
        "exec {BIN} run --watch --rejoin --spec <(kubectl -n csr-approver get configmap {NAME} -o yaml)"
    );
    let workstation = Process::start(plane.command("bash", "-c").arg(script));
    bootstrapper.ok("POST", CSRS, &Csr::bootstrap("up").named("thief-1").object());
    for (node, ip) in [("off-1", "10.0.0.1"), ("off-2", "10.0.0.2")] {
        let client =
            obtain(&plane, &bootstrapper, Csr::bootstrap(node).named(node), Forge::kubelet(node, &[]));
        let kubelet = plane.client(Some(&client));
        kubelet.set_ready(node, "True");
        obtain(
            &plane,
            &kubelet,
            Csr::serving(node, &[]).named(format!("{node}-serving")),
            Forge::kubelet(node, &[node, ip]),
        );
    }
    bootstrapper.ok("POST", CSRS, &Csr::bootstrap("off-1").named("thief-2").object());
    workstation.logs(&["thief-1", "node-exists"]);
    workstation.logs(&["thief-2", "node-exists"]);
    assert_eq!((plane.api.count("thief", "Pending"), workstation.lines(&["ERROR"]).len()), (2, 0));
}
