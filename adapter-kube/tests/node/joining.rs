//! The recipes of docs/joining.md: a machine's own credential joins, and another machine's does not.

use testbed::{ControlPlane, Guest, Process, blocks, documented_block, finish};
use testkit::KUBELET_CLIENT;

use crate::{BIN, TOKEN, bootstrap_kubeconfig, count_issued, issued, slowly};

const ENDPOINT: &str = "10.96.1.100:6443";

/// Kubernetes' own approver runs, and the bindings that `kubeadm upgrade` restores are in place. The
/// signer backdates by five minutes, so a kubelet renews a three-minute certificate after one or two.
pub fn kubeadm_control_plane() -> ControlPlane {
    let plane = ControlPlane::start_with(&[
        ("CP_NODE", "1"),
        ("CP_CONTROLLER_ARGS", "--cluster-signing-duration=3m"),
    ]);
    let script = format!(
        r#"cat >kubeadm.yaml <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {{advertiseAddress: 10.96.1.100}}
nodeRegistration: {{name: unused, criSocket: "unix://$PWD/unused.sock"}}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: $(kubeadm version -o short)
controlPlaneEndpoint: {ENDPOINT}
certificatesDir: $PWD/pki
---
{}
END
        kubeadm init phase upload-config all --kubeconfig kubeconfig --config kubeadm.yaml
        kubeadm init phase bootstrap-token --skip-token-print --kubeconfig kubeconfig --config kubeadm.yaml
        kubectl -n kube-public get configmap cluster-info -o json | sed -E 's/127.0.0.1:[0-9]+/{ENDPOINT}/' | kubectl apply --server-side --force-conflicts -f -
        kubectl delete clusterrolebinding all
        kubectl get clusterrolebinding kubeadm:node-autoapprove-bootstrap kubeadm:node-autoapprove-certificate-rotation"#,
        Guest::KUBELET_CONFIG
    );
    finish(plane.command("bash", "-euo pipefail -c").arg(script), "").success();
    plane
}

/// No pod can run before there is a node, so a workstation lets the first one in.
pub fn start_approver(plane: &ControlPlane) -> Process {
    plane.write("joining.yaml", &blocks(include_str!("../../../docs/joining.md"), "yaml").next().unwrap());
    Process::start(&mut plane.command(BIN, "run --watch --spec joining.yaml"))
}

pub fn only_its_own_service_account_lets_a_machine_join(
    plane: &ControlPlane,
    guest: &Guest,
    approver: &Process,
) {
    finish(&mut plane.documented(BIN, &[("joining.md", "create namespace")]), "").success();
    let credential_of = |node| bootstrap_kubeconfig(plane, ("joining.md", "create serviceaccount"), node);
    guest.set_hostname("worker-3");
    guest.start_kubelet(&credential_of("worker-4"));
    approver.logs(&["left pending", "worker-3", "wrong-requester"]);
    guest.reset();
    guest.start_kubelet(&credential_of("worker-3"));
    issued(plane, 1, KUBELET_CLIENT, "system:serviceaccount:node-join:worker-3");
    slowly("its Node", || (plane.kubectl("get node worker-3", "").code == Some(0)).then_some(()));
    guest.reset();
    plane.kubectl("delete node worker-3", "").success();
}

pub fn only_its_own_token_lets_kubeadm_join(plane: &ControlPlane, guest: &Guest, approver: &Process) {
    finish(&mut plane.documented(BIN, &[("joining.md", "kubeadm:get-nodes")]), "").success();
    let join_with_the_token_of = |node: &str| {
        join_command(
            plane,
            &format!("NODE={node}\n{}", documented_block("joining.md", "kubeadm token create")),
        )
    };
    guest.set_hostname("worker-1");
    // It would wait for five minutes.
    guest.write("/tmp/join", &join_with_the_token_of("worker-2"));
    let waiting = guest.sh("sh /tmp/join </dev/null >/var/log/kubeadm.log 2>&1 & echo $!");
    approver.logs(&["left pending", "worker-1", "wrong-requester"]);
    std::thread::sleep(std::time::Duration::from_secs(5));
    assert_eq!(count_issued(plane, KUBELET_CLIENT, TOKEN), 0);
    guest.sh(&format!("kill {waiting}"));
    guest.reset();

    assert!(guest.sh(&join_with_the_token_of("worker-1")).contains("This node has joined the cluster"));
    assert_eq!(approver.lines(&["approved", "bootstrap", "worker-1"]).len(), 1);
    guest.sh("test ! -e /etc/kubernetes/bootstrap-kubelet.conf");
}

/// `make_a_token` is a script that sets TOKEN.
pub fn join_command(plane: &ControlPlane, make_a_token: &str) -> String {
    let script = format!(
        "{make_a_token}
        hash=$(openssl x509 -in ca.crt -pubkey -noout | openssl pkey -pubin -outform der | sha256sum | cut -c-64)
        echo TOKEN=$TOKEN CA_HASH=$hash"
    );
    let variables = finish(plane.command("bash", "-ec").arg(script), "").success().stdout;
    format!("ENDPOINT={ENDPOINT} {variables}exec {}", documented_block("joining.md", "kubeadm join"))
}
