//! Where the spec and the cluster's Nodes have come apart.

use crate::import::Host;
use crate::spec::{Entry, Spec};
use crate::text::Shown;
use crate::{Finding, Node, Policy, Set};

impl Policy {
    /// Compares the spec with all of a cluster's Nodes: those that it lacks, entries with no Node,
    /// and reported addresses that the next serving request would be refused for.
    pub fn drift(&self, nodes: &[Node]) -> Vec<Finding> {
        let spec = &self.spec;
        let mut findings = Vec::new();
        let mut in_use = Set::default();
        for node in nodes {
            let host = Host::from(node);
            match spec.entry(&node.name) {
                Some(entry) => {
                    in_use.insert(entry.id);
                    refused_addresses(spec, entry, &node.name, &host, &mut findings);
                }
                None => findings.push(Finding::new(
                    "node-not-in-spec",
                    if spec.full_form { "nodes" } else { "" },
                    format!("Node {} matches no entry, so its requests are rejected", Shown(&node.name)),
                    format!("if it is yours and these are its addresses, add  {}", host.line(&node.name)),
                )),
            }
        }
        findings.extend(spec.entries.iter().filter(|entry| !in_use.contains(&entry.id)).map(|entry| {
            Finding::new(
                "entry-without-node",
                spec.path(entry, ""),
                "no Node matches this entry",
                "remove it, unless the node has yet to join",
            )
        }));
        findings
    }
}

fn refused_addresses(spec: &Spec, entry: &Entry, node: &str, host: &Host, findings: &mut Vec<Finding>) {
    let names = host.names.iter().map(|name| ("names", name.clone(), spec.grant_name(entry, node, name)));
    let ips = host.ips.iter().map(|&ip| ("ips", ip.to_string(), spec.grant_ip(entry, ip)));
    for (key, value, grant) in names.chain(ips) {
        let Err(refusal) = grant else { continue };
        // A literal in a pattern's entry would go to every node of the pool.
        let change = if entry.is_pattern() {
            format!("give the node its own entry:  {}", host.line(node))
        } else {
            format!("add to {key}:  - \"{}\"", Shown(&value))
        };
        findings.push(Finding::new(
            "address-not-in-spec",
            spec.path(entry, &format!(".{key}")),
            format!(
                "Node {} reports {}, so its next serving request is rejected; {refusal}",
                Shown(node),
                Shown(&value)
            ),
            format!("if it is really this node's, {change}"),
        ));
    }
}
