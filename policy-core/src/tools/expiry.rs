//! When `doctor` reports that a certificate is near its end.

use std::time::{Duration, SystemTime};

use crate::watch::Certificate;

/// Why a certificate needs attention.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expiry {
    /// It expires soon.
    Expiring,
    /// It has expired.
    Expired,
}

/// Whether it has expired, or will within `warn_within`. This suits a CA, which people rotate.
pub fn of_ca(certificate: &Certificate, now: SystemTime, warn_within: Duration) -> Option<Expiry> {
    match certificate.not_after().duration_since(now) {
        Ok(left) if left > warn_within => None,
        Ok(_) => Some(Expiry::Expiring),
        Err(_) => Some(Expiry::Expired),
    }
}

/// The same for a kubelet's certificate. A kubelet renews before the last tenth of the lifetime,
/// so a short certificate is not reported earlier than that.
/// Source: `k8s.io/client-go/util/certificate/certificate_manager.go`.
pub fn of_kubelet(certificate: &Certificate, now: SystemTime, warn_within: Duration) -> Option<Expiry> {
    of_ca(certificate, now, warn_within.min(lifetime(certificate) / 10))
}

/// The same for a kubeconfig's certificate. One that lasts two days or less is taken to be
/// renewed by a program, as a kubelet's is.
pub fn of_client(certificate: &Certificate, now: SystemTime, warn_within: Duration) -> Option<Expiry> {
    if lifetime(certificate) <= Duration::from_hours(48) {
        of_kubelet(certificate, now, warn_within)
    } else {
        of_ca(certificate, now, warn_within)
    }
}

fn lifetime(certificate: &Certificate) -> Duration {
    certificate.not_after().duration_since(certificate.not_before()).unwrap_or_default()
}
