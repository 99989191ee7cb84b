//! From the last release's own chart, manifests and command, with a ban in force and joins gated, and back.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::json;
use testbed::{Api, CSRS, ControlPlane, Process, eventually, finish};
use testkit::Csr;

use super::upgrades::{helm, nodes_work, policies};
use super::{
    Passes, Refused, documented, edit, gate_stale_becomes, joins_become, on_both_versions, own_token, spec,
    writes_become,
};
use crate::doctor::doctor;
use crate::{NAME, installed_args, manifests, start_the_pod};

const OLD: [&str; 4] =
    ["approvals ServiceAccount", "bans ServiceAccount", "approvals csr-approver", "bans csr-approver"];
const NEW: [&str; 7] =
    ["approvals Namespace", "bans Namespace", "guard", "approvals", "bans", "bans-system", "guard"];

on_both_versions!(by_helm, by_manifests);

pub fn last_release(file: &str) -> String {
    format!("{}/{file}", std::env::var("LAST_RELEASE").expect("run .ci/test"))
}

fn start_the_old_pod(plane: &ControlPlane) -> Process {
    let pod = Process::start(&mut plane.command(&last_release("bin/csr-approver"), &installed_args(plane)));
    pod.wait_until_ready();
    pod
}

fn by_helm(plane: &ControlPlane) {
    plane.write("spec.yaml", &spec("stolen"));
    let chart = last_release("adapter-kube/deploy/chart");
    helm(
        plane,
        &format!(
            "install csr-approver {chart} --create-namespace --set-file spec=spec.yaml --set image.repository=i"
        ),
    );
    let upgrade = || drop(plane.helm("upgrade", "--reset-then-reuse-values --no-hooks").success());
    there_and_back(plane, &upgrade, &|| drop(helm(plane, "rollback csr-approver 1 --no-hooks")));
}

fn by_manifests(plane: &ControlPlane) {
    let old = finish(
        &mut plane.command(&last_release("bin/csr-approver"), "manifests --spec - --image i"),
        &spec("stolen"),
    );
    let old = old.success().stdout;
    plane.apply(&old);
    // So slowly that the API server loads each new policy while its binding is still the old one.
    let upgrade = || {
        for object in manifests(plane, &spec("stolen"), "").split("\n---\n") {
            plane.apply(object);
            if object.contains("paramKind") {
                std::thread::sleep(Duration::from_millis(1500));
            }
        }
    };
    there_and_back(plane, &upgrade, &|| {
        plane.apply(&old);
        documented(plane, "migrating.md", "can-i");
    });
}

fn there_and_back(plane: &ControlPlane, upgrade: &dyn Fn(), roll_back: &dyn Fn()) {
    let old_pod = start_the_old_pod(plane);
    writes_become(plane, "stolen", Refused);
    joins_become(plane, Refused);
    assert_eq!(policies(plane), OLD);
    assert!(doctor(plane, "").1.contains("is not of this release"));

    let pod = while_the_gate_holds(plane, || {
        documented(plane, "changelog.md", "-system");
        plane.api.submit(&Csr::renewal("neighbour").named("meanwhile"));
        upgrade();
        plane.api.certificate("meanwhile");
        nodes_work(plane, own_token(), "with-the-old-pod");
        let pod = start_the_pod(plane);
        gate_stale_becomes(&pod, 0.0);
        drop(old_pod);
        nodes_work(plane, own_token(), "with-the-new-pod");
        pod
    });
    assert_eq!(policies(plane), NEW);
    let system = plane.api.get(&format!(
        "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/{NAME}-bans-system"
    ));
    assert!(system["spec"]["matchResources"].to_string().contains("kube-system"), "{system}");
    assert!(doctor(plane, "").1.contains("the gate is in force"));

    roll_back();
    drop(pod);
    let old_pod = start_the_old_pod(plane);
    assert_eq!(policies(plane), OLD);
    edit(plane, &spec("stolen, w7"));
    writes_become(plane, "w7", Refused);
    writes_become(plane, "stolen", Refused);
    joins_become(plane, Refused);
    nodes_work(plane, own_token(), "rolled-back");
    edit(plane, &spec("stolen"));

    // Without the changelog's step, the ban is back as soon as the new pod runs.
    plane.api.ok("PATCH", super::NAMESPACE, &json!({"metadata": {"annotations": null}}));
    upgrade();
    writes_become(plane, "stolen", Passes);
    drop(old_pod);
    start_the_pod(plane).logs(&["the gate is in force"]);
    writes_become(plane, "stolen", Refused);
    joins_become(plane, Refused);
    assert_eq!(policies(plane), NEW);
}

/// All the while, the banned node tries to write, and a person tries to approve a stranger's join.
fn while_the_gate_holds<T>(plane: &ControlPlane, work: impl FnOnce() -> T) -> T {
    struct SetOnDrop<'a>(&'a AtomicBool);
    impl Drop for SetOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }

    plane.api.submit(&Csr::bootstrap("stranger").by("stranger").named("stranger"));
    let renewal = Csr::renewal("stolen");
    let thief = plane.api.as_requester(&renewal);
    let try_both = || {
        let mut join = plane.api.csr("stranger");
        join["status"] = json!({"conditions": [{"type": "Approved", "status": "True"}]});
        let approval = format!("{}/approval?dryRun=All", Api::csr_path("stranger"));
        for (status, answer) in [
            thief.call("POST", &format!("{CSRS}?dryRun=All"), &renewal.json()),
            plane.api.call("PUT", &approval, join.to_string().as_bytes()),
        ] {
            let answer = String::from_utf8(answer).unwrap();
            assert!(status == 409 || answer.contains("ValidatingAdmissionPolicy"), "{answer}");
        }
    };
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let _when_the_work_ends = SetOnDrop(&is_done);
        scope.spawn(|| {
            eventually("the upgrade", || {
                try_both();
                is_done.load(Ordering::Relaxed).then_some(())
            })
        });
        work()
    })
}
