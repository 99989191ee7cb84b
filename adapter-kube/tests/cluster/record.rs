//! What an auditor can check with stock tools.

use serde_json::{Value, json};
use testbed::{ControlPlane, finish};

use crate::{NAME, PLAIN, bad, good, install, run, start};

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
