//! Something in a spec, or between a spec and its cluster, that the admin should look at.

use std::fmt;

use serde::Serialize;

/// A finding of [`Policy::lint`](crate::Policy::lint) or [`Policy::drift`](crate::Policy::drift).
/// It serialises as `{code, path, message, remedy}`, with `node` if it is about one node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub(crate) code: &'static str,
    pub(crate) path: String,
    pub(crate) message: String,
    pub(crate) remedy: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    node: Option<String>,
}

impl Finding {
    pub(crate) fn new(
        code: &'static str,
        path: impl fmt::Display,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self { code, path: path.to_string(), message: message.into(), remedy: remedy.into(), node: None }
    }

    pub(crate) fn about(self, node: &str) -> Self {
        Self { node: Some(node.into()), ..self }
    }

    /// A pattern's entry is about no single node.
    pub(crate) fn about_entry(self, entry: &crate::spec::Entry) -> Self {
        if entry.is_pattern() { self } else { self.about(&entry.key) }
    }

    /// The node that it is about, if it is about one. Escape it before you print it.
    pub fn node(&self) -> Option<&str> {
        self.node.as_deref()
    }

    /// A stable name for this sort of finding, such as `shared-address`.
    pub fn code(&self) -> &str {
        self.code
    }

    /// The key in the spec, such as `nodes.worker-01.ips`.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// What is wrong, safe to print.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// What to do about it, safe to print.
    pub fn remedy(&self) -> &str {
        &self.remedy
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}; {}", self.path, self.message, self.remedy)
    }
}
