//! What only the controller keeps: the Nodes and their Leases, its health, the Events, and other people's approvals.

use std::sync::Arc;

use policy_core::admission::Admission;
use policy_core::tools::{ApprovalAudit, Audited};
use policy_core::watch::SIGNERS;
use policy_core::{Facts, Node, Policy, Request, escape};

use super::events::Events;
use super::health::{Health, NODES};
use super::leases::Leases;
use super::nodes::Nodes;
use super::pending::Pending;
use super::writes::Writes;
use super::{Action, Failure, Now};
use crate::net::cluster::Change;
use crate::net::cluster::permissions::Permission;
use crate::shared::output::reasons;
use crate::shared::record::AuditEntry;
use crate::shared::spec::Spec;

#[derive(Default)]
pub struct Controller {
    /// It has a cache only while the spec needs the Nodes.
    pub nodes: Option<Nodes>,
    pub health: Health,
    pub events: Events,
    pub leases: Leases,
    audit: ApprovalAudit,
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

    /// Examines an approval that was not ours. Only if we were leaving the CSR pending are today's
    /// facts those by which it was approved.
    pub fn audit(
        &mut self,
        spec: &Arc<Spec>,
        request: &Request,
        was_left_pending: bool,
        now: Now,
    ) -> Option<Action> {
        let facts = match &mut self.nodes {
            Some(nodes) if was_left_pending => nodes.facts(now),
            _ => &Facts::default(),
        };
        match self.audit.examine(&spec.policy, request, facts, now.clock)? {
            Audited::ByAnother(admission) => record_anothers(spec, request, &admission),
            Audited::RefusedClaim(admission) => Some(Action::Warn(format!(
                "CSR {} claims csr-approver's approval, and will be reported unless an edit of the spec allows it: {}",
                escape(request.name()),
                reasons(admission.verdict()?)
            ))),
        }
    }

    /// Returns the reports of approvals whose claim to be ours has not come true.
    pub fn tick(&mut self, spec: &Arc<Spec>, pending: &Pending, now: Now) -> Vec<Action> {
        self.health.tick(now);
        self.events.tick(pending, now);
        let refused = std::iter::from_fn(|| self.audit.next_refused(&spec.policy, now.clock));
        refused.filter_map(|(request, admission)| record_anothers(spec, &request, &admission)).collect()
    }
}

fn record_anothers(spec: &Arc<Spec>, request: &Request, admission: &Admission) -> Option<Action> {
    let entry = AuditEntry::new(request, admission.verdict()?.clone(), spec);
    Some(Action::RecordAnothers { entry, refused: !admission.allowed() })
}
