//! Trouble shows, in one line, and clears by itself. How soon is held by the simulation.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use serde_json::json;
use testbed::{ControlPlane, Fault, Process, Proxy, eventually};

use crate::{BIN, NAME, PLAIN, bad, good, install, many, ready_controller, set_spec, start};

#[track_caller]
fn shows_and_clears(controller: &Process, cause: &str, begin: impl FnOnce(), end: impl FnOnce()) {
    let before = controller.lines(&["ERROR"]).len();
    begin();
    controller.readiness_becomes(503);
    eventually("in_sync to be 0", || (controller.metric("in_sync")? == 0.0).then_some(()));
    let line = controller.logs_times(before + 1, &["ERROR"]);
    assert!(line.contains(cause), "no {cause:?} in: {line}");
    end();
    controller.logs_times(before + 1, &["ready again"]);
    controller.wait_until_ready();
    assert_eq!(controller.lines(&["ERROR"]).len(), before + 1);
}

#[test]
fn a_stopped_or_silent_server_shows() {
    let plane = ControlPlane::start();
    // As the admin, whom a server that is still starting does not yet refuse.
    set_spec(&plane, PLAIN);
    let controller = start(&plane, ".", "");
    controller.wait_until_ready();
    let server = "kube-apiserver";
    // The first call to notice may be refused, or cut off.
    shows_and_clears(&controller, "not ready: cannot ", || plane.stop(server), || plane.resume(server));
    shows_and_clears(
        &controller,
        "did not answer",
        || plane.signal(server, "STOP"),
        || plane.signal(server, "CONT"),
    );
}

#[test]
fn a_withdrawn_role_shows() {
    let plane = ControlPlane::start();
    install(&plane, PLAIN);
    let controller = ready_controller(&plane);
    let withdraw = || drop(plane.kubectl(&format!("delete clusterrolebinding {NAME}"), "").success());
    shows_and_clears(&controller, "missing permission: get certificatesigningrequests", withdraw, || {
        install(&plane, PLAIN)
    });
}

#[test]
fn watches_that_fail_show() {
    let plane = ControlPlane::start();
    set_spec(&plane, PLAIN);
    let status = Arc::new(AtomicU16::new(0));
    let answer = status.clone();
    let proxy = Proxy::start(&plane, move |request| match answer.load(Ordering::Relaxed) {
        _ if !request.contains("watch=true") => None,
        0 => None,
        200 => Some(Fault::Answer(200, json!({"type": "ERROR", "object": {"code": 504}}))),
        code => Some(Fault::Answer(code, json!({"code": code}))),
    });
    let controller = start(&plane, "proxy", "");
    controller.wait_until_ready();
    for (code, cause) in [(500, "answered 500"), (429, "answered 429"), (200, "answered 504")] {
        let set = |code| status.store(code, Ordering::Relaxed);
        let begin = || {
            set(code);
            // Ends the watches that are open, with no other trouble in sight.
            proxy.end_watches();
        };
        shows_and_clears(&controller, cause, begin, || set(0));
    }
}

#[test]
fn it_goes_on_after_etcd_is_restored() {
    let plane = ControlPlane::start();
    install(&plane, PLAIN);
    plane.offline("cp -R etcd snapshot");
    let controller = ready_controller(&plane);
    plane.api.submit_all(&many(300, "lost", bad));
    controller.logs_times(300, &["left pending"]);

    plane.offline("rm -r etcd && mv snapshot etcd");
    plane.api.submit(&good("good"));
    eventually("the approval", || (plane.api.state("good") == "Approved").then_some(()));
    eventually("the lost to be forgotten", || (controller.metric("pending")? == 0.0).then_some(()));
}

#[test]
fn a_log_that_nobody_reads_stops_nothing() {
    let plane = ControlPlane::start();
    set_spec(&plane, PLAIN);
    plane.api.submit_all(&many(1000, "bad", bad));
    let args = "run --watch --spec config/spec.yaml --metrics-listen 127.0.0.1:0";
    let mut controller = Process::start_unread(&mut plane.command(BIN, args));
    // Each edit changes every verdict, and so is a thousand lines.
    let rejected = r#"verdicts_total{kind="serving",decision="reject",code="ip-not-allowed"}"#;
    for edit in 1..=10 {
        eventually("the verdicts", || {
            (controller.metric(rejected)? == 1000.0 * f64::from(edit)).then_some(())
        });
        set_spec(&plane, &PLAIN.replace("db8::1", &format!("db8::1:{edit}")));
    }
    plane.api.submit(&good("good"));
    plane.api.certificate("good");
    assert!(controller.metric("log_lines_lost_total").unwrap() > 0.0);
    controller.signal("TERM");
    assert_eq!(eventually("the end", || controller.ended()), 0);
}
