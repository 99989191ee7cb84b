//! What the record says of the banned nodes, and so when each ban can go.

use std::collections::BTreeMap;

use policy_core::gate::{self, Ban};
use policy_core::record::Holding;
use policy_core::{Node, Policy, tools};

use super::Report;
use crate::local_io::errors::describe;
use crate::local_io::output;
use crate::net::cluster::Cluster;

#[derive(Default)]
pub struct Records {
    /// For each ban, and for the node of `--node`.
    pub holdings: BTreeMap<String, Holding>,
    /// Those of their nodes that have a record.
    pub nodes: Vec<String>,
    failure: Option<String>,
}

impl Records {
    pub async fn read(
        cluster: &Cluster,
        policy: Option<&Policy>,
        node: Option<&str>,
        is_openshift: bool,
    ) -> Self {
        let bans: Vec<_> =
            node.map(Ban::of).into_iter().chain(policy.into_iter().flat_map(gate::all_bans)).collect();
        if bans.is_empty() {
            return Self::default();
        }
        let (holdings, nodes) = cluster.holdings(&bans, is_openshift).await;
        let failure = nodes.as_ref().err().map(describe);
        Self { holdings: holdings.into_iter().collect(), nodes: nodes.unwrap_or_default(), failure }
    }
}

pub fn examine(policy: &Policy, records: &Records, nodes: &[Node], report: &mut Report) {
    let known = nodes.iter().map(Node::name).chain(records.nodes.iter().map(String::as_str));
    report.extend(tools::unused_bans(policy, known));
    if let Some(failure) = &records.failure {
        report.note(format!("the record cannot be read: {failure}"));
    }
    for (name, &holding) in records.holdings.iter().filter(|(name, _)| gate::bans(policy, name)) {
        let why = output::holding(holding);
        match holding {
            Holding::Nothing => report.note(format!("the ban of {name} can go, with its entry: {why}")),
            _ => report.note_one_of("ban", format!("keep the ban of {name}: {why}")),
        }
    }
}
