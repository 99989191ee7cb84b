//! Is a node running? Its Lease says so, by the API server's clock.

use std::thread::sleep;
use std::time::Duration;

use serde_json::json;
use testbed::{ControlPlane, eventually, finish};
use testkit::{Csr, Forge, Key};

use crate::{BIN, NAME, install, joining, ready_controller, run};

const PASS: &str = "run --spec config/spec.yaml --kubeconfig account/kubeconfig";

fn silence(plane: &ControlPlane, node: &str, heartbeat: &str) {
    let ready = json!({"type": "Ready", "status": "Unknown", "lastHeartbeatTime": heartbeat});
    plane.api.ok(
        "PATCH",
        &format!("/api/v1/nodes/{node}/status"),
        &json!({"status": {"conditions": [ready]}}),
    );
}

fn with_a_clock(plane: &ControlPlane, offset: &str, args: &str) -> std::process::Command {
    let mut command = plane.command("faketime", &format!("-f {offset} {BIN} {args}"));
    command.env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    command
}

#[test]
fn a_request_for_a_running_node_stays_stale_after_the_node_is_deleted() {
    let plane = ControlPlane::kubeadm();
    install(&plane, &joining("{m1: {}}"));
    plane.api.add_node("m1", "True", &[]);
    let controller = ready_controller(&plane);
    plane.api.submit(&Csr::bootstrap("m1").named("thief"));
    sleep(Duration::from_millis(1100));
    plane.api.renew_lease("m1", "2020-01-01T00:00:00.000000Z");
    eventually("the mark", || {
        plane.api.csr("thief")["metadata"]["annotations"].get("csr-approver/stale").cloned()
    });
    plane.kubectl("delete -n kube-node-lease node/m1 lease/m1", "").success();
    controller.logs(&["thief", "stale-request", "the spec allows this request"]);
    drop(controller);
    run(&plane, PASS).success().logs("stale-request").logs("approved=0");

    plane.api.submit(&Csr::bootstrap("m1").named("replacement"));
    run(&plane, PASS).success().logs("approved=1");
    assert_eq!(plane.api.state("thief"), "Pending");
}

#[test]
fn neither_a_forged_status_nor_a_wrong_clock_makes_a_node_silent() {
    let plane = ControlPlane::kubeadm();
    install(
        &plane,
        &joining("{forged: {}, brief: {}, off: {}}").replace("users:", "rejoinAfter: 48h, users:"),
    );
    for node in ["forged", "brief", "off"] {
        plane.api.add_node(node, "True", &[]);
        silence(&plane, node, "2020-01-01T00:00:00Z");
    }
    silence(
        &plane,
        "brief",
        plane.api.get("/api/v1/nodes/brief")["metadata"]["creationTimestamp"].as_str().unwrap(),
    );
    // By its own slow clock, this kubelet renewed years ago.
    plane.api.renew_lease("forged", "2020-01-01T00:00:00.000000Z");
    plane.api.submit_all(&["forged", "brief", "off"].map(|node| Csr::bootstrap(node).named(node)));

    let role = format!("/apis/rbac.authorization.k8s.io/v1/clusterroles/{NAME}");
    let rules = plane.api.get(&role)["rules"].take();
    let others: Vec<_> =
        rules.as_array().unwrap().iter().filter(|rule| rule["resources"][0] != "leases").collect();
    plane.api.ok("PATCH", &role, &json!({"rules": others}));
    run(&plane, PASS)
        .exits(1)
        .logs("facts-unknown: off")
        .logs("missing permission: get leases")
        .logs("approved=0");
    plane.api.ok("PATCH", &role, &json!({"rules": rules}));

    let fast = finish(&mut with_a_clock(&plane, "+3d", PASS), "").success();
    fast.logs("its Lease was renewed in the last 40 s").logs("may rejoin only from");
    assert_eq!(
        ["forged", "brief", "off"].map(|name| plane.api.state(name)),
        ["Pending", "Pending", "Approved"]
    );
}

#[test]
fn a_fast_clock_a_short_lifetime_and_a_ban_hide_no_contest() {
    let plane = ControlPlane::kubeadm();
    install(&plane, &joining("{m1: {}}"));
    plane.api.submit(&Csr { expiration_seconds: Some(600), ..Csr::bootstrap("m1").named("thief") });
    finish(&mut with_a_clock(&plane, "+30s", PASS), "").success().logs("approved=1");
    plane.api.add_node("m1", "True", &[]);
    sleep(Duration::from_secs(2));
    let own_key = Forge { key: Key::generate(), ..Forge::kubelet("m1", &[]) };
    plane.api.submit(&Csr::bootstrap("m1").with_pem(own_key.pem()).named("machine"));
    plane.write("banned.yaml", &(joining("{m1: {}}") + "banned: m1"));
    for spec in ["config/spec.yaml", "banned.yaml"] {
        assert!(
            crate::doctor::doctor(&plane, &format!("--spec {spec}"))
                .0
                .contains(&"contested-join node/m1".into())
        );
    }
}
