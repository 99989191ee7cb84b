//! The cluster's Nodes as facts, kept current by a watch.

use anyhow::Result;
use futures::StreamExt;
use futures::stream::BoxStream;
use k8s_openapi::api::core::v1;
use kube::ResourceExt;
use kube::runtime::watcher::Event;
use policy_core::{Facts, Node, Ready};

use super::{Cluster, Object, watch};

pub struct NodeWatch {
    events: BoxStream<'static, Result<Event<Object<v1::Node>>>>,
    /// A list under way. It becomes a fact only when it is whole, or a Node would look absent.
    listing: Vec<Node>,
}

pub enum NodeChange {
    All(Vec<Node>),
    /// A Node's status, or `None` if it is gone.
    One(String, Option<Ready>),
}

impl NodeWatch {
    pub fn new(cluster: &Cluster) -> Self {
        Self { events: watch(cluster, None), listing: Vec::new() }
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Result<NodeChange> {
        // A Node that cannot be read still exists.
        let ready =
            |node: &Object<v1::Node>| Node::from_json(node.json()).map_or(Ready::False, |node| node.ready());
        while let Some(event) = self.events.next().await {
            match event? {
                Event::Init => self.listing.clear(),
                Event::InitApply(node) => self.listing.push(Node::new(node.name_any(), ready(&node))),
                Event::InitDone => return Ok(NodeChange::All(std::mem::take(&mut self.listing))),
                Event::Apply(node) => return Ok(NodeChange::One(node.name_any(), Some(ready(&node)))),
                Event::Delete(node) => return Ok(NodeChange::One(node.name_any(), None)),
            }
        }
        std::future::pending().await
    }
}

impl NodeChange {
    pub fn apply_to(self, facts: &mut Facts) {
        match self {
            Self::All(nodes) => *facts = Facts::default().with_nodes(nodes),
            Self::One(name, ready) => drop(facts.update_node(&name, ready)),
        }
    }
}
