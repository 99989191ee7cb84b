//! `unknown-node`, with the entry that was probably meant.

use super::{Case, Reasons};
use crate::name::{host, is_node_name};
use crate::spec::matches;
use crate::{Code, Value};

pub(super) fn unknown_node(case: &Case, node: &str, reasons: &mut Reasons) {
    let (spec, label) = (case.spec, host(node));
    let same_label = || {
        spec.with_first_label(label).or_else(|| spec.patterns().find(|pool| matches(host(&pool.key), label)))
    };
    let (wording, entry) = if !is_node_name(node) {
        ("this is not a lower-case DNS subdomain, so no entry of the spec can match", None)
    } else if label == "localhost" {
        (
            "no entry of the spec matches this node, whose machine has no name of its own; fix the machine's hostname",
            None,
        )
    } else {
        match spec.entry(label).or_else(same_label) {
            Some(pool) if pool.is_pattern() && !pool.key.contains('.') => (
                "no entry of the spec matches this node; {entry} is similar, but * stops at a dot",
                Some(pool),
            ),
            Some(entry) => (
                "no entry of the spec matches this node; {entry} is similar, but a key must be the node's whole name",
                Some(entry),
            ),
            None => ("no entry of the spec matches this node", None),
        }
    };
    let reason = reasons.add(Code::UnknownNode, wording).found([Value::text(node)]);
    if let Some(entry) = entry {
        reason.entry(&entry.key);
    }
}
