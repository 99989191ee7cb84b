//! The log, when it cannot be written and when names are not ASCII.

use std::io::Read;
use std::process::Stdio;

use testbed::{ControlPlane, eventually, finish};
use testkit::Csr;

use crate::{BIN, PLAIN, bad, good, many, run};

#[test]
fn a_log_that_refuses_its_lines_fails_the_pass_but_stops_no_approval() {
    let plane = ControlPlane::start();
    plane.write("spec.yaml", PLAIN);
    plane.api.submit(&good("good"));
    finish(plane.command("sh", "-c").arg(format!("{BIN} run --spec spec.yaml 2>/dev/full")), "").exits(1);
    assert_eq!(plane.api.state("good"), "Approved");

    let csr = Csr::serving("m1", &["m1"]).named("สวัสดี").object();
    plane.kubectl("create --as कुमार --validate=false -f -", &csr.to_string()).success();
    for format in ["text", "json"] {
        run(&plane, &format!("run --spec spec.yaml --deny --dry-run --log-format {format}"))
            .success()
            .logs("สวัสดี");
    }
    run(&plane, "run --spec spec.yaml --deny --log-format json").success().logs(r#""requester":"कुमार""#);
}

#[test]
fn a_blocked_log_drops_pending_csrs_first_marks_the_gap_and_outlives_no_signal() {
    let plane = ControlPlane::start();
    plane.write("spec.yaml", PLAIN);
    plane.api.submit_all(&many(900, "bad-", bad));
    let start = |args: &str| plane.command(BIN, args).stderr(Stdio::piped()).spawn().unwrap();
    let terminate = |id: u32| finish(&mut plane.command("kill", &id.to_string()), "").success();

    plane.api.submit(&good("by-a-pass"));
    let mut pass = start("run --spec spec.yaml");
    plane.api.certificate("by-a-pass");
    terminate(pass.id());
    assert_eq!(pass.wait().unwrap().code(), Some(1));

    // Each edit changes 900 verdicts. The approval after it shows that they have all been made.
    plane.apply(&crate::manifests(&plane, PLAIN, ""));
    let mut controller = start("run --watch --spec-configmap csr-approver");
    for number in 0..12 {
        let (address, name) = (format!("10.1.0.{number}"), format!("good-{number}"));
        plane.apply(&crate::manifests(&plane, &format!("m1: {{names: m1, ips: {address}}}"), ""));
        plane.api.submit(&Csr::serving("m1", &[&address]).named(&name));
        plane.api.certificate(&name);
    }
    eventually("the last record", || {
        (plane.kubectl("get noderecord m1 -o yaml", "").stdout.contains("good-11")).then_some(())
    });
    terminate(controller.id());
    let mut log = String::new();
    controller.stderr.take().unwrap().read_to_string(&mut log).unwrap();
    controller.wait().unwrap();
    assert_eq!(
        ["INFO approved csr=\"good-", "INFO issued csr=\"good-"].map(|line| log.matches(line).count()),
        [12, 12]
    );
    assert!(log.contains("this log has a gap"));
}
