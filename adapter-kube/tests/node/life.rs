//! One node from its first boot to its recovery. Each stage needs the one before.

use testbed::{Api, ControlPlane, Guest, Process, eventually, finish};
use testkit::{Csr, KUBELET_CLIENT, SERVING};

use crate::{BIN, bootstrap_kubeconfig, control_plane, filed, issued};

const NODE: &str = "system:node:worker-1";
const TOKEN: &str = "system:bootstrap:";
const WEBHOOK: &str = "openshift-csr-approver-webhook";

fn write_spec(plane: &ControlPlane, ips: &str) {
    let client = "{renew: true, bootstrap: {groups: system:bootstrappers:kubeadm:default-node-token}}";
    plane.write("spec.yaml", &format!("apiVersion: csr-approver/v1\nnodes: {{worker-1: {{names: worker-1, ips: [{ips}]}}}}\nclient: {client}\n"));
}

fn new_token(plane: &ControlPlane) -> String {
    let mut steps =
        plane.documented(BIN, &[("recovery.md", "kubeadm token create"), ("joining.md", "set-credentials")]);
    steps.env("GROUP", "system:bootstrappers:kubeadm:default-node-token");
    bootstrap_kubeconfig(plane, steps)
}

/// The approver's log, by way of the kubelet, whose certificate the API server verifies.
fn logs(plane: &ControlPlane) -> testbed::Outcome {
    plane.kubectl("logs -n csr-approver -l app.kubernetes.io/name=openshift-csr-approver --tail -1", "")
}

#[test]
fn a_node_joins_runs_the_chart_rotates_and_recovers() {
    let plane = control_plane("3m");
    let mut guest = Guest::start(&plane);
    guest.import_images();
    the_first_node_joins_and_runs_the_pod(&plane, &guest);
    an_edit_reaches_the_pod_which_approves(&plane);
    with_a_network_it_runs_restricted_and_guards(&plane, &guest);

    // From here on only the pod can have approved these.
    for signer in [KUBELET_CLIENT, SERVING] {
        issued(&plane, filed(&plane, signer, NODE).len() + 1, signer, NODE);
    }
    it_recovers_from_expiry(&plane, &mut guest);
}

/// No pod can run before there is a node, so a workstation lets that one in.
fn the_first_node_joins_and_runs_the_pod(plane: &ControlPlane, guest: &Guest) {
    write_spec(plane, "");
    let _workstation = Process::start(&mut plane.command(BIN, "run --watch --spec spec.yaml"));
    guest.join("worker-1", &new_token(plane));
    issued(plane, 1, KUBELET_CLIENT, TOKEN);

    // There is no CNI, and the API server's name is known only to DNS.
    let image = format!("image.repository=localhost/csr-approver,image.tag={}", env!("CARGO_PKG_VERSION"));
    let flags = format!(
        "--create-namespace --set {image},hostNetwork=true,apiServer.host=api.cluster.test --wait --timeout 4m"
    );
    plane.helm("install", &flags).success();
    // As kubeadm does once a node has joined.
    guest.sh("rm /etc/kubernetes/bootstrap-kubelet.conf");
}

fn an_edit_reaches_the_pod_which_approves(plane: &ControlPlane) {
    assert!(filed(plane, SERVING, NODE).iter().all(|csr| Api::state_of(csr) == "Pending"));
    logs(plane).exits(1).logs("tls");
    write_spec(plane, Guest::ADDRESS);
    plane.helm("upgrade", "--reuse-values").success();
    let log = eventually("kubectl logs", || Some(logs(plane)).filter(|logs| logs.code == Some(0))).stdout;
    let after_the_edit = log.split_once("ip-not-allowed").unwrap().1.split_once("spec reloaded").unwrap().1;
    assert!(
        after_the_edit.lines().any(|line| line.contains("approved") && line.contains("serving")),
        "{log}"
    );
}

fn with_a_network_it_runs_restricted_and_guards(plane: &ControlPlane, guest: &Guest) {
    guest.add_pod_network();
    let certificate = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=hook -keyout hook.key -out hook.crt -addext subjectAltName=DNS:{WEBHOOK}.csr-approver.svc"
    );
    finish(&mut plane.command("openssl", &certificate), "").success();
    plane
        .kubectl(&format!("create secret tls {WEBHOOK} -n csr-approver --cert hook.crt --key hook.key"), "")
        .success();
    plane.kubectl("label namespace csr-approver pod-security.kubernetes.io/enforce=restricted", "").success();
    let values = "hostNetwork=false,apiServer.host=,metrics.service.enabled=true,webhook.enabled=true,webhook.issuer=secret,webhook.replicas=1";
    plane
        .helm(
            "upgrade",
            &format!(
                "--reuse-values --set {values} --set-file webhook.caBundle=hook.crt --wait --timeout 4m"
            ),
        )
        .success();

    let metrics =
        "get --raw /api/v1/namespaces/csr-approver/services/openshift-csr-approver:metrics/proxy/metrics";
    eventually("the metrics", || {
        (testbed::sample(&plane.kubectl(metrics, "").stdout, "ready")? == 1.0).then_some(())
    });
    let mut names = (0..).map(|number| format!("stranger-{number}"));
    let refusal = eventually("the webhook's refusal", || {
        let name = names.next()?;
        plane.api.submit(&Csr::serving("stranger", &["stranger"]).named(&name));
        Some(plane.kubectl(&format!("certificate approve {name}"), "")).filter(|blind| blind.code == Some(1))
    });
    refusal.logs("unknown-node");
}

fn it_recovers_from_expiry(plane: &ControlPlane, guest: &mut Guest) {
    guest.power_off();
    // Every certificate that it holds runs out.
    std::thread::sleep(std::time::Duration::from_secs(185));
    let serving = filed(plane, SERVING, NODE).len();
    guest.power_on();
    eventually("the kubelet to give up", || {
        guest
            .sh("tail -n 5 /var/log/kubelet.log")
            .contains("bootstrap-kubelet.conf: no such file")
            .then_some(())
    });

    guest.write("/etc/kubernetes/bootstrap-kubelet.conf", &new_token(plane));
    let workstation = Process::start(&mut plane.documented(BIN, &[("recovery.md", "--rejoin")]));
    workstation.logs(&["approved", "bootstrap"]);
    eventually("its next serving CSR", || (filed(plane, SERVING, NODE).len() > serving).then_some(()));
    workstation.logs(&["approved", "serving"]);
    drop(workstation);
    eventually("kubectl logs", || (logs(plane).code == Some(0)).then_some(()));
}
