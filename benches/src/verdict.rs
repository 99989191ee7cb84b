//! From PEM to a verdict, on one core.

use std::hint::black_box;
use std::process::Command;

use policy_core::{Decision, Facts, Policy, Request};
use testbed::finish;

use crate::fleet;
use crate::measure::{ROOT, Scratch, medians, row, time, timed};

/// The time for one verdict, going round the requests.
fn each(policy: &Policy, requests: &[Request], count: usize) -> f64 {
    let facts = Facts::default();
    let judge =
        |request| assert_eq!(policy.evaluate(black_box(request), &facts).decision(), Decision::Approve);
    timed(|| requests.iter().cycle().take(count).for_each(judge)) / count as f64
}

fn requests(numbers: impl Iterator<Item = usize>) -> Vec<Request> {
    numbers.map(|number| Request::from_json(&fleet::serving(number).json()).unwrap()).collect()
}

pub fn run() {
    let [few, many] = [10, 50_000].map(|nodes| Policy::from_yaml(&fleet::spec(nodes)).unwrap());
    let scratch = Scratch::new();
    let pem = scratch.write("csr.pem", fleet::serving(0).pem);
    let one = requests(0..1);
    let go = || {
        let mut go = Command::new("go");
        go.arg("run").arg(format!("{ROOT}/benches/baselines/serving.go")).arg(&pem).env("GOMAXPROCS", "1");
        finish(&mut go, "").success().stdout.trim().parse::<f64>().unwrap() / 1e9
    };
    let [ours, go] = medians(3, [&|| medians(15, [&|| each(&few, &one, 100_000)])[0], &go]);
    let (baseline, ratio) = (format!("Go's standard library: {}", time(go)), go / ours);
    row(
        "PEM to verdict, P-256",
        &time(ours),
        &baseline,
        &format!("{ratio:.1}× faster"),
        "6×, aiming at 10×",
        ratio >= 6.0,
    );

    let verified = [one[0].clone().with_signature_check(true)];
    let [with] = medians(5, [&|| each(&few, &verified, 500)]);
    row(
        "The same, verifying the signature",
        &time(with),
        &format!("without: {}", time(ours)),
        "",
        "none",
        true,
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
