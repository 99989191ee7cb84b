//! A ban is one line in the spec.

use testbed::{ControlPlane, eventually};
use testkit::{Csr, Forge, Key};

use super::{
    Passes, Refused, approval, documented, dry_run, edit, filing, install, is_issued, kubernetes_is_refused,
    on_both_versions, plain_token, spec, writes_become,
};
use crate::doctor::doctor;
use crate::webhook::guard;
use crate::{bad, many};

on_both_versions!(
    the_runbook_shuts_a_node_out_and_no_other,
    a_ban_is_in_force_though_its_edit_needs_a_permission_that_we_lack,
    a_burst_of_edits_during_a_backlog_skips_to_the_newest,
);

fn the_runbook_shuts_a_node_out_and_no_other(plane: &ControlPlane) {
    let pod = install(plane, &spec(""), "");
    plane.api.add_node("stolen", "True", &[]);
    is_issued(plane, Csr::renewal("stolen"), "before");
    let thief = plane.client(Some(&(plane.api.certificate("before") + &Key::shared().private_pem())));
    plane.stop("kube-controller-manager");
    let as_an_admin = Csr::side_door("stolen").with_pem(Forge::new("admins", "admin", &[]).pem());
    plane.api.submit_all(&["Stolen", "stolen."].map(|name| Csr::renewal(name).named(name)));
    plane.api.submit_all(&[Csr::renewal("stolen").named("earlier"), as_an_admin.named("person")]);

    plane.write("spec.yaml", &spec("stolen, w7"));
    documented(plane, "day-two.md", "csr-approver manifests");
    writes_become(plane, "stolen", Refused);
    plane.resume("kube-controller-manager");
    for name in ["earlier", "Stolen", "stolen."] {
        kubernetes_is_refused(plane, name);
    }
    assert_eq!(approval(plane, &plane.api, "person", ""), Refused);
    assert!(doctor(plane, "").0.contains(&"banned-node-registered banned".into()));
    documented(plane, "compromised-node.md", "delete node");
    assert_eq!(dry_run(&thief, "POST", "/api/v1/nodes", &testkit::node("stolen", "True", &[])), Refused);
    plane.api.submit(&plain_token("stolen").named("token"));
    kubernetes_is_refused(plane, "token");
    let (findings, report) = doctor(plane, "");
    assert!(report.contains("the gate is in force") && !findings.concat().contains("binding"), "{report}");

    // It holds while the approver is down, and other nodes go on renewing.
    drop(pod);
    for (user, expected) in [
        ("system:node:stolen", Refused),
        ("system:ovn-node:stolen", Refused),
        ("system:multus:stolen", Refused),
        ("system:wicd-node:stolen", Refused),
        ("system:node:w7", Refused),
        ("system:node:w7.example.com", Refused),
        ("system:node:W7", Refused),
        ("system:node:w7.", Refused),
        ("system:node:STOLEN", Refused),
        ("system:ovn-node:Stolen.", Refused),
        ("system:node:stolen.example.com", Passes),
        ("system:node:stole", Passes),
        ("system:node:w70", Passes),
        ("stolen", Passes),
    ] {
        assert_eq!(filing(plane, &Csr::agent("ovn", "stolen").by(user)), expected, "{user}");
    }
    is_issued(plane, Csr::renewal("neighbour"), "neighbour");

    let _pod = install(plane, &spec(""), "");
    writes_become(plane, "stolen", Passes);
    is_issued(plane, Csr::renewal("stolen"), "lifted");
}

fn a_ban_is_in_force_though_its_edit_needs_a_permission_that_we_lack(plane: &ControlPlane) {
    plane.apply(&crate::manifests(plane, crate::PLAIN, ""));
    let pod = crate::start_the_pod(plane);
    edit(
        plane,
        "apiVersion: csr-approver/v1\nnodes: {m1: {names: m1}, m2: {names: m2}}\nbanned: m1\nclient: {renew: true}",
    );
    writes_become(plane, "m1", Refused);
    pod.logs(&["missing permission", "kube-apiserver-client-kubelet"]);
    is_issued(plane, Csr::serving("m2", &["m2"]), "other");
}

fn a_burst_of_edits_during_a_backlog_skips_to_the_newest(plane: &ControlPlane) {
    let pod = install(plane, &spec(""), "");
    plane.api.submit_all(&many(1500, "backlog-", bad));
    eventually("the backlog", || (pod.metric("pending")? >= 1500.0).then_some(()));
    for number in 0..400 {
        edit(plane, &format!("{}# {number}", spec("")));
    }
    edit(plane, &spec("stolen"));
    writes_become(plane, "stolen", Refused);
    plane.api.submit(&plain_token("stolen").named("late"));
    pod.logs(&["late", "node-banned"]);
    let reloads = pod.lines(&["spec reloaded"]).len();
    assert!(reloads < 100, "{reloads}");
}

#[test]
fn lifting_a_ban_too_early_is_logged_and_counted_also_by_a_new_pod() {
    let plane = &ControlPlane::kubeadm();
    let pod = install(plane, &spec(""), "");
    is_issued(plane, Csr::renewal("stolen"), "before");
    let record = "/apis/csr-approver.internal/v1/noderecords/stolen";
    eventually("its record", || (plane.api.call("GET", record, &[]).0 == 200).then_some(()));
    let until = format!("until {}", plane.api.get(record)["spec"]["lastExpiry"].as_str().unwrap());
    let ban = || {
        edit(plane, &spec("stolen"));
        writes_become(plane, "stolen", Refused);
    };
    let is_reported_by = |pod: &testbed::Process| {
        pod.logs(&["WARN a ban is lifted", "stolen", &until]);
        writes_become(plane, "stolen", Passes);
        assert_eq!(pod.metric("bans_lifted_total"), Some(1.0));
    };
    ban();
    edit(plane, &spec(""));
    is_reported_by(&pod);

    ban();
    drop(pod);
    edit(plane, &spec("").replace("stolen: {}, ", ""));
    is_reported_by(&crate::start_the_pod(plane));
    let report = doctor(plane, "--node stolen").1;
    assert!(
        report.contains("may still hold a certificate; ban it") && !report.contains("add it to the spec"),
        "{report}"
    );
}

#[test]
fn with_no_gate_the_webhook_stops_its_renewal_while_the_webhook_is_up() {
    for flags in ["", "--webhook-fail-closed=false"] {
        let plane = ControlPlane::kubeadm();
        // No approver runs, so the gate has no parameters.
        let webhook = guard(&plane, &spec("stolen"), flags);
        plane.api.submit(&Csr::renewal("stolen").named("guarded"));
        webhook.logs(&["approval refused", "certificate-controller", "guarded", "node-banned"]);
        assert_eq!(plane.api.state("guarded"), "Pending", "{flags}");
        drop(webhook);
        is_issued(&plane, Csr::renewal("neighbour"), "unguarded");
    }
}
