//! Is the gate in force, and whom would it keep out?

use policy_core::Policy;
use policy_core::gate::{self, Unproved};

use super::Report;
use crate::local_io::output::reasons;
use crate::net::cluster::Csr;
use crate::net::cluster::names::GUARD;

pub enum Gate {
    /// The spec bans nobody, and does not decide who joins.
    NotNeeded,
    /// `exempt` are the other users who may approve joins, if the policy could be read.
    InForce {
        exempt: Option<Vec<String>>,
    },
    /// The caller may not probe, and all that it could read is in order.
    NotProbed {
        why: String,
        exempt: Option<Vec<String>>,
    },
    Off(Cause),
}

/// Why the gate is not in force. A name is a policy's or a binding's.
pub enum Cause {
    NotInstalled,
    OldCluster,
    LeftOut,
    NoPolicy(&'static str),
    NoBinding(&'static str),
    DeniesNothing(&'static str),
    AnotherRelease(&'static str),
    AnotherNamespace(&'static str, String),
    Terminating,
    NoPermission,
    Unproved(Unproved),
}

impl Gate {
    /// Whether it is in force, or nothing that could be read speaks against that.
    pub fn seems_in_force(&self) -> bool {
        matches!(self, Self::InForce { .. } | Self::NotProbed { .. })
    }

    pub fn refuses_joins_by(&self, user: &str) -> bool {
        let (Self::InForce { exempt: Some(exempt) } | Self::NotProbed { exempt: Some(exempt), .. }) = self
        else {
            return false;
        };
        !exempt.iter().any(|exempt| exempt == user)
    }
}

impl Cause {
    fn message(&self) -> String {
        match self {
            Self::NotInstalled => "the approver is not installed".into(),
            Self::OldCluster => "this cluster is older than Kubernetes 1.30".into(),
            Self::LeftOut => "the approver was installed with no gate, or as a dry run".into(),
            Self::NoPolicy(name) => format!("the policy {name} is missing"),
            Self::NoBinding(name) => format!("the binding {name} is missing"),
            Self::DeniesNothing(name) => format!("the binding {name} lacks the action Deny"),
            Self::AnotherRelease(name) => {
                format!("the binding {name} is not of this release, so no probe can prove it")
            }
            Self::AnotherNamespace(name, other) => {
                format!("the binding {name} takes its parameters from the Namespace {other}")
            }
            Self::Terminating => "the approver's Namespace is being deleted".into(),
            Self::NoPermission => "the approver may not patch its Namespace, which lifts the gate".into(),
            Self::Unproved(unproved) => unproved.to_string(),
        }
    }

    fn remedy(&self, report: &Report) -> String {
        let install = report.site.install();
        match self {
            Self::OldCluster => {
                "follow docs/gate.md#without-the-gate, and give doctor --ignore gate-off".into()
            }
            Self::AnotherRelease(_) => "upgrade as docs/changelog.md says".into(),
            Self::AnotherNamespace(..) => format!(
                "{install}; give the namespace to that command, since no tool that moves objects can change the gate's"
            ),
            Self::Unproved(Unproved::TooManyBans(_)) => "shorten the list".into(),
            Self::Unproved(Unproved::OtherVersion) => "run doctor again".into(),
            Self::Unproved(Unproved::Passed(_)) => format!(
                "{install}; check also that the API server has not disabled its plugin ValidatingAdmissionPolicy"
            ),
            Self::Unproved(Unproved::ParametersDiffer) => format!(
                "run `{}` to write them now; the approver's log says why it has not, such as a webhook that changes its Namespace",
                report.run_from_here()
            ),
            _ => install.into(),
        }
    }
}

pub fn examine(policy: &Policy, installed: &Gate, csrs: &[Csr], report: &mut Report) {
    report.extend(gate::entries_without_a_credential(policy));
    match installed {
        Gate::NotNeeded => {}
        Gate::InForce { .. } => report.note("the gate is in force"),
        Gate::NotProbed { why, .. } => report.note(format!(
            "the gate's policies, bindings and parameters look right, but that is not proof; the probe failed: {why}"
        )),
        Gate::Off(cause) => {
            let message = format!("the API server does not enforce the installed spec's bans and joins: {}", cause.message());
            report.find("gate-off", "validatingadmissionpolicies", &message, &cause.remedy(report));
            if gate::decides_joins(policy) {
                for verdict in csrs.iter().filter_map(|csr| gate::refusal_of_join(policy, &csr.request)) {
                    report.note_one_of("ungated join", format!(
                        "csr/{}: somebody else approved this join, which the gate would stop: {}",
                        verdict.name(),
                        reasons(&verdict)
                    ));
                }
            }
        }
    }
}

pub fn unguarded(report: &mut Report) {
    report.find(
        "gate-unguarded",
        &format!("validatingadmissionpolicy/{GUARD}"),
        "the approver may patch its Namespace, and this policy or its binding is missing; so a thief of its token can change that Namespace's Pod Security level",
        &format!("{}; to have no gate, follow docs/migrating.md#remove-the-gate", report.site.install()),
    );
}
