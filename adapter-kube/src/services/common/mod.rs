//! What the pass, the controller and the webhook have in common.

pub mod metrics;
pub mod spec_reload;
pub mod unanswered;
pub mod write_mode;
