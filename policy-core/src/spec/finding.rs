//! Something in a spec, or on its cluster, that the admin should look at.

use std::fmt;

use serde::Serialize;

use super::Entry;

/// A finding of `lint` or `doctor`. It serialises without its severity.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// A stable name for this sort of finding, such as `shared-address`.
    pub code: &'static str,
    /// A key of the spec, such as `nodes.worker-01.ips`, or an object on the cluster.
    pub path: String,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub remedy: String,
    /// The node that it is about, if it is about one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// Whether it fails a check.
    #[serde(skip)]
    pub severity: Severity,
}

/// How much a [`Finding`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// It is safe, but may not work as its author expects.
    Note,
    /// It is unsafe, or it stops approvals.
    Problem,
}

impl Finding {
    /// A problem that is about no single node. The texts must be safe to print.
    pub fn new(
        code: &'static str,
        path: impl fmt::Display,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        let (path, message, remedy) = (path.to_string(), message.into(), remedy.into());
        Self { code, path, message, remedy, node: None, severity: Severity::Problem }
    }

    pub(crate) fn about(self, node: &str) -> Self {
        Self { node: Some(node.into()), ..self }
    }

    /// A pattern's entry is about no single node.
    pub(crate) fn about_entry(self, entry: &Entry) -> Self {
        if entry.is_pattern() { self } else { self.about(&entry.key) }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}; {}", self.path, self.message, self.remedy)
    }
}
