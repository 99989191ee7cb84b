//! `no-san`, `name-not-allowed`, `ip-not-allowed` and `san-not-allowed`.

use std::sync::Arc;

use super::{Case, Reasons};
use crate::formats::x509::{Csr, San};
use crate::spec::{Entry, Refusal, Spec};
use crate::{Code, Kind, Value};

/// The signer copies SANs unread, so a node could pose as any server that the cluster's CA covers.
/// Source: Kubernetes' `pkg/controller/certificates/authority/authority.go`.
pub(super) fn only_granted(case: &Case, csr: &Csr, reasons: &mut Reasons) {
    let serving = case.claim.kind == Kind::Serving;
    let mut granter =
        case.claim.node.zip(case.entry).map(|(node, entry)| Granter::new(case.spec, entry, node));
    let mut names_a_server = false;
    for san in &csr.sans {
        let why = match san {
            _ if !serving => "a client certificate has no SANs",
            San::Other { .. } => "only DNS names and IPs are",
            // Old kubelets sent an empty name, which matches no host.
            San::Dns("") => continue,
            San::Dns(_) | San::Ip(_) => {
                names_a_server = true;
                if let Some(granter) = &mut granter {
                    granter.check(san, reasons);
                }
                continue;
            }
        };
        let reason = reasons.add(Code::SanNotAllowed, "{} {found} is not allowed; {}");
        reason.word(san.sort()).found([san.value()]).word(why);
    }
    if serving && !names_a_server {
        reasons.add(Code::NoSan, "a serving certificate needs a DNS name or an IP");
    }
}

/// Holds one node's names and addresses against its entry.
pub(crate) struct Granter<'a> {
    spec: &'a Spec,
    entry: &'a Entry,
    node: &'a str,
    /// What the entry allows, listed once for all the reasons that name it.
    names: Option<Arc<[Value]>>,
    ips: Option<Arc<[Value]>>,
}

impl<'a> Granter<'a> {
    pub fn new(spec: &'a Spec, entry: &'a Entry, node: &'a str) -> Self {
        Self { spec, entry, node, names: None, ips: None }
    }

    pub fn check(&mut self, san: &San, reasons: &mut Reasons) {
        let (code, grant) = match *san {
            San::Dns(name) => (Code::NameNotAllowed, self.spec.grant_name(self.entry, self.node, name)),
            San::Ip(ip) => (Code::IpNotAllowed, self.spec.grant_ip(self.entry, ip)),
            San::Other { .. } => return,
        };
        let Err(refusal) = grant else { return };
        let wording = match refusal {
            Refusal::NotListed => "{} {found} is not allowed; the spec allows {allowed}",
            Refusal::PinnedTo(_) => "{} {found} is not allowed; the spec pins it to entry {entry}",
            Refusal::Reserved => "{} {found} is not allowed; the spec reserves it",
            Refusal::ControlPlane => {
                "{} {found} is not allowed; a template never grants a name of the API server or localhost"
            }
            Refusal::Local => {
                "{} {found} is not allowed; a CIDR never grants a loopback or unspecified address"
            }
        };
        let allowed = match san {
            San::Ip(_) => self.ips.get_or_insert_with(|| self.entry.grants.some_ips()),
            _ => self.names.get_or_insert_with(|| self.entry.grants.some_names(self.node)),
        };
        let reason =
            reasons.add(code, wording).word(san.sort()).found([san.value()]).allowed(allowed.clone());
        if let Refusal::PinnedTo(owner) = refusal {
            reason.entry(&owner.key);
        }
    }
}
