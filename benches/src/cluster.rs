//! The default install on a real API server, with the signer at its default rate.

use std::thread::sleep;
use std::time::{Duration, Instant};

use policy_core::audit;
use serde_json::{Value, json};
use testbed::{Api, CSRS, ControlPlane, Process, eventually, in_parallel};
use testkit::Csr;

use crate::fleet;
use crate::install::{AS_INSTALLED, install, start};
use crate::measure::{approver, medians, percentile, row, time, timed};

const NODES: usize = 5_000;

pub fn run() {
    let plane = ControlPlane::start_with(&[]);
    install(&plane, &fleet::spec(10), "");
    let idle = start(&plane);
    idle.wait_until_ready();
    memory("Peak memory, idle", &plane, idle, 15.0);

    let account = install(&plane, &fleet::spec_with_joins(NODES), "");
    latency(&plane);
    backlog(&plane, &account);
}

pub fn controller(plane: &ControlPlane, spec: &str) -> Process {
    Process::start(
        &mut plane.command(&approver(), &format!("run --watch --spec {spec} --metrics-listen 127.0.0.1:0")),
    )
}

pub fn memory(measure: &str, plane: &ControlPlane, controller: Process, limit: f64) {
    let kubectl = Process::start(&mut plane.command("kubectl", "get csr --watch"));
    sleep(Duration::from_secs(15));
    let [ours, theirs] = [controller, kubectl].map(|process| process.peak_mib().unwrap());
    let baseline = format!("`kubectl get csr --watch`: {theirs:.0} MiB");
    row(measure, &format!("{ours:.1} MiB"), &baseline, "", &format!("under {limit} MiB"), ours < limit);
}

fn latency(plane: &ControlPlane) {
    let controller = start(plane);
    controller.wait_until_ready();
    let mut events = plane.api.watch(CSRS);
    let samples: Vec<_> =
        (0..1_000).map(|number| time_one(plane, &mut events, &fleet::serving(number))).collect();
    plane.api.delete(CSRS);
    report_latency("Creation to approval, p99 of 1,000", &samples);
}

/// From just before the create call until a watcher sees the creation, and until it sees the approval.
pub fn time_one(plane: &ControlPlane, events: &mut impl Iterator<Item = Value>, csr: &Csr) -> [f64; 2] {
    let began = Instant::now();
    plane.api.submit(csr);
    ["Pending", "Approved"].map(|state| {
        events
            .find(|event| {
                event["object"]["metadata"]["name"] == csr.name && Api::state_of(&event["object"]) == state
            })
            .unwrap();
        began.elapsed().as_secs_f64()
    })
}

pub fn report_latency(measure: &str, samples: &[[f64; 2]]) {
    let at =
        |percent| [0, 1].map(|end| percentile(samples.iter().map(|sample| sample[end]).collect(), percent));
    let ([alone, p99], [median_alone, median]) = (at(99), at(50));
    row(
        measure,
        &time(p99),
        &format!("creation alone: {}", time(alone)),
        &format!("{:.2}×; medians {} and {}", p99 / alone, time(median), time(median_alone)),
        "under 2×",
        p99 < 2.0 * alone,
    );
}

/// Runs the controller until it has approved so many.
pub fn drain(plane: &ControlPlane, count: usize) {
    let controller = start(plane);
    let address = controller.address();
    let done = format!("time_to_approve_seconds_count {count}\n");
    eventually("the drain", || testbed::plain_get(&address, "/metrics").1.contains(&done).then_some(()));
}

/// From start to the last approval, listing included.
fn backlog(plane: &ControlPlane, account: &Api) {
    let csrs: Vec<_> = (0..NODES).map(fleet::serving).collect();
    let rate = |drain: &dyn Fn()| {
        plane.api.submit_all(&csrs);
        let seconds = timed(drain);
        assert_eq!(plane.api.count("node-", "Approved"), NODES);
        plane.api.delete(CSRS);
        NODES as f64 / seconds
    };
    // The same condition as ours, since a longer one costs etcd more.
    let condition = json!({
        "type": "Approved", "status": "True", "reason": audit::APPROVAL_REASON,
        "message": "csr-approver: entry node-1234 of spec 0123456789ab allows this request",
    });
    let bare = || in_parallel(64, &account.items(CSRS), |csr| account.approve_with(csr.clone(), &condition));
    // The API server sends a watcher each change, as it does to the controller.
    let bare_with_a_watch = || {
        let list = account.get(CSRS);
        let events = account.watch_since(CSRS, list["metadata"]["resourceVersion"].as_str().unwrap());
        let is_an_approval = |event: &Value| event["object"]["status"]["certificate"].is_null();
        std::thread::scope(|scope| {
            scope.spawn(|| assert_eq!(events.filter(is_an_approval).take(NODES).count(), NODES));
            in_parallel(64, list["items"].as_array().unwrap(), |csr| {
                account.approve_with(csr.clone(), &condition)
            });
        });
    };
    let pass = || {
        drop(testbed::finish(&mut plane.command(&approver(), &format!("run {AS_INSTALLED}")), "").success())
    };
    let watch = || drain(plane, NODES);
    let [bare, watching, controller, pass] =
        medians(9, [&|| rate(&bare), &|| rate(&bare_with_a_watch), &|| rate(&watch), &|| rate(&pass)]);
    for (how, ours, baseline, theirs, target) in [
        ("controller", controller, "a bare client that also watches", watching, Some(95.0)),
        ("controller", controller, "a bare client with no watch", bare, None),
        ("one pass", pass, "a bare client with no watch", bare, Some(90.0)),
    ] {
        let share = 100.0 * ours / theirs;
        row(
            &format!("Drain 5,000, {how}"),
            &format!("{ours:.0} a second"),
            &format!("{baseline}: {theirs:.0} a second"),
            &format!("{share:.0}%"),
            &target.map_or(String::new(), |target| format!("{target}%")),
            target.is_none_or(|target| share >= target),
        );
    }
}
