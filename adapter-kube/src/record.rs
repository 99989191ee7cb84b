//! The log lines about CSRs. Kubernetes deletes a CSR an hour after it is issued, so these are the
//! only lasting record of what was given to whom.

use std::sync::Arc;

use policy_core::{Decision, Join, Verdict};

use crate::cluster::Csr;
use crate::output::{printable, reasons, sha256};
use crate::spec::Spec;

/// A verdict, with the version of the CSR and the spec that it was made from.
#[derive(Clone)]
pub struct Ruling {
    pub csr: Csr,
    pub verdict: Verdict,
    pub spec: Arc<Spec>,
}

macro_rules! line {
    ($verdict:expr, $is_a_warning:expr, $what:expr $(, $field:ident)*) => {{
        let (verdict, what): (&Verdict, &str) = ($verdict, $what);
        let csr = printable(verdict.name());
        let (kind, node) = (verdict.kind().map(|kind| kind.as_str()), verdict.node().map(printable));
        let (decision, reasons) = (verdict.decision().as_str(), Some(reasons(verdict)).filter(|r| !r.is_empty()));
        if $is_a_warning {
            tracing::warn!(csr, kind, node, decision, reasons, $($field,)* "{what}");
        } else {
            tracing::info!(csr, kind, node, decision, reasons, $($field,)* "{what}");
        }
    }};
}

/// A verdict that has not been written.
pub fn verdict(verdict: &Verdict, what: &str) {
    line!(verdict, verdict.decision() == Decision::Reject, what);
}

impl Ruling {
    pub fn approves(&self) -> bool {
        self.verdict.decision() == Decision::Approve
    }

    /// The condition's message, which the API server's audit log keeps.
    pub fn message(&self) -> String {
        if !self.approves() {
            return reasons(&self.verdict);
        }
        let entry = self.verdict.entry().unwrap_or_default();
        format!("csr-approver: entry {entry} of spec {:.12} allows this request", self.spec.sha256)
    }

    pub fn record_ours(&self) {
        self.record(!self.approves(), if self.approves() { "approved" } else { "denied" });
    }

    pub fn record_anothers(&self, refused: bool) {
        self.record(
            refused,
            if refused {
                "somebody else approved this against the spec"
            } else {
                "somebody else approved this"
            },
        );
    }

    fn record(&self, is_a_warning: bool, what: &str) {
        let (uid, requester) = (printable(&self.csr.uid), printable(self.csr.request.username()));
        let key_sha256 = self.verdict.asked().map(|asked| sha256(asked.public_key()));
        let sans = self.verdict.asked().map(|asked| {
            let names = asked.dns_names().iter().map(|name| printable(name));
            let all = names.chain(asked.ips().iter().map(ToString::to_string)).collect::<Vec<_>>().join(",");
            // Anybody can have a request denied, so that line is kept short.
            if what == "denied" { printable(&all) } else { all }
        });
        let (entry, spec_sha256) = (self.verdict.entry(), &self.spec.sha256);
        line!(&self.verdict, is_a_warning, what, uid, requester, key_sha256, sans, entry, spec_sha256);
    }
}

/// Two machines seem to be after one node's name.
pub fn contest(join: &Join, other: &Join) {
    let (node, csr, other_csr) = (join.node(), printable(join.name()), printable(other.name()));
    let how = if join.approved().is_some() {
        "two keys were approved within an hour"
    } else {
        "two requests were filed within ten minutes"
    };
    tracing::warn!(node, csr, other_csr, "contested join: {how}, so somebody else may have the credential");
}
