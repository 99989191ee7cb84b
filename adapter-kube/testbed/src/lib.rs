//! A real etcd, kube-apiserver and kube-controller-manager on loopback, and ways to drive them and
//! `csr-approver`. The programs come from PATH; if one is missing, the test fails and names it.

mod api;
pub mod crowd;
mod guest;
mod plane;
mod process;
mod proxy;
mod relay;

use std::thread::sleep;
use std::time::{Duration, Instant};

pub use api::{Api, CSRS, plain_get};
pub use guest::Guest;
pub use plane::ControlPlane;
pub use process::{Outcome, Process, finish};
pub use proxy::{Fault, Proxy};
pub use relay::Relay;

// Makes doctests of the manual's Rust examples. A doc comment here would change where their paths start.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/embedding.md")]
struct Manual;

/// Polls until `probe` gives something. The deadline only ends a test that has failed anyway.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(start.elapsed() < Duration::from_secs(240), "gave up waiting for: {what}");
        sleep(Duration::from_millis(50));
    }
}

/// A Markdown page's fenced blocks in this language.
pub fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = String> {
    page.split("```").skip(1).step_by(2).filter_map(move |block| {
        let body = block.strip_prefix(language)?.strip_prefix('\n')?;
        // A block in a list is as deep as its closing fence.
        let (body, indent) = body.rsplit_once('\n')?;
        Some(body.lines().map(|line| format!("{}\n", line.strip_prefix(indent).unwrap_or(line))).collect())
    })
}

/// The first `sh` block of this page of the manual that holds `marker`.
pub fn documented_block(page: &str, marker: &str) -> String {
    let text = std::fs::read_to_string(format!("{}/../../docs/{page}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let found = blocks(&text, "sh").find(|block| block.contains(marker));
    found.expect("the page has no such block")
}

/// The value of one sample on a `/metrics` page.
pub fn sample(page: &str, name: &str) -> Option<f64> {
    page.lines().find_map(|line| {
        line.strip_prefix("csr_approver_")?.strip_prefix(name)?.strip_prefix(' ')?.parse().ok()
    })
}

/// Runs `work` on every item, on this many threads.
pub fn in_parallel<T: Sync>(threads: usize, items: &[T], work: impl Fn(&T) + Sync) {
    std::thread::scope(|scope| {
        for chunk in items.chunks(items.len().div_ceil(threads).max(1)) {
            scope.spawn(|| chunk.iter().for_each(&work));
        }
    });
}
