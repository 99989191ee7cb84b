//! Whenever the gate is open, the controller, the CronJob and `doctor` say so.

use std::time::Duration;

use serde_json::json;
use testbed::{ControlPlane, Fault, Process, Proxy, eventually, finish};
use testkit::Csr;

use super::{
    ACCOUNT, GATE_OFF, NAMESPACE, Passes, Refused, approval, doctor_blames, dry_run, edit, filing,
    gate_stale_becomes, install, joins_become, on_both_versions, spec, touch_the_spec, writes_become,
};
use crate::doctor::doctor;
use crate::{BIN, NAME, bad, manifests, run, start_the_pod};

on_both_versions!(
    neither_a_missing_basic_role_nor_an_annotation_opens_it,
    a_binding_that_is_gone_or_harmless_shows_in_all_three,
    an_admin_can_ban_while_the_pod_is_down,
);

fn neither_a_missing_basic_role_nor_an_annotation_opens_it(plane: &ControlPlane) {
    plane.kubectl("delete clusterrolebinding system:basic-user", "").success();
    let pod = install(plane, &spec(""), "");
    let off = json!({"metadata": {"annotations": {"csr-approver/gate": "off"}}});
    let thief = plane.api.with_header("impersonate-user", ACCOUNT);
    thief.ok("PATCH", NAMESPACE, &off);
    plane.api.ok("PATCH", &format!("{NAMESPACE}/serviceaccounts/{NAME}"), &off);
    edit(plane, &spec("stolen"));
    writes_become(plane, "stolen", Refused);
    joins_become(plane, Refused);
    gate_stale_becomes(&pod, 0.0);
    assert!(doctor(plane, "").1.contains("the gate is in force"));
}

fn a_binding_that_is_gone_or_harmless_shows_in_all_three(plane: &ControlPlane) {
    let pod = install(plane, &spec("stolen"), "");
    let cron_job = "run --require-gate --spec-configmap csr-approver --kubeconfig account/kubeconfig";
    assert!(manifests(plane, &spec(""), "--mode cronjob").contains("- --require-gate"));
    let audit_only = r#"--type merge -p {"spec":{"validationActions":["Audit"]}}"#;
    for (mishap, cause) in [
        (
            format!("delete validatingadmissionpolicybinding {NAME}-bans {NAME}-approvals"),
            "approvals is missing",
        ),
        (
            format!("patch validatingadmissionpolicybinding {NAME}-bans {audit_only}"),
            "bans lacks the action Deny",
        ),
    ] {
        run(plane, cron_job).success();
        plane.kubectl(&mishap, "").success();
        writes_become(plane, "stolen", Passes);
        touch_the_spec(plane);
        doctor_blames(plane, "", cause);
        run(plane, cron_job).exits(1).logs("did not refuse our probe");
        run(plane, "run --spec-configmap csr-approver").success().logs("WARN the gate is not in step");
        assert_eq!((pod.metric("gate_stale"), pod.metric("ready")), (Some(1.0), Some(1.0)));
        plane.apply(&manifests(plane, &spec("stolen"), ""));
        gate_stale_becomes(&pod, 0.0);
    }
    plane.kubectl(&format!("delete validatingadmissionpolicybinding {NAME}-bans-system"), "").success();
    doctor_blames(plane, "", "bans-system is missing");

    plane.kubectl(&format!("delete clusterrolebinding {NAME}"), "").success();
    joins_become(plane, Passes);
    touch_the_spec(plane);
    pod.logs(&["the gate is not in step", "may not approve joins"]);
}

fn an_admin_can_ban_while_the_pod_is_down(plane: &ControlPlane) {
    plane.write("spec.yaml", &spec("stolen"));
    let notes = plane.helm("install", "--create-namespace --set image.repository=i").success().stdout;
    assert!(!notes.contains("gate is on") && !notes.contains("in force"), "{notes}");
    let remedy = "csr-approver run --spec-configmap csr-approver";
    eventually("the policies", || doctor(plane, "").1.contains("its parameters differ").then_some(()));
    assert!(doctor_blames(plane, "", "its parameters differ").contains(&format!("run `{remedy}`")));
    finish(&mut plane.script(BIN, remedy), "").success().logs("the gate is in force");
    assert_eq!(filing(plane, &Csr::renewal("stolen")), Refused);
}

#[test]
fn an_install_that_was_moved_to_another_namespace_says_so() {
    let plane = &ControlPlane::kubeadm();
    let printed = manifests(plane, &spec(""), "-n before")
        .replace("--spec-configmap=before", "--spec-configmap=csr-approver");
    plane.write("moved/approver.yaml", &printed);
    plane.write("moved/kustomization.yaml", "{namespace: csr-approver, resources: [approver.yaml]}");
    plane.kubectl("apply -k moved", "").success();
    let pod = start_the_pod(plane);
    pod.logs(&["the gate is not in step"]);
    assert_eq!(pod.metric("gate_stale"), Some(1.0));
    doctor_blames(plane, "", "takes its parameters from the Namespace before");
}

#[test]
fn a_second_install_raises_the_firsts_alert_and_is_reported() {
    let plane = &ControlPlane::kubeadm();
    let pod = install(plane, &spec("stolen"), "");
    plane.apply(&manifests(plane, &spec(""), "-n second"));
    writes_become(plane, "stolen", Passes);
    touch_the_spec(plane);
    pod.logs(&["the gate is not in step"]);
    assert_eq!(pod.metric("gate_stale"), Some(1.0));
    doctor_blames(plane, "", "takes its parameters from the Namespace second");
    for (flags, other) in [("", "second"), ("-n second", "csr-approver")] {
        assert!(doctor(plane, flags).0.contains(&format!("second-install namespace/{other}")), "{flags}");
    }
}

