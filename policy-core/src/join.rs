//! Supersession for a caller that keeps its own list of requests. `ledger/` does the whole job.

use std::time::{Duration, SystemTime};

use crate::identity::{KUBELET, KUBELET_CLIENT_SIGNER};
use crate::policy::Approver;
use crate::request::Outcome;
use crate::{Decision, Facts, Policy, Request};

/// A kubelet files again only after a quarter of an hour.
const HASTY: Duration = Duration::from_secs(10 * 60);

/// A bootstrap request that the spec does not reject, pending or approved. Given to
/// [`Facts::set_joins`], it supersedes the earlier requests for its node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Join {
    pub(crate) name: String,
    pub(crate) node: String,
    pub(crate) created: SystemTime,
    approved: Option<SystemTime>,
    key: Vec<u8>,
}

impl Policy {
    /// This request as a fact about the others, if it is one under this policy.
    pub fn join(&self, request: &Request) -> Option<Join> {
        let approver = match request.outcome {
            _ if request.signer != KUBELET_CLIENT_SIGNER || KUBELET.node(&request.username).is_some() => {
                return None;
            }
            _ if request.failed || request.is_marked_superseded() => return None,
            None => Approver::Policy,
            Some(Outcome::Approved) => Approver::Other,
            Some(_) => return None,
        };
        let created = request.created?;
        // Whatever else could defer it would defer the node's other requests too.
        let verdict = self.judge(&request.clone().with_details(), None, &Facts::default(), approver);
        (verdict.decision() == Decision::Defer).then_some(Join {
            name: request.name.clone(),
            node: verdict.node()?.into(),
            created,
            approved: request.outcome.map(|_| request.approved.unwrap_or(created)),
            key: verdict.asked()?.public_key().into(),
        })
    }
}

impl Join {
    /// For how long an approval can be contested by another.
    pub const CONTESTABLE: Duration = Duration::from_secs(60 * 60);

    /// The CSR's name. The requester chose it: escape it before you print it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The node that it is for.
    pub fn node(&self) -> &str {
        &self.node
    }

    /// When it was filed.
    pub fn created(&self) -> SystemTime {
        self.created
    }

    /// When it was approved, if it was.
    pub fn approved(&self) -> Option<SystemTime> {
        self.approved
    }

    /// Notes an approval that its request does not show yet.
    #[must_use]
    pub fn with_approval(mut self, time: SystemTime) -> Self {
        self.approved = self.approved.or(Some(time));
        self
    }

    /// Whether two machines seem to be after this node's name. Ask once this is approved, when
    /// `other` must be another key approved within an hour; or once this is superseded, when
    /// `other` must have been filed under ten minutes after it.
    #[deprecated(note = "this takes a kubelet's restart for a second machine; use `Ledger`")]
    pub fn is_contested_by(&self, other: &Self) -> bool {
        let apart = |a: SystemTime, b: SystemTime| a.max(b).duration_since(a.min(b)).unwrap_or_default();
        self.node == other.node
            && match self.approved {
                Some(ours) => {
                    self.key != other.key
                        && other.approved.is_some_and(|theirs| apart(ours, theirs) <= Self::CONTESTABLE)
                }
                None => self.created < other.created && apart(self.created, other.created) < HASTY,
            }
    }
}
