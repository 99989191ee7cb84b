//! Keeps the last good spec in force: one that is valid, and that we have the permissions for.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use policy_core::Policy;
use tokio::sync::watch;
use tokio::time::sleep;

use super::metrics::Metrics;
use crate::approver::Approver;
use crate::cluster::permissions::{Mode, Permission, lacking, needed};
use crate::cluster::{Cluster, status_code};
use crate::watched::Watched;
use crate::output::describe;

const ASK_AGAIN: Duration = Duration::from_secs(2);
const AUDIT_EVERY: Duration = Duration::from_secs(300);

pub struct SpecKeeper {
    file: Watched,
    rejoin: bool,
    in_force: watch::Sender<Arc<Policy>>,
}

impl SpecKeeper {
    pub fn new(file: Watched, rejoin: bool) -> Result<Self> {
        let in_force = watch::Sender::new(load(&file, rejoin)?);
        Ok(Self { file, rejoin, in_force })
    }

    pub fn policy(&self) -> watch::Receiver<Arc<Policy>> {
        self.in_force.subscribe()
    }

    pub(super) fn spawn(self, approver: &Approver, metrics: &Arc<Metrics>) {
        tokio::spawn(audit(approver.clone(), metrics.clone()));
        tokio::spawn(self.follow(approver.clone(), metrics.clone()));
    }

    async fn follow(mut self, approver: Approver, metrics: Arc<Metrics>) {
        loop {
            self.file.changed().await;
            let mut reported = false;
            // An edit that only lacks a permission takes effect as soon as that is granted.
            loop {
                let mut refuse = |error: anyhow::Error| {
                    if !std::mem::replace(&mut reported, true) {
                        tracing::error!("the last good spec stays in force: {}", describe(&error));
                        metrics.spec_errors.inc();
                        metrics.spec_stale.set(1);
                    }
                };
                let Ok(edit) = load(&self.file, self.rejoin).map_err(&mut refuse) else { break };
                let permitted = async {
                    while let Err(error) = check_new_needs(&approver, &edit).await {
                        refuse(error);
                        sleep(ASK_AGAIN).await;
                    }
                };
                tokio::select! {
                    () = self.file.changed() => reported = false,
                    () = permitted => {
                        self.in_force.send_replace(edit);
                        metrics.spec_stale.set(0);
                        tracing::info!("spec reloaded");
                        break;
                    }
                }
            }
        }
    }
}

fn load(file: &Watched, rejoin: bool) -> Result<Arc<Policy>> {
    let policy = file.source.policy_from(file.text()?)?;
    Ok(Arc::new(if rejoin { policy.with_rejoin() } else { policy }))
}

fn needs(approver: &Approver, policy: &Policy) -> Vec<Permission> {
    let mut needs = needed(policy, Mode::Controller);
    needs.retain(|permission| !(approver.dry_run && matches!(permission.verb, "update" | "approve")));
    needs
}

/// Only what the edit adds can hold it back, so an ordinary edit asks the cluster nothing.
async fn check_new_needs(approver: &Approver, edit: &Policy) -> Result<()> {
    let already = needs(approver, &approver.policy.borrow());
    let mut added = needs(approver, edit);
    added.retain(|permission| !already.contains(permission));
    match missing(&approver.cluster, added).await?.as_slice() {
        [] => Ok(()),
        missing => Err(anyhow!("the edit cannot work yet: {}", name(missing))),
    }
}

/// Names what the spec in force lacks before the first CSR fails for it.
async fn audit(approver: Approver, metrics: Arc<Metrics>) {
    let mut reported = Vec::new();
    loop {
        let needs = needs(&approver, &approver.policy.borrow());
        // The watchers report a server that does not answer.
        let Ok(missing) = missing(&approver.cluster, needs).await else {
            sleep(ASK_AGAIN).await;
            continue;
        };
        metrics.missing_permissions.set(missing.len().try_into().unwrap_or(i64::MAX));
        if !missing.is_empty() && missing != reported {
            tracing::error!("{}", name(&missing));
        }
        reported = missing;
        sleep(if reported.is_empty() { AUDIT_EVERY } else { ASK_AGAIN }).await;
    }
}

async fn missing(cluster: &Cluster, permissions: Vec<Permission>) -> Result<Vec<Permission>> {
    match lacking(cluster, None, permissions).await {
        // Where one may not even ask, a missing permission shows when it is first used.
        Err(error) if status_code(&error) == Some(403) => Ok(Vec::new()),
        answer => answer,
    }
}

fn name(missing: &[Permission]) -> String {
    let names: Vec<_> = missing.iter().map(ToString::to_string).collect();
    format!("missing permission: {}; apply `csr-approver manifests` for this spec", names.join(", "))
}
