//! No approval is missing from the log, whatever happens to its answer or to the process.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use testbed::{Api, CSRS, ControlPlane, Fault, Process, Proxy, eventually};

use crate::{BIN, PLAIN, good, lines_of, many};

const PASS: &str = "run --spec spec.yaml --kubeconfig proxy/kubeconfig --log-format json";

/// Files 300 good CSRs afresh, and starts the approver. `fault` is given the number of each write.
fn drain(plane: &ControlPlane, flags: &str, fault: fn(usize) -> Option<Fault>) -> (Process, Proxy) {
    plane.write("spec.yaml", PLAIN);
    plane.api.delete(CSRS);
    plane.api.submit_all(&many(300, "good", good));
    let writes = AtomicUsize::new(0);
    let proxy = Proxy::start(plane, move |request| {
        request.starts_with("PUT").then(|| fault(writes.fetch_add(1, Ordering::Relaxed))).flatten()
    });
    (Process::start(&mut plane.command(BIN, &format!("{PASS} {flags}"))), proxy)
}

fn approved(plane: &ControlPlane) -> Vec<String> {
    let all = plane.api.items(CSRS).into_iter().filter(|csr| Api::state_of(csr) == "Approved");
    all.map(|csr| csr["metadata"]["name"].as_str().unwrap().to_owned()).collect()
}

fn named_in(process: &Process, message: &str) -> Vec<String> {
    let lines = lines_of(&process.log(), message);
    let mut names: Vec<_> = lines.iter().map(|line| line["csr"].as_str().unwrap().to_owned()).collect();
    names.sort();
    names
}

fn lost_or_late(number: usize) -> Option<Fault> {
    match number % 20 {
        0 => Some(Fault::LoseAnswer),
        10 => Some(Fault::AnswerLate(Duration::from_secs(12))),
        _ => None,
    }
}

#[test]
fn a_lost_or_late_answer_costs_no_line_and_no_count() {
    let plane = ControlPlane::start();
    let (mut pass, _proxy) = drain(&plane, "", lost_or_late);
    assert_eq!(eventually("the pass to end", || pass.ended()), 0);
    assert_eq!(named_in(&pass, "approved"), approved(&plane));
    pass.logs(&["pass finished", r#""approved":300,"rejected":0,"deferred":0,"ignored":0,"failed":0"#]);

    let (controller, _proxy) = drain(&plane, "--watch --metrics-listen 127.0.0.1:0", lost_or_late);
    eventually("every line", || (named_in(&controller, "approved").len() >= 300).then_some(()));
    eventually("every certificate", || (named_in(&controller, "issued").len() >= 300).then_some(()));
    assert_eq!(
        [named_in(&controller, "approved"), named_in(&controller, "issued")],
        [approved(&plane), approved(&plane)]
    );
    assert_eq!(
        controller.metric(r#"verdicts_total{kind="serving",decision="approve",code="none"}"#),
        Some(300.0)
    );
}

#[test]
fn a_stop_accounts_for_the_writes_under_way() {
    let plane = ControlPlane::start();
    let slow = |number| Some(Fault::AnswerLate(Duration::from_secs(if number % 2 == 0 { 5 } else { 12 })));
    for (flags, code) in [("", 1), ("--watch", 0)] {
        let (mut process, proxy) = drain(&plane, flags, slow);
        eventually("some writes", || (proxy.count("PUT") >= 20).then_some(()));
        process.signal("TERM");
        assert_eq!(eventually("the end", || process.ended()), code);
        let approved = approved(&plane);
        assert!((20..300).contains(&approved.len()));
        assert_eq!(named_in(&process, "approved"), approved);
        if flags.is_empty() {
            assert_eq!(lines_of(&process.log(), "pass finished")[0]["approved"], approved.len());
        }
    }
}

#[test]
fn what_cannot_be_confirmed_says_so_and_a_kill_is_covered_by_the_certificates() {
    let plane = ControlPlane::start();
    let (mut stopped, proxy) = drain(&plane, "--watch", |_| Some(Fault::Hang));
    eventually("some writes", || (proxy.count("PUT") >= 20).then_some(()));
    stopped.signal("TERM");
    eventually("the end", || stopped.ended());
    assert_eq!(
        (named_in(&stopped, "unconfirmed").len(), named_in(&stopped, "approved").len()),
        (proxy.count("PUT"), 0)
    );

    let (killed, _proxy) = drain(&plane, "--watch", |_| Some(Fault::AnswerLate(Duration::from_secs(60))));
    eventually("some approvals", || (approved(&plane).len() >= 20).then_some(()));
    drop(killed);
    let before = BTreeSet::from_iter(approved(&plane));
    before.iter().for_each(|name| drop(plane.api.certificate(name)));
    let _proxy = Proxy::start(&plane, |_| None);
    let mut next = Process::start(&mut plane.command(BIN, PASS));
    eventually("the next pass to end", || next.ended());
    assert!(before.is_subset(&named_in(&next, "issued").into_iter().collect()));
}
