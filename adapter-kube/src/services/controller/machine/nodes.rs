//! The cache of Nodes, which tells when a deferred CSR is worth another look.

use policy_core::{Facts, Node};

use super::pending::digest;
use super::{Action, Failure, Machine, Now};
use crate::net::cluster::Change;

#[derive(Default)]
pub(super) struct Nodes {
    watched: bool,
    /// A list has ended or failed.
    tried: bool,
    facts: Facts,
    /// A list under way. It becomes a fact only when it is whole, or a Node would look absent.
    listing: Option<Vec<Node>>,
}

impl Nodes {
    pub fn facts(&mut self, now: Now) -> &Facts {
        self.facts.set_time(now.clock);
        &self.facts
    }

    pub fn are_awaited(&self) -> bool {
        !self.tried
    }
}

impl Machine {
    pub(super) fn watch_nodes_if_needed(&mut self) {
        let watched = self.spec.policy.needs_nodes();
        if watched != self.nodes.watched {
            self.nodes = Nodes { watched, ..Nodes::default() };
            self.health.expect_nodes(watched);
            self.out.push_back(Action::WatchNodes(watched));
        }
    }

    pub(super) fn nodes_changed(&mut self, change: Change<Node, Failure>) {
        let nodes = &mut self.nodes;
        match (change, &mut nodes.listing) {
            (Change::ListBegan, listing) => *listing = Some(Vec::new()),
            (Change::Seen(node), Some(listing)) => listing.push(node),
            (Change::Seen(node), None) => self.node_changed(&node, true),
            (Change::Gone(node), _) => self.node_changed(&node, false),
            (Change::ListEnded, listing) => {
                let Some(all) = listing.take() else { return };
                (nodes.facts, nodes.tried) = (Facts::default().with_nodes(all), true);
                self.reconsider(|_| true);
            }
            (Change::Broke(_), _) if !nodes.tried => {
                nodes.tried = true;
                self.reconsider(|_| true);
            }
            (Change::Watching | Change::Broke(_), _) => {}
        }
    }

    fn node_changed(&mut self, node: &Node, exists: bool) {
        let facts = &mut self.nodes.facts;
        let is_news = facts.set_node(node.name(), exists.then_some(node));
        if is_news {
            let node = digest(Some(node.name()));
            self.reconsider(|tracked| tracked.node == node);
        }
    }
}
