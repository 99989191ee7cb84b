//! Evaluation: classify the request, then run that kind's checks.

use std::cell::LazyCell;
use std::fmt::Display;
use std::time::SystemTime;

use serde::Serialize;

use crate::decide::checks::{self, Case};
use crate::decide::classify::{Class, classify};
use crate::decide::reason::Reasons;
use crate::decide::request::Outcome;
use crate::decide::verdict::Details;
use crate::formats::x509::Csr;
use crate::identity::{CLIENT_SIGNER, KUBELET_CLIENT_SIGNER, SERVING_SIGNER};
use crate::spec::{self, Spec};
use crate::{Asked, Code, Facts, Kind, Request, SpecError, Value, Verdict};

/// A validated and indexed spec. It is `Send + Sync`; build it once and share it.
///
/// ```
/// use policy_core::Policy;
///
/// let policy = Policy::from_yaml("master-01: {names: [master-01], ip: [10.42.0.10]}")?;
/// for warning in policy.warnings() {
///     eprintln!("{warning}"); // `ip` should be `ips`
/// }
/// assert_eq!(policy.warnings().len(), 1);
///
/// let error = Policy::from_yaml("master-01: {ips: [10.42.0]}").unwrap_err();
/// assert!(error.to_string().contains("master-01.ips[0]"));
/// # Ok::<(), policy_core::SpecError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Policy {
    pub(crate) spec: Spec,
}

/// Who is about to approve.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Approver {
    /// This policy, which acts only on the kinds that its spec enables.
    Policy,
    /// Somebody else, whose approval of a client certificate for a machine is judged regardless.
    Other,
}

impl Policy {
    /// Reads a spec in either form. It may also be text inside a ConfigMap, a set of manifests, the
    /// chart's values, a Flux HelmRelease or an Argo CD Application. JSON is YAML too.
    pub fn from_yaml(text: &str) -> Result<Self, SpecError> {
        Self::from_yaml_with_text(text).map(|(policy, _)| policy)
    }

    /// Also returns the spec's own text, if that is only a part of the file.
    #[doc(hidden)]
    pub fn from_yaml_with_text(file: &str) -> Result<(Self, Option<String>), SpecError> {
        spec::load(file).map(|(spec, embedded)| (Self { spec }, embedded))
    }

    /// Opens the rejoin window for good. Where the spec gives a node no bootstrap credential,
    /// OpenShift's node-bootstrapper may bring it back if it is silent, but may not add it.
    #[must_use]
    pub fn with_rejoin(mut self) -> Self {
        self.spec.open_rejoin();
        self
    }

    /// Decides a request. This parses its PEM, and never fails or panics.
    pub fn evaluate(&self, request: &Request, facts: &Facts) -> Verdict {
        self.judge(request, request.outcome, facts, Approver::Policy)
    }

    /// What may not mean what it seems to: keys of a plain spec that have no effect, entries
    /// that look like part of a comment, and machines under `ignore`. Show these to the admin. Each serialises as
    /// `{code, path, message, remedy}`.
    pub fn warnings(&self) -> &[impl Display + Serialize] {
        &self.spec.warnings
    }

    /// Whether any approval by this policy depends on the cluster's Nodes. For judging other
    /// people's approvals, see [`Guard::needs_node`](crate::admission::Guard::needs_node).
    pub fn needs_nodes(&self) -> bool {
        self.spec.bootstraps() || self.spec.agents.iter().any(|a| a.shared_account.is_some())
    }

    /// The Node on which this request's verdict depends, if there is one. Read that Node just before
    /// you approve, and evaluate again with [`Facts::with_node`].
    /// For a bootstrap request, also give [`Facts::with_lease`].
    pub fn needs_node(&self, request: &Request) -> Option<String> {
        self.node_needed_by(Approver::Policy, request)
    }

    pub(crate) fn node_needed_by(&self, approver: Approver, request: &Request) -> Option<String> {
        let any_time = Facts::default().with_time(SystemTime::UNIX_EPOCH);
        let verdict = self.judge(request, request.outcome, &any_time, approver);
        if verdict.has(Code::FactsUnknown) { verdict.node().map(String::from) } else { None }
    }

