//! The chart's pods, on the node that has just joined.

use testbed::{Api, ControlPlane, Guest, finish};
use testkit::{Csr, KUBELET_CLIENT, SERVING};

use crate::{NODE, count_issued, filed, issued, slowly, write_spec};

const WEBHOOK: &str = "openshift-csr-approver-webhook";

/// The approver's log, by way of the kubelet, whose certificate the API server verifies.
pub fn logs(plane: &ControlPlane) -> testbed::Outcome {
    plane.kubectl("logs -n csr-approver -l app.kubernetes.io/name=openshift-csr-approver --tail -1", "")
}

/// The API server's name is known only to DNS.
pub fn it_runs_with_no_pod_network(plane: &ControlPlane) {
    write_spec(plane, "", "1h");
    let image = format!("image.repository=localhost/csr-approver,image.tag={}", env!("CARGO_PKG_VERSION"));
    let flags = format!(
        "--create-namespace --set {image},hostNetwork=true,apiServer.host=api.cluster.test --wait --timeout 4m"
    );
    plane.helm("install", &flags).success();
}

pub fn an_edit_reaches_the_pod_which_approves(plane: &ControlPlane) {
    let asked = filed(plane, SERVING, NODE);
    assert!(!asked.is_empty() && asked.iter().all(|csr| Api::state_of(csr) == "Pending"));
    logs(plane).exits(1).logs("tls");
    write_spec(plane, Guest::ADDRESS, "1h");
    plane.helm("upgrade", "--reuse-values").success();
    let log = slowly("kubectl logs", || Some(logs(plane)).filter(|logs| logs.code == Some(0))).stdout;
    let after_the_edit = log.split_once("ip-not-allowed").unwrap().1.split_once("spec reloaded").unwrap().1;
    assert!(
        after_the_edit.lines().any(|line| line.contains("approved") && line.contains("serving")),
        "{log}"
    );
}

pub fn an_upgrade_with_a_broken_spec_changes_nothing(plane: &ControlPlane) {
    let installed =
        || plane.kubectl("get configmap openshift-csr-approver -n csr-approver -o yaml", "").success().stdout;
    let before = installed();
    write_spec(plane, "10.96.1.300", "1h");
    plane.helm("upgrade", "--reuse-values").exits(1).logs("pre-upgrade hooks failed");
    assert_eq!(installed(), before);
    let log =
        plane.kubectl("logs -n csr-approver job/openshift-csr-approver-spec-check", "").success().stdout;
    assert!(log.contains("10.96.1.300 is not an IP address"), "{log}");
    write_spec(plane, Guest::ADDRESS, "1h");
}

pub fn both_certificates_rotate(plane: &ControlPlane) {
    let before = [KUBELET_CLIENT, SERVING].map(|signer| (signer, count_issued(plane, signer, NODE)));
    for (signer, count) in before {
        issued(plane, count + 1, signer, NODE);
    }
}

pub fn with_a_network_it_runs_restricted_and_guards(plane: &ControlPlane, guest: &Guest) {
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
    slowly("the metrics", || {
        (testbed::sample(&plane.kubectl(metrics, "").stdout, "ready")? == 1.0).then_some(())
    });
    let mut names = (0..).map(|number| format!("stranger-{number}"));
    slowly("the webhook's refusal", || {
        let name = names.next()?;
        plane.api.submit(&Csr::serving("stranger", &["stranger"]).named(&name));
        Some(plane.kubectl(&format!("certificate approve {name}"), ""))
            .filter(|blind| blind.stderr.contains("unknown-node"))
    })
    .exits(1);
}
