//! What an auditor can check with stock tools.

use serde_json::{Value, json};
use testbed::{ControlPlane, eventually, finish};
use testkit::{Csr, Forge};

use crate::{BIN, NAME, PLAIN, bad, good, install, lines_of, run, start};

#[test]
fn each_decision_is_one_line_that_names_the_key_and_the_spec() {
    let plane = ControlPlane::start();
    let spec = format!("\u{feff}{}", PLAIN.replace('\n', "\r\n"));
    plane.write("spec.yaml", &spec);
    install(&plane, &spec);
    plane.write(
        "installed.yaml",
        &plane.kubectl(&format!("get cm {NAME} -n csr-approver -o yaml"), "").stdout,
    );
    let digest = |script: &str, input: &str| {
        finish(plane.command("sh", "-c").arg(format!("{script} | sha256sum | cut -c-64")), input)
            .success()
            .stdout
            .trim()
            .to_owned()
    };
    let spec_sha256 = digest("cat spec.yaml", "");
    let key_sha256 = digest("openssl req -pubkey -noout | openssl pkey -pubin -outform DER", &good("").pem);

    plane.api.submit_all(&[good("good"), bad("bad")]);
    let log = run(&plane, "run --spec installed.yaml --deny --log-format json").success().stderr;
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for (name, what, sans) in [("good", "approved", "m1,10.0.0.1"), ("bad", "denied", "m1,10.9.9.9")] {
        let [line] = lines.iter().filter(|line| line["message"] == what).collect::<Vec<_>>()[..] else {
            panic!("{log}")
        };
        assert_eq!(
            json!(
                ["csr", "uid", "requester", "key_sha256", "sans", "entry", "spec_sha256"]
                    .map(|field| &line[field])
            ),
            json!([
                name,
                plane.api.csr(name)["metadata"]["uid"],
                "system:node:m1",
                key_sha256,
                sans,
                "m1",
                spec_sha256
            ])
        );
    }
    let message = plane.api.csr("good")["status"]["conditions"][0]["message"].take();
    assert_eq!(message, format!("csr-approver: entry m1 of spec {spec_sha256:.12} allows this request"));

    plane.api.submit_all(&[good("by-hand"), bad("blind")]);
    plane.kubectl("certificate approve by-hand", "").success();
    let controller = start(&plane, "account", "");
    controller.logs(&["INFO somebody else approved this", "by-hand", &key_sha256]);
    plane.kubectl("certificate approve blind", "").success();
    controller.logs(&["WARN somebody else approved this against the spec", "blind", "ip-not-allowed"]);
    plane.stop("kube-apiserver");
    controller.logs(&["not ready"]);
    plane.resume("kube-apiserver");
    controller.logs(&["ready again"]);
    assert_eq!(controller.lines(&["somebody else"]).len(), 2);
    let info = format!(r#"info{{version="{}",spec_sha256="{spec_sha256}"}}"#, env!("CARGO_PKG_VERSION"));
    for sample in
        [r#"others_approvals_total{refused="true"}"#, r#"others_approvals_total{refused="false"}"#, &info]
    {
        assert_eq!(controller.metric(sample), Some(1.0), "{sample}");
    }
}

#[test]
fn each_certificate_has_a_line_that_agrees_with_openssl_and_the_record_agrees_too() {
    let plane = ControlPlane::start();
    install(&plane, PLAIN);
    let brief = Csr { expiration_seconds: Some(600), ..Csr::renewal("m1").named("brief") };
    let person =
        Csr::side_door("m1").by("alice").with_pem(Forge::new("people", "alice", &[]).pem()).named("person");
    plane.api.submit_all(&[good("good"), brief, person]);
    plane.kubectl("certificate approve brief person", "").success();
    for name in ["brief", "person"] {
        plane.api.certificate(name);
    }
    assert!(!run(&plane, "run --spec config/spec.yaml --dry-run").success().stderr.contains("issued"));
    let controller = start(&plane, "account", "--log-format json");
    controller.logs_times(2, &[r#""issued""#]);
    let log =
        controller.log() + &run(&plane, "run --spec config/spec.yaml --log-format json").success().stderr;
    assert_eq!(lines_of(&log, "issued").len(), 4);

    let line = lines_of(&log, "issued").into_iter().find(|line| line["csr"] == "good").unwrap();
    let openssl = |script: &str| {
        let script = format!("openssl x509 -noout -dateopt iso_8601 {script}");
        let said =
            finish(plane.command("sh", "-c").arg(script), &plane.api.certificate("good")).success().stdout;
        said.rsplit('=').next().unwrap().trim().replace(' ', "T")
    };
    let serial = openssl("-serial");
    let expected = json!({
        "timestamp": line["timestamp"], "level": "INFO", "message": "issued", "csr": "good", "kind": "serving", "node": "m1",
        "uid": plane.api.csr("good")["metadata"]["uid"], "requester": "system:node:m1", "sans": "m1,10.0.0.1",
        "key_sha256": openssl("-pubkey | openssl pkey -pubin -outform DER | sha256sum | cut -c-64"),
        "serial": serial.to_lowercase().trim_start_matches('0'),
        "not_before": openssl("-startdate"), "not_after": openssl("-enddate"),
    });
    assert_eq!(line, expected);

    let found =
        crate::certificates::list(&plane, &format!("--serial serial=00:{serial}"))["certificates"][0].take();
    for (field, value) in found
        .as_object()
        .unwrap()
        .iter()
        .filter(|(field, _)| !["issuer", "approved_by", "spec_sha256"].contains(&&***field))
    {
        assert_eq!(*value, line[field], "{field}");
    }
    for marker in ["--node", "--serial"] {
        let mut step = plane.documented(BIN, &[("record.md", marker)]);
        let table = finish(step.env("NODE", "m1").env("SERIAL", &serial), "").success().stdout;
        assert!(
            table.contains(line["serial"].as_str().unwrap())
                && (marker == "--node" || table.contains("system:node:m1")),
            "{table}"
        );
    }
}

#[test]
fn an_approval_that_the_signer_never_answers_shows_in_the_metrics() {
    let plane = ControlPlane::start();
    install(&plane, PLAIN);
    plane.stop("kube-controller-manager");
    let controller = start(&plane, "account", "");
    plane.api.submit(&good("good"));
    eventually("its age", || (controller.metric("oldest_unsigned_seconds")? >= 2.0).then_some(()));
    plane.resume("kube-controller-manager");
    controller.logs(&["issued", "good"]);
    eventually("no age", || (controller.metric("oldest_unsigned_seconds")? == 0.0).then_some(()));
}
