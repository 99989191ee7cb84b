//! What judges a cluster's CSRs: one pass, the controller, and the webhook.

pub mod common;
pub mod controller;
pub mod pass;
pub mod webhook;
