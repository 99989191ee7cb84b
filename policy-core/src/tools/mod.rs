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
