//! `lint`, `diff`, `import` and `doctor`.

pub(crate) mod diff;
pub(crate) mod drift;
pub(crate) mod import;
pub(crate) mod lint;
