//! Built against the last release by `benches/run`: released SPEC [CSR.json]
//! It prints the median seconds for one verdict or, with no CSR, for loading the spec.

use std::hint::black_box;
use std::time::Instant;

use policy_core::{Decision, Facts, Policy, Request};

fn median(count: u32, work: impl Fn()) -> f64 {
    let round = |_| {
        let start = Instant::now();
        (0..count).for_each(|_| work());
        start.elapsed() / count
    };
    let mut rounds: Vec<_> = (0..15).map(round).collect();
    rounds.sort();
    rounds[7].as_secs_f64()
}

fn main() {
    let mut files = std::env::args().skip(1).map(|path| std::fs::read_to_string(path).unwrap());
    let spec = files.next().unwrap();
    let (policy, facts) = (Policy::from_yaml(&spec).unwrap(), Facts::default());
    let seconds = match files.next().map(|csr| Request::from_json(csr.as_bytes()).unwrap()) {
        Some(csr) => median(100_000, || {
            assert_eq!(policy.evaluate(black_box(&csr), &facts).decision(), Decision::Approve)
        }),
        None => median(1, || drop(black_box(Policy::from_yaml(&spec)))),
    };
    println!("{seconds}");
}
