//! An approval rests on the spec and the Lease as they are now.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};
use std::thread::sleep;
use std::time::Duration;

use serde_json::json;
use testbed::{ControlPlane, Fault, Process, Proxy, eventually};
use testkit::Csr;

use crate::{BIN, NAME, joining, manifests, run, start_the_pod};

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
const BY_THE_PROXY: &str = "run --spec-configmap csr-approver --kubeconfig proxy/kubeconfig";

fn edit(plane: &ControlPlane, spec: &str) {
    let path = format!("/api/v1/namespaces/csr-approver/configmaps/{NAME}");
    plane.api.ok("PATCH", &path, &json!({"data": {"spec.yaml": spec}}));
}

fn controller_behind_the_proxy(plane: &ControlPlane) -> Process {
    Process::start(&mut plane.command(BIN, &format!("{BY_THE_PROXY} --watch --metrics-listen 127.0.0.1:0")))
}

fn join(plane: &ControlPlane, node: &str, name: &str) {
    plane.api.submit(&Csr::bootstrap(node).named(name));
}

/// Times are whole seconds.
fn renew_a_second_later(plane: &ControlPlane, node: &str) {
    sleep(Duration::from_millis(1100));
    plane.api.renew_lease(node, "2020-01-01T00:00:00.000000Z");
}

fn is_marked(plane: &ControlPlane, name: &str) -> bool {
    plane.api.csr(name)["metadata"]["annotations"].get("csr-approver/stale").is_some()
}

#[test]
fn a_replica_that_was_paused_or_cut_off_approves_no_banned_name() {
    let plane = &ControlPlane::start();
    let spec = joining("{'w*': {join: true}}");
    plane.apply(&manifests(plane, &spec, ""));
    let paused = start_the_pod(plane);
    let _proxy = Proxy::start(plane, |request| {
        // A watch that brings no event.
        let is_the_specs_watch = request.contains("/configmaps?") && request.contains("watch=true");
        is_the_specs_watch.then_some(Fault::Silence)
    });
    let cut_off = controller_behind_the_proxy(plane);
    cut_off.wait_until_ready();
    join(plane, "w0", "before");
    plane.api.certificate("before");

    paused.signal("STOP");
    let banned: Vec<_> = (1..=8).map(|number| format!("w{number}")).collect();
    edit(plane, &format!("{spec}banned: {banned:?}"));
    sleep(Duration::from_secs(7));
    banned.iter().for_each(|node| join(plane, node, &format!("thief-{node}")));
    paused.signal("CONT");
    for replica in [&paused, &cut_off] {
        replica.logs_times(8, &["thief-", "node-banned"]);
    }
    assert_eq!(plane.api.count("thief-", "Pending"), 8);
    assert_eq!(cut_off.lines(&["spec reloaded"]), [""; 0]);
}

#[test]
fn a_machines_own_token_joins_no_pool() {
    const DEFAULT: &str = "system:bootstrappers:kubeadm:default-node-token";
    let plane = &ControlPlane::kubeadm();
    let spec = format!(
        "apiVersion: csr-approver/v1
nodes: {{worker-4: {{}}, 'md-*': {{join: true, bootstrap: {{groups: '{DEFAULT}'}}}}}}
client: {{bootstrap: {{groups: 'system:bootstrappers:node:{{host}}'}}}}
banned: [worker-4]"
    );
    plane.apply(&manifests(plane, &spec, ""));
    let pod = start_the_pod(plane);
    pod.logs(&["the gate is in force"]);
    let by = |node, groups| Csr { groups, ..Csr::bootstrap(node).by("system:bootstrap:abcdef").named(node) };
    plane
        .api
        .submit(&by("md-1", vec![DEFAULT, "system:bootstrappers:node:worker-4", "system:authenticated"]));
    plane.api.submit(&by("md-2", vec![DEFAULT, "system:authenticated"]));
    plane.api.certificate("md-2");
    pod.logs(&["md-1", "wrong-requester", "node:worker-4 is bound to another node"]);
    assert_eq!(plane.api.state("md-1"), "Pending");
}

