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

            // The arguments are ones that the command takes: it gets as far as a file that is not there.
            let args: Vec<String> =
                serde_json::from_value(pod["spec"]["containers"][0]["args"].clone()).unwrap();
            let args = args.join(" ").replace("/var/run", "unmounted").replace("$(POD_IP)", "127.0.0.1");
            run(&plane, &format!("{args} --kubeconfig unmounted/kubeconfig")).exits(1).logs("unmounted/");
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

    let step = |marker| {
        let mut step = plane.documented(BIN, &[("migrating.md", marker)]);
        finish(step.env("NAMESPACE", "old").env("IMAGE", "example/image"), "").success();
    };
    step("old.yaml");
    plane.kubectl(&format!("get cronjob {NAME} -n old"), "").success();
    assert_eq!(old.call("GET", testbed::CSRS, &[]).0, 200);
    crate::report_rolled_out(&plane, "old");
    step("rollout status");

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
        [
            "namespace",
            "configmap",
            "serviceaccount",
            "clusterrolebinding",
            "clusterrole",
            "deployment",
            "validatingadmissionpolicy",
            "validatingadmissionpolicybinding",
            "role",
            "rolebinding",
            "validatingadmissionpolicy",
            "validatingadmissionpolicybinding",
            "validatingadmissionpolicy",
            "validatingadmissionpolicybinding",
            "validatingadmissionpolicybinding",
            "customresourcedefinition"
        ]
    );
    plane.apply(include_str!("../../deploy/deployment.yaml"));
}

#[test]
fn applying_again_keeps_the_replicas_and_warns_when_it_would_fail() {
    let plane = ControlPlane::start();
    let everything = manifests(&plane, PLAIN, "--webhook openshift");
    plane.apply(&everything);
    plane.kubectl("apply --server-side --dry-run=server -f -", &everything).success();
    plane.kubectl(&format!("scale deployment {NAME} -n csr-approver --replicas 3"), "").success();
    for (entries, too_large) in [(9_500, false), (9_800, true)] {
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

#[test]
fn helm_installs_upgrades_and_uninstalls() {
    let plane = ControlPlane::start();
    for (group, kind) in [
        ("cert-manager.io", "Issuer"),
        ("cert-manager.io", "Certificate"),
        ("monitoring.coreos.com", "ServiceMonitor"),
        ("monitoring.coreos.com", "PrometheusRule"),
    ] {
        define(&plane, group, kind);
    }
    plane.write("spec.yaml", PLAIN);
    plane
        .helm("install", "--create-namespace --set image.repository=example/image --set-string image.tag=1")
        .success();
    plane.sign_in("account", "csr-approver", NAME);
    plane.api.submit_all(&[good("good"), testkit::Csr::bootstrap("m1").named("bootstrap")]);
    let pass = || run(&plane, "run --spec spec.yaml --kubeconfig account/kubeconfig");
    pass().success().logs("approved=1");

    plane.write("spec.yaml", &crate::joining("{m1: {}}"));
    let on = json!({"enabled": true});
    let required =
        json!({"nodeSelectorTerms": [{"matchExpressions": [{"key": "rack", "operator": "Exists"}]}]});
    let in_pod = json!({
        "nodeSelector": {"kubernetes.io/os": "linux", "pool": "infra"}, "tolerations": [{"key": "infra", "operator": "Exists"}],
        "affinity": {"nodeAffinity": {
            "requiredDuringSchedulingIgnoredDuringExecution": required,
            "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": required["nodeSelectorTerms"][0]}],
        }},
        "imagePullSecrets": [{"name": "pull"}], "priorityClassName": "system-node-critical",
    });
    plane.write("pod.json", &in_pod.to_string());
    let values = json!({
        "replicas": 2, "resources": {"limits": {"memory": "1Gi"}}, "extraArgs": ["--log-format=json"], "podDisruptionBudget": on,
        "labels": {"team": "a"}, "annotations": {"note": "b: {{ c }}"}, "podLabels": {"d": "e"}, "podAnnotations": {"f": "g"},
        "webhook": on, "metrics": {"serviceMonitor": on, "prometheusRule": on},
    });
    plane.write("values.json", &values.to_string());
    plane
        .helm("upgrade", "--reuse-values --set specCheck.enabled=false -f pod.json -f values.json")
        .success();
    eventually("the wider role", || Some(pass()).filter(|outcome| outcome.code == Some(0)))
        .logs("approved=1");

    let deployment = plane.api.get(&format!("/apis/apps/v1/namespaces/csr-approver/deployments/{NAME}"));
    let (pod, metadata) =
        (&deployment["spec"]["template"]["spec"], &deployment["spec"]["template"]["metadata"]);
    in_pod.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&pod[key], value));
    let container = &pod["containers"][0];
    assert_eq!(
        json!([
            deployment["spec"]["replicas"],
            container["resources"]["limits"],
            container["args"][3],
            container["imagePullPolicy"],
            deployment["metadata"]["annotations"]["note"],
            metadata["labels"]["d"],
            metadata["annotations"]["f"]
        ]),
        json!([2, {"memory": "1Gi"}, "--log-format=json", "IfNotPresent", "b: {{ c }}", "e", "g"])
    );
    plane.kubectl("label namespace csr-approver pod-security.kubernetes.io/enforce=restricted", "").success();
    plane.api.ok(
        "POST",
        "/api/v1/namespaces/csr-approver/pods?dryRun=All",
        &json!({"metadata": {"name": "pod"}, "spec": pod}),
    );

    let kinds = "cm,sa,svc,deploy,pdb,role,rolebinding,clusterrole,clusterrolebinding,validatingadmissionpolicy,validatingadmissionpolicybinding,validatingwebhookconfiguration,issuer,certificate,servicemonitor,prometheusrule";
    let installed = || {
        plane
            .kubectl(&format!("get {kinds} -n csr-approver -l team=a -o name"), "")
            .success()
            .stdout
            .lines()
            .count()
    };
    assert_eq!(installed(), 29);
    finish(&mut plane.command("helm", "uninstall csr-approver -n csr-approver"), "").success();
    assert_eq!(installed(), 0);
}

