//! From a release with no gate, and away again. The gate must never lock a cluster's own nodes out.

use testbed::{ControlPlane, Process, finish};
use testkit::Csr;

use super::{
    Passes, Refused, documented, is_issued, joins_become, on_both_versions, own_token, plain_token, spec,
    writes_become,
};
use crate::doctor::doctor;
use crate::{manifests, start_the_pod};

on_both_versions!(helm_turns_it_on_and_off, manifests_turn_it_on_and_off_and_deleted_bindings_can_come_back,);

fn first_release(file: &str) -> String {
    format!("{}/{file}", std::env::var("FIRST_RELEASE").expect("run .ci/test"))
}

fn unpack_the_first_release(plane: &ControlPlane) {
    finish(plane.command("cp", "-R").args([&first_release("adapter-kube/deploy/."), "."]), "").success();
}

/// A node renews, and this credential joins.
pub fn nodes_work(plane: &ControlPlane, join: Csr, when: &str) {
    is_issued(plane, Csr::renewal("neighbour"), &format!("renews-{when}"));
    is_issued(plane, join, &format!("joins-{when}"));
}

/// Each policy and binding, with the kind or the namespace of its parameters.
pub fn policies(plane: &ControlPlane) -> Vec<String> {
    let columns = "A:metadata.name,B:spec.paramKind.kind,C:spec.paramRef.namespace";
    let all = format!(
        "get validatingadmissionpolicy,validatingadmissionpolicybinding --no-headers -o custom-columns={columns}"
    );
    let line =
        |line: &str| line.split_whitespace().filter(|word| *word != "<none>").collect::<Vec<_>>().join(" ");
    plane
        .kubectl(&all, "")
        .success()
        .stdout
        .replace("openshift-csr-approver-", "")
        .lines()
        .map(line)
        .filter(|line| !line.is_empty())
        .collect()
}

pub fn helm(plane: &ControlPlane, args: &str) -> String {
    finish(&mut plane.command("helm", &format!("{args} -n csr-approver")), "").success().stdout
}

fn helm_turns_it_on_and_off(plane: &ControlPlane) {
    unpack_the_first_release(plane);
    plane.write("spec.yaml", &spec("stolen"));
    helm(
        plane,
        "install csr-approver ./chart --create-namespace --set-file spec=spec.yaml --set image.repository=i",
    );
    plane.mount("config", &[("spec.yaml", &spec("stolen"))]);
    plane.sign_in("account", "csr-approver", crate::NAME);
    let args = "run --watch --spec config/spec.yaml --kubeconfig account/kubeconfig";
    let old_pod = Process::start(&mut plane.command(&first_release("bin/csr-approver"), args));
    nodes_work(plane, own_token(), "before");
    is_issued(plane, plain_token("unlisted"), "blind");
    let (findings, report) = doctor(plane, "");
    assert!(findings.contains(&"gate-off validatingadmissionpolicies".into()), "{report}");
    assert!(
        report.contains("csr/blind: somebody else approved this join, which the gate would stop"),
        "{report}"
    );

    let notes = plane.helm("upgrade", "--reuse-values --no-hooks").success().stdout;
    assert!(notes.contains("policies are installed") && notes.contains("put them back"), "{notes}");
    nodes_work(plane, own_token(), "with-the-old-pod");
    let pod = start_the_pod(plane);
    joins_become(plane, Refused);
    drop(old_pod);
    writes_become(plane, "stolen", Refused);
    nodes_work(plane, own_token(), "with-the-new-pod");

    drop(pod);
    plane.helm("upgrade", "--reuse-values --no-hooks --set replicas=2").success();
    writes_become(plane, "stolen", Refused);
    helm(plane, "rollback csr-approver 1 --no-hooks");
    joins_become(plane, Passes);
    nodes_work(plane, plain_token("new"), "rolled-back");

    plane.helm("upgrade", "--reuse-values --no-hooks").success();
    joins_become(plane, Refused);
    documented(plane, "migrating.md", "delete role");
    helm(plane, "uninstall csr-approver");
    assert_eq!(plane.api.get(super::NAMESPACE)["metadata"].get("annotations"), None);
    joins_become(plane, Passes);
    nodes_work(plane, plain_token("new"), "uninstalled");
}

fn manifests_turn_it_on_and_off_and_deleted_bindings_can_come_back(plane: &ControlPlane) {
    unpack_the_first_release(plane);
    plane.kubectl("apply -f deployment.yaml", "").success();
    plane.kubectl("delete clusterrolebinding kubeadm:node-autoapprove-bootstrap kubeadm:node-autoapprove-certificate-rotation", "").success();
    let renewing = spec("stolen").replace("client: {", "client: {renew: true, ");
    let new = manifests(plane, &renewing, "");
    plane.apply(&new);
    let pod = start_the_pod(plane);
    joins_become(plane, Refused);
    nodes_work(plane, own_token(), "upgraded");
    testbed::eventually("its record", || {
        (plane.kubectl("get noderecord new", "").code == Some(0)).then_some(())
    });
    assert!(doctor(plane, "").1.contains("put-the-bindings-back"));
    documented(plane, "migrating.md", "bind()");
    assert!(!doctor(plane, "").0.concat().contains("binding"));
    drop(pod);

    documented(plane, "migrating.md", "delete validatingadmissionpolicybinding");
    // The guard stays for as long as the permission does.
    finish(&mut plane.documented(crate::BIN, &[("migrating.md", "can-i")]), "").exits(1);
    assert_eq!(policies(plane).len(), 3);
    plane.apply(&manifests(plane, &renewing, "--no-gate"));
    documented(plane, "migrating.md", "can-i");
    assert_eq!(policies(plane), [""; 0]);
    plane.kubectl("apply -f deployment.yaml", "").success();
    joins_become(plane, Passes);
    nodes_work(plane, plain_token("new"), "gone-back");

    plane.apply(&new);
    crate::run(plane, "run --spec-configmap csr-approver").success();
    joins_become(plane, Refused);
    plane.write("spec.yaml", &renewing);
    documented(plane, "migrating.md", "delete role");
    documented(plane, "migrating.md", "csr-approver/keep");
    plane.kubectl("get noderecord new", "").success();
    assert_eq!(policies(plane), [""; 0]);
    joins_become(plane, Passes);
    nodes_work(plane, plain_token("new"), "uninstalled");
}
