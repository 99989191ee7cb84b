//! Certificates that have run out, or soon will.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use policy_core::Certificate;

use super::Report;

pub const DAY: u64 = 24 * 60 * 60;

pub fn authorities(bundle: &[Vec<u8>], warn_within: Duration, report: &mut Report) {
    const REMEDY: &str = "rotate the CA with your platform's procedure, and take the old one out of the bundle; nodes that were off meanwhile need `run --watch --rejoin`";
    for der in bundle {
        match Certificate::from_der(der) {
            Ok(ca) => {
                let what = format!("CA {}", ca.subject());
                if !reported(&ca, "ca", &what, warn_within, REMEDY, report) {
                    report.notes.push(format!("{what} {}", life(&ca)));
                }
            }
            Err(error) => report.not_examined("the CA bundle", &error.into()),
        }
    }
}

/// Takes each node's latest certificate for each purpose.
pub fn node_certificates(
    issued: &BTreeMap<(String, &str), Certificate>,
    warn_within: Duration,
    report: &mut Report,
) {
    for ((node, purpose), certificate) in issued {
        let remedy = match *purpose {
            "client" => {
                "see that the kubelet's renewal is approved; once it has run out, the node needs `run --watch --rejoin`"
            }
            _ => {
                "see that the kubelet's next serving CSR is approved; it keeps asking, also once this has run out"
            }
        };
        reported(
            certificate,
            "certificate",
            &format!("node/{node} {purpose} certificate"),
            warn_within,
            remedy,
            report,
        );
    }
    report.notes.push(match issued.values().min_by_key(|certificate| certificate.not_after()) {
        Some(first) => format!(
            "node certificates that the API holds: {}; the first to go, {}, {}",
            issued.len(),
            first.subject(),
            life(first)
        ),
        None => "the API holds no node certificate; it drops them an hour after they are issued".into(),
    });
}

fn reported(
    certificate: &Certificate,
    sort: &str,
    what: &str,
    warn_within: Duration,
    remedy: &str,
    report: &mut Report,
) -> bool {
    let state = match certificate.not_after().duration_since(SystemTime::now()) {
        Ok(left) if left > warn_within => return false,
        Ok(_) => "expiring",
        Err(_) => "expired",
    };
    report.find(&format!("{sort}-{state}"), what, &format!("it {}", life(certificate)), remedy);
    true
}

fn life(certificate: &Certificate) -> String {
    match certificate.not_after().duration_since(SystemTime::now()) {
        Ok(left) => format!("runs out in {}", span(left)),
        Err(past) => format!("ran out {} ago", span(past.duration())),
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
