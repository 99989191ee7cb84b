//! What only the controller keeps: the Nodes and their Leases, its health, the Events, and other people's approvals.

use std::collections::VecDeque;

use policy_core::watch::{Contest, SIGNERS};
use policy_core::{Code, Lease, Node, Policy, Verdict};

use super::audits::Audits;
use super::events::Events;
use super::health::{Health, NODES};
use super::leases::{Due, Leases};
use super::nodes::Nodes;
use super::pending::Pending;
use super::writes::Writes;
use super::{Action, Failure, Now};
use crate::net::cluster::Change;
use crate::net::cluster::permissions::Permission;

#[derive(Default)]
pub struct Controller {
    /// It has a cache only while the spec needs the Nodes.
    pub nodes: Option<Nodes>,
    pub health: Health,
    pub events: Events,
    /// The contested joins that have no Event yet.
    pub contests: VecDeque<Box<Contest>>,
    pub leases: Leases,
    pub audits: Audits,
}

impl Controller {
    pub fn set_policy(&mut self, policy: &Policy) -> Option<Action> {
        self.health.check_soon();
        let needs_nodes = policy.needs_nodes();
        if needs_nodes == self.nodes.is_some() {
            return None;
        }
        self.nodes = needs_nodes.then(Nodes::default);
        self.health.expect_nodes(needs_nodes);
        Some(if needs_nodes { Action::WatchNodes } else { Action::StopWatchingNodes })
    }

    pub fn nodes_changed(&mut self, change: Change<Node, Failure>, pending: &mut Pending, now: Now) {
        self.health.note_feed(NODES, &change, now);
        if let Some(nodes) = &mut self.nodes {
            nodes.update(change, pending);
        }
    }

    pub fn permissions_checked(
        &mut self,
        missing: Result<Vec<Permission>, Failure>,
        writes: &mut Writes,
        now: Now,
    ) {
        self.health.checked(missing, now);
        for signer in SIGNERS {
            writes.set_lacks_permission(signer, self.health.cannot_write(signer));
        }
    }

    /// For a request whose node may be running. One that is rejected is judged again if its Node appears.
    pub fn watch_lease(&mut self, verdict: &Verdict, now: Now) {
        let (Some(nodes), Some(node)) = (&self.nodes, verdict.node()) else { return };
        if verdict.has(Code::FactsUnknown) || !nodes.is_absent(node) {
            self.leases.read_soon(node, now);
        }
    }

    pub fn lease_read(&mut self, node: &str, read: &Result<Lease, Failure>, now: Now) {
        self.leases.note_read(node, read.as_ref().err(), now);
        if let Some(nodes) = &mut self.nodes {
            nodes.set_lease(node, *read.as_ref().unwrap_or(&Lease::Unreadable));
        }
    }

    /// Returns the reads to make.
    pub fn tend_leases(&mut self, pending: &mut Pending, now: Now) -> Vec<Action> {
        let mut reads = Vec::new();
        while let Some(due) = self.leases.next(now) {
            match (due, &mut self.nodes) {
                (Due::Read(node), _) => reads.push(Action::ReadLease(node.to_string())),
                (Due::Forget(node), Some(nodes)) => {
                    nodes.set_lease(&node, Lease::Absent);
                    pending.reconsider_node(&node);
                }
                (Due::Forget(_), None) => {}
            }
        }
        reads
    }

    pub fn tick(&mut self, pending: &Pending, now: Now) {
        self.health.tick(now);
        self.events.tick(pending, now);
    }
}
