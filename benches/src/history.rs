//! 1,000 nodes with 400 days of OpenShift's rotation each.

use std::time::{Duration, SystemTime};

use policy_core::text::timestamp;
use serde_json::{Value, json};
use testbed::{CSRS, ControlPlane, eventually, finish, in_parallel};

use crate::commands::compare;
use crate::install::{AS_INSTALLED, install, start};
use crate::measure::{approver, medians, row, time, timed};
use crate::record::RECORDS;
use crate::{cluster, fleet};

const NODES: usize = 1_000;
const DRAINED: usize = 5_000;
/// The most that 400 days hold of one kind, and two that are due.
const ROTATIONS: u64 = 41;

fn record(number: usize) -> Value {
    let node = fleet::name(number);
    let certificate = |(kind, age): (&str, u64)| {
        let issued = SystemTime::now() - Duration::from_hours(252 * age);
        let digits = |salt: u64| {
            format!(
                "{:032x}",
                u128::from(number as u64 * 1000 + age + salt)
                    .wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835)
            )
        };
        json!({
            "kind": kind, "notBefore": timestamp(issued), "notAfter": timestamp(issued + Duration::from_hours(360)),
            "issuer": format!("CN=kube-csr-signer_@1798761600 keyid:{}{:.8}", digits(1), digits(2)),
            "serial": digits(kind.len() as u64 * 100), "keySha256": digits(3) + &digits(4),
            "sans": if kind == "serving" { format!("{node},{}", fleet::ip(number)) } else { String::new() },
            "requester": format!("system:node:{node}"), "csr": "csr-x7k2p", "uid": format!("{}-000", digits(5)),
            "approvedBy": "CSRApproverApprove", "specSha256": "0123456789ab",
        })
    };
    let all =
        ["renewal", "serving"].into_iter().flat_map(|kind| (0..ROTATIONS).rev().map(move |age| (kind, age)));
    let certificates: Vec<_> = all.map(certificate).collect();
    let spec = json!({"format": 2, "node": node, "lastExpiry": certificates.last().unwrap()["notAfter"], "certificates": certificates});
    json!({"apiVersion": "csr-approver.internal/v1", "kind": "NodeRecord", "metadata": {"name": node}, "spec": spec})
}

fn with_records(count: usize) -> ControlPlane {
    let plane = ControlPlane::start_with(&[]);
    install(&plane, &fleet::spec_with_joins(NODES), "");
    plane.kubectl("wait crd/noderecords.csr-approver.internal --for condition=Established", "").success();
    in_parallel(8, &Vec::from_iter(0..count), |&number| {
        plane.api.add_node(&fleet::name(number), "True", &[&fleet::ip(number)]);
        plane.api.ok("POST", RECORDS, &record(number));
    });
    plane
}

pub fn run() {
    let (full, few) = (with_records(NODES), with_records(10));
    finish(&mut few.command(&approver(), &format!("run {AS_INSTALLED}")), "").success();
    let controller = start(&full);
    // The controller goes by name, so this one is last.
    let last = || full.api.get(&format!("{RECORDS}/node-999"))["spec"].take();
    eventually("what is due to go", || {
        (last()["certificates"].as_array()?.len() < 2 * ROTATIONS as usize).then_some(())
    });
    let (mib, size) = (controller.peak_mib().unwrap(), last().to_string().len() / 1000);
    drop(controller);
    let measure = format!("Peak memory while it drops what is due from 1,000 records of {size} KB");
    row(&measure, &format!("{mib:.1} MiB"), "", "", "under 64 MiB", mib < 64.0);

    let seconds =
        |program: &str, args| timed(|| drop(finish(&mut full.command(program, args), "").success()));
    let all = "certificates --since 2020-01-01 -o json";
    let [ours, kubectl] =
        medians(3, [&|| seconds(&approver(), all), &|| seconds("kubectl", "get noderecords -o json")]);
    let baseline = format!("`kubectl get noderecords -o json`: {}", time(kubectl));
    row(
        "`certificates` of all that they hold, as JSON",
        &time(ours),
        &baseline,
        &format!("{:.2}×", ours / kubectl),
        "1×",
        ours <= kubectl,
    );
    let ([small, large], _) = compare([&few, &full], "certificates --node node-7 --since 2020-01-01", 0);
    let baseline = format!("with ten nodes: {}", time(small));
    row(
        "`certificates --node`",
        &time(large),
        &baseline,
        &format!("{:.2}×", large / small),
        "the same, within 10%",
        large <= 1.1 * small,
    );

    few.api.delete(RECORDS);
    in_parallel(8, &Vec::from_iter(10..NODES), |&number| {
        few.api.add_node(&fleet::name(number), "True", &[&fleet::ip(number)])
    });
    let csrs: Vec<_> = (0..DRAINED).map(|n| fleet::serving(n % NODES).named(format!("csr-{n}"))).collect();
    let rate = |plane: &ControlPlane| {
        plane.api.submit_all(&csrs);
        let seconds = timed(|| cluster::drain(plane, DRAINED));
        plane.api.delete(CSRS);
        DRAINED as f64 / seconds
    };
    let [empty, ours] = medians(7, [&|| rate(&few), &|| rate(&full)]);
    let (share, baseline) = (100.0 * ours / empty, format!("with empty records: {empty:.0} a second"));
    row(
        "Drain 5,000 beside those records",
        &format!("{ours:.0} a second"),
        &baseline,
        &format!("{share:.0}%"),
        "95%",
        share >= 95.0,
    );
}