#[test]
fn doctor_goes_by_the_installed_spec_and_claims_nothing_that_it_has_not_probed() {
    let plane = &ControlPlane::kubeadm();
    let _pod = install(plane, &spec("stolen"), "");
    plane.write("proposed.yaml", &spec("new"));
    let (findings, report) = doctor(plane, "--spec proposed.yaml");
    assert!(!findings.contains(&GATE_OFF.into()) && report.contains("the gate is in force"), "{report}");

    let role = json!({"metadata": {"name": "reader"}, "rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]});
    plane.api.ok("POST", "/apis/rbac.authorization.k8s.io/v1/clusterroles", &role);
    plane
        .kubectl("create clusterrolebinding reader --clusterrole reader --serviceaccount default:default", "")
        .success();
    plane.sign_in("reader", "default", "default");
    let (findings, report) = doctor(plane, "--kubeconfig reader/kubeconfig");
    assert!(report.contains("that is not proof") && !report.contains("the gate is in force"), "{report}");
    assert!(!findings.contains(&GATE_OFF.into()), "{report}");
    plane.kubectl(&format!("delete validatingadmissionpolicy {NAME}-bans {NAME}-guard"), "").success();
    let report = doctor_blames(plane, "--kubeconfig reader/kubeconfig", "bans is missing");
    assert!(report.contains("gate-unguarded"), "{report}");
}

#[test]
fn an_install_with_no_gate_raises_no_alert_in_a_static_pod_either() {
    let plane = &ControlPlane::kubeadm();
    plane.write("spec.yaml", &spec("stolen"));
    let static_pod = run(plane, "manifests --mode static-pod --image i --no-gate").success().stdout;
    let static_pod: serde_json::Value = serde_yaml::from_str(&static_pod).unwrap();
    let args: Vec<String> =
        serde_json::from_value(static_pod["spec"]["containers"][0]["args"].clone()).unwrap();
    let args = args.join(" ").replace("/etc/kubernetes/csr-approver", "account").replace(":19574", ":0");
    for values in ["gate.enabled=false", "extraArgs={--dry-run}"] {
        plane
            .helm(
                "upgrade",
                &format!("--install --create-namespace --no-hooks --set image.repository=i,{values}"),
            )
            .success();
        for pod in [start_the_pod(plane), Process::start(&mut plane.command(BIN, &args))] {
            pod.wait_until_ready();
            assert_eq!((pod.metric("gate_stale"), pod.lines(&["gate"])), (Some(0.0), Vec::new()));
        }
        doctor_blames(plane, "", "installed with no gate, or as a dry run");
    }
}

#[test]
fn our_reason_is_not_believed_for_the_time_of_a_dry_run() {
    let plane = &ControlPlane::kubeadm();
    plane.write("spec.yaml", crate::PLAIN);
    plane.helm("install", "--create-namespace --set image.repository=i,extraArgs={--dry-run}").success();
    std::thread::sleep(Duration::from_millis(1100));
    let ours = json!({"type": "Approved", "status": "True", "reason": "CSRApproverApprove"});
    plane.api.submit_all(&[bad("forged"), bad("an-admins"), bad("other")]);
    plane.api.approve_with(plane.api.csr("forged"), &ours);

    plane.helm("upgrade", "--reuse-values --no-hooks --set-json extraArgs=[]").success();
    let other = super::joins::approver(plane, "other");
    eventually("the gate", || {
        (approval(plane, &other, "other", "CSRApproverApprove") == Refused).then_some(())
    });
    std::thread::sleep(Duration::from_millis(1100));
    plane.api.approve_with(plane.api.csr("an-admins"), &ours);
    let mut findings = doctor(plane, "").0;
    findings.retain(|finding| finding.starts_with("approved-against-spec"));
    assert_eq!(findings, ["approved-against-spec csr/forged"]);
    let pod = start_the_pod(plane);
    pod.logs(&["forged", "against the spec"]);
    assert_eq!(pod.lines(&["an-admins", "against the spec"]), [""; 0]);
}

/// The refusal is the real guard's. The proxy stands in for the webhook.
#[test]
fn a_webhook_that_labels_our_namespace_is_named_and_stops_no_approval() {
    let plane = &ControlPlane::kubeadm();
    plane.apply(&manifests(plane, &spec("stolen"), ""));
    let account = plane.api.with_header("impersonate-user", ACCOUNT);
    let labelled = json!({"metadata": {"labels": {"by": "a-webhook"}}});
    eventually("the guard", || (dry_run(&account, "PATCH", NAMESPACE, &labelled) == Refused).then_some(()));
    let _proxy = Proxy::start(plane, move |request| {
        request.starts_with(&format!("PATCH {NAMESPACE}?")).then(|| {
            let (status, refusal) = account.call("PATCH", NAMESPACE, labelled.to_string().as_bytes());
            Fault::Answer(status, serde_json::from_slice(&refusal).unwrap())
        })
    });
    plane.api.submit(&super::own_token().named("own"));
    let pass = run(plane, "run --spec-configmap csr-approver --kubeconfig proxy/kubeconfig");
    pass.success().logs("a mutating webhook changes our Namespace").logs("approved=1");
}
