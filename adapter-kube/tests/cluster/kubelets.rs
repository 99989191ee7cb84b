//! What `doctor` says of kubelets that never ask, a signer that never answers, and served certificates.

use std::io::{Read, Write};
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
    assert!(findings.is_empty() && report.contains("kubelet-config lacks serverTLSBootstrap"), "{report}");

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
        ["good", "self-signed", "expired", "silent", "other-ca", "other-address", "early", "none", "no-ip"];
    install(
        &plane,
        &(granted.map(|node| format!("{node}: {{names: {node}, ips: 127.0.0.1}}\n")).concat()
            + "liar: {ips: 10.0.0.1}"),
    );
    plane.api.add_node("no-ip", "True", &["no-ip"]);
    plane.kubectl("create configmap kubelet-config -n kube-system --from-literal kubelet={}", "").success();
    let add_node = |name: &str, address: &str| {
        let mut node = testkit::node(name, "True", &["127.0.0.1"]);
        let port: u16 = address.rsplit_once(':').unwrap().1.parse().unwrap();
        node["status"]["daemonEndpoints"] = json!({"kubeletEndpoint": {"Port": port}});
        plane.api.ok("POST", "/api/v1/nodes", &node);
    };
    // Our webhook is a TLS server that is at hand. A real kubelet is probed in the tests of .ci/node.
    plane.issue("test-ca", None, 30);
    let _servers = [
        ("good", "system:node:good", "127.0.0.1", "-days 30"),
        ("self-signed", "self-signed@1700000000", "127.0.0.1", "-days 30"),
        ("expired", "system:node:expired", "127.0.0.1", "-enddate 20210101000000Z"),
        ("other-ca", "system:node:other-ca", "127.0.0.1", "-days 30 -cert test-ca.crt -keyfile test-ca.key"),
        ("other-address", "system:node:other-address", "127.0.0.9", "-days 1"),
        ("early", "system:node:early", "127.0.0.1", "-startdate 20480101000000Z -enddate 20490101000000Z"),
    ]
    .map(|(node, name, address, flags)| {
        plane.write("san.cnf", &format!("subjectAltName=IP:{address}"));
        plane.issue_since_2020(node, &format!("/CN={name}"), &format!("{flags} -extfile san.cnf"));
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

    // This is what a kubelet answers until it has a certificate: the alert internal_error.
    let waiting = TcpListener::bind("127.0.0.1:0").unwrap();
    add_node("none", &waiting.local_addr().unwrap().to_string());
    std::thread::spawn(move || {
        for mut stream in waiting.incoming().flatten() {
            let _ = stream.read(&mut [0; 4096]).and_then(|_| stream.write_all(&[21, 3, 3, 0, 2, 2, 80]));
        }
    });

    assert_eq!(doctor(&plane, "").0, ["address-not-in-spec liar.ips", "node-has-no-address node/no-ip"]);
    assert!(silent.accept().is_err());
    let (findings, report) = doctor(&plane, "--probe");
    let expected = [
        "address-not-in-spec liar.ips",
        "serving-bootstrap-off configmap/kubelet-config",
        "certificate-untrusted node/early kubelet",
        "certificate-expired node/expired serving certificate",
        "not-examined node/liar kubelet",
        "no-serving-certificate node/none kubelet",
        "certificate-untrusted node/other-address kubelet",
        "certificate-untrusted node/other-ca kubelet",
        "kubelet-self-signed node/self-signed kubelet",
        "not-examined node/silent kubelet",
        "node-has-no-address node/no-ip",
    ];
    assert_eq!(findings, expected);
    assert!(silent.accept().is_ok() && forbidden.accept().is_err());
    assert!(report.contains("good: the certificate that it serves expires in 29 days"), "{report}");
    for why in ["it is not valid yet", "it lacks the address 127.0.0.1", "no trusted CA has signed it"] {
        assert!(report.contains(why), "{why}");
    }
    let report: Value = serde_json::from_str(&report).unwrap();
    assert_eq!(
        (report["served"].as_array().unwrap().len(), &report["findings"][8]["node"]),
        (6, &json!("self-signed"))
    );
    for (node, step) in
        [("good", "none\""), ("none", "read the kubelet's log"), ("no-ip", "set its kubelet's --node-ip")]
    {
        assert!(
            doctor(&plane, &format!("--probe --node {node}")).1.contains(&format!("next step: {step}")),
            "{node}"
        );
    }
    let trusts_the_other_ca =
        |flags: &str| doctor(&plane, &format!("--probe --node other-ca {flags}")).0.is_empty();
    assert!(trusts_the_other_ca("--kubelet-ca test-ca.crt"));
    plane.kubectl("create namespace openshift-config-managed", "").success();
    plane.write("both.crt", &(plane.read("test-ca.crt") + &plane.read("ca.crt")));
    plane.kubectl("create configmap kubelet-serving-ca -n openshift-config-managed --from-file ca-bundle.crt=both.crt", "").success();
    assert!(trusts_the_other_ca("") && !trusts_the_other_ca("--kubelet-ca ca.crt"));
    assert_eq!(
        doctor(&plane, "--probe --node good --warn-days 40").0,
        ["certificate-expiring node/good serving certificate"]
    );

    let on_a_terminal = format!("import pty; pty.spawn(['{BIN}', 'doctor', '--probe', '--node', 'silent'])");
    let shown = finish(plane.command("python3", "-c").arg(on_a_terminal).env("TERM", "xterm"), "").stdout;
    assert!(shown.contains("probed 0 of 1 kubelets"), "{shown}");
}
