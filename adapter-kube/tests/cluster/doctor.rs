use serde_json::{Value, json};
use testbed::{ControlPlane, Proxy};
use testkit::Csr;

use crate::{NAME, PLAIN, bad, good, install, joining, run};

/// Each finding as `code path`, and the whole report.
fn doctor(plane: &ControlPlane, flags: &str) -> (Vec<String>, String) {
    let outcome = run(plane, &format!("doctor -o json {flags}"));
    let report: Value = serde_json::from_str(&outcome.stdout).unwrap();
    let findings = report["findings"].as_array().unwrap();
    let summary =
        findings.iter().map(|f| format!("{} {}", f["code"].as_str().unwrap(), f["path"].as_str().unwrap()));
    (summary.collect(), outcome.exits((!findings.is_empty()).into()).stdout)
}

#[test]
fn it_finds_each_kind_of_trouble_and_writes_nothing() {
    let plane = ControlPlane::start();
    install(&plane, PLAIN);
    plane.api.add_node("m1", "True", &["m1", "10.0.0.1"]);
    let account = format!("--as system:serviceaccount:csr-approver:{NAME}");
    let (findings, report) = doctor(&plane, &format!("--spec config/spec.yaml {account}"));
    assert_eq!(findings, [""; 0]);
    assert!(report.contains("CA CN=test-ca runs out in 364 days"), "{report}");

    plane.write("next.yaml", &joining("{m1: {names: m1, ips: 10.0.0.1}, m2: {}, gone: {}}"));
    let (findings, report) = doctor(&plane, &format!("--spec next.yaml --mode cronjob {account}"));
    assert_eq!(findings[..2], ["missing-permission signers", "missing-permission nodes"]);
    assert!(report.contains("may not approve signers kubernetes.io/kube-apiserver-client-kubelet"));

    plane.api.add_node("m2", "True", &["10.0.0.2"]);
    plane.api.add_node("stray", "True", &["stray", "10.0.0.3"]);
    let brief = Csr { expiration_seconds: Some(3600), ..Csr::renewal("m1").named("brief") };
    plane.api.submit_all(&[
        bad("blind"),
        bad("waits"),
        good("fine"),
        brief,
        Csr::bootstrap("gone").named("young"),
    ]);
    for name in ["blind", "fine", "brief"] {
        plane.api.approve(plane.api.csr(name));
        plane.api.certificate(name);
    }
    let role = "system:certificates.k8s.io:certificatesigningrequests:nodeclient";
    plane
        .kubectl(
            &format!("create clusterrolebinding auto --clusterrole {role} --group system:bootstrappers"),
            "",
        )
        .success();

    let proxy = Proxy::start(&plane, |_| None);
    let (findings, report) = doctor(&plane, "--spec next.yaml --kubeconfig proxy/kubeconfig");
    let expected = [
        "address-not-in-spec nodes.m2.ips",
        "node-not-in-spec nodes",
        "entry-without-node nodes.gone",
        "approved-against-spec csr/blind",
        "csr-pending csr/waits",
        "certificate-expiring node/m1 client certificate",
        "nodeclient-binding clusterrolebinding/auto",
    ];
    assert_eq!(findings, expected);
    assert!(
        report.contains("stray: {names: [stray], ips: [10.0.0.3]}")
            && report.contains("csr/young: 1 pending"),
        "{report}"
    );
    assert_eq!(proxy.count("GET /") + proxy.count("selfsubjectaccessreviews"), proxy.count(""));

    let (findings, _) = doctor(&plane, "--spec config/spec.yaml --kubeconfig account/kubeconfig");
    assert!(findings.contains(&"not-examined nodes".into()), "{findings:?}");
}

#[test]
fn it_reports_every_ca_in_the_bundle() {
    let plane = ControlPlane::start();
    plane.write("spec.yaml", PLAIN);
    plane.api.add_node("m1", "True", &[]);
    plane.issue("soon", None, 20);
    plane.write(
        "bundle/ca.crt",
        &(include_str!("../../../policy-core/tests/expired-ca.crt").to_owned()
            + &plane.read("soon.crt")
            + &plane.read("ca.crt")),
    );
    let admin = json!({"client-certificate": "../admin.crt", "client-key": "../admin.key"});
    plane.write_kubeconfig("bundle", json!({"server": plane.url, "certificate-authority": "ca.crt"}), admin);

    let flags = "--spec spec.yaml --kubeconfig bundle/kubeconfig";
    assert_eq!(doctor(&plane, flags).0, ["ca-expired CA CN=expired"]);
    let (findings, report) = doctor(&plane, &format!("{flags} --warn-days 30"));
    assert_eq!(findings, ["ca-expired CA CN=expired", "ca-expiring CA CN=soon"]);
    assert!(report.contains("--rejoin"));
}

#[test]
fn it_finds_who_could_go_around_bound_credentials() {
    let plane = ControlPlane::start();
    let bound = "apiVersion: csr-approver/v1\nnodes: {m1: {bootstrap: {users: u}}}";
    install(&plane, bound);
    plane.write("shared.yaml", &joining("{m1: {}}"));
    plane.api.add_node("m1", "True", &[]);
    assert_eq!(doctor(&plane, "--spec config/spec.yaml").0, [""; 0]);
    let role = "system:certificates.k8s.io:kube-apiserver-client-kubelet-approver";
    plane.kubectl(&format!("create clusterrolebinding machines --clusterrole {role} --serviceaccount default:machine-approver"), "").success();
    assert_eq!(doctor(&plane, "--spec config/spec.yaml").0, ["other-approver clusterrolebinding/machines"]);
    assert_eq!(doctor(&plane, "--spec shared.yaml").0, [""; 0]);
}
