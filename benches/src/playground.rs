//! The playground: a paste beside the same text from a file, an edit of the spec, and a very long paste.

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
    let mut large = items.clone();
    while format!("{:#}", json!(large)).len() < 6_000_000 {
        large.extend_from_slice(&items[..500]);
    }
    node.arg(scratch.write("large.json", format!("{:#}", json!({"items": large}))));
    let printed = finish(&mut node, "").success().stdout;
    let [pasted, opened, edited, blocked]: [f64; 4] =
        [0, 1, 2, 3].map(|at| printed.split_whitespace().nth(at).unwrap().parse().unwrap());
    let ratio = pasted / opened;
    row(
        "Verdicts of 2,000 CSRs pasted into the playground",
        &time(pasted),
        &format!("opened as a file: {}", time(opened)),
        &format!("{ratio:.2}×"),
        "at most 2×",
        ratio <= 2.0,
    );
    let (first, share) = (format!("the first verdicts: {}", time(pasted)), edited / pasted);
    row(
        "Their verdicts after an edit of the spec",
        &time(edited),
        &first,
        &format!("{share:.2}×"),
        "under 0.25×",
        share < 0.25,
    );
    row(
        "The page's longest task after a paste of 6 MB",
        &format!("at most {}", time(blocked)),
        "",
        "",
        "200 ms",
        blocked <= 0.2,
    );
}
