//! Certificates that have run out, or soon will.

use std::time::{Duration, SystemTime};

use policy_core::Certificate;

use super::Report;

pub const DAY: u64 = 24 * 60 * 60;

#[derive(Clone, Copy)]
pub struct Calendar {
    pub now: SystemTime,
    pub warn_within: Duration,
}

impl Calendar {
    pub fn authorities(self, bundle: &[Vec<u8>], report: &mut Report) {
        const REMEDY: &str = "rotate the CA with your platform's procedure, and take the old one out of the bundle; nodes that were off meanwhile need `run --watch --rejoin`";
        for der in bundle {
            let read = Certificate::from_der(der).map_err(Into::into);
            let Some(ca) = report.examined("the CA bundle", &read) else { continue };
            let what = format!("CA {}", ca.subject());
            match self.state(ca, self.warn_within) {
                Some(state) => {
                    report.find(&format!("ca-{state}"), &what, &format!("it {}", self.life(ca)), REMEDY)
                }
                None => report.note(format!("{what} {}", self.life(ca))),
            }
        }
    }

    /// Takes each node's certificate for each purpose.
    pub fn node_certificates(self, in_use: &[(&str, &str, &Certificate)], report: &mut Report) {
        for &(node, purpose, certificate) in in_use {
            // A kubelet renews before the last tenth, however short the whole.
            let lifetime =
                certificate.not_after().duration_since(certificate.not_before()).unwrap_or_default();
            let Some(state) = self.state(certificate, self.warn_within.min(lifetime / 10)) else { continue };
            let remedy = match purpose {
                "client" => {
                    "see that the kubelet's renewal is approved; once it has run out, the node needs `run --watch --rejoin`"
                }
                _ => {
                    "see that the kubelet's next serving CSR is approved; it keeps asking, also once this has run out"
                }
            };
            let (code, what) = (format!("certificate-{state}"), format!("node/{node} {purpose} certificate"));
            report.find(&code, &what, &format!("it {}", self.life(certificate)), remedy);
        }
        report.note(
            match in_use
                .iter()
                .map(|(.., certificate)| certificate)
                .min_by_key(|certificate| certificate.not_after())
            {
                Some(first) => format!(
                    "node certificates that the API holds: {}; the first to go, {}, {}",
                    in_use.len(),
                    first.subject(),
                    self.life(first)
                ),
                None => {
                    "the API holds no node certificate; it drops them an hour after they are issued".into()
                }
            },
        );
    }

    fn state(self, certificate: &Certificate, warn_within: Duration) -> Option<&'static str> {
        certificate
            .not_after()
            .duration_since(self.now)
            .map_or(Some("expired"), |left| (left <= warn_within).then_some("expiring"))
    }

    pub fn life(self, certificate: &Certificate) -> String {
        match certificate.not_after().duration_since(self.now) {
            Ok(left) => format!("runs out in {}", span(left)),
            Err(past) => format!("ran out {} ago", span(past.duration())),
        }
    }
}

pub fn span(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} minutes", seconds / 60),
        seconds if seconds < 2 * DAY => format!("{} hours", seconds / 3600),
        seconds => format!("{} days", seconds / DAY),
    }
}
