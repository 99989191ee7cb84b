//! Why a spec is refused.

use std::fmt;

use crate::formats::yaml;

/// The place and cause of a fault in a spec. It is safe to print.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpecError {
    pub(super) path: String,
    pub(super) line: Option<usize>,
    pub(super) cause: String,
}

impl SpecError {
    pub(crate) fn whole(cause: &str) -> Self {
        Self { path: String::new(), line: None, cause: cause.into() }
    }

    pub(crate) fn yaml(error: yaml::Error, skipped_lines: usize) -> Self {
        Self { line: error.line.map(|line| line + skipped_lines), ..Self::whole(&error.cause) }
    }

    /// The key at fault, such as `nodes.worker-01.ips[0]`, or `""` for the spec as a whole.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The line, counted from 1, where it is known.
    pub fn line(&self) -> Option<usize> {
        self.line
    }
}

impl fmt::Display for SpecError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        if !self.path.is_empty() {
            write!(f, "{}: ", self.path)?;
        }
        f.write_str(&self.cause)
    }
}

impl std::error::Error for SpecError {}
