//! For a program that watches a cluster.

mod issued;
mod ledger;

pub use issued::Issued;
pub use ledger::{Contest, Ledger, Notice};

use crate::common::identity::{CLIENT_SIGNER, KUBELET_CLIENT_SIGNER, SERVING_SIGNER};
pub use crate::formats::x509::Certificate;

/// The signers whose CSRs to watch. No policy has anything to say about any other's.
pub const SIGNERS: [&str; 3] = [SERVING_SIGNER, KUBELET_CLIENT_SIGNER, CLIENT_SIGNER];
