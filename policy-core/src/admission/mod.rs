//! Judges other people's approvals.

mod guard;
mod review;

pub use guard::{Admission, Guard};
pub use review::Review;
