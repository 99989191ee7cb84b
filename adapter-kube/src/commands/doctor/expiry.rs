//! Certificates that have expired, or soon will.

use std::time::{Duration, SystemTime};

use policy_core::tools::expiry;
use policy_core::tools::expiry::Expiry;
use policy_core::tools::history::Purpose;
use policy_core::watch::Certificate;

use super::Report;
use crate::local_io::output::span;

#[derive(Clone, Copy)]
pub struct ExpiryCheck {
    pub now: SystemTime,
    pub warn_within: Duration,
}

impl ExpiryCheck {
    pub fn authorities(self, bundle: &[Vec<u8>], report: &mut Report) {
        const REMEDY: &str = "rotate the CA with your platform's procedure, and remove the old CA from the bundle; nodes that were off meanwhile need `run --watch --rejoin`";
        for der in bundle {
            let read = Certificate::from_der(der).map_err(Into::into);
            let Some(ca) = report.examined("the CA bundle", &read) else { continue };
            let (what, life) = (format!("CA {}", ca.subject()), self.life(ca));
            match expiry::of_ca(ca, self.now, self.warn_within) {
                Some(Expiry::Expiring) => report.find("ca-expiring", &what, &format!("it {life}"), REMEDY),
                Some(Expiry::Expired) => report.find("ca-expired", &what, &format!("it {life}"), REMEDY),
                None => report.in_order(format!("{what} {life}")),
            }
        }
    }

    /// On kubeadm, the admin's certificate expires together with the control plane's.
    pub fn kubeconfig(self, certificate: &Certificate, report: &mut Report) {
        if let Some(state) = expiry::of_client(certificate, self.now, self.warn_within) {
            report.find(
                certificate_code(state),
                "kubeconfig client certificate",
                &format!("{} {}", certificate.subject(), self.life(certificate)),
                "renew it; on kubeadm, run `kubeadm certs check-expiration` on a control-plane node, and see docs/recovery.md",
            );
        }
    }

    pub fn node_certificate(
        self,
        node: &str,
        purpose: Purpose,
        certificate: &Certificate,
        report: &mut Report,
    ) {
        let Some(state) = expiry::of_kubelet(certificate, self.now, self.warn_within) else { return };
        let remedy = match purpose {
            Purpose::Client => {
                "check that the kubelet's renewal is approved; if the certificate has expired, see docs/recovery.md"
            }
            _ => "check that the kubelet's next serving CSR is approved; it keeps asking, also after expiry",
        };
        let what = format!("node/{node} {purpose} certificate");
        report.find_for(
            Some(node),
            certificate_code(state),
            &what,
            &format!("it {}", self.life(certificate)),
            remedy,
        );
    }

    /// Takes each node's certificate for each purpose.
    pub fn node_certificates(self, in_use: &[(&str, Purpose, &Certificate)], report: &mut Report) {
        for &(node, purpose, certificate) in in_use {
            self.node_certificate(node, purpose, certificate, report);
        }
        let certificates = in_use.iter().map(|(.., certificate)| certificate);
        report.in_order(match certificates.min_by_key(|certificate| certificate.not_after()) {
            Some(first) => format!(
                "node certificates that the API holds: {}; the earliest, {}, {}",
                in_use.len(),
                first.subject(),
                self.life(first)
            ),
            None => "the API holds no node certificate; it drops them an hour after they are issued".into(),
        });
    }

    pub fn life(self, certificate: &Certificate) -> String {
        match certificate.not_after().duration_since(self.now) {
            Ok(left) => format!("expires in {}", span(left)),
            Err(past) => format!("expired {} ago", span(past.duration())),
        }
    }
}

fn certificate_code(state: Expiry) -> &'static str {
    match state {
        Expiry::Expiring => "certificate-expiring",
        Expiry::Expired => "certificate-expired",
    }
}
