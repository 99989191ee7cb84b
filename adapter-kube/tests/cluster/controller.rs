//! `run --watch`, as the service account that its own manifests create.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;
use testbed::{ControlPlane, Fault, Proxy, eventually, plain_get};
use testkit::Csr;

use crate::{EVENTS, PLAIN, bad, good, install, joining, manifests, ready_controller, set_spec, start};

#[test]
fn it_decides_as_csrs_arrive_and_tells_why() {
    let plane = ControlPlane::start();
    install(&plane, PLAIN);
    let mut controller = start(&plane, "account", "--log-format json");
    controller.wait_until_ready();
    plane.api.submit_all(&[bad("bad"), good("good"), bad("two\nlines\u{9b}")]);
    plane.api.certificate("good");

    eventually("both Events", || (plane.api.items(EVENTS).len() == 2).then_some(()));
    assert!(plane.kubectl("describe csr bad", "").stdout.contains("IP 10.9.9.9 is not allowed"));
    // Neither a label nor a reload changes the verdict, so neither is logged again.
    plane.kubectl("label csr bad a=b", "").success();
    set_spec(&plane, &format!("{PLAIN}m2: {{}}"));
    controller.logs(&["spec reloaded"]);
    assert_eq!(controller.lines(&[r#""csr":"bad""#]).len(), 1);
    set_spec(&plane, "m1: {}");
    controller.logs(&[r#""csr":"bad""#, "name-not-allowed"]);
    let updated = || {
        plane.api.items(EVENTS).iter().filter(|event| event.to_string().contains("name-not-allowed")).count()
    };
    eventually("both Events to be updated", || (updated() == 2).then_some(()));
    assert_eq!(plane.api.items(EVENTS).len(), 2);

    for (sample, value) in [
        (r#"verdicts_total{kind="serving",decision="approve",code="none"}"#, 1.0),
        (r#"verdicts_total{kind="serving",decision="reject",code="ip-not-allowed"}"#, 4.0),
        ("time_to_approve_seconds_count", 1.0),
        ("pending", 2.0),
    ] {
        assert_eq!(controller.metric(sample), Some(value), "{sample}");
    }
    eventually("them to age", || (controller.metric("oldest_pending_seconds")? >= 1.0).then_some(()));
    let page = plain_get(&controller.address(), "/metrics").1;
    let alerts =
        include_str!("../../deploy/chart/alerts.yaml").split(|c: char| !(c.is_ascii_lowercase() || c == '_'));
    let is_the_controllers = |word: &&str| {
        word.starts_with("csr_approver_") && !word.contains("nodes_unknown") && !word.contains("others_")
    };
    let metrics: Vec<_> = alerts.filter(is_the_controllers).collect();
    assert!(metrics.len() > 5);
    for metric in metrics {
        assert!(page.lines().any(|line| line.split([' ', '{']).next() == Some(metric)), "{metric}");
    }
    assert!(!page.contains("m1"));
    assert_eq!(["/healthz", "/other"].map(|path| plain_get(&controller.address(), path).0), [200, 404]);

    controller.signal("TERM");
    assert_eq!(eventually("the end", || controller.ended()), 0);
    assert!(
        controller.log().lines().all(|line| serde_json::from_str::<Value>(line).is_ok() && line.is_ascii())
    );
}

#[test]
fn the_last_good_spec_stays_in_force() {
    let plane = ControlPlane::start();
    install(&plane, PLAIN);
    let controller = ready_controller(&plane);
    set_spec(&plane, "m1: {ips: [10.0.0]}");
    controller.logs(&["the last good spec stays in force", "line 1: m1.ips[0]"]);
    plane.api.submit(&good("after-a-typo"));
    plane.api.certificate("after-a-typo");
    assert_eq!(["spec_stale", "spec_errors_total"].map(|sample| controller.metric(sample)), [Some(1.0); 2]);

    // An edit that needs more permissions is in force at once, since it may hold a ban.
    let wider = joining("{m1: {names: m1, ips: [10.0.0.1, 10.9.9.9]}}");
    plane.api.submit_all(&[bad("was-bad"), Csr::bootstrap("m1").named("bootstrap")]);
    set_spec(&plane, &wider);
    controller.logs(&["approve signers kubernetes.io/kube-apiserver-client-kubelet", "list nodes"]);
    plane.api.certificate("was-bad");
    assert_eq!(controller.metric("spec_stale"), Some(0.0));
    assert_eq!(plane.api.state("bootstrap"), "Pending");

    plane.apply(&manifests(&plane, &wider, ""));
    plane.api.certificate("bootstrap");
}

#[test]
fn without_some_permissions_it_names_them_once_and_goes_on() {
    let plane = ControlPlane::start();
    install(&plane, PLAIN);
    plane
        .kubectl(
            r#"patch clusterrole openshift-csr-approver --type json -p [{"op":"remove","path":"/rules/3"}]"#,
            "",
        )
        .success();
    set_spec(&plane, &joining("{m1: {names: m1, ips: 10.0.0.1}}"));
    plane.api.submit_all(&[bad("bad-1"), bad("bad-2"), Csr::bootstrap("m1").named("bootstrap")]);

    let controller = start(&plane, "account", "");
    controller.logs(&["missing permission: create events"]);
    controller.logs(&["not ready: missing permission:", "list nodes"]);
    controller.logs(&["bootstrap", "facts-unknown"]);
    plane.api.submit(&good("good"));
    plane.api.certificate("good");
    assert_eq!(controller.lines(&["create events"]).len(), 1);
    assert_eq!(controller.lines(&["list nodes"]).len(), 1);
    assert_eq!(
        (controller.metric("missing_permissions"), plain_get(&controller.address(), "/readyz").0),
        (Some(5.0), 503)
    );
    plane.apply(&manifests(&plane, PLAIN, ""));
    eventually("the Events to be tried again", || (plane.api.items(EVENTS).len() == 3).then_some(()));
}

#[test]
fn a_change_of_a_node_changes_its_verdicts() {
    let plane = ControlPlane::start();
    install(&plane, &joining("{replaced: {}, win: {agents: wicd}}"));
    plane.api.add_node("replaced", "True", &[]);
    plane.api.submit_all(&[
        Csr::bootstrap("replaced").named("new-machine"),
        Csr::agent("wicd", "win").by(testkit::WICD_ACCOUNT).named("wicd"),
    ]);
    let controller = ready_controller(&plane);
    controller.logs(&["new-machine", "node-exists"]);
    controller.logs(&["wicd", "node-absent"]);
    assert_eq!(controller.lines(&["facts-unknown"]), [""; 0]);

    plane.api.delete("/api/v1/nodes/replaced");
    plane.api.certificate("new-machine");
    plane.api.add_node("win", "False", &[]);
    plane.api.certificate("wicd");
}

#[test]
fn neither_an_unfinished_nor_a_stale_list_of_nodes_approves_a_bootstrap() {
    let plane = ControlPlane::start();
    set_spec(&plane, &joining("{m1: {names: m1, ips: 10.0.0.1}, new: {}}"));
    let listable = Arc::new(AtomicBool::new(false));
    let may_list = listable.clone();
    let _proxy = Proxy::start(&plane, move |request| match request.contains("/nodes?") {
        true if request.contains("watch=true") => Some(Fault::Hang),
        true if !may_list.load(Ordering::Relaxed) => Some(Fault::Answer(500, Value::Null)),
        _ => None,
    });
    let controller = start(&plane, "proxy", "");
    plane.api.submit(&Csr::bootstrap("new").named("new"));
    controller.logs(&["new", "facts-unknown"]);
    plane.api.submit(&good("good"));
    plane.api.certificate("good");
    assert_eq!(
        (plane.api.state("new").as_str(), plain_get(&controller.address(), "/readyz").0),
        ("Pending", 503)
    );

    listable.store(true, Ordering::Relaxed);
    plane.api.certificate("new");
    // The watch never tells of this Node.
    plane.api.add_node("m1", "True", &[]);
    plane.api.submit(&Csr::bootstrap("m1").named("thief"));
    controller.logs(&["thief", "node-exists"]);
    assert_eq!(plane.api.state("thief"), "Pending");
}

#[test]
fn a_csr_made_again_in_mid_write_is_a_new_csr() {
    let plane = ControlPlane::start();
    set_spec(&plane, PLAIN);
    let api = plane.api.clone();
    let proxy = Proxy::start(&plane, move |request| {
        if request.starts_with("PUT") {
            api.delete(&testbed::Api::csr_path("swapped"));
            api.submit(&bad("swapped"));
        }
        None
    });
    let controller = start(&plane, "proxy", "");
    plane.api.submit(&good("swapped"));
    let events =
        eventually("its Event", || Some(plane.api.items(EVENTS)).filter(|events| !events.is_empty()));
    assert_eq!(events[0]["involvedObject"]["uid"], plane.api.csr("swapped")["metadata"]["uid"]);
    assert_eq!((plane.api.state("swapped").as_str(), proxy.count("PUT")), ("Pending", 1));
    eventually("it to be counted", || (controller.metric("pending")? == 1.0).then_some(()));
}

#[test]
fn deny_reports_first_and_keeps_to_the_specs_signers() {
    let plane = ControlPlane::start();
    install(&plane, PLAIN);
    let controller = start(&plane, "account", "--deny");
    plane.api.submit_all(&[Csr::side_door("m1").named("door"), bad("bad")]);
    controller.logs(&["left pending", "door", "wrong-signer"]);
    controller.logs(&["WARN denied", "bad"]);
    assert!(controller.log().find("WARN rejected").unwrap() < controller.log().find("WARN denied").unwrap());
    let explained = |event: &Value| event["involvedObject"]["name"] == "door";
    eventually("its Event", || plane.api.items(EVENTS).into_iter().find(explained));
    assert_eq!(["door", "bad"].map(|name| plane.api.state(name)), ["Pending", "Denied"]);
    assert_eq!(
        controller.metric(r#"verdicts_total{kind="unknown",decision="reject",code="wrong-signer"}"#),
        Some(1.0)
    );
    assert_eq!(controller.lines(&["permission"]), [""; 0]);
}
