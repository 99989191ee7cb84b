//! From a request and the facts to a verdict.

pub(crate) mod asked;
pub(crate) mod checks;
pub(crate) mod classify;
pub(crate) mod facts;
pub(crate) mod policy;
pub(crate) mod reason;
pub(crate) mod request;
pub(crate) mod verdict;
