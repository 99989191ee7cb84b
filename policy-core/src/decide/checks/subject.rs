//! `wrong-subject`.

use super::{Case, Reasons};
use crate::formats::x509::Csr;
use crate::{Code, Value};

/// The API server reads the CN as the user and every O as a group, so one more or one other value
/// is one more identity.
/// Source: `k8s.io/apiserver/pkg/authentication/request/x509/x509.go`.
pub(super) fn exactly_the_identity(case: &Case, csr: &Csr, reasons: &mut Reasons) {
    let (identity, node) = (case.claim.identity, case.claim.node);
    let holds = csr.subject.plain_identity().is_some_and(|(common_name, organization)| {
        // A requester who is no node has its own reason; any node's CN is then well-formed.
        organization == identity.group
            && identity.node(common_name).is_some_and(|named| node.is_none_or(|node| node == named))
    });
    if !holds {
        let wording = match csr.subject.is_plainly_encoded() {
            true => "the subject is {found}; it must be exactly {allowed}",
            false => {
                "the subject is {found}; it must be exactly {allowed}, each a Printable or UTF8 string in an RDN of its own"
            }
        };
        let right = [["O=", identity.group, ""], ["CN=", identity.prefix, node.unwrap_or("<name>")]];
        reasons
            .add(Code::WrongSubject, wording)
            .found(csr.subject.attributes().map(Value::text))
            .allowed(right.map(|pieces| Value::text(pieces.concat())).into());
    }
}
