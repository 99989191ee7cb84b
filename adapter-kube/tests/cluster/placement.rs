//! Where the real scheduler puts the approver. The Nodes have no kubelets, so no pod starts.

use serde_json::json;
use testbed::{ControlPlane, eventually};

use crate::doctor::doctor;
use crate::{NAME, PLAIN, manifests};

#[test]
fn the_pod_prefers_the_control_plane_also_in_a_rollout_and_does_not_require_it() {
    let plane = &ControlPlane::start_with(&[
        ("CP_NODE", "1"),
        ("CP_CONTROLLER_ARGS", "--node-monitor-grace-period 10m"),
    ]);
    for (name, role) in [("cp", "control-plane"), ("w1", "worker"), ("w2", "worker")] {
        let mut node = testkit::node(name, "True", &[]);
        node["metadata"]["labels"] = json!({format!("node-role.kubernetes.io/{role}"): "", "kubernetes.io/os": "linux", "kubernetes.io/hostname": name});
        node["status"]["allocatable"] = json!({"cpu": "2", "memory": "4Gi", "pods": "110"});
        plane.api.ok("POST", "/api/v1/nodes", &node);
    }
    eventually("the taints to go", || {
        plane.api.items("/api/v1/nodes").iter().all(|node| node["spec"].get("taints").is_none()).then_some(())
    });
    let node_of_the_pod_with = |image: &str| {
        eventually(image, || {
            let pods = plane.api.items("/api/v1/namespaces/csr-approver/pods");
            let pod = pods.iter().find(|pod| pod["spec"]["containers"][0]["image"] == image)?;
            pod["spec"]["nodeName"].as_str().map(String::from)
        })
    };
    let roll_out = |flags: &str, image: &str| {
        plane.apply(&manifests(plane, PLAIN, flags).replace("example/image", image));
        node_of_the_pod_with(image)
    };
    assert_eq!([roll_out("", "a"), roll_out("", "b"), roll_out("--no-gate", "c")], ["cp"; 3]);
    assert!(!doctor(plane, "").1.contains("runs on the worker"));

    plane.kubectl("cordon cp", "").success();
    plane.kubectl(&format!("set image -n csr-approver deployment/{NAME} *=d"), "").success();
    let worker = node_of_the_pod_with("d");
    assert!(doctor(plane, "").1.contains(&format!("runs on the worker {worker}")));
}
