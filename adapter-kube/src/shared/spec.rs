//! The spec in force.

use std::sync::Arc;

use policy_core::Policy;
use tokio::sync::watch;

pub struct Spec {
    pub policy: Arc<Policy>,
    /// Of its own bytes, as `sha256sum` prints it.
    pub sha256: String,
}

pub type InForce = watch::Receiver<Arc<Spec>>;
