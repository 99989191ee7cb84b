//! The Machine object of Cluster API. OpenShift's has the same fields.

use serde::Deserialize;

use super::node::{Address, sans};
use super::{InputError, documents, expect_kind, object};

pub(crate) struct Machine {
    pub name: String,
    pub cluster: Option<String>,
    /// Its Node's name, once it has one.
    pub node: Option<String>,
    pub addresses: Vec<String>,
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
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct MachineSpec {
    cluster_name: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    node_ref: Option<Named>,
    addresses: Option<Vec<Address>>,
}

impl Machine {
    /// Whether the text has Machine as a `kind`. This spares a long list of Nodes from being parsed twice.
    pub fn is_in(text: &str) -> bool {
        memchr::memmem::find_iter(text.as_bytes(), "Machine").filter_map(|at| text.split_at_checked(at)).any(
            |(before, from)| {
                let word = from.split(|c: char| !c.is_ascii_alphabetic()).next();
                matches!(word, Some("Machine" | "MachineList"))
                    && before.trim_end_matches([' ', ':', '"', '\'']).ends_with("kind")
            },
        )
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
        expect_kind(kind.as_deref(), "Machine")?;
        let Status { node_ref, addresses } = status.unwrap_or_default();
        let (cluster, node) = (spec.and_then(|spec| spec.cluster_name), node_ref.map(|node| node.name));
        Ok(Self { name: metadata.name, cluster, node, addresses: sans(addresses) })
    }
}
