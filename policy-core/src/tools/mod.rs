//! What only the `csr-approver` command uses. It is public so that the command can call it, and is
//! no part of the API: any release may change it.

mod audit;
mod diff;
mod drift;
pub mod expiry;
pub mod gate;
mod import;
pub mod inspect;
mod lint;
pub mod record;

pub use audit::{Audit, Evidence, audit, node_for_audit, rests_on_the_gate};
pub use diff::{Change, diff};
pub use drift::{drift, unused_bans};
pub use import::{Import, Platform};
pub use lint::{LINT_CODES, lint};

pub use crate::spec::{Finding, Severity};
pub use crate::watch::batch::Batch;
use crate::{Policy, Request, SpecError, spec};

/// The reason in the Approved conditions that csr-approver writes.
pub const APPROVAL_REASON: &str = crate::decide::request::APPROVAL_REASON;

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

/// Does what [`Policy::from_yaml`] does. It also returns the spec's own text, if that is only a part of the file.
pub fn load(file: &str) -> Result<(Policy, Option<String>), SpecError> {
    spec::load(file).map(|(spec, embedded)| (Policy { spec }, embedded))
}
