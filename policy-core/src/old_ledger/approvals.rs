//! Whose approval to believe. Anybody who may approve can write csr-approver's reason into the
//! condition, so that reason only delays a report.

use std::borrow::Borrow;
use std::time::{Duration, SystemTime};

use super::{Ledger, Notice};
use crate::admission::{Admission, Guard};
use crate::{Code, Decision, Facts, Policy, Request};

/// Another replica may have had an edit of the spec first. A kubelet can take over a minute to
/// update a mounted ConfigMap.
const TIME_FOR_AN_EDIT: Duration = Duration::from_secs(150);

/// An approval that claims to be csr-approver's, and that the spec refused when it was first seen.
#[derive(Debug)]
pub(super) struct Doubted {
    request: Request,
    /// As they were then. By now a node that joined rightly is Ready.
    facts: Facts,
    seen: SystemTime,
}

impl<P: Borrow<Policy>> Ledger<P> {
    /// Examines an approval that you did not write. Call it once for each, with the facts by which it
    /// was approved, or with unknown Nodes if you did not see it happen.
    ///
    /// [`Ledger::poll`] then gives a [`Notice::ApprovedByAnother`]. If the approval claims to be
    /// csr-approver's, that notice comes only if the admission rule refuses it both now and two and a
    /// half minutes later. In that case this returns the present refusal.
    pub fn audit(&mut self, request: &Request, facts: &Facts, now: SystemTime) -> Option<Admission> {
        let admission = Guard::default().audit(self.policy.borrow(), request, facts)?;
        let verdict = admission.verdict()?;
        if !request.claims_our_approval {
            if verdict.decision() != Decision::Ignore || verdict.has(Code::NotEnabled) {
                self.notices
                    .push_back(Notice::ApprovedByAnother { request: Box::new(request.clone()), admission });
            }
            return None;
        }
        if admission.allowed() {
            return None;
        }
        let facts = facts.about(verdict.node().unwrap_or_default());
        self.doubted.push_back(Doubted { request: request.clone(), facts, seen: now });
        Some(admission)
    }

    /// A clock that is set back ends the wait, so that it cannot put a report off.
    pub(super) fn settle_doubts(&mut self, now: SystemTime) {
        let is_due =
            |doubted: &mut Doubted| !now.duration_since(doubted.seen).is_ok_and(|age| age < TIME_FOR_AN_EDIT);
        while let Some(Doubted { request, facts, .. }) = self.doubted.pop_front_if(is_due) {
            let admission = Guard::default().audit(self.policy.borrow(), &request, &facts);
            if let Some(admission) = admission.filter(|admission| !admission.allowed()) {
                self.notices.push_back(Notice::ApprovedByAnother { request: Box::new(request), admission });
            }
        }
    }
}
