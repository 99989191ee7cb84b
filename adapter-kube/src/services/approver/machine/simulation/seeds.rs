//! Runs a simulation once for each seed, on all cores.

use std::panic::{RefUnwindSafe, catch_unwind};

use rayon::ThreadPoolBuilder;
use rayon::iter::{IntoParallelIterator, ParallelIterator};

/// `simulate` asserts what must hold, and returns how often each kind of event came up. Each count's mean
/// must be above its number in `floors`, or the seeds no longer reach what they are meant to test.
pub fn run<const N: usize>(
    floors: [(&str, f64); N],
    simulate: impl Fn(usize) -> [usize; N] + Sync + RefUnwindSafe,
) {
    let seeds: usize = std::env::var("SIMULATION_SEEDS").map_or(200, |seeds| seeds.parse().unwrap());
    let one = |seed| catch_unwind(|| simulate(seed)).unwrap_or_else(|_| panic!("seed {seed} failed"));
    // The global pool would print every test's failures under the test that started it.
    let pool = ThreadPoolBuilder::new().build().unwrap();
    let counts: Vec<_> = pool.install(|| (0..seeds).into_par_iter().map(one).collect());
    for (index, (kind, floor)) in floors.into_iter().enumerate() {
        let mean = counts.iter().map(|counts| counts[index]).sum::<usize>() as f64 / seeds as f64;
        assert!(mean > floor, "a seed has {mean} {kind} on average, and needs over {floor}");
    }
}
