//! The one proof that the gate is in force: each policy refuses a dry run that is made for it.

use std::fmt;

use super::{Parameters, TooManyBans, check_size};
use crate::Policy;

/// A dry run that sets [`Probe::ANNOTATION`] on the approver's Namespace. The API server reports only
/// the first refusal, so each policy has its own.
/// Source: `k8s.io/apiserver/pkg/admission/plugin/policy/validating/dispatcher.go`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probe {
    /// For the policy that refuses approvals.
    Approvals,
    /// For the policy that refuses a banned node's writes.
    Bans,
}

impl Probe {
    /// In the order in which [`prove`] takes their answers.
    pub const ALL: [Self; 2] = [Self::Approvals, Self::Bans];
    /// The annotation's key.
    pub const ANNOTATION: &str = "csr-approver/probe";

    /// The annotation's value.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Approvals => "approvals",
            Self::Bans => "bans",
        }
    }

    /// The name of its policy, and of that policy's binding.
    pub fn policy(self) -> &'static str {
        match self {
            Self::Approvals => "openshift-csr-approver-approvals",
            Self::Bans => "openshift-csr-approver-bans",
        }
    }

    /// If this message is its policy's refusal of it: the parameters' version, and what follows that.
    pub fn answer_in(self, message: &str) -> Option<&str> {
        let (_, refusal) = message.split_once(&format!("ValidatingAdmissionPolicy '{}'", self.policy()))?;
        Some(refusal.split_once("denied request: in force at ")?.1)
    }
}

/// Why the gate is not known to be in force.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unproved {
    /// The API server let this probe through.
    Passed(Probe),
    /// The spec's bans cannot be written.
    TooManyBans(TooManyBans),
    /// The Namespace does not hold what the spec says.
    ParametersDiffer,
    /// A policy answered by other parameters than the Namespace held.
    OtherVersion,
    /// The spec gates joins, and the policy does not.
    JoinsAreOpen,
}

impl fmt::Display for Unproved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Passed(probe) => write!(f, "the policy {} did not refuse our probe", probe.policy()),
            Self::TooManyBans(error) => error.fmt(f),
            Self::ParametersDiffer => f.write_str("its parameters differ from the spec"),
            Self::OtherVersion => f.write_str("the API server has not taken its newest parameters yet"),
            Self::JoinsAreOpen => {
                f.write_str("the approver may not approve joins, so the gate leaves them to others")
            }
        }
    }
}

/// `stored` is what the Namespace held before the probes. An answer is `None` if that probe passed.
pub fn prove(policy: &Policy, stored: &Parameters, answers: &[Option<String>; 2]) -> Result<(), Unproved> {
    let [approvals, bans] = answers;
    let approvals = approvals.as_deref().ok_or(Unproved::Passed(Probe::Approvals))?;
    let bans = bans.as_deref().ok_or(Unproved::Passed(Probe::Bans))?;
    stored.check(policy)?;
    let (version, joins) = approvals.split_once(", joins are ").unwrap_or((approvals, ""));
    if stored.spec_version.as_deref().unwrap_or("no version") != version || bans != version {
        return Err(Unproved::OtherVersion);
    }
    if stored.gates_joins && joins != "gated" {
        return Err(Unproved::JoinsAreOpen);
    }
    Ok(())
}

impl Parameters {
    /// Whether they say what this spec says.
    pub fn check(&self, policy: &Policy) -> Result<(), Unproved> {
        check_size(policy).map_err(Unproved::TooManyBans)?;
        if self.enforce_the_same_as(&Self::of(policy)) { Ok(()) } else { Err(Unproved::ParametersDiffer) }
    }
}
