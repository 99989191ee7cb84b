//! From PEM to a verdict, on one core.

use std::hint::black_box;
use std::process::Command;

use policy_core::{Decision, Facts, Policy, Request};
use testbed::finish;
use testkit::Csr;

use crate::fleet;
use crate::measure::{ROOT, Scratch, approver, medians, row, time, timed};

/// The time for one verdict, going round the requests.
fn each(policy: &Policy, requests: &[Request], count: usize) -> f64 {
    let facts = Facts::default();
    let judge =
        |request| assert_eq!(policy.evaluate(black_box(request), &facts).decision(), Decision::Approve);
    timed(|| requests.iter().cycle().take(count).for_each(judge)) / count as f64
}

fn requests(numbers: impl Iterator<Item = usize>) -> Vec<Request> {
    numbers.map(|number| Request::from_api_server(&fleet::serving(number).json()).unwrap()).collect()
}

pub fn run() {
    let [few, many] = [10, 50_000].map(|nodes| Policy::from_yaml(&fleet::spec(nodes)).unwrap());
    let scratch = Scratch::new();
    let p256 = fleet::serving(0);
    let openssl = "req -new -newkey rsa:2048 -nodes -keyout /dev/null -subj /O=system:nodes/CN=system:node:node-0 -addext subjectAltName=DNS:node-0,IP:10.0.0.0";
    let rsa =
        p256.clone().with_pem(finish(Command::new("openssl").args(openssl.split(' ')), "").success().stdout);
    let go = |csr: &Csr, verify: bool| {
        let mut go = Command::new("go");
        go.arg("run")
            .arg(format!("{ROOT}/benches/baselines/serving.go"))
            .arg(scratch.write("csr.pem", &csr.pem));
        go.args(verify.then_some("verify")).env("GOMAXPROCS", "1");
        finish(&mut go, "").success().stdout.trim().parse::<f64>().unwrap() / 1e9
    };
    let compare = |measure, [ours, go]: [f64; 2], target: Option<f64>| {
        let (baseline, ratio) = (format!("Go's standard library: {}", time(go)), go / ours);
        row(
            measure,
            &time(ours),
            &baseline,
            &format!("{ratio:.1}× as fast"),
            &target.map_or(String::new(), |target| format!("{target}×")),
            target.is_none_or(|target| ratio >= target),
        );
    };
    for (measure, csr, verify, count, target) in [
        ("PEM to verdict, P-256", &p256, false, 100_000, Some(6.0)),
        ("The same, verifying the signature", &p256, true, 500, None),
        ("The same, RSA-2048", &rsa, true, 500, Some(1.0)),
    ] {
        let read = if verify { Request::from_json } else { Request::from_api_server };
        let request = [read(&csr.json()).unwrap()];
        let ours = || medians(15, [&|| each(&few, &request, count)])[0];
        compare(measure, medians(3, [&ours, &|| go(csr, verify)]), target);
    }

    let items: Vec<_> = (0..5_000).map(|number| fleet::serving(number).object()).collect();
    let files = [("spec.yaml", fleet::spec(5_000)), ("csrs.json", serde_json::json!(items).to_string())]
        .map(|(name, text)| scratch.write(name, text));
    let check = || {
        let mut check = Command::new(approver());
        check.args(["check", "--spec"]).args(&files).env("RAYON_NUM_THREADS", "1");
        timed(|| drop(finish(&mut check, "").success()))
    };
    compare(
        "`check` of 5,000 CSRs, the whole command on one core",
        medians(3, [&check, &|| 5_000.0 * go(&p256, true)]),
        None,
    );

    // Both sides judge as many distinct requests, so that only the spec's size differs.
    for (askers, measure) in [
        (10, "Verdict against 50,000 entries, 10 nodes asking"),
        (50_000, "The same, all 50,000 asking in turn"),
    ] {
        let of_few = requests((0..askers).map(|number| number % 10));
        let of_many = requests((0..50_000).step_by(50_000 / askers));
        let [base, ours] =
            medians(21, [&|| each(&few, &of_few, 100_000), &|| each(&many, &of_many, 100_000)]);
        let (baseline, ratio) = (format!("10 entries: {}", time(base)), ours / base);
        row(measure, &time(ours), &baseline, &format!("{ratio:.2}×"), "at most 1.2×", ratio <= 1.2);
    }
}
