//! For a program that watches a cluster.

pub(crate) mod issued;
pub(crate) mod ledger;
