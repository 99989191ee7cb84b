//! The checks. Each can only add reasons, and all of them run, so a verdict holds every reason.

mod join;
mod key;
mod purpose;
mod requester;
mod sans;
mod subject;

use std::fmt::Arguments;

use crate::classify::Claim;
use crate::name::is_node_name;
use crate::spec::{Entry, Spec};
use crate::text::{Shown, listed};
use crate::x509::Csr;
use crate::{Code, Facts, Kind, Reason, Request};

/// What the checks know about a request, apart from its PEM.
pub(crate) struct Case<'a> {
    pub spec: &'a Spec,
    pub request: &'a Request,
    pub facts: &'a Facts,
    pub claim: Claim<'a>,
    pub entry: Option<&'a Entry>,
}

/// The reasons so far. Each message starts with the node's name.
pub(crate) struct Reasons<'a> {
    node: Option<&'a str>,
    found: Vec<Reason>,
}

impl<'a> Reasons<'a> {
    pub fn about(node: Option<&'a str>) -> Self {
        Self { node, found: Vec::new() }
    }

    #[cold]
    pub fn add(&mut self, code: Code, message: Arguments) {
        let message = match self.node {
            Some(node) => format!("{}: {message}", Shown(node)),
            None => message.to_string(),
        };
        self.found.push(Reason { code, message });
    }

    pub fn into_vec(self) -> Vec<Reason> {
        self.found
    }
}

pub(crate) fn run(case: &Case, csr: Result<&Csr, &str>, reasons: &mut Reasons) {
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

pub(crate) fn malformed(cause: &str, reasons: &mut Reasons) {
    reasons.add(Code::MalformedRequest, format_args!("the request is not usable: {cause}"));
}

/// The list is the whole point: a node that is not on it gets nothing.
fn listed_in_spec(case: &Case, reasons: &mut Reasons) {
    let agent = case.claim.identity;
    match (case.claim.node, case.entry) {
        (Some(node), None) if is_node_name(node) => {
            reasons.add(Code::UnknownNode, format_args!("no entry of the spec matches this node"));
        }
        (Some(_), None) => reasons.add(
            Code::UnknownNode,
            format_args!("this is not a lower-case DNS subdomain, so no entry of the spec can match"),
        ),
        (_, Some(entry)) if case.claim.kind == Kind::Agent && !entry.agents.contains(&agent) => {
            reasons.add(
                Code::AgentNotAllowed,
                format_args!(
                    "agent {} is not allowed; the spec allows {}",
                    agent.name,
                    listed(entry.agents.iter().map(|agent| agent.name))
                ),
            );
        }
        // With no node at all, the requester or the subject is wrong, and those checks say so.
        _ => {}
    }
}
