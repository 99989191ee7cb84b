//! The platform pages' joins: a machine's own credential works, and another machine's does not.

use testbed::{ControlPlane, Guest, Process, blocks, finish};
use testkit::KUBELET_CLIENT;

use crate::{BIN, TOKEN, bootstrap_kubeconfig, filed, issued, slowly};

const ENDPOINT: &str = "10.96.1.100:6443";

/// Kubernetes' own approver runs, and the bindings that `kubeadm upgrade` restores are in place.
pub fn kubeadm_control_plane(variables: &[(&str, &str)], kubelet_config: &str) -> ControlPlane {
    let plane = ControlPlane::start_with(&[&[("CP_NODE", "1")], variables].concat());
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
{kubelet_config}
END
        kubeadm init phase upload-config all --kubeconfig kubeconfig --config kubeadm.yaml
        kubeadm init phase bootstrap-token --skip-token-print --kubeconfig kubeconfig --config kubeadm.yaml
        kubectl -n kube-public get configmap cluster-info -o json | sed -E 's/127.0.0.1:[0-9]+/{ENDPOINT}/' | kubectl apply --server-side --force-conflicts -f -
        kubectl -n kube-system get configmap kubeadm-config -o json | sed "s|$PWD/pki|/etc/kubernetes/pki|" | kubectl replace -f -
        kubectl delete clusterrolebinding all
        kubectl get clusterrolebinding kubeadm:node-autoapprove-bootstrap kubeadm:node-autoapprove-certificate-rotation"#
    );
    finish(plane.command("bash", "-euo pipefail -c").arg(script), "").success();
    plane
}

/// OpenShift's way. No pod can run before there is a node, so a workstation approves.
pub fn only_its_own_service_account_lets_a_machine_join(plane: &ControlPlane, guest: &Guest) {
    // `token` makes this on a cluster with OpenShift's API groups, or if the spec takes nothing else.
    let example = blocks(include_str!("../../../docs/joining.md"), "yaml").next().unwrap();
    plane.write("spec.yaml", &example.replace("groups:", "#"));
    plane
        .helm("install", "--create-namespace --set image.repository=i,replicas=0,gate.enabled=false")
        .success();
    let approver = Process::start(&mut plane.command(BIN, "run --watch --spec spec.yaml"));
    let credential_of = |node| bootstrap_kubeconfig(plane, ("openshift.md", "$NODE.ign"), node);
    guest.set_hostname("worker-3");
    guest.start_kubelet(&credential_of("worker-4"));
    approver.logs(&["left pending", "worker-3", "wrong-requester"]);
    guest.reset();
    guest.start_kubelet(&credential_of("worker-3"));
    issued(plane, 1, KUBELET_CLIENT, "system:serviceaccount:openshift-node-join:worker-3");
    slowly("its Node", || (plane.kubectl("get node worker-3", "").code == Some(0)).then_some(()));
    guest.reset();
    plane.kubectl("delete node worker-3", "").success();
    finish(&mut plane.command("helm", "uninstall csr-approver -n csr-approver"), "").success();
}

/// The join command of the kubeadm page, exactly as it is printed.
pub fn with_the_token_of(node: &str, plane: &ControlPlane) -> String {
    format!("exec {}", crate::for_node(plane, ("kubeadm.md", "csr-approver token"), node))
}

pub fn with_a_plain_token(plane: &ControlPlane) -> String {
    let printed =
        finish(&mut plane.command("kubeadm", "token create --print-join-command"), "").success().stdout;
    format!("exec {}", printed.replace(plane.url.trim_start_matches("https://"), ENDPOINT))
}

pub fn joins_as(node: &str, plane: &ControlPlane, guest: &Guest, command: &str) {
    guest.set_hostname(node);
    assert!(guest.sh(command).contains("This node has joined the cluster"));
    guest.sh("test ! -e /etc/kubernetes/bootstrap-kubelet.conf");
    slowly("its Node", || (plane.kubectl(&format!("get node {node}"), "").code == Some(0)).then_some(()));
}

/// The gate refuses Kubernetes' own approver. This leaves the guest reset, and gives the CSR's name.
pub fn cannot_join_as(node: &str, plane: &ControlPlane, guest: &Guest, command: &str) -> String {
    let before = filed(plane, KUBELET_CLIENT, TOKEN);
    guest.reset();
    guest.set_hostname(node);
    // It would wait for five minutes.
    guest.write("/tmp/join", command);
    let waiting = guest.sh("sh /tmp/join </dev/null >/var/log/kubeadm.log 2>&1 & echo $!");
    let request = slowly("its request", || {
        filed(plane, KUBELET_CLIENT, TOKEN).into_iter().find(|csr| !before.contains(csr))
    });
    let name = request["metadata"]["name"].as_str().unwrap();
    slowly("the gate to refuse Kubernetes' own approver", || {
        let log = plane.read("kube-controller-manager.log");
        log.lines()
            .any(|line| line.contains(name) && line.contains("csr-approver decides who joins"))
            .then_some(())
    });
    slowly("our reason", || {
        plane.kubectl(&format!("describe csr {name}"), "").stdout.contains("wrong-requester").then_some(())
    });
    assert_eq!(plane.api.state(name), "Pending");
    guest.sh(&format!("kill {waiting}"));
    guest.reset();
    name.into()
}
