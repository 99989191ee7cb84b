//! The default install harms nobody who is neither a node nor an approver.

use std::net::TcpListener;

use serde_json::{Value, json};
use testbed::{Api, ControlPlane, Process, eventually};
use testkit::Csr;

use super::{ACCOUNT, NAMESPACE, Passes, Refused, dry_run, install, on_both_versions, spec, writes_become};
use crate::doctor::doctor;
use crate::{NAME, PLAIN, manifests, start_the_pod};

on_both_versions!(
    a_ban_covers_all_that_a_node_may_write_and_little_else,
    the_guard_lets_the_approver_change_only_its_own_annotations,
    what_is_left_in_a_vanished_namespace_can_be_deleted,
);

/// Kubernetes' sample-apiserver, with only the roles that it comes with. Gives a client for it too.
fn extension_api_server(plane: &ControlPlane) -> (Process, Api) {
    let source = std::env::var("SAMPLE_APISERVER").expect("run .ci/test");
    for file in ["ns", "sa", "rbac", "rbac-bind", "auth-delegator", "auth-reader"] {
        plane.kubectl(&format!("apply -f {source}/artifacts/example/{file}.yaml"), "").success();
    }
    plane.sign_in("wardle", "wardle", "apiserver");
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let args = format!(
        "--bind-address 127.0.0.1 --secure-port {port} --etcd-servers http://127.0.0.1:{} --tls-cert-file server.crt --tls-private-key-file server.key
        --kubeconfig wardle/kubeconfig --authentication-kubeconfig wardle/kubeconfig --authorization-kubeconfig wardle/kubeconfig",
        plane.read("etcd.port").trim()
    );
    let server = Process::start(&mut plane.command(&format!("{source}/sample-apiserver"), &args));
    let admin = plane.read("admin.crt") + &plane.read("admin.key");
    let api = Api::new(&format!("https://127.0.0.1:{port}"), &plane.read("ca.crt"), Some(&admin));
    eventually("the extension server", || is_ready(&api).then_some(()));
    // It is ready before it has read the clients' CA, and until then the admin is anonymous.
    eventually("the admin to be known", || (api.call("GET", "/apis", &[]).0 == 200).then_some(()));
    (server, api)
}

fn is_ready(api: &Api) -> bool {
    api.send("GET", "/readyz", &[]).is_ok_and(|answer| answer.status() == 200)
}

#[test]
fn an_extension_api_server_stays_ready_also_after_its_restart() {
    let plane = &ControlPlane::kubeadm();
    let (server, api) = extension_api_server(plane);
    let _pod = install(plane, &spec("stolen"), "");
    plane
        .kubectl("create clusterrolebinding nodes --clusterrole cluster-admin --group system:nodes", "")
        .success();
    let works = |api: &Api| {
        let kinds = "/apis/wardle.example.com/v1alpha1";
        let write = |api: &Api, path: &str, kind: &str| {
            let object =
                json!({"apiVersion": "wardle.example.com/v1alpha1", "kind": kind, "metadata": {"name": "a"}});
            dry_run(api, "POST", &format!("{kinds}/{path}"), &object)
        };
        // This shows that it has loaded the policies, and their parameters.
        let thief = api.as_requester(&Csr::renewal("stolen"));
        eventually("the ban", || (write(&thief, "fischers", "Fischer") == Refused).then_some(()));
        assert!(is_ready(api));
        assert_eq!(write(api, "namespaces/default/flunders", "Flunder"), Passes);
    };
    works(&api);
    drop(server);
    let (restarted, api) = extension_api_server(plane);
    works(&api);
    assert_eq!(restarted.lines(&["is forbidden"]), [""; 0]);
}

fn a_ban_covers_all_that_a_node_may_write_and_little_else(plane: &ControlPlane) {
    let _pod = install(plane, &spec("stolen"), "");
    let words = |list: &Value| serde_json::from_value::<Vec<String>>(list.clone()).unwrap();
    let binding = plane
        .api
        .get(&format!("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/{NAME}-bans"));
    let covered = words(&binding["spec"]["matchResources"]["resourceRules"][1]["resources"]);
    let cluster_scoped = plane.kubectl("api-resources --namespaced=false -o name", "").success().stdout;
    let role = plane.api.get("/apis/rbac.authorization.k8s.io/v1/clusterroles/system:node");
    let writes =
        |rule: &&Value| words(&rule["verbs"]).iter().any(|verb| !["get", "list", "watch"].contains(&&**verb));
    let written: Vec<_> = role["rules"]
        .as_array()
        .unwrap()
        .iter()
        .filter(writes)
        .flat_map(|rule| words(&rule["resources"]))
        .collect();
    assert!(written.contains(&"pods/eviction".into()), "{written:?}");
    for resource in written.iter().filter(|resource| !resource.ends_with("reviews")) {
        let is_cluster_scoped =
            cluster_scoped.lines().any(|name| name.split('.').next() == resource.split('/').next());
        let is_a_status = resource.ends_with("/status") && covered.contains(&"*/status".into());
        assert!(is_cluster_scoped || is_a_status || covered.contains(resource), "{resource}");
    }

    plane
        .kubectl("create clusterrolebinding nodes --clusterrole cluster-admin --group system:nodes", "")
        .success();
    plane.kubectl("create namespace openshift-multus", "").success();
    writes_become(plane, "stolen", Refused);
    for prefix in policy_core::gate::user_prefixes() {
        let thief =
            plane.api.as_requester(&Csr { username: format!("{prefix}stolen"), ..Csr::renewal("stolen") });
        for (path, expected) in [
            ("/api/v1/namespaces/kube-system/configmaps", Refused),
            ("/api/v1/namespaces/openshift-multus/configmaps", Refused),
            ("/api/v1/namespaces", Refused),
            ("/api/v1/namespaces/default/configmaps", Passes),
        ] {
            assert_eq!(
                dry_run(&thief, "POST", path, &json!({"metadata": {"name": "a"}})),
                expected,
                "{prefix} {path}"
            );
        }
    }
}

