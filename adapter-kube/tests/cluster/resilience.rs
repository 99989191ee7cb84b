//! Whatever happens to the controller, every good CSR ends up approved, and no bad one.

use std::sync::atomic::{AtomicUsize, Ordering};

use testbed::{Api, ControlPlane, Fault, Process, Proxy, eventually};

use crate::{NAME, PLAIN, bad, good, install, many, ready_controller, start};

fn approves(plane: &ControlPlane, controller: &Process, name: &str) {
    plane.api.submit_all(&[good(name), bad(&format!("bad-{name}"))]);
    eventually(name, || (plane.api.state(name) == "Approved").then_some(()));
    controller.logs(&["left pending", &format!("bad-{name}")]);
    assert_eq!(plane.api.count("bad", "Approved"), 0);
}

#[test]
fn it_survives_a_restart_and_an_expired_watch() {
    let plane = ControlPlane::start();
    install(&plane, PLAIN);
    let controller = ready_controller(&plane);
    plane.restart_api_server();
    approves(&plane, &controller, "after-a-restart");

    // A server that has just started keeps no history, so a watch from before these writes is too old.
    controller.signal("STOP");
    plane.restart_api_server();
    plane.api.submit(&good("unseen"));
    plane.api.delete(&Api::csr_path("bad-after-a-restart"));
    plane.restart_api_server();
    controller.signal("CONT");
    eventually("the new list", || (plane.api.state("unseen") == "Approved").then_some(()));
    eventually("the deleted CSR to be forgotten", || (controller.metric("pending")? == 0.0).then_some(()));
}

#[test]
fn it_follows_a_rotated_token_and_ca_bundle() {
    let mut plane = ControlPlane::start();
    install(&plane, PLAIN);
    let old_token = plane
        .client(None)
        .with_header("authorization", &format!("Bearer {}", plane.read("account/token").trim()));
    let controller = ready_controller(&plane);
    approves(&plane, &controller, "at-first");

    // An account that is made again no longer honours its old tokens.
    plane.kubectl(&format!("delete serviceaccount {NAME} -n csr-approver"), "").success();
    install(&plane, PLAIN);
    eventually("the old token to lapse", || (old_token.call("GET", "/api", &[]).0 == 401).then_some(()));
    approves(&plane, &controller, "with-a-new-token");

    plane.issue("new-ca", None, 30);
    plane.issue("server", Some("new-ca"), 30);
    let bundle = plane.read("ca.crt") + &plane.read("new-ca.crt");
    plane.api = Api::new(&plane.url, &bundle, Some(&(plane.read("admin.crt") + &plane.read("admin.key"))));
    plane.restart_api_server();
    plane.mount("account", &[("token", &plane.read("account/token")), ("ca.crt", &bundle)]);
    approves(&plane, &controller, "with-a-new-ca");
}

#[test]
fn two_replicas_finish_what_a_killed_one_began() {
    let plane = ControlPlane::start();
    install(&plane, PLAIN);
    plane.api.submit_all(&[many(1000, "good", good), many(20, "bad", bad)].concat());
    // Its hundredth write is the last to get through, so it is killed in mid-drain.
    let writes = AtomicUsize::new(0);
    let _proxy = Proxy::start(&plane, move |request| {
        (request.starts_with("PUT") && writes.fetch_add(1, Ordering::Relaxed) >= 100).then_some(Fault::Hang)
    });
    let killed = start(&plane, "proxy", "");
    killed.logs_times(100, &["approved"]);
    drop(killed);
    assert_eq!(plane.api.count("good", "Approved"), 100);

    let replicas = [ready_controller(&plane), ready_controller(&plane)];
    let events = || plane.api.items(crate::EVENTS).len();
    eventually("both to settle", || {
        replicas.iter().all(|replica| replica.metric("pending") == Some(20.0)).then_some(())
    });
    eventually("one Event for each bad CSR", || (events() == 20).then_some(()));
    assert_eq!((plane.api.count("good", "Approved"), plane.api.count("bad", "Pending")), (1000, 20));
    assert!(replicas.iter().all(|replica| replica.lines(&["ERROR"]).is_empty()));
}
