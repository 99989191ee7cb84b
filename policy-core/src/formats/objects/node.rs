//! The Node object.

use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

use serde::Deserialize;

use super::{InputError, Lenient, documents, expect_kind, lease, object};
use crate::collections::Map;
use crate::{Node, Ready};

#[derive(Deserialize)]
struct NodeObject {
    kind: Option<String>,
    metadata: Metadata,
    status: Option<Status>,
}

#[derive(Deserialize)]
struct Typed {
    kind: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: String,
    creation_timestamp: Option<Lenient>,
    labels: Option<Lenient>,
}

/// Whether these are the labels of a control-plane Node or Machine.
pub(super) fn is_control_plane(labels: Option<Lenient>) -> bool {
    let labels: BTreeMap<String, Option<String>> = labels.and_then(|labels| labels.get()).unwrap_or_default();
    let roles = [
        "node-role.kubernetes.io/control-plane",
        "node-role.kubernetes.io/master",
        "cluster.x-k8s.io/control-plane",
    ];
    roles.iter().any(|role| labels.contains_key(*role))
        || labels.get("machine.openshift.io/cluster-api-machine-role").and_then(Option::as_deref)
            == Some("master")
}

#[derive(Default, Deserialize)]
struct Status {
    conditions: Option<Vec<Condition>>,
    addresses: Option<Vec<Address>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Condition {
    last_heartbeat_time: Option<Lenient>,
    last_transition_time: Option<Lenient>,
    r#type: String,
    status: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Address {
    r#type: Option<String>,
    address: String,
}

/// Those that the kubelet turns into SANs. It skips an IP that it cannot parse.
/// Source: Kubernetes' `pkg/kubelet/certificate/kubelet.go`.
/// The others come second.
pub(super) fn sans(addresses: Option<Vec<Address>>) -> [Vec<String>; 2] {
    let becomes_a_san = |a: &Address| match a.r#type.as_deref() {
        Some("InternalIP" | "ExternalIP") => crate::name::address(&a.address).is_some(),
        Some("Hostname" | "InternalDNS" | "ExternalDNS") => !a.address.is_empty(),
        _ => false,
    };
    let (sans, others): (Vec<_>, _) = addresses.into_iter().flatten().partition(becomes_a_san);
    [sans, others].map(|some| some.into_iter().map(|a| a.address).collect())
}

impl Node {
    /// Reads a Node object.
    pub fn from_json(json: &[u8]) -> Result<Self, InputError> {
        let NodeObject { kind, metadata, status } = object(json, "a Node")?;
        expect_kind(kind.as_deref(), "Node")?;
        // Many files have a `metadata.name`; an API server always sends a Node's status.
        if kind.is_none() && status.is_none() {
            return Err(InputError::new("it is not a Node: it has no kind and no status"));
        }
        let Status { conditions, addresses } = status.unwrap_or_default();
        let ready = conditions.iter().flatten().find(|condition| condition.r#type == "Ready");
        // Go writes a time that was never set as null, or as the year 1.
        let heartbeat = ready.and_then(|condition| condition.last_heartbeat_time.as_ref()?.time());
        let heartbeat = heartbeat.filter(|&time| time >= UNIX_EPOCH + Duration::from_secs(1));
        let transition = ready.and_then(|condition| condition.last_transition_time.as_ref()?.time());
        let created = metadata.creation_timestamp.and_then(|time| time.time());
        let ready = match ready.and_then(|condition| condition.status.as_deref()) {
            Some("True") => Ready::True,
            Some("Unknown") => Ready::Unknown,
            _ => Ready::False,
        };
        let ([addresses, other_addresses], is_control_plane) =
            (sans(addresses), is_control_plane(metadata.labels));
        Ok(Self {
            name: metadata.name,
            ready,
            heartbeat,
            created,
            transition,
            lease: None,
            addresses,
            other_addresses,
            is_control_plane,
        })
    }

    /// Reads Node objects as JSON or YAML: one, a List, or several documents. One broken Node
    /// fails the whole, as does one page of a longer list, since a Node that is left out would look
    /// free to join. The text may also hold the [`Lease`](crate::Lease) of each Node.
    pub fn from_documents(text: &str) -> Result<Vec<Self>, InputError> {
        let (mut nodes, mut leases) = (Vec::new(), Vec::new());
        documents::each_object(text, documents::Wanted { kind: "Node", all: true }, &mut |json| {
            let json = json.map(str::as_bytes);
            match json.clone().and_then(Self::from_json) {
                Err(_) if json.clone().is_ok_and(is_a_lease) => leases.push(json.and_then(lease::read)),
                node => nodes.push(node),
            }
        })?;
        let mut nodes: Vec<_> = nodes.into_iter().collect::<Result<_, _>>()?;
        let leases: Map<_, _> = leases.into_iter().collect::<Result<_, _>>()?;
        if nodes.is_empty() && !leases.is_empty() {
            return Err(InputError::new("it has Leases but no Node; give the Nodes too"));
        }
        for node in &mut nodes {
            node.lease = leases.get(&node.name).copied();
        }
        Ok(nodes)
    }
}

fn is_a_lease(json: &[u8]) -> bool {
    object::<Typed>(json, "an object").is_ok_and(|object| object.kind == "Lease")
}
