//! The controller and `doctor` agree on which approvals went against the spec, also after a restart.

use std::thread::sleep;
use std::time::Duration;

use serde_json::json;
use testbed::{ControlPlane, Process, eventually};
use testkit::Csr;

use crate::doctor::doctor;
use crate::{bad, joining, manifests, run, start_the_pod};

const ALARMS: &str = r#"others_approvals_total{refused="true"}"#;

fn against_the_spec(plane: &ControlPlane) -> Vec<String> {
    let findings = doctor(plane, "").0;
    let mut names: Vec<_> = findings
        .iter()
        .filter_map(|found| found.strip_prefix("approved-against-spec csr/"))
        .map(String::from)
        .collect();
    names.sort();
    names
}

fn next_second() {
    sleep(Duration::from_millis(1100));
}

/// Approvals are audited in the order in which they are seen, so this one's line comes after all others.
fn wait_for_the_audits(plane: &ControlPlane, pod: &Process, name: &str) {
    pod.wait_until_ready();
    plane.api.submit(&Csr::renewal("m1").named(name));
    let line = pod.logs(&["INFO somebody else approved this", name]);
    assert!(!line.contains("defer") && !line.contains("reasons"), "{line}");
}

#[test]
fn with_no_gate_each_wrong_approval_is_reported_until_the_spec_is_edited() {
    let plane = ControlPlane::kubeadm();
    let spec = joining("{m1: {names: m1}, closed: {join: false}, dead: {}}");
    plane.apply(&manifests(&plane, &spec, "--no-gate"));
    plane.api.add_node("m1", "True", &[]);
    plane.api.add_node("dead", "Unknown", &[]);
    next_second();
    let mut pod = start_the_pod(&plane);
    plane.api.submit_all(&["m1", "closed", "dead"].map(|node| Csr::bootstrap(node).named(node)));
    plane.api.submit(&bad("forged"));
    plane.kubectl("certificate approve m1 closed dead", "").success();
    let forged = json!({"type": "Approved", "status": "True", "reason": "CSRApproverApprove", "lastUpdateTime": "2020-01-01T00:00:00Z"});
    plane.api.approve_with(plane.api.csr("forged"), &forged);
    for run in ["first", "restarted"] {
        eventually("three alarms", || (pod.metric(ALARMS) == Some(3.0)).then_some(()));
        wait_for_the_audits(&plane, &pod, run);
        assert_eq!(pod.metric(ALARMS), Some(3.0));
        assert_eq!(against_the_spec(&plane), ["closed", "forged", "m1"]);
        pod = start_the_pod(&plane);
    }

    plane.apply(&manifests(&plane, &format!("{spec}banned: dead"), "--no-gate"));
    let pod = start_the_pod(&plane);
    pod.logs(&["before the last edit", "dead", "node-banned"]);
    assert_eq!((pod.metric(ALARMS), against_the_spec(&plane).len()), (None, 0));
    assert!(doctor(&plane, "").1.contains("this ban or rule may be newer"));
}

#[test]
fn neither_a_paused_replica_nor_a_recovery_by_hand_raises_an_alarm() {
    for flags in ["", "--no-gate"] {
        let plane = ControlPlane::kubeadm();
        plane.apply(&manifests(&plane, &joining("{m1: {}, 'w*': {join: true}}"), flags));
        let nodes: Vec<_> = (0..10).map(|number| format!("w{number}")).collect();
        for node in &nodes {
            plane.api.add_node(node, "True", &[]);
        }
        plane.api.add_node("w-off", "Unknown", &[]);
        let [paused, working] = [(); 2].map(|()| start_the_pod(&plane));
        next_second();
        plane.api.submit_all(&nodes.iter().map(|node| Csr::bootstrap(node).named(node)).collect::<Vec<_>>());
        paused.logs_times(10, &["node-exists"]);
        paused.signal("STOP");
        for node in &nodes {
            plane.api.delete(&format!("/api/v1/nodes/{node}"));
            plane.api.certificate(node);
            plane.api.add_node(node, "True", &[]);
        }
        paused.signal("CONT");

        plane.api.submit(&Csr::bootstrap("w-off").named("back"));
        run(&plane, "run --rejoin --spec-configmap csr-approver").success().logs(r#"needed="--rejoin""#);
        for (pod, name) in [(&paused, "a"), (&working, "b")] {
            wait_for_the_audits(&plane, pod, &format!("renewal-{name}"));
            assert_eq!(pod.metric(ALARMS), None, "{flags}");
        }
    }
}
