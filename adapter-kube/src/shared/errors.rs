//! What an error says, for the log and for deciding whether to retry.

use anyhow::Error;
use policy_core::escape;

use crate::shared::permanent_errors::workaround;

/// An error with its causes, on one line.
pub fn describe(error: &Error) -> String {
    let mut line = String::new();
    for cause in error.chain() {
        match cause.downcast_ref() {
            Some(kube::Error::Api(status)) => {
                return escape(&format!("{line}the API server answered {}: {}", status.code, status.message));
            }
            // It would add only its own name.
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
    error.chain().find_map(|cause| match cause.downcast_ref() {
        Some(kube::Error::Api(status)) => Some(status.code),
        _ => None,
    })
}
