//! Two keys ask for a running node's name, and the admin deletes the Node.

use testbed::{Api, ControlPlane, eventually};
use testkit::{Csr, Forge, Key};

use crate::{install, joining, ready_controller, run};

fn file(plane: &ControlPlane, names: &[&str]) {
    for name in names {
        // Creation times are whole seconds.
        std::thread::sleep(std::time::Duration::from_millis(1100));
        let pem = Forge { key: Key::generate(), ..Forge::kubelet("m1", &[]) }.pem();
        plane.api.submit(&Csr::bootstrap("m1").with_pem(pem).named(*name));
    }
}

#[test]
fn two_replicas_issue_one_certificate_and_raise_the_alarm() {
    let plane = ControlPlane::start();
    install(&plane, &joining("{m1: {}}"));
    plane.api.add_node("m1", "True", &[]);
    file(&plane, &["thief", "machine"]);
    let replicas = [ready_controller(&plane), ready_controller(&plane)];
    plane.api.delete("/api/v1/nodes/m1");
    plane.api.certificate("machine");
    for replica in &replicas {
        replica.logs(&["thief", "superseded"]);
        replica.logs(&["WARN contested join", "ten minutes", "thief", "machine"]);
        assert_eq!(replica.metric("contested_joins_total"), Some(1.0));
    }

    // The cleaner takes the approved one first. Then the thief files last, which only an alarm can answer.
    plane.api.delete(&Api::csr_path("machine"));
    file(&plane, &["thief-again"]);
    for replica in &replicas {
        replica.logs(&["WARN contested join", "two keys", "thief-again"]);
    }
    eventually("one to be left", || (replicas[0].metric("pending")? == 1.0).then_some(()));
    assert_eq!(plane.api.state("thief"), "Pending");
}

#[test]
fn one_pass_and_check_take_the_newest_too() {
    let plane = ControlPlane::start();
    plane.write("spec.yaml", &joining("{m1: {}}"));
    file(&plane, &["z-first", "second", "a-last"]);
    plane.write("csrs.yaml", &plane.kubectl("get csr -o yaml", "").stdout);
    plane.write("nodes.json", "[]");
    let checked = run(&plane, "check --spec spec.yaml --nodes nodes.json csrs.yaml").success().stdout;
    assert_eq!(checked.matches("superseded: m1: CSR a-last").count(), 2, "{checked}");

    run(&plane, "run --spec spec.yaml")
        .success()
        .logs("approved=1 rejected=0 deferred=2")
        .logs("contested join");
    run(&plane, "run --spec spec.yaml").success().logs("approved=0 rejected=0 deferred=2");
    assert_eq!(plane.api.state("a-last"), "Approved");
}
