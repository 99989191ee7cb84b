//! `shared-name` and `shared-address`.

use std::borrow::Cow;

use ipnet::IpNet;

use crate::name::address;
use crate::spec::{Entry, Spec};
use crate::text::Shown;
use crate::{Finding, Map};

pub(super) fn names(spec: &Spec, findings: &mut Vec<Finding>) {
    let templates: Vec<_> =
        spec.patterns().flat_map(|pool| pool.grants.templates.iter().map(move |t| (pool, t))).collect();
    let mut holders: Map<Cow<str>, &Entry> = Map::default();
    holders.reserve(spec.entries.iter().map(|entry| entry.grants.names.len()).sum());
    for entry in &spec.entries {
        let literal = entry.grants.names.iter().map(|name| Cow::Borrowed(&**name));
        let expanded = (entry.grants.templates.iter().filter(|_| !entry.is_pattern()))
            .map(|template| Cow::Owned(template.expand(&entry.key)))
            .filter(|name: &Cow<str>| spec.grant_name(entry, &entry.key, name).is_ok());
        for name in literal.chain(expanded) {
            let is_other = |other: &&Entry| other.id != entry.id;
            // Only a literal is pinned against a pool's template.
            let pool_member = || {
                templates.iter().filter(|_| matches!(name, Cow::Owned(_))).find_map(|&(pool, template)| {
                    let node = template.source(&pool.key, &name)?;
                    spec.entry(&node).filter(|e| e.id == pool.id && spec.grant_name(e, &node, &name).is_ok())
                })
            };
            let first = Some(*holders.entry(name.clone()).or_insert(entry)).filter(is_other);
            let other = first.or_else(|| spec.keyed(&name).filter(is_other)).or_else(pool_member);
            findings.extend(shared(spec, entry, other, "names", &name));
        }
    }
}

pub(super) fn addresses(spec: &Spec, findings: &mut Vec<Finding>) {
    let keys = spec.entries.iter().filter_map(|entry| Some((address(&entry.key)?, entry)));
    let mut holders: Map<_, _> = keys.collect();
    holders.reserve(spec.entries.iter().map(|entry| entry.grants.ips.len()).sum());
    for entry in &spec.entries {
        for &ip in &entry.grants.ips {
            let other = Some(*holders.entry(ip).or_insert(entry)).filter(|other| other.id != entry.id);
            findings.extend(shared(spec, entry, other, "ips", &ip));
        }
    }
}

/// A literal inside another entry's range is pinned, but two ranges do share what they have in common.
pub(super) fn ranges(spec: &Spec, findings: &mut Vec<Finding>) {
    let mut nets: Vec<(IpNet, &Entry)> = (spec.entries.iter())
        .flat_map(|entry| entry.grants.nets.iter().map(move |&net| (net, entry)))
        .filter(|(net, entry)| {
            net.prefix_len() < net.max_prefix_len() || spec.grant_ip(entry, net.addr()).is_ok()
        })
        .collect();
    nets.sort_unstable_by_key(|(net, entry)| (net.addr(), net.prefix_len(), entry.id));
    // Ranges nest or are apart, so those around the current one form a stack.
    let mut around: Vec<(IpNet, &Entry)> = Vec::new();
    for (net, entry) in nets {
        while around.pop_if(|(outer, _)| !outer.contains(&net)).is_some() {}
        let other = around.iter().map(|&(_, other)| other).find(|other| other.id != entry.id);
        if other.is_some() && net.prefix_len() < net.max_prefix_len() {
            findings.extend(shared(spec, entry, other, "ips", &net));
        }
        if around.last().is_none_or(|&(outer, other)| (outer, other.id) != (net, entry.id)) {
            around.push((net, entry));
        }
    }
}

fn shared(
    spec: &Spec,
    entry: &Entry,
    other: Option<&Entry>,
    key: &str,
    value: &dyn std::fmt::Display,
) -> Option<Finding> {
    let (message, remedy) = match other {
        Some(other) => (
            format!("{value} also belongs to entry {}, so one node can pose as another", Shown(&other.key)),
            "give it to one entry only",
        ),
        None if entry.is_pattern() => (
            format!("every node that matches {} is granted {value}", Shown(&entry.key)),
            "give it to one node's own entry, or use a template or a CIDR",
        ),
        None => return None,
    };
    let code = if key == "names" { "shared-name" } else { "shared-address" };
    Some(Finding::new(code, spec.path(entry, &format!(".{key}")), message, remedy))
}
