//! Where the spec and the cluster's Nodes have come apart.

use crate::collections::{Map, Set};
use crate::decide::checks::Granter;
use crate::decide::reason::Reasons;
use crate::formats::x509::San;
use crate::name::{IF_IT_FLOATS, host, is_dns_name};
use crate::spec::{Entry, Finding, Severity, Spec};
use crate::text::{Shown, listed};
use crate::tools::import::Host;
use crate::{Code, Node, Policy};

/// Compares the spec with all of a cluster's Nodes: those that it lacks, banned ones, exact entries with no Node,
/// and reported addresses that the next serving request would be refused for.
pub fn drift(Policy { spec }: &Policy, nodes: &[Node]) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut in_use = Set::default();
    let hosts: Vec<_> = nodes.iter().map(Host::from).collect();
    let mut reporters = Map::<_, usize>::default();
    hosts.iter().flat_map(|host| &host.ips).for_each(|&ip| *reporters.entry(ip).or_default() += 1);
    for (node, mut host) in nodes.iter().zip(hosts) {
        if spec.bans(&node.name) {
            let message = format!(
                "Node {} is banned, and can read its pods' Secrets until they are gone",
                Shown(&node.name)
            );
            let remedy = "delete the Node, and rotate those Secrets";
            findings
                .push(Finding::new("banned-node-registered", "banned", message, remedy).about(&node.name));
            continue;
        }
        let entry = spec.entry(&node.name);
        let floats = |&ip: &_| {
            (spec.reserves(ip) || reporters.get(&ip) > Some(&1))
                && entry.is_none_or(|e| spec.grant_ip(e, ip).is_err())
        };
        for ip in host.ips.extract_if(.., floats) {
            findings.push(Finding::new(
                    "address-not-in-spec",
                    entry.map_or(String::new(), |entry| spec.path(entry, ".ips")),
                    format!("Node {} reports {ip}, which is reserved or which another reports too, so its next serving request will be rejected", Shown(&node.name)),
                    IF_IT_FLOATS,
                ).about(&node.name));
        }
        for name in host.names.extract_if(.., |name| !is_dns_name(name)) {
            findings.push(Finding::new(
                    "address-not-in-spec",
                    entry.map_or(String::new(), |entry| spec.path(entry, ".names")),
                    format!("Node {} reports \"{}\", which is not a DNS name, so its next serving request will be rejected", Shown(&node.name), Shown(&name)),
                    "correct the Node's addresses, at the kubelet or the cloud provider that sets them",
                ).about(&node.name));
        }
        match entry {
            Some(entry) => {
                in_use.insert(entry.id);
                refused_addresses(spec, entry, &node.name, &host, &mut findings);
            }
            None => findings.push(
                Finding::new(
                    "node-not-in-spec",
                    if spec.full_form { "nodes" } else { "" },
                    format!("Node {} matches no entry, so its requests are rejected", Shown(&node.name)),
                    format!("if it is yours and these are its addresses, add  {}", host.line(&node.name)),
                )
                .about(&node.name),
            ),
        }
    }
    // A pool may be scaled to zero, and a banned node's entry keeps its addresses pinned.
    let is_unused =
        |entry: &&Entry| !in_use.contains(&entry.id) && !entry.is_pattern() && !spec.bans(&entry.key);
    findings.extend(spec.entries.iter().filter(is_unused).map(|entry| {
        Finding::new(
            "entry-without-node",
            spec.path(entry, ""),
            "no Node matches this entry",
            "remove it, unless the node has yet to join",
        )
        .about_entry(entry)
    }));
    findings
}

/// A note of the bans that fit none of these nodes. They may be mistyped.
pub fn unused_bans<'a>(
    Policy { spec }: &Policy,
    nodes: impl IntoIterator<Item = &'a str>,
) -> Option<Finding> {
    let names: Set<_> = nodes.into_iter().collect();
    let labels: Set<_> = names.iter().map(|name| host(name)).collect();
    let fits =
        |ban: &str| if spec.bans_first_label(ban) { labels.contains(ban) } else { names.contains(ban) };
    let unused: Vec<_> = spec.banned.iter().filter(|ban| !fits(ban)).collect();
    let message = format!("no Node and no record fits the ban of {}", listed(&unused));
    let note = Finding::new(
        "ban-without-node",
        "banned",
        message,
        "check the name, unless that node is older than the record",
    );
    (!unused.is_empty()).then_some(Finding { severity: Severity::Note, ..note })
}

fn refused_addresses(spec: &Spec, entry: &Entry, node: &str, host: &Host, findings: &mut Vec<Finding>) {
    let (mut granter, mut reasons) = (Granter::new(spec, entry, node), Reasons::about(None));
    let sans = host.names.iter().map(|name| San::Dns(name)).chain(host.ips.iter().copied().map(San::Ip));
    sans.for_each(|san| granter.check(&san, &mut reasons));
    for reason in reasons.into_vec() {
        let key = if reason.code() == Code::IpNotAllowed { "ips" } else { "names" };
        // A literal in a pattern's entry would go to every node of the pool.
        let change = if entry.is_pattern() {
            format!("give the node its own entry:  {}", host.line(node))
        } else {
            format!("add to {key}:  - \"{}\"", listed(reason.found()))
        };
        findings.push(
            Finding::new(
                "address-not-in-spec",
                spec.path(entry, &format!(".{key}")),
                format!(
                    "the next serving request of Node {} will be rejected: {}",
                    Shown(node),
                    reason.message()
                ),
                format!("if it is really this node's, {change}"),
            )
            .about(node),
        );
    }
}
