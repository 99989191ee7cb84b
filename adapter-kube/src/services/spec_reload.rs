//! Keeps the last good spec in force, for the controller and for the webhook.

use policy_core::text::sha256;
use std::convert::Infallible;
use std::sync::Arc;

use anyhow::Result;
use tokio::sync::watch;

use crate::local_io::errors::describe;
use crate::local_io::input::{Source, load_spec};
use crate::local_io::spec::{InForce, LoadedSpec};
use crate::local_io::watched_file::Watched;
use crate::net::cluster::{ConfigMapName, SpecConfigMap};
use crate::services::metrics::ServiceMetrics;

pub struct SpecReloader {
    origin: Origin,
    rejoin: bool,
    in_force: watch::Sender<Arc<LoadedSpec>>,
}

enum Origin {
    File(Watched),
    ConfigMap(SpecConfigMap),
}

impl SpecReloader {
    pub fn from_file(source: Source, rejoin: bool) -> Result<Self> {
        Self::new(Origin::File(Watched::open(source)?), rejoin)
    }

    pub fn from_config_map(config_map: SpecConfigMap, rejoin: bool) -> Result<Self> {
        Self::new(Origin::ConfigMap(config_map), rejoin)
    }

    fn new(origin: Origin, rejoin: bool) -> Result<Self> {
        let in_force = watch::Sender::new(origin.load(rejoin)?);
        Ok(Self { origin, rejoin, in_force })
    }

    pub fn config_map(&self) -> Option<ConfigMapName> {
        match &self.origin {
            Origin::File(_) => None,
            Origin::ConfigMap(config_map) => Some(config_map.name.clone()),
        }
    }

    pub fn in_force(&self) -> InForce {
        self.in_force.subscribe()
    }

    /// Puts each valid edit in force, even one that needs a permission that we lack. It may hold a ban.
    pub async fn follow(mut self, metrics: &ServiceMetrics) -> Infallible {
        loop {
            self.origin.changed().await;
            match self.origin.load(self.rejoin) {
                Ok(edit) => {
                    let spec_sha256 = edit.sha256.clone();
                    self.in_force.send_replace(edit);
                    metrics.spec_stale.set(0);
                    tracing::info!(spec_sha256, "spec reloaded");
                }
                Err(error) => {
                    metrics.spec_errors.inc();
                    metrics.spec_stale.set(1);
                    tracing::error!("the last good spec stays in force: {}", describe(&error));
                }
            }
        }
    }
}

impl Origin {
    async fn changed(&mut self) {
        match self {
            Self::File(file) => file.changed().await,
            Self::ConfigMap(config_map) => config_map.changed().await,
        }
    }

    fn load(&self, rejoin: bool) -> Result<Arc<LoadedSpec>> {
        let (name, bytes): (&dyn std::fmt::Display, _) = match self {
            Self::File(file) => (&file.source, file.bytes()?),
            Self::ConfigMap(config_map) => (&config_map.name, config_map.bytes()?),
        };
        let (policy, own_bytes) = load_spec(name, bytes)?;
        let spec = LoadedSpec::new(policy, sha256(&own_bytes));
        Ok(Arc::new(if rejoin { spec.with_rejoin() } else { spec }))
    }
}
