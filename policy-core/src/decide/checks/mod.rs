//! The checks. Each can only add reasons, and all of them run, so a verdict holds every reason.

pub(crate) mod banned;
pub(crate) mod blind_approval;
pub(crate) mod join;
mod key;
mod near_miss;
mod purpose;
mod requester;
mod sans;
mod subject;

pub(crate) use join::{filed_while_running, unknown};
pub(crate) use sans::Granter;

use crate::decide::classify::Claim;
use crate::decide::reason::Reasons;
use crate::formats::x509::Csr;
use crate::spec::{Entry, Spec};
use crate::{Code, Facts, Kind, Request, Value};

/// What the checks know about a request, apart from its PEM.
pub(crate) struct Case<'a> {
    pub spec: &'a Spec,
    pub request: &'a Request,
    pub facts: &'a Facts,
    pub claim: Claim<'a>,
    pub entry: Option<&'a Entry>,
}

pub(crate) fn run(case: &Case, csr: Result<&Csr, &'static str>, reasons: &mut Reasons) {
    requester::may_ask(case, reasons);
    listed_in_spec(case, reasons);
    match csr {
        Ok(csr) => {
            if csr.has_foreign_attribute {
                malformed("it has an attribute other than one extension request", reasons);
            }
            key::signed_by_its_key(case, csr, reasons);
            key::strong_enough(csr, reasons);
            subject::exactly_the_identity(case, csr, reasons);
            sans::only_granted(case, csr, reasons);
            purpose::not_a_ca(csr, reasons);
        }
        Err(cause) => malformed(cause, reasons),
    }
    purpose::usages_fit_the_kind(case, reasons);
    purpose::lifetime_within_limit(case, reasons);
    join::cluster_agrees(case, reasons);
}

pub(crate) fn malformed(cause: &'static str, reasons: &mut Reasons) {
    reasons.add(Code::MalformedRequest, "the request is not usable: {}").word(cause);
}

/// The list is the whole point: a node that is not on it gets nothing.
fn listed_in_spec(case: &Case, reasons: &mut Reasons) {
    let agent = case.claim.identity;
    match (case.claim.node, case.entry) {
        (Some(node), None) => near_miss::unknown_node(case, node, reasons),
        (_, Some(entry)) if case.claim.kind == Kind::Agent && !entry.agents.contains(&agent) => {
            reasons
                .add(Code::AgentNotAllowed, "agent {found} is not allowed; the spec allows {allowed}")
                .found([Value::text(agent.name)])
                .allowed(Value::few(entry.agents.iter().map(|agent| Value::text(agent.name))));
        }
        // With no node at all, the requester or the subject is wrong, and those checks say so.
        _ => {}
    }
}
