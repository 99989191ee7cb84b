//! What judges a cluster's CSRs: the approver and the webhook.

pub mod approver;
pub mod metrics;
pub mod spec_reload;
pub mod webhook;
