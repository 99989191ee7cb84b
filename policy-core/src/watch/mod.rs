//! For a program that watches a cluster.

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

use crate::common::identity::{CLIENT_SIGNER, KUBELET_CLIENT_SIGNER, SERVING_SIGNER};
pub use crate::formats::x509::Certificate;

/// The signers whose CSRs to watch. No policy has anything to say about any other's.
pub const SIGNERS: [&str; 3] = [SERVING_SIGNER, KUBELET_CLIENT_SIGNER, CLIENT_SIGNER];

/// The signer of bootstrap requests. A [`Ledger`] needs the CSRs of no other.
pub const JOIN_SIGNER: &str = KUBELET_CLIENT_SIGNER;
