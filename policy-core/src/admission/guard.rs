//! May this approval, which somebody else is making, stand?

use crate::admission::Review;
use crate::decide::facts::NodeFact;
use crate::decide::policy::Approver;
use crate::text::Shown;
use crate::{Code, Decision, Facts, Policy, Ready, Verdict};

/// The controllers that rotate certificates on Kubernetes and OpenShift.
const CLUSTER_CONTROLLERS: [&str; 7] = [
    "system:kube-controller-manager",
    "system:serviceaccount:kube-system:certificate-controller",
    "system:serviceaccount:openshift-cluster-machine-approver:machine-approver-sa",
    "system:serviceaccount:openshift-infra:cluster-csr-approver-controller",
    "system:serviceaccount:ovn-kubernetes:ovnkube-identity",
    "system:serviceaccount:openshift-network-node-identity:network-node-identity",
    "system:serviceaccount:openshift-windows-machine-config-operator:windows-machine-config-operator",
];

/// A request may have a thousand reasons, and an API server passes on only 4 KiB of warnings.
/// Source: `k8s.io/apiserver/pkg/endpoints/filters/warning.go`.
const MAX_MESSAGES: usize = 20;

/// The admission rule and its settings. By default it refuses, and exempts the cluster's own
/// controllers, so that it cannot stop certificate rotation.
#[derive(Clone, Debug)]
pub struct Guard {
    warn_only: bool,
    fail_closed: bool,
    exempt: Vec<String>,
}

impl Default for Guard {
    fn default() -> Self {
        Self { warn_only: false, fail_closed: false, exempt: CLUSTER_CONTROLLERS.map(String::from).into() }
    }
}

impl Guard {
    /// Turns every refusal into a warning.
    #[must_use]
    pub fn with_warn_only(mut self, warn_only: bool) -> Self {
        self.warn_only = warn_only;
        self
    }

    /// Refuses an approval that depends on an unknown fact, instead of warning of it.
    #[must_use]
    pub fn with_fail_closed(mut self, fail_closed: bool) -> Self {
        self.fail_closed = fail_closed;
        self
    }

    /// Replaces the exempt users. Their approvals are refused only for a banned node.
    #[must_use]
    pub fn with_exempt(mut self, users: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.exempt = users.into_iter().map(Into::into).collect();
        self
    }

    /// Adds to the exempt users.
    #[must_use]
    pub fn with_also_exempt(mut self, users: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.exempt.extend(users.into_iter().map(Into::into));
        self
    }

    /// The exempt users.
    pub fn exempt(&self) -> &[String] {
        &self.exempt
    }

    /// Whether the review adds an approval by a user who is not exempt. Call [`Guard::admit`] for
    /// other reviews too, since it refuses an exempt user's approval for a banned node.
    pub fn judges(&self, review: &Review) -> bool {
        review.approval.is_some() && !self.exempt.contains(&review.username)
    }

    /// The Node on which the answer to this review depends, if there is one. Read it, and give the
    /// result to [`Guard::admit`] through [`Facts::with_node`]. If that Node is unknown, a bootstrap
    /// request for a running node passes with a warning, unless the guard fails closed.
    pub fn needs_node(&self, policy: &Policy, review: &Review) -> Option<String> {
        if !self.judges(review) {
            return None;
        }
        let request = review.approval.as_ref()?.as_ref().ok()?;
        policy.node_needed_by(Approver::Other, request)
    }

    /// Judges the CSR as it was before the approval.
    pub fn admit(&self, policy: &Policy, review: &Review, facts: &Facts) -> Admission {
        let is_judged = self.judges(review);
        let passed = Admission { allowed: true, messages: Vec::new(), verdict: None };
        if !is_judged && policy.spec.banned.is_empty() {
            return passed;
        }
        let verdict = match &review.approval {
            Some(Ok(request)) => policy.judge(request, request.outcome, facts, Approver::Other),
            Some(Err(unreadable)) => Verdict::from(unreadable.clone()),
            None => return passed,
        };
        // Kubernetes' own approver is exempt, and would renew a stolen certificate for ever.
        if is_judged || verdict.has(Code::NodeBanned) { self.answer(verdict, facts) } else { passed }
    }

    fn answer(&self, verdict: Verdict, facts: &Facts) -> Admission {
        let mut messages: Vec<_> = verdict
            .reasons()
            .iter()
            .filter(|reason| reason.code().decision() != Decision::Ignore)
            .take(MAX_MESSAGES)
            .map(|reason| format!("CSR {}: {reason}", Shown(verdict.name())))
            .collect();
        let refuses = must_refuse(&verdict, facts) || (self.fail_closed && verdict.has(Code::FactsUnknown));
        if refuses && let Some(last) = messages.last_mut() {
            *last += ". ";
            *last += way_forward(&verdict);
        }
        Admission { allowed: self.warn_only || !refuses, messages, verdict: Some(verdict) }
    }
}

/// What the person whose approval is refused can do. The gravest cause decides.
fn way_forward(verdict: &Verdict) -> &'static str {
    let a_spec_can_allow = |reason: &crate::Reason| {
        use Code::{AgentNotAllowed, ExpirationTooLong, IpNotAllowed, NameNotAllowed, UnknownNode};
        reason.code().decision() != Decision::Reject
            || matches!(
                reason.code(),
                UnknownNode | NameNotAllowed | IpNotAllowed | AgentNotAllowed | ExpirationTooLong
            )
    };
    if verdict.has(Code::NodeBanned) {
        "Leave it pending, since a banned machine is still asking"
    } else if !verdict.reasons().iter().all(a_spec_can_allow) {
        "Find out who is asking, and deny it unless you expected it; if it is other software, list its user under ignore in the spec"
    } else if verdict.decision() == Decision::Reject {
        "If the request is right, allow it in the spec and approve it again"
    } else if verdict.has(Code::JoinClosed) {
        "To let this node join, set joinUntil or join: true in its entry and approve it again"
    } else if verdict.has(Code::FactsUnknown) {
        "Approve it again once its Node can be read"
    } else {
        "If the machine was not replaced, deny it and replace the credential"
    }
}

/// Other deferrals pass, so that a person can still recover a dead node.
pub(crate) fn must_refuse(verdict: &Verdict, facts: &Facts) -> bool {
    let node = verdict.node().map(|node| facts.node(node));
    let is_running = matches!(node, Some(NodeFact::Exists(state)) if state.ready == Ready::True);
    verdict.decision() == Decision::Reject
        || verdict.has(Code::JoinClosed)
        || (verdict.has(Code::NodeExists) && is_running)
}

/// The [`Guard`]'s answer to one review.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Admission {
    allowed: bool,
    messages: Vec<String>,
    verdict: Option<Verdict>,
}

impl Admission {
    /// Whether the write may go ahead.
    pub fn allowed(&self) -> bool {
        self.allowed
    }

    /// The verdict behind it, unless the review was not one that is judged.
    pub fn verdict(&self) -> Option<&Verdict> {
        self.verdict.as_ref()
    }

    /// The first reasons for a refusal or, if the write is allowed, the warnings. A refusal's last
    /// message ends with a way forward. They are safe to print.
    pub fn messages(&self) -> &[String] {
        &self.messages
    }
}
