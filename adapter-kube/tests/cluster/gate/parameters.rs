//! Who writes the gate's parameters, and what happens when they or the policies are lost.

use serde_json::{Value, json};
use testbed::{ControlPlane, Process, eventually, finish};
use testkit::Csr;

use super::{
    NAMESPACE, Passes, Refused, approval, doctor_blames, documented, dry_run, edit, filing, install,
    is_issued, joins_become, on_both_versions, spec, touch_the_spec, writes_become,
};
use crate::{NAME, installed_command, manifests, run, start_the_pod};

on_both_versions!(
    no_mishap_stops_anybody_else_and_each_can_be_mended,
    only_the_installed_spec_reaches_them_and_the_approver_may_write_no_policy,
    a_replica_that_is_behind_lifts_no_ban_and_a_failure_shows,
);

fn annotate(plane: &ControlPlane, annotations: &Value) {
    plane.api.ok("PATCH", NAMESPACE, &json!({"metadata": {"annotations": annotations}}));
}

fn banned(plane: &ControlPlane) -> Value {
    plane.api.get(NAMESPACE)["metadata"]["annotations"]["csr-approver/banned"].take()
}

/// A person's write, a person's approval, and Kubernetes' approval of a renewal.
fn others_can_write(plane: &ControlPlane, when: &str) {
    let config_map = json!({"metadata": {"name": when}});
    assert_eq!(
        dry_run(&plane.api, "POST", "/api/v1/namespaces/default/configmaps", &config_map),
        Passes,
        "{when}"
    );
    plane.api.submit(&Csr::serving("neighbour", &["by-hand"]).named(format!("by-hand-{when}")));
    assert_eq!(approval(plane, &plane.api, &format!("by-hand-{when}"), ""), Passes, "{when}");
    is_issued(plane, Csr::renewal("neighbour"), when);
}

/// The simulation proves that a repair comes within a minute. Here an edit brings it on.
fn no_mishap_stops_anybody_else_and_each_can_be_mended(plane: &ControlPlane) {
    let pod = install(plane, &spec("stolen"), "");
    writes_become(plane, "stolen", Refused);

    documented(plane, "migrating.md", "delete validatingadmissionpolicybinding");
    writes_become(plane, "stolen", Passes);
    doctor_blames(plane, "", "the policy openshift-csr-approver-approvals is missing");
    others_can_write(plane, "deleted");
    plane.apply(&manifests(plane, &spec("stolen"), ""));
    writes_become(plane, "stolen", Refused);
    // With a ConfigMap as parameters, the API server would now keep a frozen copy.
    edit(plane, &spec("new"));
    writes_become(plane, "new", Refused);
    writes_become(plane, "stolen", Passes);

    pod.signal("STOP");
    plane.restart_api_server();
    assert_eq!(filing(plane, &Csr::renewal("new")), Refused);
    others_can_write(plane, "restarted");

    let garbled = json!({"csr-approver/banned": "(.*[\n' admin ", "csr-approver/banned-first-labels": "", "csr-approver/joins": "\""});
    for (when, annotations) in [("garbled", garbled), ("wiped", Value::Null)] {
        pod.signal("STOP");
        annotate(plane, &annotations);
        writes_become(plane, "new", Passes);
        others_can_write(plane, when);
        doctor_blames(plane, "", "its parameters differ");
        pod.signal("CONT");
        touch_the_spec(plane);
        writes_become(plane, "new", Refused);
    }

    plane.kubectl(&format!("delete serviceaccount {NAME} -n csr-approver"), "").success();
    others_can_write(plane, "no-account");
    assert_eq!(filing(plane, &Csr::renewal("new")), Refused);

    plane.kubectl(&format!("delete role {NAME} -n csr-approver"), "").success();
    writes_become(plane, "new", Passes);
    joins_become(plane, Passes);
    others_can_write(plane, "no-role");
    doctor_blames(plane, "", "may not patch its Namespace");

    plane.apply(&manifests(plane, &spec("new"), ""));
    writes_become(plane, "new", Refused);
    // No controller empties it here, so it stays Terminating.
    plane.api.delete(NAMESPACE);
    writes_become(plane, "new", Passes);
    joins_become(plane, Passes);
    others_can_write(plane, "no-namespace");
    doctor_blames(plane, "", "is being deleted");
}

