//! `shared-name` and `shared-address`.

use std::borrow::Cow;

use ipnet::IpNet;

use super::Report;
use super::pools::Pools;
use crate::collections::Map;
use crate::name::{IF_IT_FLOATS, IF_IT_IS_A_NATS, address};
use crate::spec::{Entry, Spec};
use crate::text::Shown;

pub(super) fn names(spec: &Spec, pools: &Pools, report: &mut Report) {
    let mut holders: Map<Cow<str>, &Entry> = Map::default();
    holders.reserve(spec.entries.iter().map(|entry| entry.grants.names.len()).sum());
    for entry in &spec.entries {
        let literal = entry.grants.names.iter().map(|name| Cow::Borrowed(&**name));
        let templates = if entry.is_pattern() { &[][..] } else { &entry.grants.templates };
        let expanded = templates
            .iter()
            .map(|template| Cow::Owned(template.expand(&entry.key)))
            .filter(|name: &Cow<str>| spec.name_is_unpinned(entry, name).is_ok());
        for name in literal.chain(expanded) {
            let is_other = |other: &&Entry| other.id != entry.id;
            // Only a literal is pinned against a pool's template.
            let pool_member = || if matches!(name, Cow::Owned(_)) { pools.granting(&name) } else { None };
            let first = Some(*holders.entry(name.clone()).or_insert(entry)).filter(is_other);
            let other = first.or_else(|| spec.keyed(&name).filter(is_other)).or_else(pool_member);
            shared(entry, other, List::Names, &name, report);
        }
    }
}

pub(super) fn addresses(spec: &Spec, report: &mut Report) {
    let keys = spec.entries.iter().filter_map(|entry| Some((address(&entry.key)?, entry)));
    let mut holders: Map<_, _> = keys.collect();
    holders.reserve(spec.entries.iter().map(|entry| entry.grants.ips.len()).sum());
    for entry in &spec.entries {
        for &ip in &entry.grants.ips {
            let other = Some(*holders.entry(ip).or_insert(entry)).filter(|other| other.id != entry.id);
            shared(entry, other, List::Ips, &ip, report);
        }
    }
}

/// A literal inside another entry's range is pinned, but two ranges do share what they have in common.
pub(super) fn ranges(spec: &Spec, report: &mut Report) {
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
            shared(entry, other, List::Ips, &net, report);
        }
        // Two holders are enough to name another for anybody.
        if around.len() < 2 && around.iter().all(|(_, holder)| holder.id != entry.id) {
            around.push((net, entry));
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum List {
    Names,
    Ips,
}

fn shared(
    entry: &Entry,
    other: Option<&Entry>,
    list: List,
    value: &dyn std::fmt::Display,
    report: &mut Report,
) {
    let (code, key) = match list {
        List::Names => ("shared-name", ".names"),
        List::Ips => ("shared-address", ".ips"),
    };
    if let Some(other) = other {
        let are_pools = entry.is_pattern() && other.is_pattern();
        let other = Shown(&other.key);
        let message = format_args!("{value} also belongs to entry {other}, so one node can pose as another");
        let remedy = if list == List::Ips && are_pools {
            "give each pattern its own range, or each node an exact entry; if the two pools do share a subnet, lint with shared-address ignored"
        } else if list == List::Ips {
            &format!("give it to one entry only; {IF_IT_FLOATS}; {IF_IT_IS_A_NATS}")
        } else {
            "give it to one entry only"
        };
        report.add(code, entry, key, message, remedy);
    } else if entry.is_pattern() {
        let pattern = Shown(&entry.key);
        let message = format_args!("every node that matches {pattern} is granted {value}");
        report.add(code, entry, key, message, "give it to one node's own entry, or use a template or a CIDR");
    }
}
