//! What `doctor` prints.

use anyhow::Result;
use policy_core::escape;
use policy_core::tools::{Finding, Severity};
use serde::Serialize;
use serde_json::Value;

use super::site::Site;
use crate::local_io::errors::describe;
use crate::local_io::output::{self, Format};

/// Every code that `doctor` can give.
pub const CODES: [&str; 33] = [
    "address-not-in-spec",
    "approved-against-spec",
    "approver-absent",
    "approver-not-ready",
    "banned-node-registered",
    "ca-expired",
    "ca-expiring",
    "certificate-expired",
    "certificate-expiring",
    "certificate-untrusted",
    "contested-join",
    "csr-denied",
    "csr-not-signed",
    "csr-pending",
    "entry-without-node",
    "gate-off",
    "gate-unguarded",
    "kubelet-self-signed",
    "kubelets-unverified",
    "missing-permission",
    "namespace-unsafe",
    "no-serving-certificate",
    "node-has-no-address",
    "node-not-in-spec",
    "nodeclient-binding",
    "not-examined",
    "other-approver",
    "renewals-unapproved",
    "second-install",
    "selfnodeclient-binding",
    "serving-bootstrap-off",
    "spec-differs",
    "static-pod-differs",
];

#[derive(Default, Serialize)]
pub struct Report {
    pub findings: Vec<Finding>,
    /// What was looked at and is in order, and the report on one node.
    pub notes: Vec<Note>,
    /// With `--probe`: the certificate of each kubelet that answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub served: Option<Vec<Value>>,
    #[serde(skip)]
    pub site: Site,
    /// Where the approver is installed.
    #[serde(skip)]
    pub namespace: Option<String>,
}

#[derive(Serialize)]
#[serde(transparent)]
pub struct Note {
    text: String,
    #[serde(skip)]
    shown: Shown,
}

/// Whether the text has a note. The JSON has them all.
#[derive(Clone, Copy, PartialEq)]
enum Shown {
    Always,
    /// Only the first of this kind.
    Once(&'static str),
    Never,
}

impl Report {
    pub fn find(&mut self, code: &'static str, path: &str, message: &str, remedy: &str) {
        self.find_for(None, code, path, message, remedy);
    }

    pub fn find_for(
        &mut self,
        node: Option<&str>,
        code: &'static str,
        path: &str,
        message: &str,
        remedy: &str,
    ) {
        let finding = Finding::new(code, escape(path), escape(message), escape(remedy));
        self.findings.push(Finding { node: node.map(escape), ..finding });
    }

    /// Takes findings and notes from the core.
    pub fn extend(&mut self, found: impl IntoIterator<Item = Finding>) {
        for finding in found {
            match finding.severity {
                Severity::Note => {
                    self.notes.push(Note { text: finding.to_string(), shown: Shown::Once(finding.code) })
                }
                Severity::Problem => self.findings.push(finding),
            }
        }
    }

    /// The command that does the installed approver's work, and writes the gate's parameters too.
    pub fn run_from_here(&self) -> String {
        format!("csr-approver run --spec-configmap {}", self.namespace.as_deref().unwrap_or("NAMESPACE"))
    }

    pub fn has(&self, code: &str) -> bool {
        self.findings.iter().any(|finding| finding.code == code)
    }

    pub fn note(&mut self, note: impl AsRef<str>) {
        self.notes.push(Note { text: escape(note.as_ref()), shown: Shown::Always });
    }

    /// For a note that each of many objects may get.
    pub fn note_one_of(&mut self, kind: &'static str, note: impl AsRef<str>) {
        self.notes.push(Note { text: escape(note.as_ref()), shown: Shown::Once(kind) });
    }

    /// For what was looked at, and needs nobody's attention.
    pub fn in_order(&mut self, note: impl AsRef<str>) {
        self.notes.push(Note { text: escape(note.as_ref()), shown: Shown::Never });
    }

    pub fn put_first(&mut self, notes: impl IntoIterator<Item = String>) {
        self.notes
            .splice(..0, notes.into_iter().map(|note| Note { text: escape(&note), shown: Shown::Always }));
    }

    /// What could not be read is not known to be sound.
    pub fn examined<'a, T>(&mut self, what: &str, read: &'a Result<T>) -> Option<&'a T> {
        let complain = |error| {
            self.find("not-examined", what, &describe(error), "run doctor as a user who may read these")
        };
        read.as_ref().map_err(complain).ok()
    }

    pub fn print(&self, format: Format) -> Result<()> {
        if format == Format::Json {
            return output::print_json(self);
        }
        let (mut lines, mut kinds) = (String::new(), Vec::new());
        for Note { text, shown } in &self.notes {
            let count = match shown {
                Shown::Always => 1,
                Shown::Once(kind) if !kinds.contains(kind) => {
                    kinds.push(kind);
                    self.notes.iter().filter(|other| other.shown == *shown).count()
                }
                _ => continue,
            };
            let more = if count > 1 {
                format!(" (and {} more like it, in -o json)", count - 1)
            } else {
                String::new()
            };
            lines += &format!("note: {text}{more}\n");
        }
        output::print(&lines)?;
        output::print_findings(&self.findings)
    }
}
