//! What judges a cluster's CSRs: the approver and the webhook.

pub mod approver;
pub mod common;
pub mod webhook;
