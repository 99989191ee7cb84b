//! `doctor --probe` of 1,000 kubelets on loopback, of which half never answer.

use std::net::TcpListener;

use serde_json::json;
use testbed::{ControlPlane, Process, finish, in_parallel};

use crate::fleet;
use crate::measure::{approver, row, time, timed};

pub fn run() {
    let plane = ControlPlane::start();
    let numbers: Vec<_> = (0..1_000).collect();
    plane.write(
        "spec.yaml",
        &numbers.iter().map(|&n| fleet::name(n) + ": {ips: 127.0.0.1}\n").collect::<String>(),
    );
    let serve = "webhook --spec spec.yaml --listen 127.0.0.1:0 --tls-cert server.crt --tls-key server.key";
    let (answering, silent) =
        (Process::start(&mut plane.command(&approver(), serve)), TcpListener::bind("127.0.0.1:0").unwrap());
    let ports =
        [answering.address().parse().unwrap(), silent.local_addr().unwrap()].map(|address| address.port());
    in_parallel(16, &numbers, |&number| {
        let mut node = testkit::node(&fleet::name(number), "True", &["127.0.0.1"]);
        node["status"]["daemonEndpoints"] = json!({"kubeletEndpoint": {"Port": ports[number % 2]}});
        plane.api.ok("POST", "/api/v1/nodes", &node);
    });
    let [without, with] = [("", 0), ("--probe", 500)].map(|(flag, expected)| {
        timed(|| {
            let report = finish(
                &mut plane.command(&approver(), &format!("doctor -o json --spec spec.yaml {flag}")),
                "",
            )
            .stdout;
            assert_eq!(
                ["that it serves", "no answer within"].map(|text| report.matches(text).count()),
                [expected; 2]
            );
        })
    });
    let baseline = format!("without `--probe`: {}", time(without));
    row(
        "`doctor --probe` of 1,000 kubelets, half silent",
        &time(with),
        &baseline,
        "",
        "under 60 s",
        with < 60.0,
    );
}
