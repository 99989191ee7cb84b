//! Who writes the gate's parameters, and what happens when they or the policies are lost.

use serde_json::{Value, json};
use testbed::{ControlPlane, Process, eventually, finish};
use testkit::Csr;

use super::{
    ACCOUNT, Passes, Refused, approval, documented, dry_run, edit, filing, install, is_issued, joins_become,
    on_both_versions, spec, writes_become,
};
use crate::doctor::doctor;
use crate::{NAME, installed_command, manifests, run, start_the_pod};

on_both_versions!(
    no_mishap_opens_it_for_long_or_stops_anybody_else,
    only_the_installed_approver_writes_them_and_it_may_write_no_policy,
    a_replica_that_is_behind_lifts_no_ban_and_a_failure_shows,
);

fn annotate(plane: &ControlPlane, annotations: &Value) {
    plane.api.ok("PATCH", ACCOUNT, &json!({"metadata": {"annotations": annotations}}));
}

fn banned(plane: &ControlPlane) -> Value {
    plane.api.get(ACCOUNT)["metadata"]["annotations"]["csr-approver/banned"].take()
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

fn no_mishap_opens_it_for_long_or_stops_anybody_else(plane: &ControlPlane) {
    let pod = install(plane, &spec("stolen"), "");
    writes_become(plane, "stolen", Refused);

    documented(plane, "migrating.md", "delete validatingadmissionpolicybinding");
    writes_become(plane, "stolen", Passes);
    assert!(doctor(plane, "").0.contains(&"gate-off validatingadmissionpolicies".into()));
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
        assert!(doctor(plane, "").1.contains("its parameters differ"));
        pod.signal("CONT");
        writes_become(plane, "new", Refused);
    }

    plane.api.delete(ACCOUNT);
    writes_become(plane, "new", Passes);
    joins_become(plane, Passes);
    others_can_write(plane, "no-account");
}

fn only_the_installed_approver_writes_them_and_it_may_write_no_policy(plane: &ControlPlane) {
    plane.apply(&manifests(plane, &spec("stolen"), "--mode cronjob"));
    run(plane, "run --spec-configmap csr-approver").success();
    finish(installed_command(plane).arg("--dry-run"), "").success();
    assert_eq!(banned(plane), Value::Null);
    is_issued(plane, Csr::renewal("stolen"), "before-the-first-pass");
    finish(&mut installed_command(plane), "").success();
    writes_become(plane, "stolen", Refused);

    for what in
        ["validatingadmissionpolicies", "validatingadmissionpolicybindings", "serviceaccounts/default"]
    {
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
    let grant = |on_the_spec: Value, on_the_account: Value| {
        let rule = |resource, verbs| json!({"apiGroups": [""], "resources": [resource], "verbs": verbs});
        plane.api.ok(
            "PATCH",
            &role,
            &json!({"rules": [rule("configmaps", on_the_spec), rule("serviceaccounts", on_the_account)]}),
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
    pod.logs(&["the gate is not in step", "missing permission: patch serviceaccounts"]);
    grant(json!(["*"]), json!(["*"]));
    metric_becomes(&pod, "gate_stale", 0.0);
    assert_eq!(banned(plane), " new stolen ");

    // A broken spec lifts nothing, even when the parameters are wiped.
    edit(plane, "banned: [");
    metric_becomes(&pod, "spec_stale", 1.0);
    annotate(plane, &Value::Null);
    eventually("the last good bans", || (banned(plane) == " new stolen ").then_some(()));

    let names =
        |count| (0..count).map(|n| format!("worker-{n:05}.example.com")).collect::<Vec<_>>().join(",");
    edit(plane, &spec(&names(10_000)));
    writes_become(plane, "worker-09999.example.com", Refused);
    edit(plane, &spec(&names(10_001)));
    pod.logs(&["the gate is not in step", "limit is 250000"]);
    assert_eq!(filing(plane, &Csr::renewal("worker-09999.example.com")), Refused);
}
