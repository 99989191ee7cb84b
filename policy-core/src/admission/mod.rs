//! Judges other people's approvals, for an admission webhook or a policy engine.
//!
//! Read each AdmissionReview as a [`Review`], and ask a [`Guard`] whether the write may go ahead.
//!
//! ```
//! use policy_core::admission::{Guard, Review};
//! use policy_core::{Facts, Policy};
//! use serde_json::{Value, json};
//!
//! let pending: Value = serde_json::from_str(include_str!("../../examples/serving.json"))?;
//! let mut approved = pending.clone();
//! approved["status"] = json!({"conditions": [{"type": "Approved", "status": "True"}]});
//! let body = json!({"request": {
//!     "uid": "1", "userInfo": {"username": "admin"}, "oldObject": pending, "object": approved,
//! }});
//!
//! let policy = Policy::from_yaml("worker-07: {}")?;
//! let (guard, review) = (Guard::default(), Review::from_json(body.to_string().as_bytes())?);
//! // If this names a Node, read it and add it to the facts.
//! assert_eq!(guard.needs_node(&policy, &review), None);
//! let admission = guard.admit(&policy, &review, &Facts::default());
//! assert!(!admission.allowed()); // master-01 is not in the spec
//!
//! let response: Value = serde_json::from_str(&review.response(&admission))?;
//! assert_eq!(response["response"]["allowed"], false);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod guard;
mod review;

pub(crate) use guard::must_refuse;
pub use guard::{Admission, Guard};
pub use review::Review;
