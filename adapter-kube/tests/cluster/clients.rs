//! What `doctor` says of clients that trust any kubelet, and of machines that cannot join.

use serde_json::{Value, json};
use testbed::{ControlPlane, Process, eventually};
use testkit::Csr;

use crate::doctor::{doctor, install};
use crate::{BIN, EVENTS, NAME, run};

const PODS: &str = "/api/v1/namespaces/kube-system/pods";

/// Our webhook stands in for the kubelet. The tests of .ci/node have a real one.
pub fn add_kubelet(plane: &ControlPlane, node: &str, common_name: &str) -> Process {
    plane.write("san.cnf", "subjectAltName=IP:127.0.0.1");
    plane.issue_since_2020(node, &format!("/CN={common_name}"), "-days 900 -extfile san.cnf");
    plane.write("empty.yaml", "m: {names: m}");
    let args =
        format!("webhook --spec empty.yaml --listen 127.0.0.1:0 --tls-cert {node}.crt --tls-key admin.key");
    let server = Process::start(&mut plane.command(BIN, &args));
    let mut object = testkit::node(node, "True", &["127.0.0.1"]);
    let port: u16 = server.address().rsplit_once(':').unwrap().1.parse().unwrap();
    object["status"]["daemonEndpoints"] = json!({"kubeletEndpoint": {"Port": port}});
    plane.api.ok("POST", "/api/v1/nodes", &object);
    server
}

/// Replaces the pod of this name.
pub fn set_pod(plane: &ControlPlane, name: &str, labels: Value, command: &[&str]) {
    plane.api.call("DELETE", &format!("{PODS}/{name}"), &[]);
    let containers = json!([{"name": "it", "image": "i", "command": command}]);
    plane.api.ok(
        "POST",
        PODS,
        &json!({"metadata": {"name": name, "labels": labels}, "spec": {"containers": containers}}),
    );
}

pub fn set_api_server(plane: &ControlPlane, flags: &[&str]) {
    set_pod(
        plane,
        "kube-apiserver-m1",
        json!({"component": "kube-apiserver"}),
        &[&["kube-apiserver"], flags].concat(),
    );
}

#[test]
fn each_client_that_trusts_any_kubelet_is_found_and_gets_its_edit_only_when_that_is_safe() {
    let plane = ControlPlane::start();
    install(&plane, "'m*': {ips: 127.0.0.1}");
    let _m1 = add_kubelet(&plane, "m1", "system:node:m1");
    let (findings, report) = doctor(&plane, "");
    assert!(findings.is_empty() && report.contains("the API server's flags cannot be seen"), "{report}");

    plane.kubectl("create configmap kubeadm-config -n kube-system", "").success();
    set_api_server(&plane, &["--client-ca-file=/etc/kubernetes/pki/ca.crt"]);
    plane.kubectl("create deployment metrics-server -n kube-system --image i -- /metrics-server --kubelet-insecure-tls", "").success();
    plane.kubectl("label deployment metrics-server -n kube-system k8s-app=metrics-server", "").success();
    let labels = json!({"k8s-app": "metrics-server", "app.kubernetes.io/name": "metrics-server"});
    set_pod(&plane, "old", labels.clone(), &["--kubelet-insecure-tls=True"]);
    let both = ["kubelets-unverified pod/kube-apiserver-m1", "kubelets-unverified deployment/metrics-server"];
    let edits = |flags: &str| {
        let (findings, report) = doctor(&plane, flags);
        assert!(findings.ends_with(&both.map(String::from)), "{report}");
        ["kubeadm-config", "remove --kubelet-insecure-tls"].map(|edit| report.contains(edit))
    };
    assert_eq!(edits("--probe"), [true; 2]);
    assert_eq!(edits(""), [false; 2]);
    let _m2 = add_kubelet(&plane, "m2", "self-signed");
    assert_eq!([edits("--probe"), edits("--probe --node m1")], [[false; 2]; 2]);
    plane.kubectl("delete node m2", "").success();

    let has_edit = |ca: &str, edit: &str| {
        set_api_server(&plane, &["--client-ca-file", ca, "--kubelet-certificate-authority="]);
        let report = doctor(&plane, "--probe").1;
        assert!(report.contains(edit), "{report}");
    };
    has_edit("/pki/ca.crt", "`- {name: kubelet-certificate-authority, value: /pki/ca.crt}`");
    let old_form = json!({"data": {"ClusterConfiguration": "apiVersion: kubeadm.k8s.io/v1beta3"}});
    plane.api.ok("PATCH", "/api/v1/namespaces/kube-system/configmaps/kubeadm-config", &old_form);
    has_edit("/pki/ca.crt", "`kubelet-certificate-authority: /pki/ca.crt`");
    has_edit("/etc/kubernetes/ssl/ca.crt", "kubelet_rotate_server_certificates: true");
    plane.kubectl("annotate node m1 cluster.x-k8s.io/machine=m1", "").success();
    has_edit("/etc/kubernetes/pki/ca.crt", "KubeadmControlPlane");
    let of_talos = "/system/secrets/kubernetes/kube-apiserver/ca.crt";
    has_edit(of_talos, &format!("{of_talos}` under cluster.apiServer.extraArgs"));
    assert!(include_str!("../../../docs/talos.md").contains(of_talos));

    set_api_server(&plane, &["--kubelet-certificate-authority", "/ca.crt"]);
    plane.kubectl("delete deployment metrics-server -n kube-system", "").success();
    assert_eq!(doctor(&plane, "").0, ["kubelets-unverified pod/old"]);
    set_pod(&plane, "old", labels, &["--kubelet-insecure-tls", "--kubelet-insecure-tls=false"]);
    let text = run(&plane, "doctor --probe").success().stdout;
    assert!(text.contains("the API server and metrics-server verify the kubelets"), "{text}");
}

