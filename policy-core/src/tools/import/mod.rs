//! Writes a spec from the places where names and addresses already live.

mod ansible;
mod host;
mod installer;
mod talhelper;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::net::IpAddr;

pub(crate) use host::Host;

use crate::common::collections::Map;
use crate::common::identity::{KUBEADM_TOKENS, OPENSHIFT_BOOTSTRAPPER, TALOS_TOKENS};
use crate::common::name::{
    API_SERVICES, IF_IT_FLOATS, IF_IT_IS_A_NATS, address, is_control_plane_name, is_dns_name, is_local,
    is_node_name, normalise,
};
use crate::common::text::{Shown, listed, without_bom};
use crate::formats::yaml::{self, Yaml};
use crate::spec::API_VERSION;
use crate::{InputError, Node};

/// A distribution, which decides who may ask for a new node's first certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Platform {
    /// The machine config operator's node-bootstrapper.
    OpenShift,
    /// Holders of a kubeadm join token.
    Kubeadm,
    /// Holders of a Talos cluster's token.
    Talos,
}

/// Gathers hosts from Node lists, Ansible inventories, installer files and talconfigs into one spec.
#[derive(Clone, Debug, Default)]
pub struct Import {
    platform: Option<Platform>,
    groups: Vec<String>,
    hosts: BTreeMap<String, Host>,
    reserved: BTreeSet<IpAddr>,
    notes: Vec<String>,
}

impl Import {
    /// Writes the full form, with this platform's bootstrap identity.
    #[must_use]
    pub fn with_platform(mut self, platform: Platform) -> Self {
        self.platform = Some(platform);
        self
    }

    /// Takes these groups of an inventory, instead of those known to hold nodes.
    #[must_use]
    pub fn with_groups(mut self, groups: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.groups = groups.into_iter().map(Into::into).collect();
        self
    }

    /// Adds the hosts in one file: Nodes as JSON or YAML, the output of `ansible-inventory --list`,
    /// an `agent-config.yaml`, an `install-config.yaml` or a `talconfig.yaml`. No error quotes the
    /// file, which may hold secrets.
    pub fn add(&mut self, text: &str) -> Result<(), InputError> {
        let text = without_bom(text);
        if let Some(inventory) = ansible::Inventory::from_json(text) {
            return inventory.add_to(self);
        }
        let not_nodes = match Node::from_documents(text) {
            Ok(nodes) => {
                self.note(
                    "nodes report these addresses themselves, so look the result over before you trust it",
                );
                nodes.iter().for_each(|node| self.add_host(&node.name, Host::from(node)));
                return Ok(());
            }
            Err(error) => error,
        };
        match yaml::parse_objects(text) {
            Ok(documents) if documents.iter().any(talhelper::recognises) => {
                documents.iter().for_each(|document| talhelper::add_to(self, document));
            }
            Ok(documents) if documents.iter().any(installer::recognises) => {
                documents.iter().for_each(|document| installer::add_to(self, document));
            }
            // Only Nodes have these, so their own error may be shown.
            _ if text.contains("InternalIP") || text.contains("NodeList") => return Err(not_nodes),
            parsed => return Err(unrecognised(text, parsed)),
        }
        Ok(())
    }

    /// The spec, sorted, and notes on everything that was left out or needs a look.
    pub fn finish(mut self) -> Result<(String, Vec<String>), InputError> {
        self.leave_out_unsafe_grants();
        if self.hosts.is_empty() {
            return Err(InputError::new(format!(
                "the input names no usable host; import an inventory or the Nodes, or write a pattern such as \"worker-*\": {{names: [\"{{node}}\"], ips: [CIDR]}} (notes: {})",
                listed(&self.notes)
            )));
        }
        let full_form = self.platform.is_some() || !self.reserved.is_empty();
        let (mut spec, indent) = match full_form {
            true => (format!("apiVersion: {API_VERSION}\nnodes:\n"), "  "),
            false => (String::new(), ""),
        };
        for (name, host) in &self.hosts {
            if host.ips.is_empty() {
                self.notes.push(format!(
                    "{name} has no address; add its ips, or its serving requests will be rejected"
                ));
            }
            spec += &host.block(name, indent);
            // A platform's credential is shared, so its holder could take this name once the Node is deleted.
            if (host.may_be_no_node || host.has_joined) && self.platform.is_some() {
                spec += "    join: false\n";
            }
        }
        if !self.reserved.is_empty() {
            let _ = writeln!(spec, "reserved:\n  ips: {}", host::flow_list(&self.reserved));
        }
        if let Some(platform) = self.platform {
            let (key, identity) = match platform {
                Platform::OpenShift => ("users", OPENSHIFT_BOOTSTRAPPER),
                Platform::Kubeadm => ("groups", KUBEADM_TOKENS),
                Platform::Talos => ("groups", TALOS_TOKENS),
            };
            let _ = writeln!(spec, "client:\n  bootstrap:\n    {key}: {}", host::flow_list([identity]));
        }
        Ok((spec, self.notes))
    }

    fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if self.notes.last() != Some(&note) {
            self.notes.push(note);
        }
    }

    fn add_host(&mut self, name: &str, host: Host) {
        let key = normalise(name.trim());
        if !is_node_name(&key) {
            return self.note(format!("{} is left out: it cannot be a node's name", Shown(name)));
        }
        let known =
            self.hosts.entry(key.into_owned()).or_insert(Host { may_be_no_node: true, ..Host::default() });
        known.may_be_no_node &= host.may_be_no_node;
        known.has_joined |= host.has_joined;
        known.names.extend(host.names);
        known.ips.extend(host.ips);
    }

    /// Drops, with a note, whatever would let one node pose as another host, so that `lint` passes.
    fn leave_out_unsafe_grants(&mut self) {
        let mut holders: Map<String, usize> = Map::default();
        for host in self.hosts.values() {
            for value in host.names.iter().cloned().chain(host.ips.iter().map(IpAddr::to_string)) {
                *holders.entry(value).or_default() += 1;
            }
        }
        let keys: BTreeSet<String> = self.hosts.keys().cloned().collect();
        let floating = format!(
            "another host has it too, and this node's serving requests will be rejected for as long as its Node reports it; {IF_IT_FLOATS}; {IF_IT_IS_A_NATS}"
        );
        for (node, host) in &mut self.hosts {
            let mut keep = |value: &str, fault: Option<&str>| {
                let shared = value != node && (keys.contains(value) || holders.get(value) > Some(&1));
                let why = || if address(value).is_some() { &floating } else { "another host has it too" };
                let fault = fault.or(shared.then(why));
                self.notes.extend(fault.map(|why| format!("{node}: {} is left out: {why}", Shown(value))));
                fault.is_none()
            };
            host.names.retain(|name| match name {
                _ if !is_dns_name(name) => keep(name, Some("it is not a DNS name")),
                _ => keep(
                    name,
                    is_control_plane_name(name).then_some("it is a name of the API server or localhost"),
                ),
            });
            host.ips.retain(|ip| match ip {
                _ if self.reserved.contains(ip) => {
                    keep(&ip.to_string(), Some(&format!("it is a VIP; {IF_IT_FLOATS}")))
                }
                _ if API_SERVICES.contains(ip) => {
                    keep(&ip.to_string(), Some("it is the API Service's usual address"))
                }
                _ => keep(&ip.to_string(), is_local(*ip).then_some("it is a loopback address")),
            });
        }
    }
}

fn unrecognised(text: &str, parsed: Result<Vec<Yaml>, yaml::Error>) -> InputError {
    const INVENTORY: &str = "have Ansible read it: ansible-inventory -i FILE --list | csr-approver import -";
    let is_section = |line: &str| line.starts_with('[') && line.trim_end().ends_with(']');
    let ini = text.lines().any(|line| is_section(line) || line.contains(" ansible_host="));
    InputError::new(match parsed {
        _ if text.contains("providerRegex") => crate::spec::OTHER_APPROVERS.into(),
        _ if ini => format!("it looks like an INI inventory; {INVENTORY}"),
        Ok(documents) if documents.is_empty() => "it is empty".into(),
        Err(yaml::Error { line: Some(line), .. }) => format!("line {line}: it is not usable JSON or YAML"),
        _ => format!(
            "it is not a list of Nodes, an agent-config.yaml, an install-config.yaml or a talconfig.yaml; if it is an inventory, {INVENTORY}"
        ),
    })
}
