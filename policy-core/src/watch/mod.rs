//! For a program that watches a cluster, and approves its CSRs.
//!
//! Some rules are about several requests at once. A later request to join supersedes an earlier one,
//! and a second key for a node that has just joined is a [`Contest`]. A [`Ledger`] applies those
//! rules. Give it each event of your list and watch, and take each verdict from it.
//!
//! ```
//! use std::time::{Duration, UNIX_EPOCH};
//!
//! use policy_core::watch::{Event, Ledger, Notice};
//! use policy_core::{Decision, Facts, Policy, Request};
//!
//! let policy = Policy::from_yaml(
//!     "apiVersion: csr-approver/v1\nnodes: {worker-07: {}}\nclient: {bootstrap: {users: joiner}}",
//! )?;
//! let earlier = Request::from_api_server(include_bytes!("../../examples/earlier-join.json"))?;
//! let later = Request::from_api_server(include_bytes!("../../examples/later-join.json"))?;
//! let now = UNIX_EPOCH + Duration::from_secs(1_800_011_760); // a minute after the later one
//!
//! let mut ledger = Ledger::new(&policy);
//! for event in [Event::ListStarted, Event::Seen(&earlier), Event::Seen(&later), Event::ListEnded] {
//!     for notice in ledger.update(event, now) {
//!         match notice {
//!             Notice::Reconsider(uid) => println!("decide {uid} again"),
//!             Notice::Mark(mark) => println!("annotate {}", mark.uid),
//!             Notice::Contested(contest) => println!("raise an alarm for {}", contest.node()),
//!             _ => {}
//!         }
//!     }
//! }
//!
//! // Read the Node and its Lease just before you approve. Here there is neither.
//! let node = policy.needs_node(&later).ok_or("a join depends on its Node")?;
//! let (verdict, marks) = ledger.decide(&later, &Facts::default().with_time(now).with_node(&node, None));
//! assert_eq!(verdict.decision(), Decision::Approve);
//! // Write these annotations first, and then the approval.
//! assert_eq!(marks[0].uid, earlier.uid());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub(crate) mod batch;
mod contests;
mod issued;
mod joins;
mod ledger;
mod supersession;
mod timeline;

pub use contests::Contest;
pub use issued::Issued;
pub use ledger::{Event, Ledger, Notice};
pub use supersession::Mark;

pub use crate::formats::x509::Certificate;
use crate::identity::{CLIENT_SIGNER, KUBELET_CLIENT_SIGNER, SERVING_SIGNER};

/// The signers whose CSRs to watch. No policy has anything to say about any other's.
pub const SIGNERS: [&str; 3] = [SERVING_SIGNER, KUBELET_CLIENT_SIGNER, CLIENT_SIGNER];

/// The signer of bootstrap requests. A [`Ledger`] needs the CSRs of no other.
pub const JOIN_SIGNER: &str = KUBELET_CLIENT_SIGNER;
