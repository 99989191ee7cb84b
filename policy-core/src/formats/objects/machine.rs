//! The Machine and Cluster objects of Cluster API. OpenShift's Machine has the same fields.

use serde::Deserialize;

use super::node::{Address, is_control_plane, sans};
use super::{InputError, Lenient, documents, expect_kind, object};

pub(crate) struct Machine {
    pub name: String,
    pub cluster: Option<String>,
    /// Its Node's name, once it has one.
    pub node: Option<String>,
    pub addresses: Vec<String>,
    /// Those that a kubelet would not ask for as they are written.
    pub other_addresses: Vec<String>,
    pub is_control_plane: bool,
}

pub(crate) enum ClusterApi {
    Machine(Machine),
    /// `endpoint` is the host at which its API server is reached.
    Cluster {
        name: String,
        endpoint: Option<String>,
    },
}

#[derive(Deserialize)]
struct MachineObject {
    kind: Option<String>,
    metadata: Named,
    spec: Option<MachineSpec>,
    status: Option<Status>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
    labels: Option<Lenient>,
}

#[derive(Deserialize)]
struct Endpoint {
    host: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct MachineSpec {
    cluster_name: Option<String>,
    control_plane_endpoint: Option<Endpoint>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    node_ref: Option<Named>,
    addresses: Option<Vec<Address>>,
}

impl ClusterApi {
    /// Whether the text has Machine or Cluster as a `kind`. This spares a long list of Nodes from being parsed twice.
    pub fn is_in(text: &str) -> bool {
        ["Machine", "Cluster"].iter().any(|kind| {
            let mut places =
                memchr::memmem::find_iter(text.as_bytes(), kind).filter_map(|at| text.split_at_checked(at));
            places.any(|(before, from)| {
                let word = from.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
                let before = before.trim_end_matches([' ', ':', '"', '\'']);
                word.trim_end_matches("List") == *kind && before.ends_with("kind")
            })
        })
    }

    pub fn from_documents(text: &str) -> Result<Vec<Self>, InputError> {
        let mut machines = Vec::new();
        documents::each_object(text, documents::Wanted { kind: "Machine", all: true }, &mut |json| {
            machines.push(json.and_then(Self::from_json));
        })?;
        machines.into_iter().collect()
    }

    fn from_json(json: &str) -> Result<Self, InputError> {
        let MachineObject { kind, metadata, spec, status } = object(json.as_bytes(), "a Machine")?;
        if kind.as_deref() == Some("Node") {
            return Err(InputError::new("it has both Machines and Nodes; give them as two files"));
        }
        if kind.as_deref() == Some("Cluster") {
            let endpoint =
                spec.and_then(|spec| spec.control_plane_endpoint?.host).filter(|host| !host.is_empty());
            return Ok(Self::Cluster { name: metadata.name, endpoint });
        }
        expect_kind(kind.as_deref(), "Machine")?;
        let Status { node_ref, addresses } = status.unwrap_or_default();
        let (cluster, node) = (spec.and_then(|spec| spec.cluster_name), node_ref.map(|node| node.name));
        let ([addresses, other_addresses], is_control_plane) =
            (sans(addresses), is_control_plane(metadata.labels));
        Ok(Self::Machine(Machine {
            name: metadata.name,
            cluster,
            node,
            addresses,
            other_addresses,
            is_control_plane,
        }))
    }
}
