//! Against the last release: one program, built with each.

use std::path::PathBuf;
use std::process::Command;

use testbed::finish;

use crate::fleet;
use crate::measure::{Scratch, medians, row, time};

pub fn run() {
    let scratch = Scratch::new();
    let verdict =
        vec![scratch.write("few.yaml", fleet::spec(10)), scratch.write("csr.json", fleet::serving(0).json())];
    let load = vec![scratch.write("many.yaml", fleet::spec(5_000))];
    let seconds = |program, files: &[PathBuf]| {
        let mut program = Command::new(std::env::current_exe().unwrap().with_file_name(program));
        finish(program.args(files), "").success().stdout.trim().parse::<f64>().unwrap()
    };
    for (measure, files) in [("A verdict that needs nothing new", verdict), ("Load a 5,000-node spec", load)]
    {
        let [ours, theirs] = medians(15, [&|| seconds("current", &files), &|| seconds("released", &files)]);
        let (baseline, ratio) = (format!("the last release: {}", time(theirs)), ours / theirs);
        row(measure, &time(ours), &baseline, &format!("{ratio:.2}×"), "at most 1.1×", ratio <= 1.1);
    }
}