#[test]
fn a_lease_that_cannot_be_read_lets_nobody_join() {
    let plane = &ControlPlane::start();
    plane.apply(&manifests(plane, &joining("{m1: {}, m2: {}}"), ""));
    join(plane, "m1", "thief");
    join(plane, "m2", "honest");
    renew_a_second_later(plane, "m1");
    let status = Arc::new(AtomicU16::new(0));
    let answer = status.clone();
    let _proxy = Proxy::start(plane, move |request| match answer.load(Ordering::Relaxed) {
        code @ 1.. if request.contains("/leases/") => Some(Fault::Answer(code, json!({}))),
        _ => None,
    });
    status.store(403, Ordering::Relaxed);
    run(plane, BY_THE_PROXY).exits(1).logs("facts-unknown").logs("approved=0");
    let controllers = [429, 500].map(|code| {
        status.store(code, Ordering::Relaxed);
        let controller = controller_behind_the_proxy(plane);
        controller.logs_times(2, &["facts-unknown", "Lease"]);
        controller
    });
    assert_eq!(plane.api.count("", "Pending"), 2);
    status.store(0, Ordering::Relaxed);
    plane.api.certificate("honest");
    controllers[0].logs(&["thief", "stale-request"]);
}

#[test]
fn a_request_for_a_running_node_that_was_banned_or_unlisted_stays_stale() {
    let plane = &ControlPlane::start();
    plane.apply(&manifests(plane, &(joining("{banned: {}}") + "banned: banned"), ""));
    let pod = start_the_pod(plane);
    // The gate refuses any later renewal by the banned node.
    plane.api.renew_lease("banned", "2020-01-01T00:00:00.000000Z");
    let nodes = ["banned", "unlisted"];
    for node in nodes {
        plane.api.add_node(node, "True", &[]);
        join(plane, node, node);
    }
    renew_a_second_later(plane, "unlisted");
    eventually("both marks", || nodes.iter().all(|name| is_marked(plane, name)).then_some(()));
    drop(pod);
    plane.kubectl("delete -n kube-node-lease nodes,leases --all", "").success();
    edit(plane, &joining("{banned: {}, unlisted: {}}"));
    run(plane, "run --spec-configmap csr-approver").success().logs("approved=0 rejected=0 deferred=2");
}

#[test]
fn a_lease_from_the_future_locks_no_name_out() {
    let plane = &ControlPlane::start();
    plane.apply(&manifests(plane, &joining("{m1: {}}"), ""));
    plane.api.renew_lease("m1", "2099-01-01T00:00:00.000000Z");
    let lease = plane.api.ok("PATCH", &format!("{LEASES}/m1"), &json!({"metadata": {"managedFields": [{}]}}));
    assert_eq!(lease["metadata"].get("managedFields"), None);
    let _pod = start_the_pod(plane);
    join(plane, "m1", "new-machine");
    plane.api.certificate("new-machine");
}

#[test]
fn marks_that_are_told_to_wait_do_so_and_so_does_every_other_write() {
    let plane = &ControlPlane::start();
    plane.apply(&manifests(plane, &joining("{m1: {}, m2: {names: m2}}"), "--no-gate"));
    let thief = Csr::bootstrap("m1");
    plane
        .api
        .submit_all(&Vec::from_iter((0..1000).map(|number| thief.clone().named(format!("thief-{number}")))));
    renew_a_second_later(plane, "m1");
    let proxy = Proxy::start(plane, |request| {
        (request.starts_with("PUT") && request.contains("/thief-")).then_some(Fault::TooManyRequests(300))
    });
    let controller = controller_behind_the_proxy(plane);
    controller.logs(&["is not marked yet", "told to wait 300 s"]);
    plane.api.submit(&Csr::serving("m2", &["m2"]).named("waits"));
    // The simulation shows that it goes on afterwards.
    sleep(Duration::from_secs(5));
    assert!(proxy.count("PUT ") <= 16, "{}", proxy.count("PUT "));
    assert_eq!(plane.api.state("waits"), "Pending");
}
