//! A plain spec, written again in the full form with the same verdicts.

use std::fmt::Write;

use super::host::{flow_list, scalar};
use crate::name::{address, is_dns_name};
use crate::spec::{Entry, Spec, is_node_key};

/// What goes under `nodes` and `reserved`. `more` ends each entry.
pub(super) fn in_full(spec: &Spec, more: &str) -> String {
    let (usable, unusable): (Vec<_>, Vec<_>) = spec.entries.iter().partition(|entry| is_node_key(&entry.key));
    let mut text = String::new();
    for Entry { key, grants, .. } in usable {
        let names = grants
            .names
            .iter()
            .map(ToString::to_string)
            .chain(grants.templates.iter().map(ToString::to_string));
        let ips =
            grants.ips.iter().map(ToString::to_string).chain(grants.nets.iter().map(ToString::to_string));
        let (key, names, ips) = (scalar(key), flow_list(names), flow_list(ips));
        let _ = write!(text, "  {key}:\n    names: {names}\n    ips: {ips}\n{more}");
    }
    // The full form has no entry that is no node's. What such an entry pinned must stay out of reach.
    let (mut names, mut ips) = (Vec::new(), Vec::new());
    for Entry { key, grants, .. } in unusable {
        names.extend(grants.names.iter().map(|name| &**name).chain(is_dns_name(key).then_some(&**key)));
        let single = grants.nets.iter().filter(|net| net.prefix_len() == net.max_prefix_len());
        ips.extend(grants.ips.iter().copied().chain(single.map(|net| net.addr())).chain(address(key)));
    }
    if !names.is_empty() || !ips.is_empty() {
        let _ = writeln!(text, "reserved:\n  names: {}\n  ips: {}", flow_list(names), flow_list(ips));
    }
    text
}