fn the_guard_lets_the_approver_change_only_its_own_annotations(plane: &ControlPlane) {
    let _pod = install(plane, &spec(""), "");
    plane.kubectl("label namespace csr-approver pod-security.kubernetes.io/enforce=restricted", "").success();
    let thief = plane.api.with_header("impersonate-user", ACCOUNT);
    let owner = json!({"apiVersion": "v1", "kind": "Node", "name": "gone", "uid": "1"});
    for (metadata, expected) in [
        (json!({"annotations": {"csr-approver/banned": " a "}}), Passes),
        (json!({"annotations": {"openshift.io/sa.scc.uid-range": "0/1"}}), Refused),
        (json!({"annotations": {"openshift.io/node-selector": "a=b"}}), Refused),
        (json!({"annotations": {"openshift.io/node-selector": null}}), Refused),
        (json!({"labels": {"pod-security.kubernetes.io/enforce": "privileged"}}), Refused),
        (json!({"labels": null}), Refused),
        (json!({"finalizers": ["example.com/stay"]}), Refused),
        (json!({"ownerReferences": [owner]}), Refused),
    ] {
        let patch = json!({"metadata": metadata});
        assert_eq!(dry_run(&thief, "PATCH", NAMESPACE, &patch), expected, "{patch}");
        assert_eq!(dry_run(&plane.api, "PATCH", NAMESPACE, &patch), Passes, "{patch}");
    }

    let is_reported =
        || doctor(plane, "").0.contains(&format!("gate-unguarded validatingadmissionpolicy/{NAME}-guard"));
    assert!(!is_reported());
    plane.kubectl(&format!("delete validatingadmissionpolicybinding {NAME}-guard"), "").success();
    assert!(is_reported());
}

/// The API server's lookup of the Namespace fails here always, as it does now and then for a new one.
fn what_is_left_in_a_vanished_namespace_can_be_deleted(plane: &ControlPlane) {
    let _pod = install(plane, &spec("stolen"), "");
    plane.kubectl("create namespace gone", "").success();
    let paths = ["/api/v1/namespaces/gone/configmaps", "/apis/coordination.k8s.io/v1/namespaces/gone/leases"];
    for path in paths {
        plane.api.ok("POST", path, &json!({"metadata": {"name": "left"}}));
    }
    let mut namespace = plane.api.ok("DELETE", "/api/v1/namespaces/gone", &Value::Null);
    namespace["spec"] = json!({});
    plane.api.ok("PUT", "/api/v1/namespaces/gone/finalize", &namespace);
    eventually("it to vanish", || {
        (plane.api.call("GET", "/api/v1/namespaces/gone", &[]).0 == 404).then_some(())
    });
    for path in paths {
        plane.api.delete(&format!("{path}/left"));
    }
}

#[test]
fn for_serving_certificates_alone_nothing_is_written_refused_or_warned_of() {
    let plane = &ControlPlane::start_with(&[(
        "CP_CONTROLLER_ARGS",
        "--controllers validatingadmissionpolicy-status-controller",
    )]);
    plane.apply(&manifests(plane, PLAIN, ""));
    let before = plane.api.get(NAMESPACE);
    let pod = start_the_pod(plane);
    plane.api.submit(&crate::good("good"));
    plane.api.certificate("good");
    for part in ["approvals", "bans", "guard"] {
        let path = format!("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/{NAME}-{part}");
        assert_eq!(
            eventually("its type check", || plane.api.get(&path)["status"].get("typeChecking").cloned()),
            json!({})
        );
    }
    assert_eq!((plane.api.get(NAMESPACE), pod.metric("gate_stale")), (before, Some(0.0)));
    let metrics = String::from_utf8(plane.api.call("GET", "/metrics", &[]).1).unwrap();
    let is_a_refusal =
        |line: &&str| line.contains("validating_admission_policy_check_total") && line.contains("deny");
    assert_eq!(metrics.lines().find(is_a_refusal), None);
}
