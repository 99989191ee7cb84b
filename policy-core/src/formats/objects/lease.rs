//! The Lease object.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{InputError, Lenient, expect_kind, object};
use crate::Lease;

#[derive(Deserialize)]
struct LeaseObject {
    kind: Option<String>,
    metadata: Metadata,
    spec: Option<LeaseSpec>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: String,
    namespace: Option<String>,
    managed_fields: Option<Vec<Manager>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LeaseSpec {
    renew_time: Option<Lenient>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Manager {
    time: Option<Lenient>,
    fields_v1: Option<Lenient>,
}

/// The fields of a manager that has written `spec.renewTime`.
#[derive(Deserialize)]
struct Renewer {
    #[serde(rename = "f:spec")]
    _spec: RenewerSpec,
}

#[derive(Deserialize)]
struct RenewerSpec {
    #[serde(rename = "f:renewTime")]
    _renew_time: IgnoredAny,
}

impl Lease {
    /// The namespace of the nodes' Leases. Each has its node's name.
    pub const NAMESPACE: &str = "kube-node-lease";

    /// Reads a node's Lease object. Keep its `managedFields`: they hold the API server's time of the
    /// last renewal, while `renewTime` is by the node's own clock.
    pub fn from_json(json: &[u8]) -> Result<Self, InputError> {
        read(json).map(|(_, lease)| lease)
    }
}

/// Also gives its node's name.
pub(super) fn read(json: &[u8]) -> Result<(String, Lease), InputError> {
    let LeaseObject { kind, metadata, spec } = object(json, "a Lease")?;
    expect_kind(kind.as_deref(), "Lease")?;
    if metadata.namespace.is_some_and(|namespace| namespace != Lease::NAMESPACE) {
        return Err(InputError::new("it is not a node's Lease; those are in the namespace kube-node-lease"));
    }
    let renews = |manager: &&Manager| manager.fields_v1.as_ref().and_then(Lenient::get::<Renewer>).is_some();
    let renewers = metadata.managed_fields.iter().flatten().filter(renews);
    let by_the_server = renewers.filter_map(|manager| manager.time.as_ref()?.time()).max();
    let lease = match (by_the_server, spec.and_then(|spec| spec.renew_time)) {
        (Some(time), _) => Lease::RenewedAt(time),
        (None, Some(by_the_node)) => by_the_node.time().map_or(Lease::Unreadable, Lease::RenewedAt),
        (None, None) => Lease::Absent,
    };
    Ok((metadata.name, lease))
}