fn only_the_installed_spec_reaches_them_and_the_approver_may_write_no_policy(plane: &ControlPlane) {
    plane.apply(&manifests(plane, &spec("stolen"), "--mode cronjob"));
    plane.write("spec.yaml", &spec("stolen"));
    for config_map in ["other -n csr-approver", &format!("{NAME} -n default")] {
        plane.kubectl(&format!("create configmap {config_map} --from-file spec.yaml"), "").success();
    }
    for flags in ["--spec spec.yaml", "--spec-configmap csr-approver/other", "--spec-configmap default"] {
        run(plane, &format!("run {flags}")).success();
    }
    finish(installed_command(plane).arg("--dry-run"), "").success();
    assert_eq!(banned(plane), Value::Null);
    is_issued(plane, Csr::renewal("stolen"), "before-the-first-pass");
    finish(&mut installed_command(plane), "").success();
    writes_become(plane, "stolen", Refused);

    for what in [
        "validatingadmissionpolicies",
        "validatingadmissionpolicybindings",
        "namespaces/default",
        "configmaps",
    ] {
        let may = plane
            .kubectl(&format!("auth can-i patch {what} -n csr-approver --kubeconfig account/kubeconfig"), "");
        assert_eq!(may.stdout, "no\n", "{what}");
    }

    plane.apply(&manifests(plane, &spec("stolen"), "--mode cronjob --no-gate"));
    writes_become(plane, "stolen", Passes);
    joins_become(plane, Passes);
    assert!(!finish(&mut installed_command(plane), "").success().stderr.contains("gate"));
}

fn a_replica_that_is_behind_lifts_no_ban_and_a_failure_shows(plane: &ControlPlane) {
    let pod = install(plane, &spec(""), "");
    // Without the right to watch the spec, this replica keeps the one with no ban.
    let role = format!("/apis/rbac.authorization.k8s.io/v1/namespaces/csr-approver/roles/{NAME}");
    let grant = |on_the_spec: Value, on_the_namespace: Value| {
        let rule = |resource, verbs| json!({"apiGroups": [""], "resources": [resource], "verbs": verbs});
        plane.api.ok(
            "PATCH",
            &role,
            &json!({"rules": [rule("configmaps", on_the_spec), rule("namespaces", on_the_namespace)]}),
        );
    };
    let metric_becomes =
        |pod: &Process, name, value| eventually(name, || (pod.metric(name) == Some(value)).then_some(()));
    grant(json!(["get"]), json!(["get", "patch"]));
    metric_becomes(&pod, "spec_stale", 1.0);
    edit(plane, &spec("stolen"));
    writes_become(plane, "stolen", Refused);
    assert!(pod.lines(&["spec reloaded"]).is_empty());
    drop(pod);

    grant(json!(["*"]), json!(["get"]));
    let pod = start_the_pod(plane);
    edit(plane, &spec("stolen, new"));
    metric_becomes(&pod, "gate_stale", 1.0);
    pod.logs(&["the gate is not in step", "missing permission: patch namespaces"]);
    let groups = vec!["system:bootstrappers:node:neighbour", "system:authenticated"];
    is_issued(plane, Csr { groups, ..super::plain_token("neighbour") }, "while-refused");
    pod.wait_until_ready();
    grant(json!(["*"]), json!(["*"]));
    metric_becomes(&pod, "gate_stale", 0.0);
    assert_eq!(banned(plane), " new stolen ");

    // A broken spec lifts nothing, even when the parameters are wiped.
    edit(plane, "banned: [");
    metric_becomes(&pod, "spec_stale", 1.0);
    annotate(plane, &Value::Null);
    eventually("the last good bans", || (banned(plane) == " new stolen ").then_some(()));
}

#[test]
fn more_bans_than_fit_keep_the_last_ones_and_gate_the_joins() {
    let plane = &ControlPlane::kubeadm();
    let banning =
        |count| spec(&Vec::from_iter((0..count).map(|n| format!("worker-{n:05}.example.com"))).join(","));
    let pod = install(plane, &spec(""), "");
    edit(plane, &banning(10_000).replace("client:", "# client:"));
    writes_become(plane, "worker-09999.example.com", Refused);
    joins_become(plane, Passes);
    edit(plane, &banning(10_001));
    pod.logs(&["the gate is not in step", "limit is 250000"]);
    joins_become(plane, Refused);
    assert_eq!(filing(plane, &Csr::renewal("worker-09999.example.com")), Refused);
    super::gate_stale_becomes(&pod, 1.0);
    doctor_blames(plane, "", "limit is 250000");
}
