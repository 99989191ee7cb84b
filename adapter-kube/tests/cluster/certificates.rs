//! The record in the cluster, and the command that reads it.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use testbed::{CSRS, ControlPlane, Process, eventually, finish};
use testkit::Csr;

use crate::{NAME, PLAIN, good, install, installed_command, manifests, run};

pub const RECORDS: &str = "/apis/csr-approver.internal/v1/noderecords";
pub const PASS: &str = "run --spec config/spec.yaml --kubeconfig account/kubeconfig";

pub fn list(plane: &ControlPlane, flags: &str) -> Value {
    serde_json::from_str(&run(plane, &format!("certificates -o json {flags}")).success().stdout).unwrap()
}

pub fn csrs(answer: &Value) -> BTreeSet<&str> {
    answer["certificates"].as_array().unwrap().iter().map(|found| found["csr"].as_str().unwrap()).collect()
}

pub fn issue(plane: &ControlPlane, csr: &Csr) {
    plane.api.submit(csr);
    plane.api.approve(plane.api.csr(&csr.name));
    plane.api.certificate(&csr.name);
}

#[test]
fn every_certificate_is_there_after_kills_a_restart_and_the_csrs_deletion() {
    let plane = ControlPlane::start();
    plane.apply(&manifests(&plane, "'n*': {names: '{node}'}", ""));
    let start = || Process::start(&mut installed_command(&plane));
    let mut replicas = [start(), start()];
    // One node floods, and each of the others gets four.
    let node = |number: usize| if number < 100 { "n-flood".into() } else { format!("n{}", number / 4) };
    let all: Vec<_> =
        (0..1000).map(|n| Csr::serving(&node(n), &[&node(n)]).named(format!("csr-{n}"))).collect();
    for (round, part) in all.chunks(100).enumerate() {
        plane.api.submit_all(part);
        replicas[round % 2].signal("KILL");
        replicas[round % 2] = start();
        if round == 5 {
            plane.restart_api_server();
        }
    }
    let is_whole = || {
        let flood = plane.kubectl("get noderecord n-flood -o jsonpath={.spec.leftOut.count}", "").stdout;
        flood == "52" && csrs(&list(&plane, "")).len() == 948
    };
    eventually("every record", || {
        std::thread::sleep(std::time::Duration::from_secs(1));
        is_whole().then_some(())
    });
    drop(replicas);
    plane.api.delete(CSRS);

    let answer = list(&plane, "");
    let listed = csrs(&answer);
    assert_eq!(all[100..].iter().find(|csr| !listed.contains(&*csr.name)).map(|csr| &csr.name), None);
    let flood = run(&plane, "certificates --node n-flood").success().stdout;
    assert!(flood.contains("52 more certificates") && flood.matches("serving").count() == 48, "{flood}");
}

#[test]
fn it_answers_for_a_node_a_serial_and_an_expiry_and_never_with_a_bare_none() {
    let plane = ControlPlane::start();
    plane.write("plain.yaml", PLAIN);
    run(&plane, "certificates").exits(2).logs("this cluster has no record");
    issue(&plane, &good("first"));
    issue(&plane, &Csr::renewal("m2.lab").named("long"));
    let without = run(&plane, "run --spec plain.yaml").success().stderr;
    assert_eq!(without.matches("has no kind NodeRecord").count(), 1, "{without}");

    install(&plane, PLAIN);
    plane.api.add_node("m1", "True", &[]);
    plane.api.add_node("older.lab", "True", &[]);
    let brief = |csr: Csr, name: &str| Csr { expiration_seconds: Some(86_400 * 9), ..csr.named(name) };
    issue(&plane, &brief(Csr::bootstrap("m1"), "replaced"));
    issue(&plane, &Csr::renewal("m1").named("renewed"));
    issue(&plane, &brief(Csr::bootstrap("Odd_\u{1b}name"), "soon"));
    issue(&plane, &Csr::agent("ovn", "m1").named("agent"));
    run(&plane, &format!("{PASS} --dry-run")).success();
    assert!(plane.api.items(RECORDS).is_empty());
    run(&plane, PASS).success();

    let all = list(&plane, "");
    assert_eq!(csrs(&all), ["first", "long", "renewed", "replaced", "soon"].into());
    assert_eq!(all["unrecorded"], json!(["older.lab"]));
    assert_eq!(csrs(&list(&plane, "--expiring 30")), ["soon"].into());
    for name in ["m2", "M2.lab", "m2.lab.", "M2."] {
        assert_eq!(csrs(&list(&plane, &format!("--node {name}"))), ["long"].into(), "{name}");
    }
    assert_eq!(csrs(&list(&plane, "--node odd_\u{1b}NAME")), ["soon"].into());
    assert!(!run(&plane, "certificates").success().stdout.contains('\u{1b}'));
    let none = run(&plane, "certificates --node older").success().stdout;
    assert!(
        none.contains(all["since"].as_str().unwrap()) && none.contains("older than it:\n  older.lab"),
        "{none}"
    );
    run(&plane, "certificates --serial xyz").exits(2).logs("hexadecimal");
    let last_expiry = plane.api.get(&format!("{RECORDS}/m1"))["spec"]["lastExpiry"].take();
    assert!(plane.kubectl("get noderecords", "").success().stdout.contains(last_expiry.as_str().unwrap()));
}

