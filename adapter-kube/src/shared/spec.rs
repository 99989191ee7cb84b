//! The spec in force.

use std::sync::Arc;

use policy_core::Policy;
use tokio::sync::watch;

use crate::shared::output::sha256;

pub struct Spec {
    pub policy: Arc<Policy>,
    /// Of its own bytes, as `sha256sum` prints it.
    pub sha256: String,
    /// Under `--rejoin`, the same spec without that flag.
    pub without_rejoin: Option<Arc<Spec>>,
}

impl Spec {
    pub fn new(policy: Policy, sha256: String) -> Self {
        Self { policy: Arc::new(policy), sha256, without_rejoin: None }
    }

    /// The spec that this text holds, unless it is broken. It is read only if it is not this one.
    pub fn or_newer(self: &Arc<Self>, text: &str) -> Option<Arc<Self>> {
        let sha256 = sha256(text.as_bytes());
        if sha256 == self.sha256 {
            return Some(self.clone());
        }
        Some(Arc::new(Self::new(Policy::from_yaml(text).ok()?, sha256)))
    }

    pub fn with_rejoin(self) -> Self {
        let with_rejoin = Self::new(Policy::clone(&self.policy).with_rejoin(), self.sha256.clone());
        Self { without_rejoin: Some(Arc::new(self)), ..with_rejoin }
    }
}

pub type InForce = watch::Receiver<Arc<Spec>>;
