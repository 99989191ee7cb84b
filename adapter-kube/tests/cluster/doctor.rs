use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use testbed::{Api, ControlPlane, Proxy, finish};
use testkit::Csr;

use crate::{NAME, PLAIN, bad, good, joining, run};

pub fn install(plane: &ControlPlane, spec: &str) {
    crate::install(plane, spec);
    crate::report_rolled_out(plane, "csr-approver");
    let role = "system:certificates.k8s.io:certificatesigningrequests:selfnodeclient";
    plane.kubectl(&format!("create clusterrolebinding renew --clusterrole {role} --group system:nodes"), "");
    // One pass writes the gate's parameters.
    run(plane, "run --spec-configmap csr-approver --kubeconfig account/kubeconfig").success();
}

/// Each finding as `code path`, and the whole report.
pub fn doctor(plane: &ControlPlane, flags: &str) -> (Vec<String>, String) {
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
    assert!(report.contains("CA CN=test-ca expires in 364 days"), "{report}");

    plane.write("next.yaml", &joining("{m1: {names: m1, ips: 10.0.0.1}, m2: {}, gone: {}}"));
    let (findings, report) = doctor(&plane, &format!("--spec next.yaml --mode cronjob {account}"));
    assert_eq!(findings[1..3], ["missing-permission signers", "missing-permission nodes"]);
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
    plane.kubectl("certificate approve blind fine", "").success();
    for name in ["blind", "fine", "brief"] {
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
        "spec-differs configmap/openshift-csr-approver",
        "address-not-in-spec nodes.m2.ips",
        "node-not-in-spec nodes",
        "entry-without-node nodes.gone",
        "approved-against-spec csr/blind",
        "csr-pending csr/waits",
        "nodeclient-binding clusterrolebinding/auto",
    ];
    assert_eq!(findings, expected);
    assert!(
        report.contains("stray: {names: [stray], ips: [10.0.0.3]}")
            && report.contains("csr/young: 1 pending"),
        "{report}"
    );
    assert_eq!(
        proxy.count("GET /") + proxy.count("/selfsubject") + proxy.count("dryRun=All"),
        proxy.count("")
    );

    let (findings, _) = doctor(&plane, "--spec config/spec.yaml --kubeconfig account/kubeconfig");
    assert!(findings.contains(&"not-examined nodes".into()), "{findings:?}");
}

