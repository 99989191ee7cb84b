//! The cache of Nodes. It is enough to leave a CSR pending, but never to approve one.

use policy_core::{Facts, Lease, Node};

use super::pending::Pending;
use crate::net::cluster::Change;
use crate::services::approver::machine::{Failure, Now};

#[derive(Default)]
pub struct Nodes {
    /// A list has ended or failed.
    was_tried: bool,
    facts: Facts,
    /// A list under way. It becomes a fact only when it is whole, or a Node would look absent.
    listing: Option<Vec<Node>>,
}

impl Nodes {
    pub fn facts(&mut self, now: Now) -> &Facts {
        self.facts.set_time(now.clock);
        &self.facts
    }

    pub fn set_lease(&mut self, node: &str, lease: Lease) {
        self.facts.set_lease(node, lease);
    }

    pub fn is_absent(&self, name: &str) -> bool {
        self.facts.is_absent(name)
    }

    pub fn are_awaited(&self) -> bool {
        !self.was_tried
    }

    /// Has the CSRs reconsidered whose verdicts this can change.
    pub fn update(&mut self, change: Change<Node, Failure>, pending: &mut Pending) {
        match (change, &mut self.listing) {
            (Change::ListBegan, listing) => *listing = Some(Vec::new()),
            (Change::Seen(node), Some(listing)) => listing.push(node),
            (Change::Seen(node), None) => self.set(node.name(), Some(&node), pending),
            (Change::Gone(node), _) => self.set(node.name(), None, pending),
            (Change::ListEnded, listing) => {
                let Some(all) = listing.take() else { return };
                self.facts = std::mem::take(&mut self.facts).with_nodes(all);
                self.was_tried = true;
                pending.reconsider_all();
            }
            (Change::Broke(_), _) if !self.was_tried => {
                self.was_tried = true;
                pending.reconsider_all();
            }
            (Change::Watching | Change::Broke(_), _) => {}
        }
    }

    fn set(&mut self, name: &str, found: Option<&Node>, pending: &mut Pending) {
        // A Lease is deleted with its Node.
        if found.is_none() {
            self.facts.set_lease(name, Lease::Absent);
        }
        if self.facts.set_node(name, found) {
            pending.reconsider_node(name);
        }
    }
}
