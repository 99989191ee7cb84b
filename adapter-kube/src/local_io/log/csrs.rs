//! The log lines about CSRs.

use std::sync::Arc;

use policy_core::audit::Audit;
use policy_core::text::{sans, sha256, timestamp};
use policy_core::watch::{Certificate, Contest, Issued};
use policy_core::{Decision, Kind, Request, Verdict, escape};

use crate::local_io::log::ROUTINE;
use crate::local_io::output::reasons;
use crate::local_io::spec::LoadedSpec;

/// A verdict, with all else that its line in the log needs.
#[derive(Clone)]
pub struct AuditEntry {
    pub uid: Arc<str>,
    requester: String,
    pub verdict: Verdict,
    spec: Arc<LoadedSpec>,
    /// Whether only `--rejoin` allowed this approval.
    pub needed_rejoin: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Happened {
    Approved,
    Denied,
    Unconfirmed,
    SomebodyElse,
    BeforeAnEdit,
    AgainstTheSpec,
}

/// One line about a verdict, with any further fields. tracing takes its level only as a constant.
macro_rules! line {
    ($target:expr, $is_a_warning:expr, $verdict:expr, $what:expr, $($field:ident),*) => {{
        let (verdict, what): (&Verdict, &str) = ($verdict, $what);
        let (csr, kind, node) =
            (escape(verdict.name()), verdict.kind().map(Kind::as_str), verdict.node().map(escape));
        if $is_a_warning {
            tracing::warn!(target: $target, csr, kind, node, $($field,)* "{what}");
        } else {
            tracing::info!(target: $target, csr, kind, node, $($field,)* "{what}");
        }
    }};
}

/// A verdict that has not been written. There may be thousands, so the log drops these first.
pub fn verdict(verdict: &Verdict, what: &str) {
    let (decision, reasons) = explained(verdict);
    line!(ROUTINE, verdict.decision() == Decision::Reject, verdict, what, decision, reasons);
}

fn explained(verdict: &Verdict) -> (Option<&'static str>, Option<String>) {
    (Some(verdict.decision().as_str()), Some(reasons(verdict)).filter(|reasons| !reasons.is_empty()))
}

impl AuditEntry {
    pub fn new(request: &Request, verdict: Verdict, spec: &Arc<LoadedSpec>) -> Self {
        Self {
            uid: request.uid().into(),
            requester: escape(request.username()),
            verdict,
            spec: spec.clone(),
            needed_rejoin: false,
        }
    }

    pub fn approves(&self) -> bool {
        self.verdict.decision() == Decision::Approve
    }

    /// The condition's message, which the API server's audit log keeps.
    pub fn message(&self) -> String {
        if !self.approves() {
            return reasons(&self.verdict);
        }
        let key = self.verdict.entry().unwrap_or_default();
        let only = if self.needed_rejoin { ", but only with --rejoin" } else { "" };
        format!("csr-approver: entry {key} of spec {:.12} allows this request{only}", self.spec.sha256)
    }

    pub fn log_ours(&self) {
        self.log(if self.approves() { Happened::Approved } else { Happened::Denied });
    }

    /// For a write that was sent, and that may or may not have reached the API server.
    pub fn log_unconfirmed(&self) {
        self.log(Happened::Unconfirmed);
    }

    pub fn log_anothers(&self, audit: Audit) {
        self.log(match audit {
            Audit::Ours | Audit::Allowed => Happened::SomebodyElse,
            Audit::BeforeAnEdit => Happened::BeforeAnEdit,
            Audit::AgainstTheSpec => Happened::AgainstTheSpec,
        });
    }

    fn log(&self, happened: Happened) {
        let (is_a_warning, what) = match happened {
            Happened::Approved => (false, "approved"),
            Happened::Denied => (true, "denied"),
            Happened::Unconfirmed => (true, "unconfirmed"),
            Happened::SomebodyElse => (false, "somebody else approved this"),
            Happened::BeforeAnEdit => (false, "this was approved before the last edit of the spec"),
            Happened::AgainstTheSpec => (true, "somebody else approved this against the spec"),
        };
        let (uid, requester) = (escape(&self.uid), &self.requester);
        let key_sha256 = self.verdict.asked().map(|asked| sha256(asked.public_key()));
        let sans = self.verdict.asked().map(|asked| {
            let all = sans(asked.dns_names(), asked.ips());
            // Anybody can have a request denied, so that line is kept short.
            if happened == Happened::Denied { escape(&all) } else { all }
        });
        let (entry, spec_sha256) = (self.verdict.entry(), &self.spec.sha256);
        let needed = self.needed_rejoin.then_some("--rejoin");
        let verdict = &self.verdict;
        // What we would have waited for is no fault in another's approval.
        let is_plain = happened == Happened::SomebodyElse && verdict.decision() == Decision::Defer;
        let (decision, reasons) = if is_plain { (None, None) } else { explained(verdict) };
        line!(
            module_path!(),
            is_a_warning,
            verdict,
            what,
            decision,
            reasons,
            uid,
            requester,
            key_sha256,
            sans,
            entry,
            spec_sha256,
            needed
        );
    }
}

/// The line has no `decision`, so that it is not counted as a second approval.
pub fn issued(request: &Request, issued: &Issued) {
    let certificate = issued.certificate();
    tracing::info!(
        csr = escape(request.name()),
        kind = issued.kind().map(|kind| kind.as_str()),
        node = issued.node().map(escape),
        uid = escape(request.uid()),
        requester = escape(request.username()),
        key_sha256 = certificate.map(|certificate| sha256(certificate.public_key())),
        sans = certificate.map(|certificate| sans(certificate.dns_names(), certificate.ips())),
        serial = certificate.map(Certificate::serial),
        not_before = certificate.map(Certificate::not_before).map(timestamp),
        not_after = certificate.map(Certificate::not_after).map(timestamp),
        "issued"
    );
}

pub fn contest(contest: &Contest) {
    let [csr, other_csr] = contest.requests().map(|request| escape(request.name()));
    let [requester, other_requester] = contest.requests().map(|request| escape(request.username()));
    let [key_sha256, other_key_sha256] = contest.public_keys().map(sha256);
    tracing::warn!(
        node = contest.node(),
        csr,
        requester,
        key_sha256,
        other_csr,
        other_requester,
        other_key_sha256,
        "contested join: a second key followed this node's certificate within an hour, so somebody else may have the credential"
    );
}

/// The same facts as one sentence, for the Event and for `doctor`.
pub fn describe_contest(contest: &Contest) -> String {
    let ([first, second], [first_key, second_key]) = (contest.requests(), contest.public_keys());
    let side = |request: &Request, key| {
        format!(
            "CSR {:.253} by {:.253} with key {}",
            escape(request.name()),
            escape(request.username()),
            sha256(key)
        )
    };
    format!(
        "node {} got a certificate for {}, and a second key followed within an hour: {}",
        contest.node(),
        side(first, first_key),
        side(second, second_key)
    )
}
