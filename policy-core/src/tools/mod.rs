//! What the command's tools for specs and `doctor` rest on. No verdict does.

pub mod credential;
mod diff;
mod drift;
pub mod expiry;
pub mod history;
mod import;
pub mod inspect;
mod lint;
pub mod rbac;

pub use diff::{Change, File, HARMLESS_VALUES, diff};
pub use drift::{drift, unused_bans};
pub use import::{Import, Platform};
pub use lint::{LINT_CODES, lint};

use crate::Request;
use crate::formats::x509::Csr;
pub use crate::spec::{Finding, Severity};
pub use crate::watch::batch::Batch;

/// The request as it was before anybody decided it.
pub fn as_pending(request: Request) -> Request {
    Request {
        outcome: None,
        approved: None,
        approval_written: None,
        failed: false,
        certificate: None,
        ..request
    }
}

/// Verifies a pending request's signature now, so that judging it again and again does not.
pub fn with_signature_checked(request: Request) -> Request {
    let der = request.der().unwrap_or_default();
    match (request.verify_signature.filter(|_| request.is_pending()), Csr::parse(&der)) {
        (Some(verify), Ok(csr)) if verify(&csr) => Request { verify_signature: None, ..request },
        (Some(_), Ok(_)) => Request { verify_signature: Some(|_| false), ..request },
        _ => request,
    }
}
