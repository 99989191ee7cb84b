//! One pass.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;
use testbed::{Api, CSRS, ControlPlane, Fault, Proxy};
use testkit::Csr;

use crate::{PLAIN, bad, contents, good, joining, many, run};

/// What openshift-csr-approver is granted, at `account`.
fn least_privilege(plane: &ControlPlane) {
    plane.apply(include_str!("old-install.yaml"));
    plane.sign_in("account", "old", crate::NAME);
}

#[test]
fn the_drop_in_approves_the_right_csrs_with_the_old_tools_permissions() {
    let plane = ControlPlane::start();
    least_privilege(&plane);
    plane.write("spec.yaml", PLAIN);
    let odd_names = ["a b?c=d#e", "line\nbreak\x1b[2J", "é|[]{}\\^`\"+;:@&"];
    plane.api.submit_all(&[
        bad("bad\nERROR forged"),
        Csr::side_door("m1").named("door"),
        Csr::renewal("m1").named("renewal"),
    ]);
    plane.api.submit_all(&odd_names.map(good));
    let full = Csr::serving("m1", &["m1.lab", "2001:db8::1", "10.0.0.1"]).named("full");
    let mut labelled = full.object();
    labelled["metadata"] = json!({"name": "full", "labels": {"a": "b"}, "annotations": {"c": "d"}, "finalizers": ["example.com/e"]});
    let before = plane.api.as_requester(&full).ok("POST", CSRS, &labelled);

    let outcome = run(
        &plane,
        &format!("--api-endpoint {} --config-file spec.yaml --service-account account", plane.url),
    );
    let outcome =
        outcome.success().logs("IP 10.9.9.9 is not allowed").logs("wrong-signer").logs("not-enabled");
    assert!(
        outcome.stderr.ends_with("pass finished approved=4 rejected=2 deferred=0 ignored=1 failed=0\n"),
        "{outcome:?}"
    );
    assert_eq!(outcome.stderr.matches("certificates are only in this log").count(), 1);
    let is_about_a_certificate = |line: &&str| line.contains("INFO issued") || line.contains("the next pass");
    assert!(
        outcome.stderr.lines().filter(|line| !is_about_a_certificate(line)).count() == 9
            && !outcome.stderr.contains('\x1b'),
        "{outcome:?}"
    );

    let sans = ["DNS name m1.lab", "IP 10.0.0.1", "IP 2001:db8::1"].map(String::from).to_vec();
    assert_eq!(contents(&plane.api.certificate("full")), ("O=system:nodes, CN=system:node:m1".into(), sans));
    let after = plane.api.csr("full");
    for pointer in ["/spec", "/metadata/labels", "/metadata/annotations", "/metadata/finalizers"] {
        assert_eq!(after.pointer(pointer), before.pointer(pointer));
    }
    assert!(
        after["metadata"]["managedFields"]
            .as_array()
            .unwrap()
            .contains(&before["metadata"]["managedFields"][0])
    );
    assert_eq!(odd_names.map(|name| plane.api.state(name)), ["Approved"; 3]);
    assert_eq!(plane.api.count("", "Pending"), 3);
}

#[test]
fn a_missing_permission_is_named_and_stops_nothing_else() {
    let plane = ControlPlane::start();
    least_privilege(&plane);
    plane.write(
        "spec.yaml",
        &joining("{m1: {names: m1, ips: 10.0.0.1}}").replace("client: {", "client: {renew: true, "),
    );
    plane.api.submit_all(&[
        good("good"),
        Csr::renewal("m1").named("renewal"),
        Csr::bootstrap("m1").named("bootstrap"),
    ]);
    let pass = || run(&plane, "run --spec spec.yaml --kubeconfig account/kubeconfig").exits(1);
    pass()
        .logs("missing permission: approve signers kubernetes.io/kube-apiserver-client-kubelet")
        .logs("missing permission: get nodes")
        .logs("approved=1 rejected=0 deferred=0 ignored=0 failed=2");
    assert_eq!(plane.api.state("good"), "Approved");
    plane.kubectl("delete clusterrolebinding openshift-csr-approver", "").success();
    let named = || pass().stderr.find("missing permission: list certificatesigningrequests");
    testbed::eventually("the server to forget the binding", named);
}

