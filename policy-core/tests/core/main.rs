//! The core through its public API, as one test program.
#![allow(clippy::disallowed_methods, reason = "tests read their fixtures")]
#![allow(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    clippy::panic,
    reason = "helpers fail as their tests do"
)]

mod admission;
mod audit;
mod banned;
mod cases;
mod checks;
mod credentials;
mod diff;
mod diff_files;
mod documents;
mod gate;
mod gitops;
mod history;
mod import;
mod import_sources;
mod import_warnings;
mod issued;
mod joins;
mod ledger;
mod lint;
mod parsing;
mod properties;
mod rbac;
mod reasons;
mod record;
mod rejoin;
mod spec;
mod text;
mod token;
mod yaml;

use policy_core::tools::{Finding, Severity};
use policy_core::{Facts, Node, Policy, Ready, Request, Verdict, tools};
use proptest::test_runner::{Config, RngSeed};
use testkit::Csr;

const NOW: &str = "2027-01-15T12:00:00Z";

/// The seed is fixed, so a failure comes back in the next run.
fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn policy(spec: &str) -> Policy {
    Policy::from_yaml(spec).unwrap()
}

/// A spec in the full form.
fn full(rest: &str) -> Policy {
    policy(&format!("apiVersion: csr-approver/v1\n{rest}"))
}

/// What `lint` finds, without its notes.
fn problems(policy: &Policy, facts: &Facts) -> Vec<Finding> {
    tools::lint(policy, facts).into_iter().filter(|finding| finding.severity == Severity::Problem).collect()
}

fn now() -> Facts {
    Facts::default().with_rfc3339_time(NOW).unwrap()
}

fn cluster(nodes: &[(&str, Ready)]) -> Facts {
    now().with_nodes(nodes.iter().map(|&(name, ready)| Node::new(name, ready)))
}

fn judge(policy: &Policy, csr: &Csr, facts: &Facts) -> Verdict {
    policy.evaluate(&Request::from_api_server(&csr.json()).unwrap(), facts)
}

/// The codes of a verdict, with spaces between; none is an approval.
fn codes(verdict: &Verdict) -> String {
    verdict.reasons().iter().map(|reason| reason.code().as_str()).collect::<Vec<_>>().join(" ")
}

fn outcome(policy: &Policy, csr: &Csr) -> String {
    codes(&judge(policy, csr, &Facts::default()))
}
