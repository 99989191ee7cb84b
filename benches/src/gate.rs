//! How soon a ban is in force, and what the gate costs a node and a person.

use std::thread::sleep;
use std::time::Duration;

use serde_json::json;
use testbed::{CSRS, ControlPlane, eventually};
use testkit::Csr;

use crate::install::{edit, install, start};
use crate::measure::{medians, percentile, row, time, timed};

const NAMESPACE: &str = "/api/v1/namespaces/csr-approver";

fn spec(banned: &str) -> String {
    format!("apiVersion: csr-approver/v1\nnodes: {{a: {{}}}}\nbanned: [{banned}]\n")
}

pub fn run() {
    let plane = ControlPlane::kubeadm();
    install(&plane, &spec(""), "");
    let controller = start(&plane);
    controller.wait_until_ready();
    let annotate = |node: &str| {
        plane.api.ok(
            "PATCH",
            NAMESPACE,
            &json!({"metadata": {"annotations": {"csr-approver/banned": format!(" {node} ")}}}),
        );
    };
    edit(&plane, &spec("first"));
    until_refused(&plane, "first");
    let ban = |node: &str, how: &dyn Fn(&str)| {
        timed(|| {
            how(node);
            until_refused(&plane, node);
        })
    };
    let by_an_edit = |node: &str| edit(&plane, &spec(node));
    let [ours, direct] = medians(11, [&|| ban("edited", &by_an_edit), &|| ban("annotated", &annotate)]);
    let baseline = format!("writing the parameter by hand: {}", time(direct));
    row(
        "From an edit that bans a node to its first refused write",
        &time(ours),
        &baseline,
        "",
        "5 s",
        ours < 5.0,
    );

    let rejected = Csr::serving("stranger", &["stranger"]);
    plane
        .api
        .submit_all(&(0..1500).map(|n| rejected.clone().named(format!("backlog-{n}"))).collect::<Vec<_>>());
    eventually("the backlog", || (controller.metric("pending")? >= 1500.0).then_some(()));
    for number in 0..400 {
        edit(&plane, &format!("{}# {number}", spec("")));
    }
    let in_a_burst = ban("last", &by_an_edit);
    row(
        "The same after 400 edits, with 1,500 CSRs pending",
        &time(in_a_burst),
        &format!("one edit: {}", time(ours)),
        "",
        "5 s",
        in_a_burst < 5.0,
    );
    plane.api.delete(CSRS);

    let names: Vec<_> = (0..5000).map(|n| format!("worker-{n:04}.os.example.com")).collect();
    let banning = spec(&names.join(","));
    let with_the_gate = || {
        install(&plane, &banning, "");
        until_refused(&plane, &names[4999]);
    };
    let without = || {
        plane
            .kubectl("delete validatingadmissionpolicybinding,validatingadmissionpolicy --all", "")
            .success();
        eventually("the gate to go", || (!is_refused(&plane, &names[4999])).then_some(()));
    };
    let both_ways = |rounds, measure: fn(&ControlPlane) -> f64| {
        let after = |prepare: &dyn Fn()| {
            prepare();
            measure(&plane)
        };
        medians(rounds, [&|| after(&with_the_gate), &|| after(&without)])
    };
    let [with, none] = both_ways(11, config_map_cpu);
    row(
        "The API server's CPU time for a person's write of a ConfigMap, with 5,000 banned",
        &time(with),
        &format!("with no policy: {}", time(none)),
        &format!("{:.2}×", with / none),
        "no more, within 5%",
        with <= 1.05 * none,
    );
    let [with, without] = both_ways(7, lease_renewal);
    row(
        "A node's write, with 5,000 others banned",
        &time(with),
        &format!("with no gate: {}", time(without)),
        &format!("{:.2} ms more", (with - without) * 1e3),
        "",
        true,
    );
}

fn is_refused(plane: &ControlPlane, node: &str) -> bool {
    let csr = Csr::renewal(node);
    plane.api.as_requester(&csr).call("POST", &format!("{CSRS}?dryRun=All"), &csr.json()).0 == 403
}

fn until_refused(plane: &ControlPlane, node: &str) {
    while !is_refused(plane, node) {
        sleep(Duration::from_millis(2));
    }
}

/// The mean of 2,000.
fn config_map_cpu(plane: &ControlPlane) -> f64 {
    let cpu_seconds = || {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", plane.read("kube-apiserver.pid").trim()))
            .unwrap();
        // User and system time, in hundredths of a second.
        stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap() / 100.0).sum::<f64>()
    };
    let all = "/api/v1/namespaces/default/configmaps";
    plane.api.ok("POST", all, &json!({"metadata": {"name": "mine"}}));
    let before = cpu_seconds();
    for number in 0..2000 {
        plane.api.ok("PATCH", &format!("{all}/mine"), &json!({"data": {"number": number.to_string()}}));
    }
    let each = (cpu_seconds() - before) / 2000.0;
    plane.api.delete(&format!("{all}/mine"));
    each
}

/// The median of 300.
fn lease_renewal(plane: &ControlPlane) -> f64 {
    let node = plane.api.as_requester(&Csr::renewal("a"));
    let lease = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/a";
    plane.api.renew_lease("a", "2027-01-01T00:00:00.000000Z");
    let renew = |n| {
        timed(|| {
            drop(node.ok(
                "PATCH",
                lease,
                &json!({"spec": {"renewTime": format!("2027-01-01T00:00:01.{n:06}Z")}}),
            ))
        })
    };
    percentile((0..300).map(renew).collect(), 50)
}
