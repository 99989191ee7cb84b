//! What `doctor` says of kubelets that never ask, a signer that never answers, and served certificates.

use std::net::TcpListener;

use serde_json::{Value, json};
use testbed::{Api, ControlPlane, Process, finish};

use crate::doctor::{doctor, install};
use crate::{BIN, NAME, PLAIN, good};

#[test]
fn it_finds_kubelets_that_never_ask_a_dry_run_and_a_dead_signer() {
    let plane = ControlPlane::start();
    install(&plane, PLAIN);
    plane.api.add_node("m1", "True", &["10.0.0.1"]);
    let (findings, report) = doctor(&plane, "--node m1");
    assert!(findings.is_empty() && report.matches("serverTLSBootstrap").count() == 2, "{report}");
    let set_config = |text: &str| {
        let metadata = json!({"name": "kubelet-config", "namespace": "kube-system"});
        plane.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"kubelet": text}}).to_string());
    };
    set_config("serverTLSBootstrap: true");
    assert_eq!(doctor(&plane, "").0, [""; 0]);
    set_config("# serverTLSBootstrap: true\nrotateCertificates: true");
    let (findings, report) = doctor(&plane, "--node m1");
    assert_eq!(findings, ["serving-bootstrap-off configmap/kubelet-config"]);
    assert!(report.contains("next step: set serverTLSBootstrap"), "{report}");

    plane.stop("kube-controller-manager");
    plane.api.submit(&good("asked"));
    let patch = r#"[{"op":"add","path":"/spec/template/spec/containers/0/args/-","value":"--dry-run"}]"#;
    plane.kubectl(&format!("patch deployment {NAME} -n csr-approver --type json -p {patch}"), "").success();
    let (findings, report) = doctor(&plane, "--node m1");
    assert!(
        findings.is_empty()
            && report.contains("is a dry run")
            && report.contains("next step: remove --dry-run")
    );

    let mut csr = plane.api.csr("asked");
    csr["status"] = json!({"conditions": [{"type": "Approved", "status": "True", "lastUpdateTime": "2026-01-01T00:00:00Z"}]});
    plane.api.ok("PUT", &format!("{}/approval", Api::csr_path("asked")), &csr);
    plane.api.submit(&testkit::Csr::renewal("m1").named("just-now"));
    plane.api.approve(plane.api.csr("just-now"));
    let (findings, report) = doctor(&plane, "--node m1");
    assert_eq!(findings, ["csr-not-signed csr/asked"]);
    assert!(report.contains("--cluster-signing-cert-file") && report.contains("next step: fix the signer"));
}

#[test]
fn the_probe_dials_only_what_the_spec_grants_and_reports_what_is_served() {
    let plane = ControlPlane::start();
    let granted =
        ["good", "self-signed", "expired", "silent"].map(|node| format!("{node}: {{ips: 127.0.0.1}}\n"));
    install(&plane, &(granted.concat() + "liar: {ips: 10.0.0.1}"));
    let add_node = |name: &str, address: &str| {
        let mut node = testkit::node(name, "True", &["127.0.0.1"]);
        let port: u16 = address.rsplit_once(':').unwrap().1.parse().unwrap();
        node["status"]["daemonEndpoints"] = json!({"kubeletEndpoint": {"Port": port}});
        plane.api.ok("POST", "/api/v1/nodes", &node);
    };
    // Our webhook is a TLS server that is at hand. A real kubelet is probed in the tests of .ci/node.
    let _servers = [
        ("good", "system:node:good", "-days 30"),
        ("self-signed", "self-signed@1700000000", "-days 30"),
        ("expired", "system:node:expired", "-enddate 20210101000000Z"),
    ]
    .map(|(node, name, validity)| {
        plane.issue_since_2020(node, &format!("/CN={name}"), validity);
        let args = format!(
            "webhook --spec config/spec.yaml --listen 127.0.0.1:0 --tls-cert {node}.crt --tls-key admin.key"
        );
        let server = Process::start(&mut plane.command(BIN, &args));
        add_node(node, &server.address());
        server
    });
    let [silent, forbidden] = ["silent", "liar"].map(|node| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        add_node(node, &listener.local_addr().unwrap().to_string());
        listener
    });

    assert_eq!(doctor(&plane, "").0, ["address-not-in-spec liar.ips"]);
    assert!(silent.accept().is_err());
    let (findings, report) = doctor(&plane, "--probe");
    let expected = [
        "address-not-in-spec liar.ips",
        "certificate-expired node/expired serving certificate",
        "not-examined node/liar kubelet",
        "kubelet-self-signed node/self-signed kubelet",
        "not-examined node/silent kubelet",
    ];
    assert_eq!(findings, expected);
    assert!(silent.accept().is_ok() && forbidden.accept().is_err());
    assert!(report.contains("good: the certificate that it serves expires in 29 days"), "{report}");
    assert_eq!(serde_json::from_str::<Value>(&report).unwrap()["findings"][3]["node"], "self-signed");
    assert_eq!(
        doctor(&plane, "--probe --node good --warn-days 40").0,
        ["certificate-expiring node/good serving certificate"]
    );

    let on_a_terminal = format!("import pty; pty.spawn(['{BIN}', 'doctor', '--probe', '--node', 'silent'])");
    let shown = finish(plane.command("python3", "-c").arg(on_a_terminal).env("TERM", "xterm"), "").stdout;
    assert!(shown.contains("probed 0 of 1 kubelets"), "{shown}");
}
