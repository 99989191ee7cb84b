//! A paste into the playground, beside the same text from a file.

use std::process::Command;

use serde_json::json;
use testbed::finish;

use crate::fleet;
use crate::measure::{ROOT, Scratch, row, time};

const COUNT: usize = 2_000;

pub fn run() {
    let scratch = Scratch::new();
    let items: Vec<_> = (0..COUNT).map(|number| fleet::serving(number).object()).collect();
    let mut node = Command::new("node");
    node.arg(format!("{ROOT}/adapter-wasm/tests/bench-playground.mjs"));
    node.arg(scratch.write("spec.yaml", fleet::spec(COUNT)));
    node.arg(scratch.write("csrs.json", format!("{:#}", json!({"items": items})))).arg(COUNT.to_string());
    let printed = finish(&mut node, "").success().stdout;
    let [pasted, opened]: [f64; 2] =
        [0, 1].map(|at| printed.split_whitespace().nth(at).unwrap().parse().unwrap());
    let ratio = pasted / opened;
    row(
        "Verdicts of 2,000 CSRs pasted into the playground",
        &time(pasted),
        &format!("opened as a file: {}", time(opened)),
        &format!("{ratio:.2}×"),
        "at most 2×",
        ratio <= 2.0,
    );
}
