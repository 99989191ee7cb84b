//! `doctor` and `token`, on a small cluster and on a large one.

use serde_json::json;
use testbed::{ControlPlane, in_parallel};

use crate::fleet;
use crate::install::install;
use crate::measure::{Cost, approver, cost, percentile, row, time};

const NODES: usize = 5_000;
const PODS: usize = 50_000;

pub fn run() {
    let spec = fleet::spec_with_joins(NODES)
        .replace("{bootstrap: {", "{bootstrap: {groups: 'system:bootstrappers:node:{host}', ");
    let planes = [(); 3].map(|()| ControlPlane::start());
    let [empty, without_pods, with_pods] = &planes;
    for plane in &planes {
        install(plane, &spec, "");
    }
    let numbers: Vec<_> = (0..PODS).collect();
    for plane in [without_pods, with_pods] {
        in_parallel(16, &numbers[1..NODES], |&n| {
            plane.api.add_node(&fleet::name(n), "True", &[&fleet::ip(n)])
        });
    }
    // Two of each node's ten are in kube-system, as kube-proxy and the network plugin are.
    in_parallel(16, &numbers, |&n| {
        let namespace = if n < 2 * NODES { "kube-system" } else { "default" };
        let spec = json!({"nodeName": fleet::name(n % NODES), "containers": [{"name": "it", "image": "i"}]});
        let pod =
            json!({"metadata": {"name": format!("pod-{n}"), "labels": {"k8s-app": "it"}}, "spec": spec});
        with_pods.api.ok("POST", &format!("/api/v1/namespaces/{namespace}/pods"), &pod);
    });

    let ([small, large], [small_mib, large_mib]) = compare([without_pods, with_pods], "doctor", 1);
    row(
        "`doctor` on 5,000 Nodes and 50,000 Pods",
        &format!("{}, {large_mib:.1} MiB", time(large)),
        &format!("with no Pods: {}, {small_mib:.1} MiB", time(small)),
        &format!("{:.2}× time, {:.2}× memory", large / small, large_mib / small_mib),
        "1.5× time; no more memory, within 5%",
        large <= 1.5 * small && large_mib <= 1.05 * small_mib,
    );
    let ([small, large], _) = compare([empty, with_pods], "token node-0 --ttl 1h", 0);
    let baseline = format!("the same spec on an empty cluster: {}", time(small));
    row(
        "`token` on that cluster",
        &time(large),
        &baseline,
        &format!("{:.2}×", large / small),
        "the same, within 10%",
        large <= 1.1 * small,
    );
}

/// The median time and memory on each plane.
pub fn compare(planes: [&ControlPlane; 2], args: &str, code: i32) -> ([f64; 2], [f64; 2]) {
    let run = |plane: &ControlPlane| {
        let cost = cost(&mut plane.command(&approver(), args));
        assert_eq!(cost.code, code, "{}", cost.log);
        cost
    };
    let rounds: Vec<_> = (0..15).map(|_| planes.map(run)).collect();
    let median = |of: fn(&Cost) -> f64| {
        [0, 1].map(|side| percentile(rounds.iter().map(|round| of(&round[side])).collect(), 50))
    };
    (median(|cost| cost.seconds), median(|cost| cost.mib))
}
