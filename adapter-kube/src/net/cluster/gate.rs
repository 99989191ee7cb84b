//! The gate's parameters on the approver's Namespace, and the probe.

use std::collections::BTreeMap;

use anyhow::{Context, Error, Result};
use futures::future::try_join;
use k8s_openapi::api::core::v1::Namespace;
use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use policy_core::gate::{Parameters, Probe};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::calls::{CALL_TIMEOUT, requests};
use super::permissions::Permission;
use super::writes::post;
use super::{Cluster, Written};
use crate::local_io::errors::refusal;
use crate::net::cluster::names::GUARD;

/// The parameters that one version of the Namespace holds.
#[derive(Clone, Default)]
pub struct StoredParameters {
    pub parameters: Parameters,
    pub resource_version: String,
}

impl From<&Namespace> for StoredParameters {
    fn from(namespace: &Namespace) -> Self {
        let resource_version = namespace.resource_version().unwrap_or_default();
        Self { parameters: Parameters::read(namespace.annotations()), resource_version }
    }
}

impl Cluster {
    pub async fn namespace(&self, name: &str) -> Result<Namespace> {
        self.get(None, name).await?.with_context(|| format!("there is no Namespace {name}"))
    }

    /// Writes them on exactly this version of the Namespace.
    pub async fn write_parameters(&self, namespace: &str, new: &StoredParameters) -> Result<Written> {
        let metadata =
            json!({"resourceVersion": new.resource_version, "annotations": new.parameters.annotations()});
        let request = patch(namespace, &metadata, PatchParams::default())?;
        self.write_version(&Permission::on::<Namespace>("patch"), request).await.map_err(explain_the_guard)
    }

    /// Gives its policy's answer, or `None` if the API server let it pass. Nothing is stored.
    pub async fn probe(&self, namespace: &str, probe: Probe) -> Result<Option<String>> {
        let metadata = json!({"annotations": BTreeMap::from([(Probe::ANNOTATION, probe.as_str())])});
        let request = patch(namespace, &metadata, PatchParams::default().dry_run())?;
        let Err(error) =
            self.send::<IgnoredAny>(CALL_TIMEOUT, &Permission::on::<Namespace>("patch"), request).await
        else {
            return Ok(None);
        };
        match refusal(&error).and_then(|message| probe.answer_in(message)) {
            Some(answer) => Ok(Some(answer.into())),
            None => Err(explain_the_guard(error)),
        }
    }

    pub async fn probe_both(&self, namespace: &str) -> Result<[Option<String>; 2]> {
        let [approvals, bans] = Probe::ALL.map(|probe| self.probe(namespace, probe));
        Ok(try_join(approvals, bans).await?.into())
    }
}

fn patch(namespace: &str, metadata: &Value, params: PatchParams) -> Result<http::Request<Vec<u8>>> {
    let params = PatchParams { field_manager: post().field_manager, ..params };
    Ok(requests::<Namespace>(None).patch(namespace, &params, &Patch::Merge(json!({"metadata": metadata})))?)
}

/// We change only our own annotations, so the guard has refused what somebody added to our patch.
fn explain_the_guard(error: Error) -> Error {
    if refusal(&error).is_some_and(|message| message.contains(GUARD)) {
        return error.context("a mutating webhook changes our Namespace during our patch; exclude this Namespace from that webhook, or let it make its change in a patch of your own");
    }
    error
}
