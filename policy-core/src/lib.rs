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
//!
//! | To | Read |
//! |---|---|
//! | Get a verdict | This page, then [`Policy`], [`Request`], [`Facts`] and [`Verdict`] |
//! | Approve the CSRs of a cluster that you watch | [`watch`] |
//! | Judge other people's approvals | [`admission`] |
//!
//! # Which way to make a `Request`
//!
//! | You have | Use | Signature verified | Requester |
//! |---|---|---|---|
//! | A CSR object | [`Request::from_json`] | Yes | The object's |
//! | A CSR object, straight from an API server | [`Request::from_api_server`] | No, since that server has | The object's |
//! | A file of CSR objects, as JSON or YAML | [`Request::from_objects`] | Yes | Each object's |
//! | PEM, and a user whom you have authenticated | [`Request::new`] | Yes | That user |
//! | Only PEM | [`Request::from_pem`] | Yes | Assumed from the CN |
//! | A file that holds either objects or PEM | [`Request::from_documents`] | Yes | The object's, or assumed |
//!
//! Use the last two only to show a verdict to a person. **Never sign on an assumed requester**,
//! because anybody can write any CN. [`Verdict::is_bare_pem`] tells you that it was assumed.
//!
//! # A batch with joins
//!
//! Requests to join depend on the time, on the cluster's Nodes, and on each other: a later request
//! for a node supersedes an earlier one. So give both facts, and judge the requests together. A
//! program that watches a cluster keeps a [`Ledger`] instead.
//!
//! ```
//! use policy_core::{Code, Decision, Facts, Node, Policy, Request};
//!
//! let policy = Policy::from_yaml(
//!     "apiVersion: csr-approver/v1\nnodes: {worker-07: {}}\nclient: {bootstrap: {users: joiner}}",
//! )?;
//! let requests = [
//!     Request::from_json(include_bytes!("../examples/earlier-join.json"))?,
//!     Request::from_json(include_bytes!("../examples/later-join.json"))?,
//! ];
//! let nodes = Node::from_documents(r#"{"kind": "NodeList", "items": []}"#)?;
//! let facts = Facts::default().with_rfc3339_time("2027-01-15T11:16:00Z")?.with_nodes(nodes);
//!
//! let verdicts = policy.evaluate_all(&requests, &facts);
//! assert!(verdicts[0].has(Code::Superseded));
//! assert_eq!(verdicts[1].decision(), Decision::Approve);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]
#![cfg_attr(not(feature = "tools"), allow(dead_code, unused_imports, reason = "the tools use the rest"))]
#![deny(clippy::print_stderr, clippy::print_stdout)]

pub mod admission;
mod collections;
mod decide;
mod error;
mod formats;
mod identity;
mod name;
mod spec;
pub mod watch;

// These are public only for the `csr-approver` command, and any release may change them.
// Its controller runs on the first four.
#[doc(hidden)]
pub mod audit;
#[doc(hidden)]
pub mod gate;
#[doc(hidden)]
pub mod record;
#[doc(hidden)]
pub mod text;
#[cfg(feature = "tools")]
#[doc(hidden)]
pub mod tools;

pub use decide::asked::Asked;
pub use decide::facts::{Facts, Lease, Node, Ready};
pub use decide::policy::Policy;
pub use decide::reason::{Reason, Value};
pub use decide::request::Request;
pub use decide::verdict::{Code, Decision, Kind, Verdict};
pub use error::InputError;
pub use spec::SpecError;
pub use text::escape;
pub use watch::Ledger;
