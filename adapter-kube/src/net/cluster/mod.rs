//! The Kubernetes API.

mod calls;
mod connect;
mod feed;
mod objects;
pub mod permissions;
mod retry;
mod spec_config_map;
mod transport;
mod writes;

use std::sync::Arc;

use anyhow::Result;

pub use calls::CONCURRENCY;
pub use connect::{Connect, Credentials};
pub use feed::Change;
pub use objects::{Csr, Object};
pub use retry::{ErrorLog, may_have_landed, retry};
pub use spec_config_map::{ConfigMapName, SpecConfigMap};
use transport::Transport;
pub use writes::{MAX_CONFLICTS, Mark};

/// A connection that is cheap to clone and follows rotated credentials.
#[derive(Clone)]
pub struct Cluster {
    client: kube::Client,
    transport: Arc<Transport>,
}

impl Cluster {
    /// Reads the credentials, and names what is wrong with them. It sends nothing yet.
    pub async fn connect(credentials: Credentials) -> Result<Self> {
        let transport = Arc::new(Transport::new(credentials).await?);
        let sender = transport.clone();
        let service = tower::service_fn(move |request| sender.clone().send(request));
        Ok(Self { client: kube::Client::new(service, "default"), transport })
    }

    /// The certificate that it signs in with, if it uses one.
    pub async fn client_certificate(&self) -> Option<Arc<policy_core::watch::Certificate>> {
        self.transport.client_certificate().await
    }

    /// The CAs that it trusts, as DER.
    pub fn authorities(&self) -> &[Vec<u8>] {
        &self.transport.authorities
    }
}
