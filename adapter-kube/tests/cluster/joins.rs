//! Several keys ask for one node's name.

use serde_json::json;
use testbed::{Api, CSRS, ControlPlane, eventually, finish};
use testkit::{Csr, Forge, Key};

use crate::{BIN, install, joining, ready_controller, run};

/// Each has a new key, and a later creation time than all before it.
fn request(name: &str) -> Csr {
    // Creation times are whole seconds.
    std::thread::sleep(std::time::Duration::from_millis(1100));
    Csr::bootstrap("m1")
        .with_pem(Forge { key: Key::generate(), ..Forge::kubelet("m1", &[]) }.pem())
        .named(name)
}

fn file(plane: &ControlPlane, names: &[&str]) {
    names.iter().for_each(|name| plane.api.submit(&request(name)));
}

fn mark(plane: &ControlPlane, name: &str) -> Option<String> {
    plane.api.csr(name)["metadata"]["annotations"]["csr-approver/superseded-by"].as_str().map(String::from)
}

#[test]
fn a_restarting_kubelet_raises_no_alarm_and_a_second_machine_raises_one() {
    let plane = ControlPlane::kubeadm();
    install(&plane, &joining("{m1: {}}"));
    plane.api.add_node("m1", "True", &[]);
    file(&plane, &["restart-1", "restart-2", "machine"]);
    let replicas = [ready_controller(&plane), ready_controller(&plane)];
    plane.api.delete("/api/v1/nodes/m1");
    for replica in &replicas {
        replica.logs(&["issued", "machine"]);
        assert_eq!(replica.metric("contested_joins_total"), Some(0.0));
    }
    assert_eq!(plane.api.count("restart", "Pending"), 2);

    plane.api.add_node("m1", "True", &[]);
    file(&plane, &["second", "second-again"]);
    for replica in &replicas {
        replica.logs(&["left pending", "second-again"]);
        let line =
            replica.logs(&["WARN contested join", r#"node="m1" csr="machine""#, r#"other_csr="second""#]);
        assert_eq!(
            (line.matches("key_sha256=").count(), line.matches(testkit::BOOTSTRAPPER).count()),
            (2, 2)
        );
        assert_eq!(replica.metric("contested_joins_total"), Some(1.0));
    }
    let events = || plane.api.items("/api/v1/namespaces/default/events?fieldSelector=reason=Contested");
    let event = eventually("the Event", || events().pop());
    assert_eq!(
        json!([events().len(), event["type"], event["involvedObject"]["name"]]),
        json!([1, "Warning", "machine"])
    );
    let mut look = plane.documented(BIN, &[("contested-join.md", "reason=Contested")]);
    let seen = finish(&mut look, "").success().stdout;
    assert!(
        seen.contains("contested-join node/m1")
            && seen.matches(event["message"].as_str().unwrap()).count() == 2,
        "{seen}"
    );
    run(&plane, "run --spec config/spec.yaml").success().logs("contested join");

    // The manual's command for the machine gives the digest that the alarm names.
    plane.write("kubelet-client-current.pem", &plane.api.certificate("machine"));
    let digest =
        finish(plane.documented(BIN, &[("contested-join.md", "sha256sum")]).env("PKI", "."), "").success();
    assert!(seen.contains(digest.stdout.get(..64).unwrap()));
}

#[test]
fn a_superseded_request_stays_so_after_a_deletion_and_a_restart() {
    let plane = ControlPlane::kubeadm();
    install(&plane, &joining("{m1: {}}"));
    plane.api.add_node("m1", "True", &[]);
    let thief = request("thief");
    let mut stuffed = thief.object();
    stuffed["metadata"]["annotations"] = json!({"a": "x".repeat((256 << 10) - 1)});
    plane.api.as_requester(&thief).ok("POST", CSRS, &stuffed);
    file(&plane, &["owner"]);
    let controller = ready_controller(&plane);
    plane.api.delete("/api/v1/nodes/m1");
    plane.api.certificate("owner");
    assert_eq!(eventually("the mark", || mark(&plane, "thief")), "owner");

    plane.api.delete(&Api::csr_path("owner"));
    drop(controller);
    run(&plane, "run --spec config/spec.yaml").success().logs("approved=0 rejected=0 deferred=1");
    let controller = ready_controller(&plane);
    controller.logs(&["thief", "marked as superseded by CSR owner"]);

    // Somebody else's approval leaves its mark too.
    plane.api.add_node("m1", "Unknown", &[]);
    file(&plane, &["stale", "by-hand"]);
    plane.kubectl("certificate approve by-hand", "").success();
    assert_eq!(eventually("the mark", || mark(&plane, "stale")), "by-hand");
    assert_eq!(["thief", "stale"].map(|name| plane.api.state(name)), ["Pending", "Pending"]);
}

#[test]
fn one_pass_and_check_take_the_newest_too() {
    let plane = ControlPlane::kubeadm();
    install(&plane, &joining("{m1: {}}"));
    file(&plane, &["z-first", "second", "a-last"]);
    plane.write("csrs.yaml", &plane.kubectl("get csr -o yaml", "").stdout);
    plane.write("nodes.json", "[]");
    let checked = run(&plane, "check --spec config/spec.yaml --nodes nodes.json csrs.yaml").success().stdout;
    assert_eq!(checked.matches("superseded: m1: CSR a-last").count(), 2, "{checked}");

    let pass = |flags| {
        run(&plane, &format!("run --spec config/spec.yaml --kubeconfig account/kubeconfig {flags}")).success()
    };
    pass("--dry-run");
    assert_eq!(mark(&plane, "second"), None);
    assert!(!pass("").logs("approved=1 rejected=0 deferred=2").stderr.contains("contested"));
    assert_eq!(plane.api.state("a-last"), "Approved");
    plane.api.delete(&Api::csr_path("a-last"));
    pass("").logs("approved=0 rejected=0 deferred=2");
}
