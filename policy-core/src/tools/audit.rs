//! Whose approval to believe. Anybody who may approve can write csr-approver's reason into the
//! condition, so that reason only delays a report.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime};

use crate::admission::{Admission, Guard};
use crate::{Code, Decision, Facts, Policy, Request};

/// Another replica may have had an edit of the spec first. A kubelet can take over a minute to
/// update a mounted ConfigMap.
const TIME_FOR_AN_EDIT: Duration = Duration::from_secs(150);

/// Examines the approvals that a controller did not write itself.
#[derive(Debug, Default)]
pub struct ApprovalAudit {
    claims: VecDeque<Claim>,
}

/// An approval that claims to be csr-approver's, and that the spec refused when it was first seen.
#[derive(Debug)]
struct Claim {
    request: Request,
    /// As they were then. By now a node that joined rightly is Ready.
    facts: Facts,
    seen: SystemTime,
}

/// What to report of an approval. Each has what the admission rule would have answered.
#[derive(Debug)]
pub enum Audited {
    /// Somebody else approved it.
    ByAnother(Admission),
    /// It claims to be csr-approver's, and is refused. [`ApprovalAudit::next_refused`] returns it
    /// in two and a half minutes, unless an edit of the spec has allowed it by then.
    RefusedClaim(Admission),
}

impl ApprovalAudit {
    /// Give the facts by which it was approved, or unknown Nodes if you did not see that happen.
    pub fn examine(
        &mut self,
        policy: &Policy,
        request: &Request,
        facts: &Facts,
        now: SystemTime,
    ) -> Option<Audited> {
        let admission = Guard::default().audit(policy, request, facts)?;
        let verdict = admission.verdict()?;
        if !request.claims_our_approval {
            let is_for_a_node = verdict.decision() != Decision::Ignore || verdict.has(Code::NotEnabled);
            return is_for_a_node.then_some(Audited::ByAnother(admission));
        }
        if admission.allowed() {
            return None;
        }
        let facts = facts.about(verdict.node().unwrap_or_default());
        self.claims.push_back(Claim { request: request.clone(), facts, seen: now });
        Some(Audited::RefusedClaim(admission))
    }

    /// The next claim whose wait is over, and that is still refused. A clock that is set back ends
    /// the wait, so that it cannot put a report off.
    pub fn next_refused(&mut self, policy: &Policy, now: SystemTime) -> Option<(Request, Admission)> {
        let is_due =
            |claim: &mut Claim| !now.duration_since(claim.seen).is_ok_and(|age| age < TIME_FOR_AN_EDIT);
        while let Some(Claim { request, facts, .. }) = self.claims.pop_front_if(is_due) {
            match Guard::default().audit(policy, &request, &facts) {
                Some(admission) if !admission.allowed() => return Some((request, admission)),
                _ => {}
            }
        }
        None
    }
}
