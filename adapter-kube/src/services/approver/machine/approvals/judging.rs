//! Verdicts by what is cached. They queue a CSR for a write, or report why it waits.

use policy_core::watch::{Event, JOIN_SIGNER};
use policy_core::{Code, Decision, Facts, Kind, Lease, Node, Verdict};

use super::nodes::Nodes;
use super::{Approvals, Outcome};
use crate::net::cluster::{Change, Csr};
use crate::services::approver::machine::{Action, Failure, Now, Uid};

/// What a verdict calls for.
#[derive(PartialEq)]
pub(super) enum Next {
    Write,
    /// There is no cache, so only a read of the Node can tell.
    ReadNode,
    Nothing,
}

impl Approvals {
    pub fn caches_nodes(&self) -> bool {
        self.nodes.is_some()
    }

    /// The cache is filled by `Input::Nodes` and `Input::LeaseRead`.
    pub fn set_caches_nodes(&mut self, caches: bool) {
        self.nodes = caches.then(Nodes::default);
    }

    pub(super) fn nodes_changed(&mut self, change: Change<Node, Failure>) {
        if let Some(nodes) = &mut self.nodes {
            nodes.update(change, &mut self.pending);
        }
    }

    pub(super) fn note_lease(&mut self, node: &str, read: &Result<Lease, Failure>, now: Now) -> Lease {
        let lease = *read.as_ref().unwrap_or(&Lease::Unreadable);
        if let Some(nodes) = &mut self.nodes {
            nodes.set_lease(node, lease);
        }
        self.outcomes.push_back(Outcome::LeaseRead(node.into(), read.as_ref().err().cloned()));
        self.tell_ledger(JOIN_SIGNER, Event::Lease(node, lease), now);
        lease
    }

    pub fn forget_lease(&mut self, node: &str) {
        if let Some(nodes) = &mut self.nodes {
            nodes.set_lease(node, Lease::Absent);
            self.pending.reconsider_node(node);
        }
    }

    /// A pending CSR's verdict, unless a list that is on its way may still change it.
    pub fn settled_verdict(&mut self, uid: &str, now: Now) -> Option<Verdict> {
        let verdict = self.cached_verdict(&self.pending.csr(uid)?, now);
        (!self.awaits_a_list(&verdict)).then_some(verdict)
    }

    pub(super) fn cached_verdict(&mut self, csr: &Csr, now: Now) -> Verdict {
        match &mut self.nodes {
            Some(nodes) => self.ledger.preview(&csr.request, nodes.facts(now)),
            None => self.ledger.preview(&csr.request, &Facts::default().with_time(now.clock)),
        }
    }

    pub(super) fn judge(&mut self, csr: &Csr, now: Now) {
        let verdict = self.cached_verdict(csr, now);
        match (self.take_cached_verdict(csr, &verdict), self.pending.origin(&csr.uid)) {
            (Next::Write | Next::ReadNode, Some(origin)) => self.writes.add(&csr.uid, origin),
            _ => self.writes.cancel(&csr.uid),
        }
    }

    /// Whether the verdict lacks a list that is on its way. The end of that list brings another verdict.
    fn awaits_a_list(&self, verdict: &Verdict) -> bool {
        let awaits_joins = verdict.kind() == Some(Kind::Bootstrap) && !self.ledger.is_synced();
        let awaits_nodes = self.nodes.as_ref().is_some_and(Nodes::are_awaited);
        verdict.has(Code::FactsUnknown) && (awaits_joins || awaits_nodes)
    }

    /// Whether the verdict lacks a Node or a Lease that no cache will bring.
    pub(super) fn needs_a_read(&self, csr: &Csr, verdict: &Verdict) -> bool {
        !self.caches_nodes()
            && (verdict.has(Code::FactsUnknown) || self.ledger.needs_lease(&csr.request, verdict))
    }

    pub(super) fn take_cached_verdict(&mut self, csr: &Csr, verdict: &Verdict) -> Next {
        if self.needs_a_read(csr, verdict) && !self.awaits_a_list(verdict) {
            self.pending.judged(&csr.uid, verdict);
            return Next::ReadNode;
        }
        self.take_verdict(csr, verdict)
    }

    /// Reports the verdict if it is news, and says what it calls for.
    pub(super) fn take_verdict(&mut self, csr: &Csr, verdict: &Verdict) -> Next {
        self.pending.judged(&csr.uid, verdict);
        if self.awaits_a_list(verdict) {
            return Next::Nothing;
        }
        // A rejected request for a Node that is absent is judged again if that Node appears.
        if let (Some(nodes), Some(node)) = (&self.nodes, verdict.node())
            && self.ledger.needs_lease(&csr.request, verdict)
            && (verdict.has(Code::FactsUnknown) || !nodes.is_absent(node))
        {
            self.outcomes.push_back(Outcome::UsesLease(node.into()));
        }
        let decides = self.write_mode.decides(&self.spec.policy, &csr.request, verdict);
        let writes = decides && !self.write_mode.dry_run;
        // An approval is reported once it is written.
        if writes && verdict.decision() == Decision::Approve {
            return Next::Write;
        }
        self.report(&csr.uid, verdict, decides);
        if writes {
            return Next::Write;
        }
        self.outcomes.push_back(Outcome::Waiting(csr.uid.clone(), verdict.decision()));
        Next::Nothing
    }

    pub(super) fn report(&mut self, uid: &Uid, verdict: &Verdict, decides: bool) {
        if self.pending.note_report(uid, verdict) {
            self.actions.push_back(Action::Report { verdict: verdict.clone(), decides });
            self.outcomes.push_back(Outcome::Reported(uid.clone()));
        }
    }
}
