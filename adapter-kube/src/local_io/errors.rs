//! What an error says, for the log and for deciding whether to retry.

use std::error::Error as StdError;
use std::io;

use anyhow::Error;
use kube::client::AuthError;
use kube::config::KubeconfigError;
use policy_core::escape;
use tokio_rustls::rustls::{self, CertificateError};

/// An error with its causes, on one line.
pub fn describe(error: &Error) -> String {
    let mut line = String::new();
    for cause in error.chain() {
        match cause.downcast_ref() {
            Some(kube::Error::Api(status)) => {
                return escape(&format!("{line}the API server answered {}: {}", status.code, status.message));
            }
            // This wrapper prints only its own name. Its cause comes next.
            Some(kube::Error::Service(_)) => continue,
            _ => {}
        }
        // Many errors repeat their cause.
        let cause = cause.to_string();
        if !line.contains(&cause) {
            line += &(cause + ": ");
        }
    }
    let advice = workaround(error).map(|way| format!("; {way}"));
    escape(line.trim_end_matches(": ")) + &advice.unwrap_or_default()
}

/// The HTTP status behind an error, if the API server answered.
pub fn status_code(error: &Error) -> Option<u16> {
    causes(error).find_map(|cause| match cause {
        kube::Error::Api(status) => Some(status.code),
        _ => None,
    })
}

/// The API server's own words, if it answered 403.
pub fn refusal(error: &Error) -> Option<&str> {
    causes(error).find_map(|cause| match cause {
        kube::Error::Api(status) if status.code == 403 => Some(status.message.as_str()),
        _ => None,
    })
}

/// The causes of this type. `source` skips the error that an `io::Error` wraps, which is how TLS errors come.
pub fn causes<E: StdError + 'static>(error: &Error) -> impl Iterator<Item = &E> {
    let first: &(dyn StdError + 'static) = error.as_ref();
    let all = std::iter::successors(Some(first), |&cause| match cause.downcast_ref::<io::Error>() {
        Some(wrapper) => Some(wrapper.get_ref()? as _),
        None => cause.source(),
    });
    all.filter_map(|cause| cause.downcast_ref())
}

/// What to do about a connection error that no retry fixes. kubectl may well succeed.
pub fn workaround(error: &Error) -> Option<&'static str> {
    if let Some(rustls::Error::InvalidCertificate(problem)) = causes(error).next() {
        return Some(match problem {
            CertificateError::UnknownIssuer => {
                "the CA bundle must hold the issuer of the server's certificate, and not that certificate itself; or go through `kubectl proxy`"
            }
            CertificateError::Other(_) => {
                "if the certificate is X.509 v1, which only kubectl takes, issue it again with any extension; or go through `kubectl proxy`"
            }
            _ => "the server's certificate is not accepted; if kubectl takes it, go through `kubectl proxy`",
        });
    }
    if let Some(AuthError::Oidc(_)) = causes(error).next() {
        return Some("the id-token has expired and could not be refreshed; any kubectl command renews it");
    }
    if let Some(KubeconfigError::ParseNoProxy(_)) = causes(error).next() {
        return Some("NO_PROXY has an item that is empty, or is no host, address or CIDR; remove it");
    }
    None
}
