//! The controller and the webhook under floods, crowds and outages.

use std::time::Instant;

use testbed::crowd::Crowd;
use testbed::{Api, CSRS, ControlPlane, Process, eventually};
use testkit::{Csr, Forge};

use crate::cluster::controller;
use crate::fleet;
use crate::measure::{approver, row, time, timed};

pub fn run() {
    let plane = ControlPlane::start_with(&[]);
    plane.write(
        "spec.yaml",
        &format!(
            "apiVersion: csr-approver/v1\nclient: {{bootstrap: {{users: u}}}}\nnodes:\n  {}",
            fleet::spec(2).replace('\n', "\n  ")
        ),
    );
    crowds(&plane);
    long_verdicts(&plane);
    flood(&plane);
    outages(&plane);
}

fn crowds(plane: &ControlPlane) {
    plane.issue("hook", Some("ca"), 1);
    let (ca, review) = (plane.read("ca.crt"), Csr::bootstrap("node-0").by("u").approval_review("admin"));
    for (what, crowd) in [
        ("5,000 silent connections", Crowd::Silent(5000)),
        ("300 clients that never read", Crowd::NeverReading(300)),
        ("40 unfinished 19 MiB bodies", Crowd::Unfinished(40)),
    ] {
        let args = "webhook --spec spec.yaml --listen 127.0.0.1:0 --tls-cert hook.crt --tls-key hook.key";
        let webhook = Process::start(&mut plane.command(&approver(), args));
        let address = webhook.address();
        // A review is lost if the crowd evicts its connection.
        let ask = || {
            let (client, start) = (Api::new(&format!("https://{address}"), &ca, None), Instant::now());
            let answer = client.send("POST", "/validate", review.to_string().as_bytes());
            answer.is_ok_and(|answer| answer.status() == 200).then(|| start.elapsed().as_secs_f64())
        };
        let alone = ask().unwrap();
        let answers = crowd.meanwhile(&address, &ca, ask);
        let lost = answers.iter().filter(|answer| answer.is_none()).count();
        let slowest = answers.iter().flatten().copied().fold(0.0, f64::max);
        let mib = webhook.peak_mib().unwrap();
        let (ours, baseline) =
            (format!("{}, {mib:.0} MiB", time(slowest)), format!("alone: {}", time(alone)));
        row(
            &format!("Slowest review beside {what}"),
            &ours,
            &baseline,
            &format!("{lost} of {} lost", answers.len()),
            "1 s, 128 MiB",
            lost == 0 && slowest < 1.0 && mib < 128.0,
        );
    }
}

/// Each has a thousand reasons, and a node's name that is long when it is escaped.
fn long_verdicts(plane: &ControlPlane) {
    const COUNT: usize = 1000;
    let controller = controller(plane, "spec.yaml");
    controller.wait_until_ready();
    let csr = Csr::bootstrap("a").with_pem(Forge::kubelet(&"\u{10fffd}".repeat(300), &["x"; 1000]).pem());
    let submit = |numbers: std::ops::Range<usize>| {
        let last = numbers.end as f64;
        numbers.for_each(|n| plane.api.submit(&csr.clone().named(format!("long-{n}"))));
        eventually("all to be pending", || (controller.metric("pending")? >= last).then_some(()));
        controller.peak_mib().unwrap()
    };
    let before = submit(0..10);
    let each = (submit(10..10 + COUNT) - before) * 1024.0 / COUNT as f64;
    let own = plane.api.csr("long-0").to_string().len() as f64 / 1024.0;
    let (ours, baseline) = (format!("{each:.1} KiB"), format!("its own JSON: {own:.1} KiB"));
    row("Memory for a pending CSR with 1,002 reasons", &ours, &baseline, "", "8 KiB more", each <= own + 8.0);
    plane.api.delete(CSRS);
}

fn until_approved(plane: &ControlPlane, name: &str) -> f64 {
    timed(|| {
        plane.api.submit(&fleet::serving(1).named(name));
        eventually(name, || (plane.api.state(name) == "Approved").then_some(()));
    })
}

fn flood(plane: &ControlPlane) {
    let csr = fleet::serving(0);
    plane.api.submit_all(&(0..3000).map(|n| csr.clone().named(format!("flood-{n}"))).collect::<Vec<_>>());
    let controller = controller(plane, "spec.yaml");
    let mut other = 0.0;
    let all = timed(|| {
        controller.wait_until_ready();
        other = until_approved(plane, "other");
        eventually("the drain", || {
            (controller.metric("time_to_approve_seconds_count")? > 3000.0).then_some(())
        });
    });
    row(
        "One node's CSR during another's 3,000",
        &time(other),
        &format!("all of them: {}", time(all)),
        "",
        "1 s",
        other < 1.0,
    );
    plane.api.delete(CSRS);
}

fn outages(plane: &ControlPlane) {
    let controller = controller(plane, "spec.yaml");
    let usual = {
        controller.wait_until_ready();
        until_approved(plane, "usual")
    };
    plane.signal("kube-apiserver", "STOP");
    let noticed = timed(|| controller.readiness_becomes(503));
    plane.signal("kube-apiserver", "CONT");
    let cleared = timed(|| controller.wait_until_ready());
    row(
        "Not ready after the API server goes silent",
        &time(noticed),
        "",
        &format!("ready {} after it is back", time(cleared)),
        "1 min",
        noticed < 60.0,
    );

    plane.offline("cp -R etcd snapshot");
    plane.api.submit_all(
        &(0..300).map(|n| Csr::bootstrap("stranger").named(format!("lost-{n}"))).collect::<Vec<_>>(),
    );
    eventually("all to be pending", || (controller.metric("pending")? >= 300.0).then_some(()));
    plane.offline("rm -r etcd && mv snapshot etcd");
    let restored = until_approved(plane, "restored");
    row(
        "An approval after etcd is restored",
        &time(restored),
        &format!("usually: {}", time(usual)),
        "",
        "1 min",
        restored < 60.0,
    );
}
