//! `no-san`, `name-not-allowed`, `ip-not-allowed` and `san-not-allowed`.

use super::{Case, Reasons};
use crate::x509::{Csr, San};
use crate::{Code, Kind};

/// The signer copies SANs unread, so a node could pose as any server that the cluster's CA covers.
pub(super) fn only_granted(case: &Case, csr: &Csr, reasons: &mut Reasons) {
    if case.claim.kind != Kind::Serving {
        for san in &csr.sans {
            reasons.add(
                Code::SanNotAllowed,
                format_args!("{san} is not allowed; a client certificate has no SANs"),
            );
        }
        return;
    }

    let listed = case.claim.node.zip(case.entry);
    let mut names_a_server = false;
    for san in &csr.sans {
        let (code, refusal) = match *san {
            // Old kubelets sent an empty name, which matches no host.
            San::Dns("") => continue,
            San::Dns(name) => (
                Code::NameNotAllowed,
                listed.and_then(|(node, entry)| case.spec.grant_name(entry, node, name).err()),
            ),
            San::Ip(ip) => {
                (Code::IpNotAllowed, listed.and_then(|(_, entry)| case.spec.grant_ip(entry, ip).err()))
            }
            San::Other { .. } => {
                reasons.add(
                    Code::SanNotAllowed,
                    format_args!("{san} is not allowed; only DNS names and IPs are"),
                );
                continue;
            }
        };
        names_a_server = true;
        if let Some(refusal) = refusal {
            reasons.add(code, format_args!("{san} is not allowed; {refusal}"));
        }
    }
    if !names_a_server {
        reasons.add(Code::NoSan, format_args!("a serving certificate needs a DNS name or an IP"));
    }
}