#[test]
fn it_reports_every_ca_in_the_bundle() {
    let plane = ControlPlane::start();
    plane.write("spec.yaml", PLAIN);
    install(&plane, PLAIN);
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
fn it_names_a_kubeconfig_whose_certificate_expires() {
    let plane = ControlPlane::start();
    install(&plane, PLAIN);
    plane.api.add_node("m1", "True", &[]);
    let user = json!({"client-certificate": "../brief.crt", "client-key": "../admin.key"});
    plane.write_kubeconfig("brief", json!({"server": plane.url, "certificate-authority": "../ca.crt"}), user);
    let issue = |end| plane.issue_since_2020("brief", "/O=system:masters/CN=admin", end);
    let flags = "--spec config/spec.yaml --kubeconfig brief/kubeconfig";
    issue("-days 3");
    assert_eq!(doctor(&plane, flags).0, ["certificate-expiring kubeconfig client certificate"]);
    issue("-enddate 20210101000000Z");
    let cause = "the client certificate in --kubeconfig brief/kubeconfig expired at 2021-01-01T00:00:00Z";
    run(&plane, &format!("doctor {flags}")).exits(2).logs(cause);
    run(&plane, &format!("run {flags}")).exits(1).logs(cause);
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
    let account = "openshift-cluster-machine-approver:machine-approver-sa";
    plane
        .kubectl(
            &format!("create clusterrolebinding machines --clusterrole {role} --serviceaccount {account}"),
            "",
        )
        .success();
    assert_eq!(doctor(&plane, "--spec config/spec.yaml").0, ["other-approver clusterrolebinding/machines"]);
    assert_eq!(doctor(&plane, "--spec shared.yaml").0, ["spec-differs configmap/openshift-csr-approver"]);

    let rule = json!({"apiGroups": ["certificates.k8s.io"], "resources": ["signers"], "verbs": ["*"]});
    plane.api.ok(
        "POST",
        "/apis/rbac.authorization.k8s.io/v1/clusterroles",
        &json!({"metadata": {"name": "any"}, "rules": [rule]}),
    );
    plane.kubectl("create clusterrolebinding any-verb --clusterrole any --user robot", "").success();
    assert_eq!(doctor(&plane, "").0.len(), 1);
    plane.kubectl("create namespace openshift-cluster-machine-approver", "").success();
    finish(&mut plane.documented(crate::BIN, &[("openshift.md", "machine-approver-config")]), "").success();
    assert_eq!(doctor(&plane, "").0, [""; 0]);
    plane
        .kubectl(
            &format!("create clusterrolebinding alike --clusterrole any --serviceaccount default:{NAME}"),
            "",
        )
        .success();
    plane.apply(&crate::manifests(&plane, bound, "--no-gate"));
    assert_eq!(
        doctor(&plane, "").0,
        [
            "gate-off validatingadmissionpolicies",
            "other-approver clusterrolebinding/alike",
            "other-approver clusterrolebinding/any-verb"
        ]
    );
}

#[test]
fn with_no_arguments_it_finds_the_spec_and_the_approver() {
    let plane = ControlPlane::kubeadm();
    plane.api.add_node("m1", "True", &[]);
    let (findings, report) = doctor(&plane, "--probe");
    assert_eq!(
        findings,
        [
            format!("approver-absent deployment/{NAME}"),
            "nodeclient-binding clusterrolebinding/kubeadm:node-autoapprove-bootstrap".into()
        ]
    );
    assert!(report.contains("write one with `kubectl get nodes"), "{report}");
    plane.kubectl("delete clusterrolebinding kubeadm:node-autoapprove-bootstrap", "").success();
    plane.apply(&crate::manifests(&plane, PLAIN, "-n elsewhere"));
    assert_eq!(doctor(&plane, "").0, [format!("approver-not-ready deployment/{NAME}")]);
    run(&plane, "doctor -n default --ignore approver-absent").success();
    plane.kubectl(&format!("delete deployment {NAME} -n elsewhere"), "").success();
    assert_eq!(doctor(&plane, "-n elsewhere").0, [format!("approver-absent deployment/{NAME}")]);
    plane.apply(&crate::manifests(&plane, PLAIN, "-n elsewhere --mode cronjob"));
    plane.write("respelt.yaml", &PLAIN.to_uppercase());
    assert_eq!(doctor(&plane, "--spec respelt.yaml").0, [""; 0]);
}

#[test]
fn it_reports_on_one_node() {
    let plane = ControlPlane::start_with(&[("CP_CONTROLLER_ARGS", "--cluster-signing-duration=24h")]);
    install(&plane, &joining("{m1: {names: m1, ips: 10.0.0.1}, off: {}, new: {}}"));
    plane.api.add_node("m1", "True", &["10.0.0.1"]);
    plane.api.add_node("off", "Unknown", &[]);
    plane.api.submit_all(&[good("ours"), Csr::bootstrap("off").named("back")]);
    run(&plane, "run --spec config/spec.yaml").success();
    plane.api.certificate("ours");
    let tells = |node: &str, expected: &[&str], lines: &[&str]| {
        let (findings, report) = doctor(&plane, &format!("--node {node}"));
        assert_eq!(findings, expected);
        lines.iter().for_each(|line| assert!(report.contains(line), "no {line} in {report}"));
    };
    tells(
        "m1",
        &[],
        &[
            "its entry is m1",
            "Ready is True",
            "\"notes\": [\n    \"m1: next step",
            "by system:node:m1 with key ",
            "approved by csr-approver",
            "serving certificate expires in 23 hours",
            "next step: none",
        ],
    );
    tells("off", &[], &["client CSR back", "next step: if the machine was replaced", "--rejoin"]);
    tells("new", &[], &["no such Node", "next step: start its kubelet"]);
    tells("stray", &[], &["next step: add it to the spec"]);

    // The address changes, and our own earlier approval is nobody else's fault.
    install(&plane, &joining("{m1: {names: m1, ips: 10.0.0.2}, off: {}, new: {}}"));
    tells("m1", &["address-not-in-spec nodes.m1.ips"], &["own approval, by an earlier spec"]);

    // The newest certificate has expired, though an older one would last longer.
    std::thread::sleep(std::time::Duration::from_secs(1));
    let brief = "req -x509 -key admin.key -subj /CN=brief -days 1 -outform DER -out brief.der";
    finish(&mut plane.command("openssl", brief), "").success();
    let mut der = std::fs::read(plane.path("brief.der")).unwrap();
    let [start, end] =
        [0, 1].map(|n| der.windows(2).enumerate().filter(|(_, tag)| *tag == [0x17, 13]).nth(n).unwrap().0);
    der.copy_within(start..start + 15, end);
    plane.stop("kube-controller-manager");
    plane.api.submit_all(&[Csr::serving("m1", &["m1"]).named("brief"), Csr::renewal("m1").named("no")]);
    plane.api.approve(plane.api.csr("brief"));
    let status = json!({"status": {"certificate": STANDARD.encode(testkit::pem("CERTIFICATE", &der))}});
    plane.api.ok("PATCH", &format!("{}/status", Api::csr_path("brief")), &status);
    plane.kubectl("certificate deny no", "").success();
    let expected = [
        "address-not-in-spec nodes.m1.ips",
        "csr-denied csr/no",
        "certificate-expired node/m1 serving certificate",
    ];
    tells("m1", &expected, &["next step: find who denies"]);
}

#[test]
fn it_notes_what_would_keep_the_cluster_from_recovering_by_itself() {
    let plane = ControlPlane::start();
    install(
        &plane,
        "apiVersion: csr-approver/v1\nnodes: {m1: {}, m2: {}}\nclient: {bootstrap: {groups: 'system:bootstrappers:node:{host}', rejoinAfter: 2d}}",
    );
    let token = |id: &str, more: &str| {
        let args = format!(
            "create secret generic bootstrap-token-{id} -n kube-system --type bootstrap.kubernetes.io/token --from-literal token-id={id} {more}"
        );
        plane.kubectl(&args, "").success();
    };
    token("aaaaaa", "--from-literal expiration=2099-01-01T00:00:00Z");
    let report = doctor(&plane, "").1;
    assert!(
        report.contains("has no static pod") && report.contains("every bootstrap token expires"),
        "{report}"
    );

    plane.api.add_node("m1", "True", &[]);
    plane.api.add_node("m2", "True", &[]);
    token("bbbbbb", "--from-literal auth-extra-groups=system:bootstrappers:node:m1");
    let pod = run(&plane, "manifests --mode static-pod --image i").success().stdout;
    let mut pod: Value = serde_yaml::from_str(&pod).unwrap();
    pod["metadata"]["annotations"] = json!({"kubernetes.io/config.mirror": "hash"});
    pod["spec"]["nodeName"] = "m1".into();
    plane.api.ok("POST", "/api/v1/namespaces/kube-system/pods", &pod);
    let (findings, report) = doctor(&plane, "");
    assert!(
        report.contains("after a long outage: m2\"")
            && report.contains("is on m1, which is no control-plane node"),
        "{report}"
    );
    assert!(findings.contains(&format!("static-pod-differs pod/{NAME}-static")), "{report}");
    assert!(
        report.contains("static pods of the approver: 1") && report.contains("never expire: 1"),
        "{report}"
    );
}

#[test]
fn it_checks_the_installed_account_and_its_remedies_fit_the_install() {
    let plane = ControlPlane::start();
    plane.write("spec.yaml", &joining("{m1: {}}"));
    plane
        .helm("install", "--create-namespace --set image.repository=i,rbac.clientCertificates=false")
        .success();
    let (findings, report) = doctor(&plane, "");
    for finding in ["missing-permission signers", "renewals-unapproved clusterrolebindings"] {
        assert!(findings.contains(&finding.into()), "{report}");
    }
    assert!(
        report.contains("helm upgrade") && report.contains("`kubectl -n") && !report.contains("manifests"),
        "{report}"
    );

    plane
        .kubectl(&format!("label configmap {NAME} -n csr-approver helm.toolkit.fluxcd.io/name=it"), "")
        .success();
    plane.kubectl("create namespace openshift-config-managed", "").success();
    let report = doctor(&plane, "").1;
    assert!(
        report.contains("Flux") && report.contains("`oc -n") && !report.contains("helm upgrade"),
        "{report}"
    );
    assert!(!report.contains("namespace-unsafe"));

    let is_unsafe = |why: &str| {
        let (findings, report) = doctor(&plane, "");
        assert!(
            findings.contains(&"namespace-unsafe namespace/csr-approver".into()) && report.contains(why),
            "{report}"
        );
    };
    plane.kubectl("annotate namespace csr-approver openshift.io/requester=developer", "").success();
    is_unsafe("developer requested it");
    plane
        .kubectl(&format!("delete --wait=false -n csr-approver configmap/{NAME} namespace/csr-approver"), "")
        .success();
    is_unsafe("it is gone");
}
