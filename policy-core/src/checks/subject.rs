//! `wrong-subject`.

use super::{Case, Reasons};
use crate::Code;
use crate::text::Shown;
use crate::x509::Csr;

/// The API server reads the CN as the user and every O as a group, so one more or one other value
/// is one more identity.
pub(super) fn exactly_the_identity(case: &Case, csr: &Csr, reasons: &mut Reasons) {
    let (identity, node) = (case.claim.identity, case.claim.node);
    let holds = csr.subject.plain_identity().is_some_and(|(common_name, organization)| {
        // A requester who is no node has its own reason; any node's CN is then well-formed.
        organization == identity.group
            && identity.node(common_name).is_some_and(|named| node.is_none_or(|node| node == named))
    });
    if !holds {
        reasons.add(
            Code::WrongSubject,
            format_args!(
                "the subject is {}; it must be exactly O={}, CN={}{}",
                csr.subject,
                identity.group,
                identity.prefix,
                Shown(node.unwrap_or("<name>"))
            ),
        );
    }
}
