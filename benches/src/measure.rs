//! Timing, and the table's rows. Times are in seconds.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use tempfile::TempDir;
use testbed::Process;

pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// The static binary that the image holds.
pub fn approver() -> String {
    std::env::var("APPROVER").expect("run benches/run")
}

pub fn row(measure: &str, ours: &str, baseline: &str, result: &str, target: &str, met: bool) {
    let missed = if met { "" } else { " **missed**" };
    println!("| {measure} | {ours} | {baseline} | {result} | {target}{missed} |");
}

pub fn time(seconds: f64) -> String {
    match seconds {
        ..1e-3 => format!("{:.2} µs", seconds * 1e6),
        ..1.0 => format!("{:.1} ms", seconds * 1e3),
        _ => format!("{seconds:.2} s"),
    }
}

pub fn percentile(mut values: Vec<f64>, percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() * percent).div_ceil(100) - 1]
}

pub fn timed(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

/// The median of each contender over `rounds` turns each, taken in alternation.
pub fn medians<const N: usize>(rounds: usize, contenders: [&dyn Fn() -> f64; N]) -> [f64; N] {
    let results: Vec<_> = (0..rounds).map(|_| contenders.map(|contender| contender())).collect();
    std::array::from_fn(|index| percentile(results.iter().map(|round| round[index]).collect(), 50))
}

/// What one run of a program took.
pub struct Cost {
    pub seconds: f64,
    pub mib: f64,
    pub code: i32,
    pub log: String,
}

pub fn cost(command: &mut Command) -> Cost {
    let (start, mut process, mut mib) = (Instant::now(), Process::start(command), 0.0);
    loop {
        mib = process.peak_mib().unwrap_or(mib);
        if let Some(code) = process.ended() {
            return Cost { seconds: start.elapsed().as_secs_f64(), mib, code, log: process.log() };
        }
        sleep(Duration::from_micros(500));
    }
}

/// The row for ten times the input. `run` takes 0 for the small input, and 1 for the large one.
pub fn ten_times(measure: &str, small_input: &str, rounds: usize, run: &dyn Fn(usize) -> Cost) {
    let costs: Vec<_> = (0..rounds).map(|_| [run(0), run(1)]).collect();
    let median = |of: fn(&Cost) -> f64| {
        [0, 1].map(|size| percentile(costs.iter().map(|round| of(&round[size])).collect(), 50))
    };
    let ([small, large], [small_mib, large_mib]) = (median(|cost| cost.seconds), median(|cost| cost.mib));
    let (slower, larger) = (large / small, large_mib / small_mib);
    row(
        measure,
        &format!("{}, {large_mib:.0} MiB", time(large)),
        &format!("{small_input}: {}, {small_mib:.0} MiB", time(small)),
        &format!("{slower:.1}× time, {larger:.1}× memory"),
        "at most 12×",
        slower.max(larger) <= 12.0,
    );
}

pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.path().join(name);
        fs::write(&path, text).unwrap();
        path
    }
}
