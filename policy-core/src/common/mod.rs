//! What every other module may use: identities, names, and safe text.

pub(crate) mod collections;
pub(crate) mod error;
pub(crate) mod identity;
pub(crate) mod name;
pub(crate) mod text;
