//! Decides a kubelet's certificate signing request against the admin's list of nodes.
//!
//! The crate does no IO and reads no clock: the spec, the request and the [`Facts`] are all
//! arguments, so one input gives one [`Verdict`] on a cluster, in a browser and under a fuzzer.
//!
//! ```
//! use policy_core::{Decision, Facts, Policy, Request};
//!
//! let policy = Policy::from_yaml("master-01: {names: [master-01], ips: [10.42.0.10]}")?;
//! let pem = include_bytes!("../examples/master-01.pem");
//! let request = Request::new("kubernetes.io/kubelet-serving", pem, "system:node:master-01")
//!     .with_groups(["system:nodes", "system:authenticated"])
//!     .with_usages(["digital signature", "server auth"]);
//!
//! let verdict = policy.evaluate(&request, &Facts::default());
//! assert_eq!(verdict.decision(), Decision::Approve);
//! # Ok::<(), policy_core::SpecError>(())
//! ```

#![forbid(unsafe_code)]
#![deny(clippy::print_stderr, clippy::print_stdout)]

mod admission;
mod asked;
mod checks;
mod classify;
mod collections;
mod diff;
mod drift;
mod error;
mod facts;
mod finding;
mod identity;
mod import;
mod issued;
mod join;
mod ledger;
mod lint;
mod name;
mod policy;
mod reason;
mod request;
mod spec;
mod text;
mod verdict;
mod wire;
mod x509;
mod yaml;

pub use admission::{Admission, Guard};
pub use asked::Asked;
pub use diff::Change;
pub use error::InputError;
pub use facts::{Facts, Node, Ready};
pub use finding::Finding;
pub use import::{Import, Platform};
pub use issued::Issued;
pub use join::Join;
pub use ledger::{Contest, Ledger, Notice};
pub use policy::Policy;
pub use reason::{Reason, Value};
pub use request::Request;
pub use spec::SpecError;
pub use verdict::{Code, Decision, Kind, Verdict};
pub use wire::Review;
pub use x509::{Certificate, Expiry};

use collections::{Map, Set};
