//! The manifests, on a server that validates them. No pod runs here.

use std::fs;

use serde_json::{Value, json};
use testbed::{ControlPlane, eventually, finish};

use crate::{BIN, NAME, PLAIN, good, manifests, run};

/// Stand-ins for other projects' resources, which accept any fields.
fn define(plane: &ControlPlane, group: &str, kind: &str) {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let definition = json!({"metadata": {"name": format!("{plural}.{group}")}, "spec": {
        "group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    }});
    plane.api.ok("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &definition);
    eventually(kind, || (plane.kubectl(&format!("get {plural}.{group}"), "").code == Some(0)).then_some(()));
}

#[test]
fn every_variant_applies_and_its_pods_pass_their_security_level() {
    let plane = ControlPlane::start();
    define(&plane, "cert-manager.io", "Issuer");
    define(&plane, "cert-manager.io", "Certificate");
    for (namespace, flags, workloads) in [
        ("a", "--webhook openshift --also-exempt robot", 2),
        ("b", "--mode cronjob --webhook cert-manager --webhook-fail-closed", 2),
        ("c", "--host-network --api-server api.example:6443", 1),
        ("d", "--host-network --mode cronjob", 1),
    ] {
        let applied = plane
            .kubectl("apply -f -", &manifests(&plane, PLAIN, &format!("--namespace {namespace} {flags}")));
        assert_eq!(applied.success().stderr, "");
        // This fails for the namespaces that the manifests have labelled `privileged`.
        let restricted = plane.kubectl(
            &format!("label namespace {namespace} pod-security.kubernetes.io/enforce=restricted"),
            "",
        );
        assert_eq!(restricted.code == Some(0), !flags.contains("--host-network"));

        let found = plane.kubectl(&format!("get deployments,cronjobs -n {namespace} -o json"), "").stdout;
        let found: Value = serde_json::from_str(&found).unwrap();
        assert_eq!(found["items"].as_array().unwrap().len(), workloads);
        for workload in found["items"].as_array().unwrap() {
            let template = workload.pointer("/spec/jobTemplate").unwrap_or(workload);
            let pod = json!({"metadata": {"name": "pod"}, "spec": template["spec"]["template"]["spec"]});
            plane.api.ok("POST", &format!("/api/v1/namespaces/{namespace}/pods?dryRun=All"), &pod);

            // The arguments are ones that the command takes: it gets as far as the unmounted spec.
            let args: Vec<String> =
                serde_json::from_value(pod["spec"]["containers"][0]["args"].clone()).unwrap();
            let args = args.join(" ").replace("/var/run", "unmounted").replace("$(POD_IP)", "127.0.0.1");
            run(&plane, &args)
                .exits(1)
                .logs("--spec unmounted/config/node-csr-spec/spec.yaml: cannot read it");
        }
    }
}

#[test]
fn the_documented_upgrade_stops_the_old_cronjob_and_revokes_its_token() {
    let plane = ControlPlane::start();
    plane.apply(include_str!("old-install.yaml"));
    let secret = || {
        plane
            .kubectl(&format!("get secret {NAME} -n old -o go-template={{{{.data.token|base64decode}}}}"), "")
    };
    let token = eventually("the lasting token", || Some(secret()).filter(|got| got.code == Some(0))).stdout;
    let old = plane.client(None).with_header("authorization", &format!("Bearer {token}"));
    assert_eq!(old.call("GET", testbed::CSRS, &[]).0, 200);

    let page = include_str!("../../../docs/migrating.md");
    let steps = page.split("```sh\n").nth(1).unwrap().split("```").next().unwrap();
    let script =
        format!("set -euo pipefail; oc() {{ kubectl \"$@\"; }}; csr-approver() {{ {BIN} \"$@\"; }}\n{steps}");
    finish(plane.command("bash", "-c").arg(script).env("NAMESPACE", "old").env("IMAGE", "example/image"), "")
        .success();

    assert_eq!(
        plane.kubectl("get cronjobs,secrets,deployments -n old -o name", "").stdout,
        format!("deployment.apps/{NAME}\n")
    );
    eventually("the old token to lapse", || (old.call("GET", testbed::CSRS, &[]).0 == 401).then_some(()));
    plane.write("deployed.yaml", &plane.kubectl(&format!("get configmap {NAME} -n old -o yaml"), "").stdout);
    plane.sign_in("account", "old", NAME);
    plane.api.submit(&good("good"));
    run(&plane, "run --spec deployed.yaml --kubeconfig account/kubeconfig").success().logs("approved=1");
}

#[test]
fn the_installers_folder_can_be_created_file_by_file_and_holds_no_credential() {
    let plane = ControlPlane::start();
    assert_eq!(manifests(&plane, PLAIN, "--output-dir manifests"), "");
    let mut files: Vec<_> =
        fs::read_dir(plane.path("manifests")).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    let create = |file: &std::path::PathBuf| {
        plane.kubectl(&format!("create -o name -f {}", file.display()), "").success().stdout
    };
    let kinds: Vec<_> =
        files.iter().map(create).map(|name| name.split(['.', '/']).next().unwrap().to_owned()).collect();
    assert_eq!(
        kinds,
        ["namespace", "configmap", "serviceaccount", "clusterrolebinding", "clusterrole", "deployment"]
    );
    plane.apply(include_str!("../../deploy/deployment.yaml"));
}

#[test]
fn applying_again_keeps_the_replicas_and_warns_when_it_would_fail() {
    let plane = ControlPlane::start();
    plane.apply(&manifests(&plane, PLAIN, ""));
    plane.kubectl(&format!("scale deployment {NAME} -n csr-approver --replicas 3"), "").success();
    for (entries, too_large) in [(8_500, false), (9_500, true)] {
        let spec =
            (0..entries).fold("a: &a {}\n".to_owned(), |spec, n| spec + &format!("n{n:04}: {{<<: *a}}\n"));
        let printed = finish(&mut plane.command(BIN, "manifests --spec - --image i"), &spec).success();
        assert_eq!(printed.stderr.contains("--server-side"), too_large);
        assert_eq!(plane.kubectl("apply -f -", &printed.stdout).code != Some(0), too_large);
        plane.kubectl("apply --server-side --dry-run=server -f -", &printed.stdout).success();
    }
    assert_eq!(
        plane.api.get(&format!("/apis/apps/v1/namespaces/csr-approver/deployments/{NAME}"))["spec"]["replicas"],
        3
    );
}
