//! The commands of docs/recovery.md and of the kubeadm page's part 3, through two outages that outlast the node's certificates.

use std::time::Duration;

use serde_json::Value;
use testbed::{ControlPlane, Guest, Process, documented_block, finish};
use testkit::{KUBELET_CLIENT, SERVING};

use crate::{BIN, NODE, TOKEN, bootstrap_kubeconfig, count_issued, issued, slowly, write_spec};

const UNTIL_EXPIRY: Duration = Duration::from_secs(185);
const SERVERS: [&str; 4] = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"];

pub fn install_the_static_pod(plane: &ControlPlane, guest: &Guest) {
    crate::for_node(plane, ("kubeadm.md", "--mode static-pod"), "worker-1");
    for file in ["approver.conf", "csr-approver.yaml"] {
        guest.write(file, &plane.read(file));
    }
    guest.sh(&documented_block("kubeadm.md", "chown 65532"));
    slowly("the static pod to be ready", || {
        let pods = finish(&mut plane.documented(BIN, &[("kubeadm.md", "get pods")]), "").success().stdout;
        pods.contains(" 1/1 ").then_some(())
    });
}

/// The spec has `rejoinAfter: 1h`, and kubeadm has deleted the bootstrap kubeconfig.
pub fn before_rejoin_after_it_waits_for_a_workstation(plane: &ControlPlane, guest: &mut Guest) {
    guest.power_off();
    std::thread::sleep(UNTIL_EXPIRY);
    let serving = count_issued(plane, SERVING, NODE);
    guest.power_on();
    slowly("the kubelet to give up", || {
        guest
            .sh("tail -n 5 /var/log/kubelet.log")
            .contains("bootstrap-kubelet.conf: no such file")
            .then_some(())
    });

    let lasting = bootstrap_kubeconfig(plane, ("kubeadm.md", "--ttl 0"), "worker-1");
    guest.write("/etc/kubernetes/bootstrap-kubelet.conf", &lasting);
    static_pod_logs(guest, "node-exists");
    assert_eq!(count_issued(plane, KUBELET_CLIENT, TOKEN), 1);

    let workstation = Process::start(&mut plane.documented(BIN, &[("recovery.md", "--rejoin")]));
    workstation.logs(&["approved", "bootstrap"]);
    issued(plane, serving + 1, SERVING, NODE);
}

pub fn after_rejoin_after_it_recovers_by_itself(plane: &ControlPlane, guest: &mut Guest) {
    write_spec(plane, Guest::ADDRESS, "2m");
    plane.helm("upgrade", "--reuse-values --no-hooks --set webhook.enabled=false").success();
    slowly("a heartbeat", || (ready(plane)["status"] == "True").then_some(()));
    let heartbeat = ready(plane)["lastHeartbeatTime"].take();
    guest.power_off();
    SERVERS.iter().rev().for_each(|server| plane.stop(server));
    std::thread::sleep(UNTIL_EXPIRY);

    // From here on there are only power switches and reads. The node is first, as where the control
    // plane is itself made of static pods.
    guest.power_on();
    static_pod_logs(guest, "waiting for the spec");
    SERVERS.iter().for_each(|server| plane.resume(server));
    issued(plane, 3, KUBELET_CLIENT, TOKEN);
    slowly("the Node to be Ready again", || {
        let now = ready(plane);
        (now["status"] == "True" && now["lastHeartbeatTime"] != heartbeat).then_some(())
    });
    // The API server verifies the kubelet's certificate on the way to this log.
    slowly("both new certificates in the record", || {
        let log = plane.kubectl("logs -n kube-system openshift-csr-approver-static-worker-1", "").stdout;
        let lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let since: Vec<_> =
            lines.skip_while(|line| line["message"] != "approved" || line["kind"] != "bootstrap").collect();
        let has = |kind| since.iter().any(|line| line["message"] == "issued" && line["kind"] == kind);
        (has("bootstrap") && has("serving")).then_some(())
    });
}

fn ready(plane: &ControlPlane) -> Value {
    let node = plane.api.get("/api/v1/nodes/worker-1");
    node["status"]["conditions"]
        .as_array()
        .unwrap()
        .iter()
        .find(|found| found["type"] == "Ready")
        .unwrap()
        .clone()
}

/// Reads the guest's disk, since `kubectl logs` needs the kubelet's certificates.
#[track_caller]
fn static_pod_logs(guest: &Guest, text: &str) {
    slowly(text, || {
        guest
            .sh("cat /var/log/pods/kube-system_openshift-csr-approver-static-*/*/*.log; true")
            .contains(text)
            .then_some(())
    });
}