    /// The signers for which this policy can approve.
    pub fn signers(&self) -> impl Iterator<Item = &'static str> + use<> {
        [
            (SERVING_SIGNER, true),
            (KUBELET_CLIENT_SIGNER, self.spec.renew || self.spec.bootstraps()),
            (CLIENT_SIGNER, !self.spec.agents.is_empty()),
        ]
        .into_iter()
        .filter_map(|(signer, enabled)| enabled.then_some(signer))
    }

    pub(crate) fn judge(
        &self,
        request: &Request,
        outcome: Option<Outcome>,
        facts: &Facts,
        approver: Approver,
    ) -> Verdict {
        let der = request.der();
        let csr = der.as_deref().map_err(|cause| *cause).and_then(Csr::parse);
        let csr = csr.as_ref().map_err(|cause| *cause);
        let class = classify(request, csr);
        let (kind, node) = class.kind_and_node();
        let entry = LazyCell::new(|| self.spec.entry(node?));

        let mut reasons = Reasons::about(node);
        // What is not for a node is not ours to reject, but nobody may approve it for a banned one.
        if outcome.is_none() && (approver == Approver::Other || !matches!(class, Class::Other)) {
            checks::banned::check(&self.spec, request, csr.ok(), &mut reasons);
        }
        let is_banned = !reasons.is_empty();
        match (outcome, class) {
            (Some(outcome), _) => {
                reasons.add(Code::AlreadyDecided, "it is {} already").word(outcome.as_str());
            }
            // A ban holds whether or not the kind is enabled, and no other reason would help its reader.
            (None, Class::Claim(_) | Class::Other) if is_banned => {}
            _ if self.spec.ignore.admit(request, None) && !class.may_be_a_machines_login(csr) => {
                let wording = "the spec leaves the requests of {found} to other software";
                reasons.add(Code::IgnoredRequester, wording).found([Value::text(&request.username)]);
            }
            (None, Class::Other) => {
                if approver == Approver::Other {
                    checks::blind_approval::machine_stays_a_machine(&self.spec, request, &mut reasons);
                }
                if reasons.is_empty() {
                    let wording = "this request to signer {found} is not for a node or one of its agents";
                    reasons.add(Code::OtherSigner, wording).found([Value::text(&request.signer)]);
                }
            }
            (None, Class::Unreadable(cause)) => checks::malformed(cause, &mut reasons),
            (None, Class::WrongSigner { .. }) => {
                reasons
                    .add(Code::WrongSigner, "{found} asks {} for a node's identity, which only {} may issue")
                    .found([Value::text(&request.username)])
                    .word(CLIENT_SIGNER)
                    .word(KUBELET_CLIENT_SIGNER);
            }
            (None, Class::Claim(claim)) => {
                let case = Case { spec: &self.spec, request, facts, claim, entry: *entry };
                self.check(&case, csr, approver, &mut reasons);
            }
        }
        let mut verdict = Verdict::new(&request.name, kind, node, reasons.into_vec());
        verdict.is_bare_pem = request.requester_assumed;
        verdict.details = request.wants_details.then(|| {
            let entry = entry.map(|entry| entry.key.clone());
            Box::new(Details { asked: csr.ok().map(|csr| Asked::new(request, csr)), entry })
        });
        verdict
    }

    fn check(&self, case: &Case, csr: Result<&Csr, &'static str>, approver: Approver, reasons: &mut Reasons) {
        let Some(setting) = self.missing_setting(case, approver) else {
            return checks::run(case, csr, reasons);
        };
        if let (Approver::Other, Ok(csr)) = (approver, csr) {
            checks::blind_approval::unlisted_agent_is_itself(case, csr, reasons);
        }
        if reasons.is_empty() {
            let wording = "{} requests need {} in the spec";
            reasons.add(Code::NotEnabled, wording).word(case.claim.kind.as_str()).word(setting);
        }
    }

    /// The setting that would enable this kind, if it is off.
    fn missing_setting(&self, &Case { claim, entry, .. }: &Case, approver: Approver) -> Option<String> {
        match claim.kind {
            Kind::Renewal | Kind::Bootstrap if approver == Approver::Other => None,
            Kind::Renewal if !self.spec.renew => Some("client.renew".into()),
            Kind::Bootstrap if self.spec.enables_bootstrap(entry) => None,
            Kind::Bootstrap if self.spec.decides_joins() => {
                Some("bootstrap.users or bootstrap.groups, under this node's entry or under client,".into())
            }
            Kind::Bootstrap => Some("client.bootstrap".into()),
            Kind::Agent if !self.spec.agents.contains(&claim.identity) => {
                Some(format!("an entry with agents: [{}]", claim.identity.name))
            }
            _ => None,
        }
    }
}
