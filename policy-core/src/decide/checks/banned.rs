//! `node-banned`.

use super::Reasons;
use crate::formats::x509::Csr;
use crate::identity::node_of;
use crate::spec::Spec;
use crate::{Code, Request, Value};

/// Stops a stolen machine from getting any further certificate, in its own name or by its own credentials.
pub(crate) fn check(spec: &Spec, request: &Request, csr: Option<&Csr>, reasons: &mut Reasons) {
    if spec.banned.is_empty() {
        return;
    }
    let subjects = csr.into_iter().flat_map(|csr| csr.subject.common_names());
    let mut nodes = subjects.chain([request.username.as_str()]).filter_map(node_of);
    if let Some(node) = nodes.find(|node| spec.bans(node)) {
        let wording =
            "the spec bans node {found}; remove it from banned only when the machine can be trusted again";
        reasons.add(Code::NodeBanned, wording).found([Value::text(node)]);
    }
}
