//! The record as an auditor uses it, and beside the last release, which knows only format 1.

use serde_json::{Value, json};
use testbed::{CSRS, ControlPlane, Fault, Process, Proxy, eventually, finish};
use testkit::Csr;

use crate::certificates::{PASS, RECORDS, csrs, issue, list};
use crate::gate::last_release::last_release;
use crate::{BIN, PLAIN, good, install, manifests, run, start_the_pod};

fn is_recorded(plane: &ControlPlane, csr: &str) {
    let has_it = || plane.api.get(RECORDS).to_string().contains(&format!(r#""csr":"{csr}""#));
    eventually(&format!("{csr} in the record"), || has_it().then_some(()));
}

/// Each certificate's CSR, approver and spec.
fn approvals(answer: &Value) -> Value {
    let all = answer["certificates"].as_array().unwrap().iter();
    all.map(|it| (it["csr"].as_str().unwrap(), json!([it["approved_by"], it["spec_sha256"]]))).collect()
}

#[test]
fn three_approvers_and_two_specs_are_told_apart_after_all_else_is_gone() {
    let plane = ControlPlane::start_with(&[("CP_CONTROLLER_ARGS", "--cluster-signing-duration=3s")]);
    let node = "a-rather-long-name.rack-12.datacentre-west.example.com";
    let specs = ["10.0.0.1", "10.0.0.2"].map(|ip| format!("{node}: {{ips: {ip}}}\n"));
    let serving = |ip: &str, name: &str| Csr::serving(node, &[ip]).named(name);
    crate::doctor::install(&plane, &specs[0]);
    plane.api.add_node(node, "True", &[]);
    let _pod = start_the_pod(&plane);
    plane.api.submit_all(&[
        serving("10.0.0.1", "first"),
        Csr::renewal(node).named("built-in"),
        serving("10.9.9.9", "by-hand"),
    ]);
    plane.kubectl("certificate approve by-hand", "").success();
    is_recorded(&plane, "first");
    plane.apply(&manifests(&plane, &specs[1], ""));
    // Certificates have whole seconds, and this one is to be the latest.
    std::thread::sleep(std::time::Duration::from_secs(1));
    plane.api.submit(&serving("10.0.0.2", "second"));
    ["built-in", "by-hand", "second"].iter().for_each(|csr| is_recorded(&plane, csr));
    eventually("all to expire", || csrs(&list(&plane, "")).is_empty().then_some(()));
    assert_eq!(csrs(&list(&plane, "--expiring 7")), ["built-in", "second"].into());
    assert!(run(&plane, "certificates --expiring 7").success().stdout.contains("  expired  "));

    plane.api.delete(CSRS);
    plane.api.delete(&format!("/api/v1/nodes/{node}"));
    run(&plane, PASS).success();
    assert!(csrs(&list(&plane, "--expiring 7")).is_empty());
    let [first, second] =
        specs.map(|spec| format!("{:.12}", finish(&mut plane.command("sha256sum", ""), &spec).stdout));
    let answer = list(&plane, &format!("--node {node} --since 2020-01-01T00:00:00Z"));
    let expected = json!({
        "first": ["CSRApproverApprove", first], "second": ["CSRApproverApprove", second],
        "built-in": ["AutoApproved", null], "by-hand": ["KubectlApprove", null],
    });
    assert_eq!(approvals(&answer), expected);
    assert!(csrs(&list(&plane, "--since 2099-01-01")).is_empty());
    assert_eq!(
        csrs(&list(&plane, &format!("--serial {}", answer["certificates"][0]["serial"].as_str().unwrap())))
            .len(),
        1
    );

    let table = finish(
        plane.documented(BIN, &[("record.md", "--since")]).env("NODE", node).env("DAY", "2020-01-01"),
        "",
    )
    .success()
    .stdout;
    assert!([&*first, &second, "KubectlApprove", node].iter().all(|cell| table.contains(cell)), "{table}");
    assert!(table.lines().all(|line| line.len() <= 120), "{table}");
}

#[test]
fn one_wrong_clock_drops_nothing_and_two_right_ones_drop_what_is_due() {
    let plane = ControlPlane::start();
    install(&plane, PLAIN);
    issue(&plane, &good("old"));
    run(&plane, PASS).success();
    let in_2049 = "Fri, 01 Jan 2049 00:00:00 GMT";
    let _proxy = Proxy::start(&plane, move |_| Some(Fault::Dated(in_2049)));
    let pass = |own_clock: &str, dir: &str| {
        let args = format!("-f {own_clock} {BIN} run --spec config/spec.yaml --kubeconfig {dir}/kubeconfig");
        finish(plane.command("faketime", &args).env("FAKETIME_DONT_FAKE_MONOTONIC", "1"), "").success()
    };
    plane.api.delete(CSRS);
    issue(&plane, &good("new"));
    pass("+0", "proxy");
    assert_eq!(csrs(&list(&plane, "")), ["new", "old"].into());

    // Over TLS our own clock cannot be so far ahead, since the server's certificate would have expired.
    let _honest = Proxy::start(&plane, |_| Some(Fault::Dated("Thu, 01 Jan 2026 00:00:00 GMT")));
    pass("+20y", "proxy");
    assert_eq!(csrs(&list(&plane, "")), ["new", "old"].into());

    let _proxy = Proxy::start(&plane, move |_| Some(Fault::Dated(in_2049)));
    pass("+20y", "proxy").logs("a record is deleted");
    assert!(plane.api.items(RECORDS).is_empty());
}

#[test]
fn a_deleted_record_returns_with_every_csr_that_exists_and_says_since_when() {
    let plane = ControlPlane::start();
    install(&plane, PLAIN);
    issue(&plane, &Csr::renewal("other").named("other"));
    issue(&plane, &good("first"));
    let _controller = crate::ready_controller(&plane);
    ["first", "other"].iter().for_each(|csr| is_recorded(&plane, csr));
    std::thread::sleep(std::time::Duration::from_secs(1));
    plane.api.delete(&format!("{RECORDS}/m1"));
    plane.api.submit(&good("second"));
    is_recorded(&plane, "second");
    let (all, own) = (list(&plane, ""), list(&plane, "--node m1"));
    assert_eq!(csrs(&own), ["first", "second"].into());
    assert!(
        own["since"] == all["complete_since"]["m1"] && own["since"].as_str() > all["since"].as_str(),
        "{all}"
    );
}

#[test]
fn a_young_record_gives_no_date_for_a_ban_and_a_dry_run_does_not_age_it() {
    let plane = ControlPlane::start();
    let spec =
        "apiVersion: csr-approver/v1\nnodes: {brief: {}, full: {}, gone: {}}\nbanned: [brief, full, gone]";
    install(&plane, spec);
    let brief = Csr { expiration_seconds: Some(600), ..Csr::renewal("brief").named("brief") };
    [brief, Csr::renewal("full").named("full")].iter().for_each(|csr| issue(&plane, csr));
    run(&plane, &format!("{PASS} --dry-run")).success();
    assert!(run(&plane, "certificates").success().stdout.contains("No approver has recorded anything yet"));
    std::thread::sleep(std::time::Duration::from_secs(1));
    run(&plane, PASS).success();
    let installed = plane
        .kubectl("get crd noderecords.csr-approver.internal -o jsonpath={.metadata.creationTimestamp}", "")
        .stdout;
    assert!(list(&plane, "")["since"].as_str().unwrap() > &*installed);

    // A certificate of full length, which has expired.
    let mut gone = plane.api.get(&format!("{RECORDS}/full"))["spec"].take();
    gone["node"] = "gone".into();
    gone["lastExpiry"] = "2026-01-01T00:00:00Z".into();
    gone["certificates"][0]["notBefore"] = "2025-01-01T00:00:00Z".into();
    gone["certificates"][0]["notAfter"] = "2026-01-01T00:00:00Z".into();
    let object = json!({"apiVersion": "csr-approver.internal/v1", "kind": "NodeRecord", "metadata": {"name": "gone"}, "spec": gone});
    plane.api.ok("POST", RECORDS, &object);
    for command in ["doctor", "certificates"] {
        let says = |node: &str| run(&plane, &format!("{command} --node {node}")).stdout;
        let of_brief = says("brief");
        assert!(
            of_brief.contains("assume 365 days") && !of_brief.contains("certificate expires"),
            "{of_brief}"
        );
        assert!(says("full").contains("its last certificate expires at 20"));
        assert!(says("gone").contains("its certificates have all expired"));
    }
    let report = run(&plane, "doctor").stdout;
    assert!(
        report.contains("the ban of gone can go, with its entry") && report.matches("can go").count() == 1,
        "{report}"
    );
}

#[test]
fn nothing_that_we_recorded_is_lost_beside_the_last_release_or_after_a_rollback() {
    let plane = ControlPlane::start_with(&[("CP_CONTROLLER_ARGS", "--cluster-signing-duration=4s")]);
    let old = |args: &str| plane.command(&last_release("bin/csr-approver"), args);
    let old_manifests = finish(&mut old("manifests --spec - --image i"), PLAIN).success().stdout;
    plane.apply(&old_manifests);
    plane.write("spec.yaml", PLAIN);
    let start_old = || Process::start(&mut old("run --watch --spec spec.yaml"));
    let approved = |name: &str| {
        plane.api.submit(&good(name));
        is_recorded(&plane, name);
    };
    let stored = || plane.api.get(&format!("{RECORDS}/m1"))["spec"].take();
    let old_pod = start_old();
    approved("by-the-old");
    assert_eq!(stored()["format"], 1);
    plane.api.delete(CSRS);

    // The old definition hides the new fields, and that must not make us write for ever.
    let new_pod = Process::start(&mut plane.command(BIN, "run --watch --spec spec.yaml"));
    approved("old-definition");
    eventually("format 2", || (stored()["format"] == 2).then_some(()));
    plane.apply(&manifests(&plane, PLAIN, ""));
    let has_new_fields =
        || plane.kubectl("explain noderecords.spec.certificates.approvedBy", "").code == Some(0);
    eventually("the new definition", || has_new_fields().then_some(()));
    approved("side-by-side");
    old_pod.logs(&["has the format 2 of a later release"]);
    let before = list(&plane, "--since 2020-01-01");
    assert!(csrs(&before).is_superset(&["old-definition", "side-by-side"].into()), "{before}");
    assert_eq!(approvals(&before)["old-definition"][0], "CSRApproverApprove");

    drop((old_pod, new_pod));
    plane.apply(&old_manifests);
    eventually("all to expire", || csrs(&list(&plane, "")).is_empty().then_some(()));
    plane.api.delete(CSRS);
    // The old release deletes a record of its own format once that has expired.
    finish(&mut old("run --spec spec.yaml"), "").success();
    plane.api.submit(&good("after-the-rollback"));
    finish(&mut old("run --spec spec.yaml"), "").logs("has the format 2 of a later release");
    assert_eq!(csrs(&list(&plane, "--since 2020-01-01")), csrs(&before));

    plane.apply(&manifests(&plane, PLAIN, ""));
    eventually("the hidden fields", || (list(&plane, "--since 2020-01-01") == before).then_some(()));
}
