//! `wrong-requester` and `wrong-subject` for requests that we would leave alone, and that nobody
//! else should approve either. The general client signer issues any identity that it is told to.

use super::{Case, Reasons, requester, subject};
use crate::formats::x509::Csr;
use crate::identity::{CLIENT_SIGNER, is_a_machines_group, is_a_machines_user};
use crate::spec::Spec;
use crate::{Code, Request, Value};

/// Stops a credential that lies on every node from becoming a person, such as a cluster admin.
pub(crate) fn machine_stays_a_machine(spec: &Spec, request: &Request, reasons: &mut Reasons) {
    if request.signer == CLIENT_SIGNER && is_a_machine(spec, request) {
        let wording = "{found} is a machine's credential, and asks {} for an identity that is no node's agent; if that is meant, list it under ignore in the spec, or exempt its approver";
        reasons
            .add(Code::WrongRequester, wording)
            .found([Value::text(&request.username)])
            .word(CLIENT_SIGNER);
    }
}

fn is_a_machine(spec: &Spec, request: &Request) -> bool {
    is_a_machines_user(&request.username)
        || request.groups.iter().any(|group| is_a_machines_group(group))
        || spec.joiners.single_out(request)
}

/// Stops an agent's name from covering for another group, or for another node. The rest is for
/// that agent's own approver to judge, since the spec does not list it.
pub(crate) fn unlisted_agent_is_itself(case: &Case, csr: &Csr, reasons: &mut Reasons) {
    requester::may_ask(case, reasons);
    subject::exactly_the_identity(case, csr, reasons);
}