#[test]
fn after_a_restore_the_record_gets_both_certificates_of_one_csr_and_names_that_cause_of_gaps() {
    let plane = ControlPlane::start();
    install(&plane, PLAIN);
    plane.api.submit(&good("twice"));
    plane.offline("cp -R etcd snapshot");
    let controller = crate::ready_controller(&plane);
    let count_becomes = |count| {
        eventually("the record", || {
            (list(&plane, "")["certificates"].as_array()?.len() == count).then_some(())
        })
    };
    count_becomes(1);
    let ca = plane.read("ca.crt");

    controller.signal("STOP");
    plane.stop("kube-controller-manager");
    plane.offline("rm -r etcd && mv snapshot etcd");
    assert!(plane.api.items(RECORDS).is_empty());
    plane.issue("test-ca", None, 30);
    plane.write("ca.crt", &(plane.read("test-ca.crt") + &ca));
    let flags = plane
        .read("kube-controller-manager.args")
        .replace("file\0ca.crt\0--cluster", "file\0test-ca.crt\0--cluster")
        .replace("\0ca.key", "\0test-ca.key");
    plane.write("kube-controller-manager.args", &flags);
    plane.resume("kube-controller-manager");
    controller.signal("CONT");
    count_becomes(2);
    assert_eq!(controller.lines(&["issued", "twice"]).len(), 2);
    let found = list(&plane, "")["certificates"].take();
    assert_eq!(found[0]["uid"], found[1]["uid"]);
    assert!(
        found[0]["issuer"] != found[1]["issuer"]
            && found[1]["issuer"].as_str().unwrap().starts_with("CN=test-ca keyid:")
    );
    assert!(run(&plane, "certificates").success().stdout.contains("etcd was restored"));
}

#[test]
fn a_stored_record_opens_a_later_one_is_left_alone_and_an_expired_one_goes() {
    let plane = ControlPlane::start();
    plane.write("spec.yaml", PLAIN);
    plane.helm("install", "--create-namespace --set image.repository=i").success();
    plane.kubectl("wait crd/noderecords.csr-approver.internal --for condition=Established", "").success();
    let sample: Value =
        serde_json::from_str(include_str!("../../../policy-core/tests/node-record-1.json")).unwrap();
    let store = |node: &str, change: &dyn Fn(String) -> String| {
        let object = serde_json::from_str(&change(sample.to_string().replace("worker-07", node))).unwrap();
        plane.api.ok("POST", RECORDS, &object)
    };
    assert_eq!(store("worker-07", &|text| text)["spec"], sample["spec"]);
    let later = store("m1", &|text| text.replace(r#""format":1"#, r#""format":3"#));
    store("expired", &|text| text.replace("2049", "2020").replace("2048", "2020").replace("2027", "2019"));
    issue(&plane, &Csr::renewal("worker-07").named("new"));
    finish(&mut installed_pass(&plane), "").success().logs("a record is deleted");
    assert_eq!(plane.kubectl("get noderecord expired", "").code, Some(1));

    issue(&plane, &good("good"));
    finish(&mut installed_pass(&plane), "")
        .exits(1)
        .logs("NodeRecord m1 has the format 3 of a later release");
    assert_eq!(plane.api.get(&format!("{RECORDS}/m1")), later);

    finish(&mut plane.command("helm", "uninstall csr-approver -n csr-approver"), "").success();
    let answer = run(&plane, "certificates").exits(1).logs("NodeRecord m1 has the format 3").stdout;
    assert!(answer.contains("2 more certificates") && answer.contains("incomplete"), "{answer}");
    assert_eq!(csrs(&list(&plane, "--node worker-07")), ["csr-8d2mv", "csr-x7k2p", "new"].into());
    plane.helm("install", "--set image.repository=i").success();
}

fn installed_pass(plane: &ControlPlane) -> std::process::Command {
    plane.sign_in("account", "csr-approver", NAME);
    plane.command(crate::BIN, "run --spec-configmap csr-approver --kubeconfig account/kubeconfig")
}
