//! A flood of bootstrap requests for one node, each with a key of its own.

use std::process::Command;

use serde_json::json;
use testbed::{ControlPlane, eventually};
use testkit::{BOOTSTRAPPER, Csr, Forge, Key};

use crate::cluster::controller;
use crate::measure::{Cost, Scratch, approver, cost, ten_times, timed};

const SIZES: [usize; 2] = [2_000, 20_000];

pub fn run() {
    let spec = format!(
        "apiVersion: csr-approver/v1\nnodes: {{a: {{}}}}\nclient: {{bootstrap: {{users: '{BOOTSTRAPPER}'}}}}"
    );
    let csrs: Vec<_> = (0..SIZES[1])
        .map(|n| {
            Csr::bootstrap("a")
                .with_pem(Forge { key: Key::generate(), ..Forge::kubelet("a", &[]) }.pem())
                .named(format!("join-{n}"))
        })
        .collect();
    check(&spec, &csrs);
    watch(&spec, &csrs);
}

fn check(spec: &str, csrs: &[Csr]) {
    let scratch = Scratch::new();
    scratch.write("spec.yaml", spec);
    scratch.write("nodes.json", r#"{"kind": "NodeList", "items": []}"#);
    let filed = |(n, csr): (usize, &Csr)| {
        let mut object = csr.object();
        object["metadata"]["creationTimestamp"] =
            format!("2027-01-15T11:{:02}:{:02}Z", 50 + n / 60 % 10, n % 60).into();
        object
    };
    let files = SIZES.map(|size| {
        let items: Vec<_> = csrs[..size].iter().enumerate().map(filed).collect();
        scratch.write(&format!("{size}.json"), json!({"kind": "List", "items": items}).to_string())
    });
    ten_times("`check` of 20,000 requests to join as one node", "2,000", 5, &|size| {
        let args = "check --spec spec.yaml --nodes nodes.json --now 2027-01-15T12:00:00Z -o json";
        let cost = cost(
            Command::new(approver()).args(args.split(' ')).arg(&files[size]).current_dir(scratch.path()),
        );
        assert_eq!(cost.code, 0, "{}", cost.log);
        cost
    });
}

/// From its start until it has judged them all. The node is running, so they all stay pending.
fn watch(spec: &str, csrs: &[Csr]) {
    let planes = SIZES.map(|size| {
        let plane = ControlPlane::start_with(&[]);
        plane.write("spec.yaml", spec);
        plane.api.add_node("a", "True", &[]);
        plane.api.submit_all(&csrs[..size]);
        plane
    });
    ten_times("The controller judges the same", "2,000", 5, &|size| {
        let mut started = None;
        let seconds = timed(|| {
            let controller = started.insert(controller(&planes[size], "spec.yaml"));
            let deferred = r#"verdicts_total{kind="bootstrap",decision="defer",code="node-exists"}"#;
            eventually("every verdict", || {
                (controller.metric(deferred)? >= SIZES[size] as f64).then_some(())
            });
        });
        Cost { seconds, mib: started.unwrap().peak_mib().unwrap(), code: 0, log: String::new() }
    });
}
