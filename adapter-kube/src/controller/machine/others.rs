//! Approvals by somebody else, each recorded once however often it is listed.

use std::collections::HashMap;

use policy_core::{Code, Decision, Facts, Guard};

use super::pending::State;
use super::{Action, Failure, Machine, Now, Uid};
use crate::cluster::{Change, Csr};
use crate::output::{printable, reasons};
use crate::record::Ruling;

/// Of each decided CSR that exists: its signer, and whether the list under way has had it.
pub(super) type Approvals = HashMap<Uid, (&'static str, bool)>;

impl Machine {
    /// It comes before the CSR is forgotten as pending.
    pub(super) fn note_approvals(&mut self, signer: &'static str, change: &Change<Csr, Failure>, now: Now) {
        match change {
            Change::ListBegan => {
                self.approvals.values_mut().for_each(|(of, listed)| *listed &= *of != signer)
            }
            Change::ListEnded => self.approvals.retain(|_, (of, listed)| *listed || *of != signer),
            Change::Gone(csr) => drop(self.approvals.remove(&csr.uid)),
            Change::Seen(csr) if !csr.request.is_pending() => {
                let before = self.approvals.insert(csr.uid.clone(), (signer, true));
                if before.is_none() {
                    self.record_if_anothers(csr, now);
                }
            }
            _ => {}
        }
    }

    fn record_if_anothers(&mut self, csr: &Csr, now: Now) {
        let (tracked, is_marked) = (self.csrs.get(&csr.uid), csr.bears_our_approval());
        // Our mark is believed, unless we watched it appear on a CSR that we were refusing.
        if is_marked && tracked.is_none_or(|tracked| tracked.state != State::Waiting) {
            return;
        }
        // Only if we saw it pending are today's facts those by which it was approved.
        let unknown = Facts::default();
        let facts = if tracked.is_some() { &*self.nodes.facts(now) } else { &unknown };
        let Some(admission) = Guard::default().audit(&self.spec.policy, &csr.request, facts) else { return };
        let (Some(verdict), refused) = (admission.verdict(), !admission.allowed()) else { return };
        if is_marked && !refused {
            return;
        }
        if is_marked && !csr.names_spec(&self.spec.sha256) {
            // Most likely a replica has had an edit before us.
            let (name, why) = (printable(verdict.name()), reasons(verdict));
            let line =
                format!("CSR {name} bears csr-approver's approval under another spec; by this one: {why}");
            return self.out.push_back(Action::Warn(line));
        }
        if verdict.decision() != Decision::Ignore || verdict.has(Code::NotEnabled) {
            let ruling = Ruling { csr: csr.clone(), verdict: verdict.clone(), spec: self.spec.clone() };
            self.out.push_back(Action::RecordAnothers { ruling, refused });
        }
    }
}
