//! The spec in force.

use std::sync::Arc;

use policy_core::Policy;
use policy_core::text::sha256;
use tokio::sync::watch;

pub struct LoadedSpec {
    pub policy: Arc<Policy>,
    /// Of its own bytes, as `sha256sum` prints it.
    pub sha256: String,
    /// Under `--rejoin`, the same spec without that flag.
    pub without_rejoin: Option<Arc<LoadedSpec>>,
}

impl LoadedSpec {
    pub fn new(policy: Policy, sha256: String) -> Self {
        Self { policy: Arc::new(policy), sha256, without_rejoin: None }
    }

    /// The spec that this text holds, unless it is broken. It is read only if it is not this one, and inherits `--rejoin`.
    pub fn or_newer(self: &Arc<Self>, text: &str) -> Option<Arc<Self>> {
        if sha256(text.as_bytes()) == self.sha256 {
            return Some(self.clone());
        }
        let (policy, embedded) = Policy::from_yaml_with_text(text).ok()?;
        let newer = Self::new(policy, sha256(embedded.as_deref().unwrap_or(text).as_bytes()));
        Some(Arc::new(if self.without_rejoin.is_some() { newer.with_rejoin() } else { newer }))
    }

    pub fn with_rejoin(self) -> Self {
        let with_rejoin = Self::new(Policy::clone(&self.policy).with_rejoin(), self.sha256.clone());
        Self { without_rejoin: Some(Arc::new(self)), ..with_rejoin }
    }
}

pub type InForce = watch::Receiver<Arc<LoadedSpec>>;