#[test]
fn the_documented_overlay_builds_and_applies() {
    let plane = ControlPlane::start();
    plane.write("spec.yaml", PLAIN);
    finish(plane.documented(BIN, &[("install.md", "kustomization.yaml")]).env("IMAGE", "example/image"), "")
        .success();
    let spec = &plane.api.get(&format!("/apis/apps/v1/namespaces/csr-approver/deployments/{NAME}"))["spec"];
    assert_eq!(
        json!([spec["replicas"], spec["template"]["spec"]["imagePullSecrets"]]),
        json!([2, [{"name": "pull"}]])
    );
}

#[test]
fn helm_takes_spread_constraints_and_adopts_the_kept_record_under_another_name() {
    let plane = ControlPlane::start();
    plane.write("spec.yaml", PLAIN);
    plane.write(
        "values.yaml",
        "topologySpreadConstraints: [{maxSkew: 2, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway}]",
    );
    plane.helm("install", "--create-namespace --set image.repository=i -f values.yaml").success();
    let deployment = plane.api.get(&format!("/apis/apps/v1/namespaces/csr-approver/deployments/{NAME}"));
    let spread = &deployment["spec"]["template"]["spec"]["topologySpreadConstraints"];
    assert_eq!(
        *spread,
        serde_json::json!([{"maxSkew": 2, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": deployment["spec"]["selector"]}])
    );

    let definition = || {
        plane
            .kubectl("get crd noderecords.csr-approver.internal -o jsonpath={.metadata.uid}", "")
            .success()
            .stdout
    };
    let before = definition();
    finish(&mut plane.command("helm", "uninstall csr-approver -n csr-approver"), "").success();
    let elsewhere = "-n elsewhere --create-namespace --set image.repository=i";
    let (page, error) = (include_str!("../../../docs/troubleshooting.md"), "invalid ownership metadata");
    plane.helm("install", elsewhere).exits(1).logs(error);
    let flag = page.split_once(error).unwrap().1.split('`').find(|code| code.starts_with("--")).unwrap();
    plane.helm("install", &format!("{elsewhere} {flag}")).success();
    assert_eq!(definition(), before);
}
