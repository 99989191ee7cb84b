//! What the approver and the webhook have in common.

pub mod metrics;
pub mod spec_reload;
