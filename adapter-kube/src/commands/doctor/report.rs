//! What `doctor` prints.

use anyhow::Result;
use policy_core::escape;
use policy_core::tools::Finding;
use serde::Serialize;

use crate::shared::errors::describe;
use crate::shared::output::{self, Format};

#[derive(Default, Serialize)]
pub struct Report {
    pub findings: Vec<Finding>,
    /// What was looked at and is in order, and the report on one node.
    pub notes: Vec<String>,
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

    pub fn has(&self, code: &str) -> bool {
        self.findings.iter().any(|finding| finding.code == code)
    }

    pub fn note(&mut self, note: impl AsRef<str>) {
        self.notes.push(escape(note.as_ref()));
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
        output::print(&self.notes.iter().map(|note| format!("note: {note}\n")).collect::<String>())?;
        output::print_findings(&self.findings)
    }
}