#[test]
fn a_machine_that_cannot_join_gets_its_token_or_the_edit_that_lets_it_back() {
    let plane = ControlPlane::kubeadm();
    let spec = |entry: &str| {
        format!(
            "apiVersion: csr-approver/v1\nnodes: {{new: {{bootstrap: {{groups: 'system:bootstrappers:node:{{host}}'}}}}, reset: {{{entry}}}}}\nclient: {{bootstrap: {{users: '{}'}}}}",
            testkit::BOOTSTRAPPER
        )
    };
    install(&plane, &spec("join: false"));
    plane.kubectl("create configmap kubeadm-config -n kube-system", "").success();
    plane.api.add_node("reset", "Unknown", &[]);
    let _pod = crate::start_the_pod(&plane);
    let groups = vec!["system:bootstrappers:kubeadm:default-node-token", "system:authenticated"];
    let plain = Csr { groups, ..Csr::bootstrap("new").by("system:bootstrap:abcdef").named("plain") };
    plane.api.submit_all(&[plain, Csr::bootstrap("reset").named("again")]);
    let next_step =
        |node: &str| run(&plane, &format!("doctor --node {node}")).stdout.lines().next().unwrap().to_owned();
    let report = run(&plane, "doctor --node new").stdout;
    assert!(
        next_step("new").contains("`csr-approver token new`") && !report.contains("fix the spec"),
        "{report}"
    );

    let step = next_step("reset");
    let edit = step.split('`').nth(1).unwrap();
    assert!(step.contains("to nodes.reset") && run(&plane, "doctor").stdout.contains(edit), "{step}");
    eventually("the Event", || plane.api.get(EVENTS).to_string().contains(edit).then_some(()));
    plane.apply(&crate::manifests(&plane, &spec(&format!("join: false, {edit}")), ""));
    plane.api.certificate("again");
}

#[test]
fn a_proposed_change_to_the_bans_is_only_a_difference() {
    let plane = ControlPlane::kubeadm();
    plane.api.add_node("m1", "True", &[]);
    plane.api.submit(&Csr::renewal("m1"));
    for client in ["client: {bootstrap: {groups: 'system:bootstrappers:node:{host}'}}", ""] {
        let spec = format!("apiVersion: csr-approver/v1\nnodes: {{m1: {{}}, old: {{}}}}\n{client}\n");
        install(&plane, &format!("{spec}banned: [old]"));
        let before = doctor(&plane, "").0;
        for bans in ["", "banned: [old, m1]"] {
            plane.write("next.yaml", &format!("{spec}{bans}"));
            let differs = [format!("spec-differs configmap/{NAME}")];
            assert_eq!(doctor(&plane, "--spec next.yaml").0, [&differs[..], &before].concat());
        }
    }
}
