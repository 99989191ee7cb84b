//! Feeds the core's ledger of joins, and acts on its notices.

use policy_core::{Decision, Kind, Notice, Verdict};

use super::pending::digest;
use super::{Action, Failure, Machine};
use crate::net::cluster::{Change, Csr, Mark};
use crate::shared::record::AuditEntry;

const SIGNER: &str = "kubernetes.io/kube-apiserver-client-kubelet";

impl Machine {
    pub(super) fn note_joins(&mut self, signer: &str, change: &Change<Csr, Failure>) {
        match change {
            _ if signer != SIGNER => {}
            Change::ListBegan | Change::Broke(_) => self.knows_all_joins = false,
            Change::ListEnded => {
                self.knows_all_joins = true;
                self.ledger.retain(|uid| {
                    self.csrs.get(uid).is_some_and(|tracked| tracked.present)
                        || self.decided.get(uid).is_some_and(|decided| decided.present)
                });
                self.reconsider(|tracked| tracked.signer == SIGNER);
            }
            Change::Seen(csr) => drop(self.ledger.note(&csr.request)),
            Change::Gone(csr) => {
                self.ledger.note(&csr.request);
                self.ledger.forget(&csr.uid);
            }
            Change::Watching => {}
        }
    }

    /// Until the list is whole and unbroken, a later request may have been missed.
    pub(super) fn must_wait_for_the_list(&self, verdict: &Verdict) -> bool {
        !self.knows_all_joins
            && verdict.kind() == Some(Kind::Bootstrap)
            && verdict.decision() == Decision::Approve
    }

    pub(super) fn act_on_notices(&mut self) {
        while let Some(notice) = self.ledger.poll() {
            match notice {
                // While a list is under way, its end does this.
                Notice::Reconsider { node, .. } if self.knows_all_joins => {
                    let node = digest(Some(&node));
                    self.reconsider(|tracked| tracked.node == node && tracked.signer == SIGNER);
                }
                Notice::Mark { uid, name, by, .. } if !self.write_mode.dry_run => {
                    self.marking.queue(Mark { uid, name, by })
                }
                Notice::Contested(contest) => self.out.push_back(Action::Contested(contest)),
                Notice::ApprovedByAnother { request, admission, .. } => {
                    let entry = admission
                        .verdict()
                        .map(|verdict| AuditEntry::new(&request, verdict.clone(), &self.spec));
                    self.out.extend(
                        entry.map(|entry| Action::RecordAnothers { entry, refused: !admission.allowed() }),
                    );
                }
                _ => {}
            }
        }
    }
}
