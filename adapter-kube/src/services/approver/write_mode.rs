//! What `run` does with a verdict: only log it, approve, or also deny.

use policy_core::{Code, Decision, Policy, Request, Verdict};

use crate::local_io::log;
use crate::net::cluster::permissions::{Mode, Permission, needed};

#[derive(Clone, Copy, Default)]
pub struct WriteMode {
    pub dry_run: bool,
    pub deny: bool,
}

impl WriteMode {
    /// Whether this verdict calls for a write, or would but for `--dry-run`. To deny takes the
    /// same permission as to approve, which for the general client signer is close to cluster-admin.
    pub fn decides(self, policy: &Policy, request: &Request, verdict: &Verdict) -> bool {
        match verdict.decision() {
            Decision::Approve => true,
            Decision::Reject => self.deny && policy.signers().any(|signer| signer == request.signer()),
            _ => false,
        }
    }

    pub fn needs(self, policy: &Policy) -> Vec<Permission> {
        let mut needs = needed(policy, Mode::Controller);
        needs.retain(|permission| !(self.dry_run && matches!(permission.verb, "update" | "approve")));
        needs
    }

    /// Logs a verdict before any write, so that a failed denial hides nothing. An approval is
    /// logged once it is made.
    pub fn report(self, verdict: &Verdict, decides: bool) {
        let what = match (verdict.decision(), decides, self.dry_run) {
            _ if verdict.has(Code::AlreadyDecided) || verdict.has(Code::OtherSigner) => return,
            (_, false, _) => "left pending",
            (Decision::Approve, _, true) => "would approve",
            (Decision::Approve, _, false) => return,
            (_, _, true) => "would deny",
            (_, _, false) => "rejected",
        };
        log::csrs::verdict(verdict, what);
    }
}
