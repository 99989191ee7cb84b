//! Writing the record and reading it, with a signer that is as fast as it can be.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::Value;
use testbed::{CSRS, ControlPlane, eventually, finish, in_parallel};
use testkit::Csr;

use crate::cluster::memory;
use crate::fleet;
use crate::install::{AS_INSTALLED, install, start};
use crate::measure::{approver, cost, medians, row, time, timed};

const NODES: usize = 5_000;
pub const RECORDS: &str = "/apis/csr-approver.internal/v1/noderecords";

pub fn run() {
    let plane = ControlPlane::start();
    install(&plane, &fleet::spec_with_joins(NODES), "");
    backlog(&plane);
    flood(&plane);
    let names: Vec<_> = (0..NODES).map(fleet::name).collect();
    in_parallel(16, &names, |node| plane.api.add_node(node, "True", &[node]));
    reading(&plane);

    // Each node asks for an address that is not its own, and a thief asks for its name.
    in_parallel(16, &names, |node| {
        plane.api.submit(&Csr::serving(node, &[node, "192.0.2.1"]).named(format!("foreign-{node}")));
        plane.api.submit(&Csr::bootstrap(node).named(format!("thief-{node}")));
    });
    let loaded = start(&plane);
    eventually("all to be pending", || (loaded.metric("pending")? >= 10_000.0).then_some(()));
    memory("Peak memory, 5,000 Nodes, their records and 10,000 pending CSRs", &plane, loaded, 64.0);
    let pass = cost(&mut plane.command(&approver(), &format!("run {AS_INSTALLED}")));
    assert_eq!(pass.code, 0, "{}", pass.log);
    let baseline =
        format!("`kubectl get csr`: {:.0} MiB", cost(&mut plane.command("kubectl", "get csr")).mib);
    row(
        "The same, one pass",
        &format!("{:.1} MiB", pass.mib),
        &baseline,
        "",
        "under 64 MiB",
        pass.mib < 64.0,
    );
}

fn backlog(plane: &ControlPlane) {
    plane.api.submit_all(&(0..NODES).map(fleet::serving).collect::<Vec<_>>());
    let (began, controller) = (Instant::now(), start(plane));
    let until = |is_done: &dyn Fn() -> bool| {
        while !is_done() {
            sleep(Duration::from_millis(250));
        }
        began.elapsed().as_secs_f64()
    };
    let issued = until(&|| controller.lines(&["INFO issued"]).len() == NODES);
    let count = |page: Value| page["metadata"]["remainingItemCount"].as_u64();
    let recorded = until(&|| count(plane.api.get(&format!("{RECORDS}?limit=1"))) == Some(NODES as u64 - 1));
    let baseline = format!("until the last certificate: {}", time(issued));
    row("From the start of a drain of 5,000 to the last record", &time(recorded), &baseline, "", "", true);
    plane.api.delete(CSRS);
}

/// From another node's certificate to its record, while the flood's certificates come in.
fn flood(plane: &ControlPlane) {
    let controller = start(plane);
    controller.wait_until_ready();
    let until_recorded = |name: &str| {
        plane.api.submit(&fleet::serving(1).named(name));
        plane.api.certificate(name);
        timed(|| {
            while !plane.api.get(&format!("{RECORDS}/node-1")).to_string().contains(name) {
                sleep(Duration::from_millis(2));
            }
        })
    };
    let alone = until_recorded("alone");
    let csr = fleet::serving(0);
    let flood: Vec<_> = (0..3000).map(|n| csr.clone().named(format!("flood-{n}"))).collect();
    let slowest = std::thread::scope(|scope| {
        let flooding = scope.spawn(|| plane.api.submit_all(&flood));
        let times =
            (0..).take_while(|_| !flooding.is_finished()).map(|n| until_recorded(&format!("beside-{n}-")));
        times.fold(0.0, f64::max)
    });
    let baseline = format!("with no flood: {}", time(alone));
    row(
        "From a certificate to its record, at worst, during another node's 3,000",
        &time(slowest),
        &baseline,
        "",
        "3 s",
        slowest < 3.0,
    );
    drop(controller);
    plane.api.delete(CSRS);
}

fn reading(plane: &ControlPlane) {
    let seconds =
        |program: &str, args| timed(|| drop(finish(&mut plane.command(program, args), "").success()));
    let [ours, kubectl] = medians(
        5,
        [&|| seconds(&approver(), "certificates"), &|| seconds("kubectl", "get noderecords -o json")],
    );
    let baseline = format!("`kubectl get noderecords -o json`: {}", time(kubectl));
    row(
        "`certificates` of 5,000 nodes",
        &time(ours),
        &baseline,
        &format!("{:.2}×", ours / kubectl),
        "under 3×",
        ours < 3.0 * kubectl,
    );
}
