//! Only the spec decides who joins.

use testbed::{Api, ControlPlane};
use testkit::Csr;

use super::{
    Passes, Refused, approval, edit, install, is_issued, joins_become, kubernetes_is_refused,
    on_both_versions, own_token, plain_token, spec,
};
use crate::doctor::doctor;
use crate::{NAME, PLAIN, good, manifests, run};

const OURS: &str = "CSRApproverApprove";
const MACHINE_APPROVER: &str = "system:serviceaccount:openshift-cluster-machine-approver:machine-approver-sa";

on_both_versions!(a_token_becomes_only_its_own_machine, an_admins_run_and_openshifts_installer_pass,);

/// This user may approve for every signer, and is no admin.
pub fn approver(plane: &ControlPlane, user: &str) -> Api {
    let role = serde_json::json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "approver"}, "rules": [
        {"apiGroups": ["certificates.k8s.io"], "resources": ["*"], "verbs": ["*"]},
    ]});
    plane.apply(&role.to_string());
    plane
        .kubectl(&format!("create clusterrolebinding {user} --clusterrole approver --user {user}"), "")
        .success();
    let api = plane.api.with_header("impersonate-user", user);
    testbed::eventually("its role", || (api.call("GET", testbed::CSRS, &[]).0 == 200).then_some(()));
    api
}

fn a_token_becomes_only_its_own_machine(plane: &ControlPlane) {
    let pod = install(plane, &spec(""), "--also-exempt robot");
    for node in ["stolen", "neighbour", "w7.example.com"] {
        plane.api.add_node(node, "True", &[]);
    }
    is_issued(plane, own_token(), "own");
    plane.api.add_node("new", "True", &[]);
    assert_eq!(doctor(plane, "").0, [""; 0]);

    for node in ["neighbour", "evil"] {
        plane.api.submit(&plain_token(node).named(node));
        kubernetes_is_refused(plane, node);
        pod.logs(&[node, "wrong-requester"]);
    }
    let overrule = format!("certificate approve evil --as=system:serviceaccount:csr-approver:{NAME}");
    plane.kubectl("certificate approve evil", "").exits(1).logs(&format!("kubectl {overrule}"));
    plane.kubectl(&overrule, "").success();
    plane.api.certificate("evil");

    plane.api.submit_all(&[good("serving"), plain_token("evil").named("a;reboot")]);
    plane.kubectl("certificate approve a;reboot", "").exits(1).logs("certificate approve NAME --as");
    let [other, robot, openshift] = ["other", "robot", MACHINE_APPROVER].map(|user| approver(plane, user));
    for (who, api, csr, reason, expected) in [
        ("other", &other, "neighbour", "", Refused),
        ("other", &other, "neighbour", OURS, Refused),
        ("other", &other, "serving", "", Passes),
        ("other", &other, "serving", OURS, Refused),
        ("robot", &robot, "neighbour", "", Passes),
        ("robot", &robot, "neighbour", OURS, Refused),
        ("openshift", &openshift, "neighbour", "", Passes),
        ("admin", &plane.api, "neighbour", OURS, Passes),
    ] {
        assert_eq!(approval(plane, api, csr, reason), expected, "{who} {csr} {reason}");
    }
    plane.kubectl("certificate deny a;reboot", "").success();
    let others: Vec<_> =
        doctor(plane, "").0.into_iter().filter(|found| found.starts_with("other-approver")).collect();
    assert_eq!(
        others,
        ["robot", MACHINE_APPROVER].map(|user| format!("other-approver clusterrolebinding/{user}"))
    );

    // Joins are Kubernetes' own again once we may not approve them, or the spec does not.
    plane.kubectl(&format!("delete clusterrolebinding {NAME}"), "").success();
    joins_become(plane, Passes);
    assert!(doctor(plane, "").1.contains("the approver may not approve joins"));
    plane.apply(&manifests(plane, &spec(""), ""));
    joins_become(plane, Refused);
    edit(plane, PLAIN);
    joins_become(plane, Passes);
}

fn an_admins_run_and_openshifts_installer_pass(plane: &ControlPlane) {
    manifests(plane, &spec(""), "--output-dir out");
    plane.kubectl("create -f out", "").success();
    let pod = crate::start_the_pod(plane);
    joins_become(plane, Refused);
    drop(pod);
    let installer = approver(plane, "system:admin");
    plane.api.submit(&Csr::bootstrap("master").named("master"));
    assert_eq!(approval(plane, &installer, "master", ""), Passes);

    plane.api.submit(&own_token().named("own"));
    run(plane, "run --spec-configmap csr-approver").success().logs("approved=1");
}
