//! Keeps the gate's parameters, which are annotations on our own ServiceAccount, in step with the installed spec.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::{ConfigMap, ServiceAccount};
use kube::ResourceExt;
use policy_core::tools::gate;
use prometheus_client::metrics::gauge::Gauge;
use tokio::time::{sleep, timeout};

use crate::net::cluster::install::spec_text;
use crate::net::cluster::{Cluster, MAX_CONFLICTS, Written, pause, retry};
use crate::shared::errors::{describe, status_code};
use crate::shared::names::{NAME, account, gate_is_off};
use crate::shared::spec::{InForce, Spec};

/// This is what brings back parameters that somebody has wiped.
const CHECK_EVERY: Duration = Duration::from_secs(15);
/// The ConfigMap's resourceVersion, so that each edit changes the account.
const SPEC_VERSION: &str = "csr-approver/spec-version";

/// The gate of the install in this namespace.
pub struct Gate<'a> {
    pub cluster: &'a Cluster,
    pub namespace: String,
}

enum Kept {
    InStep,
    /// This is a workstation, or the install has no gate.
    NotOurs,
    /// The role is from before the gate, or has been cut down.
    Forbidden(anyhow::Error),
}

impl Gate<'_> {
    pub async fn keep(&self, mut spec: InForce, stale: &Gauge) -> Infallible {
        let mut failures = 0;
        loop {
            let in_force = spec.borrow_and_update().clone();
            match self.update(&in_force).await {
                Ok(Kept::InStep | Kept::NotOurs) => failures = 0,
                Ok(Kept::Forbidden(error)) | Err(error) => {
                    failures += 1;
                    if failures == 1 {
                        tracing::error!("the gate is not in step with the spec: {}", describe(&error));
                    }
                }
            }
            stale.set((failures > 0).into());
            let wait = if failures == 0 { CHECK_EVERY } else { pause(failures) };
            if let Ok(Err(_closed)) = timeout(wait, spec.changed()).await {
                sleep(wait).await;
            }
        }
    }

    /// For a single pass. Under a role with no gate it does its other work as before.
    pub async fn update_once(&self, in_force: &Arc<Spec>) -> Result<()> {
        let kept = retry(|| self.update(in_force)).await.context("the gate is not in step with the spec")?;
        if let Kept::Forbidden(error) = kept {
            tracing::warn!("the gate is left as it is: {}", describe(&error));
        }
        Ok(())
    }

    /// It reads the account first and the spec second, and its write names the account's version. So a
    /// replica that is behind can never write over what a newer spec has put there.
    async fn update(&self, in_force: &Arc<Spec>) -> Result<Kept> {
        let (cluster, namespace) = (self.cluster, Some(self.namespace.as_str()));
        if cluster.user().await? != Some(account(&self.namespace)) {
            return Ok(Kept::NotOurs);
        }
        for _ in 0..MAX_CONFLICTS {
            let ours: ServiceAccount = match cluster.get(namespace, NAME).await {
                Err(error) if status_code(&error) == Some(403) => return Ok(Kept::Forbidden(error)),
                found => found?.context("our ServiceAccount is gone")?,
            };
            if gate_is_off(&ours) {
                return Ok(Kept::NotOurs);
            }
            let installed: Option<ConfigMap> = cluster.get(namespace, NAME).await?;
            let Some(wanted) = annotations(installed, in_force, &ours)? else { return Ok(Kept::InStep) };
            if wanted.iter().all(|(key, value)| ours.annotations().get(*key) == Some(value)) {
                return Ok(Kept::InStep);
            }
            if cluster.annotate(&ours, wanted).await? == Written::Yes {
                tracing::info!("the gate's parameters are written");
                return Ok(Kept::InStep);
            }
        }
        anyhow::bail!("our ServiceAccount keeps changing")
    }
}

/// While the installed spec is broken or gone, the parameters stay as they are. If they were wiped too, the last good spec counts.
fn annotations(
    installed: Option<ConfigMap>,
    in_force: &Arc<Spec>,
    account: &ServiceAccount,
) -> Result<Option<Vec<(&'static str, String)>>> {
    let installed = installed.unwrap_or_default();
    let spec = match spec_text(&installed).and_then(|text| in_force.or_newer(text)) {
        Some(spec) => spec,
        None if account.annotations().contains_key(SPEC_VERSION) => return Ok(None),
        None => in_force.clone(),
    };
    let parameters = gate::parameters(&spec.policy)?;
    let version = (SPEC_VERSION, installed.resource_version().unwrap_or_default());
    Ok(Some(parameters.into_iter().chain([version]).collect()))
}