#[test]
fn a_dry_run_writes_nothing_and_only_deny_denies() {
    let plane = ControlPlane::start();
    plane.write("spec.yaml", &joining("{m1: {names: m1, ips: 10.0.0.1}}"));
    plane.api.add_node("m1", "True", &[]);
    plane.api.submit_all(&[good("good"), bad("bad"), Csr::bootstrap("m1").named("deferred")]);
    let states = || ["good", "bad", "deferred"].map(|name| plane.api.state(name));

    let proxy = Proxy::start(&plane, |_| None);
    run(&plane, "run --spec spec.yaml --dry-run --deny --kubeconfig proxy/kubeconfig")
        .success()
        .logs("would approve")
        .logs("would deny");
    assert_eq!(proxy.count("GET /"), proxy.count(""));
    run(&plane, "run --spec spec.yaml").success().logs("node-exists");
    assert_eq!(states(), ["Approved", "Pending", "Pending"]);
    run(&plane, "run --spec spec.yaml --deny").success().logs("--deny is final");
    assert_eq!(states(), ["Approved", "Denied", "Pending"]);
    assert!(plane.api.csr("bad")["status"].to_string().contains("ip-not-allowed"));
}

#[test]
fn an_approval_lands_only_on_the_object_that_was_judged() {
    let plane = ControlPlane::start();
    plane.write("spec.yaml", PLAIN);
    plane.api.submit_all(&["swapped", "relabelled", "deleted"].map(good));
    let (api, seen) = (plane.api.clone(), std::sync::Mutex::new(std::collections::HashSet::new()));
    let proxy = Proxy::start(&plane, move |request| {
        let name = request.strip_prefix("PUT ")?.split('/').nth(5)?;
        match name {
            _ if !seen.lock().unwrap().insert(name.to_owned()) => {}
            "relabelled" => {
                drop(api.ok("PATCH", &Api::csr_path(name), &json!({"metadata": {"labels": {"a": "b"}}})))
            }
            "deleted" => api.delete(&Api::csr_path(name)),
            _ => {
                api.delete(&Api::csr_path(name));
                api.submit(&bad(name));
            }
        }
        None
    });
    run(&plane, "run --spec spec.yaml --kubeconfig proxy/kubeconfig").success().logs("approved=1 rejected=1");
    assert_eq!(["swapped", "relabelled"].map(|name| plane.api.state(name)), ["Pending", "Approved"]);
    assert_eq!(plane.api.csr("relabelled")["metadata"]["labels"], json!({"a": "b"}));
    assert_eq!((proxy.count("PUT"), proxy.count("/nodes")), (4, 0));
}

#[test]
fn two_passes_at_once_approve_each_good_csr_once_among_many_bad_ones() {
    let plane = ControlPlane::start();
    plane.write("spec.yaml", PLAIN);
    plane.api.submit_all(&[many(600, "bad", bad), many(200, "good", good)].concat());
    let pass = || run(&plane, "run --spec spec.yaml").success().stderr.matches("INFO approved").count();
    let approved = std::thread::scope(|scope| {
        [scope.spawn(pass), scope.spawn(pass)].map(|thread| thread.join().unwrap())
    });
    assert_eq!(approved.iter().sum::<usize>(), 200);
    assert_eq!((plane.api.count("good", "Approved"), plane.api.count("bad", "Pending")), (200, 600));
}

#[test]
fn it_outlasts_a_busy_broken_or_silent_server() {
    let plane = ControlPlane::start();
    plane.write("spec.yaml", &joining("{m1: {names: m1, ips: 10.0.0.1}}"));
    plane.api.submit_all(
        &[["busy", "broken", "silent", "hopeless"].map(good).into(), many(300, "a", good)].concat(),
    );
    plane.api.submit(&Csr::bootstrap("m1").named("bootstrap"));
    let tries: [AtomicUsize; 5] = Default::default();
    let proxy = Proxy::start(&plane, move |request| {
        let first = |slot: usize, times| tries[slot].fetch_add(1, Ordering::Relaxed) < times;
        let status = |code| Some(Fault::Answer(code, json!("trouble")));
        match request.split('/').nth(5) {
            Some("busy") if first(0, 2) => status(429),
            Some("broken") if first(1, 2) => status(500),
            Some("silent") if first(2, 1) => Some(Fault::Hang),
            Some("hopeless") => status(503),
            _ if request.contains("/nodes/") => status(404),
            _ if request.contains("limit=") && first(3, 2) => status(502),
            _ if request.contains("continue=") && first(4, 1) => {
                let token = request.split_once("continue=")?.1.split('&').next();
                Some(Fault::Answer(
                    410,
                    json!({"code": 410, "reason": "Expired", "metadata": {"continue": token}}),
                ))
            }
            _ => None,
        }
    });
    let outcome = run(&plane, "run --spec spec.yaml --kubeconfig proxy/kubeconfig").exits(1);
    outcome
        .logs("CSR hopeless")
        .logs("CSR bootstrap: cannot get nodes")
        .logs("approved=303 rejected=0 deferred=0 ignored=0 failed=2");
    assert!((3..15).contains(&proxy.count("/hopeless")), "it backs off");
    assert_eq!(proxy.count("continue="), 2);
}
