//! Judges other people's approvals.

pub(crate) mod guard;
pub(crate) mod review;
