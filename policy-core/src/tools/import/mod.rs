//! Writes a spec from the places where names and addresses already live.

mod ansible;
mod host;
mod installer;
mod machines;
mod plain;
mod talos;
mod talos_patches;
mod variables;
mod vips;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::net::IpAddr;

pub(crate) use host::Host;

use crate::collections::Map;
use crate::formats::objects::ClusterApi;
use crate::formats::yaml::{self, Yaml};
use crate::identity::{OPENSHIFT_BOOTSTRAPPER, TALOS_TOKENS};
use crate::name::{
    API_SERVICES, IF_IT_FLOATS, IF_IT_IS_A_NATS, address, host as first_label, is_control_plane_name,
    is_dns_name, is_local, is_node_name, normalise,
};
use crate::spec::{self, API_VERSION, Spec};
use crate::text::{Shown, listed, without_bom};
use crate::{InputError, Node};

const NO_JOIN: &str = "    join: false\n";
const FILL_IN: &str = "export the variables, which talhelper keeps in talenv.yaml or talenv.sops.yaml, and run `envsubst < talconfig.yaml | csr-approver import -`";
/// The start of the group of one machine's own kubeadm token.
const OWN_TOKEN: &str = "system:bootstrappers:node:";

/// A distribution, which decides who may ask for a new node's first certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Platform {
    /// The machine config operator's node-bootstrapper.
    OpenShift,
    /// The holder of the join token that was made for that machine.
    Kubeadm,
    /// Holders of a Talos cluster's token.
    Talos,
}

/// Gathers hosts from Nodes, Machines, Ansible inventories and installers' files into one spec.
#[derive(Clone, Debug, Default)]
pub struct Import {
    platform: Option<Platform>,
    groups: Vec<String>,
    hosts: BTreeMap<String, Host>,
    reserved: BTreeSet<IpAddr>,
    /// The names of Cluster API's clusters, and the addresses of their API.
    clusters: BTreeSet<String>,
    endpoints: BTreeSet<IpAddr>,
    /// A file had a `${VARIABLE}` for an address, which explains whatever is missing.
    has_variables: bool,
    /// A plain spec, which is converted and not merged.
    plain: Vec<Spec>,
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

    /// Adds the hosts in one file. No error quotes the file, which may hold secrets.
    pub fn add(&mut self, text: &str) -> Result<(), InputError> {
        let text = without_bom(text);
        if let Some(inventory) = ansible::Inventory::from_json(text) {
            return inventory.add_to(self);
        }
        let not_machines = match ClusterApi::is_in(text).then(|| ClusterApi::from_documents(text)) {
            Some(Ok(found)) => return machines::add_to(self, &found),
            other => other.and_then(Result::err),
        };
        let not_nodes = match Node::from_documents(text) {
            Ok(nodes) => {
                self.note(
                    "nodes report these addresses themselves, so look the result over before you trust it",
                );
                for node in &nodes {
                    let mut host = Host::from(node);
                    host.ips
                        .extend(self.addresses(&node.name, node.other_addresses.iter().map(String::as_str)));
                    self.add_host(&node.name, host);
                }
                return Ok(());
            }
            Err(error) => not_machines.map_or(Ok(error), Err)?,
        };
        match spec::load(text) {
            Ok((spec, _)) if spec.full_form => {
                return Err(InputError::new("it is a spec in the full form already"));
            }
            Ok((spec, _)) if spec.entries.iter().any(|entry| !entry.grants.is_empty()) => {
                self.notes.extend(spec.warnings.iter().map(ToString::to_string));
                if text.contains('#') {
                    self.note("the spec's comments are left out");
                }
                self.plain.push(spec);
                return Ok(());
            }
            _ => {}
        }
        match yaml::parse_objects(text) {
            Ok(documents) if documents.iter().any(talos::recognises) => {
                documents.iter().for_each(|document| talos::add_to(self, document));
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
        vips::reserve_endpoints(&mut self);
        self.leave_out_unsafe_grants();
        vips::warn_of_extra_addresses(&mut self);
        let has_hosts = !self.hosts.is_empty() || !self.reserved.is_empty();
        if self.plain.len() + usize::from(has_hosts) > 1 {
            return Err(InputError::new("a spec is converted as it is, so give no other file with it"));
        }
        if self.hosts.is_empty() && self.plain.is_empty() {
            return Err(InputError::new(format!(
                "the input names no usable host; import an inventory or the Nodes, or write a pattern such as \"worker-*\": {{names: [\"{{node}}\"], ips: [CIDR]}} (notes: {})",
                listed(&self.notes)
            )));
        }
        let full_form = self.platform.is_some() || !self.reserved.is_empty() || !self.plain.is_empty();
        let (mut spec, indent) = match full_form {
            true => (format!("apiVersion: {API_VERSION}\nnodes:\n"), "  "),
            false => (String::new(), ""),
        };
        if let Some(plain) = self.plain.first() {
            // A spec does not say which of its nodes have joined.
            spec += &plain::in_full(plain, if self.platform.is_some() { NO_JOIN } else { "" });
        }
        let mut first_labels: Map<&str, usize> = Map::default();
        for name in self.hosts.keys() {
            *first_labels.entry(first_label(name)).or_default() += 1;
        }
        for (name, host) in &self.hosts {
            if host.ips.is_empty() && !self.has_variables {
                self.notes.push(format!(
                    "{name} has no address; add its ips, or its serving requests will be rejected"
                ));
            }
            spec += &host.block(name, indent);
            // Whoever has its credential could take this name once the Node is deleted.
            if (host.may_be_no_node || host.has_joined) && self.platform.is_some() {
                spec += NO_JOIN;
            }
            if self.platform == Some(Platform::Kubeadm) && first_labels.get(first_label(name)) > Some(&1) {
                // A token's group can hold no dot.
                let group = [OWN_TOKEN, &name.replace('.', ":")].concat();
                let _ = writeln!(spec, "    bootstrap: {{groups: {}}}", host::flow_list([&group]));
                self.notes
                    .push(format!("{name} shares its first label, so its token needs the group {group}"));
            }
        }
        if !self.reserved.is_empty() {
            let _ = writeln!(spec, "reserved:\n  ips: {}", host::flow_list(&self.reserved));
        }
        if let Some(platform) = self.platform {
            let (key, identity) = match platform {
                Platform::OpenShift => ("users", OPENSHIFT_BOOTSTRAPPER.into()),
                Platform::Kubeadm => ("groups", [OWN_TOKEN, spec::HOST].concat()),
                Platform::Talos => ("groups", TALOS_TOKENS.into()),
            };
            let _ = writeln!(spec, "client:\n  bootstrap:\n    {key}: {}", host::flow_list([identity]));
        }
        if self.platform == Some(Platform::Kubeadm) {
            self.note(format!(
                "a machine can join only with its own token, in the group {OWN_TOKEN}HOST; a plain token, such as kubespray and Cluster API make, cannot"
            ));
        }
        Ok((spec, self.notes))
    }

    fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if self.notes.last() != Some(&note) {
            self.notes.push(note);
        }
    }

    /// Each may have a prefix length. What is no address gets a note.
    fn addresses<'a>(&mut self, node: &str, texts: impl Iterator<Item = &'a str>) -> Vec<IpAddr> {
        let read = |text: &str| {
            let ip = host::address_on_a_link(text);
            if ip.is_none() && !text.trim().is_empty() && !self.is_a_variable(text) {
                self.note(format!("{}: {} is left out: it is not an address", Shown(node), Shown(text)));
            }
            ip
        };
        texts.filter_map(read).collect()
    }

    /// The first one gets a note.
    fn is_a_variable(&mut self, text: &str) -> bool {
        if text.contains('$') && !std::mem::replace(&mut self.has_variables, true) {
            self.note(format!("{} has a variable, so this spec is incomplete; {FILL_IN}", Shown(text)));
        }
        text.contains('$')
    }

    fn warn_of_a_missing_family(&mut self, node: &str, ips: &BTreeSet<IpAddr>, uses: [bool; 2]) {
        for ((family, is_ipv4), is_used) in [("IPv4", true), ("IPv6", false)].into_iter().zip(uses) {
            if is_used
                && !ips.is_empty()
                && !self.has_variables
                && !ips.iter().any(|ip| ip.is_ipv4() == is_ipv4)
            {
                self.note(format!(
                    "{} has no {family} address; add it to its ips, or its serving requests will be rejected",
                    Shown(node)
                ));
            }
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
        known.is_silent |= host.is_silent;
        known.is_control_plane |= host.is_control_plane;
        known.names.extend(host.names);
        known.ips.extend(host.ips);
    }

    /// Drops, with a note, whatever would let one node pose as another host, so that `lint` passes.
    fn leave_out_unsafe_grants(&mut self) {
        // For each name or address: how many hosts have it, and those of them whose Node is silent.
        let mut holders: Map<String, (usize, Vec<String>)> = Map::default();
        for (node, host) in &self.hosts {
            for value in host.names.iter().cloned().chain(host.ips.iter().map(IpAddr::to_string)) {
                let (count, silent) = holders.entry(value).or_default();
                *count += 1;
                silent.extend(host.is_silent.then(|| node.clone()));
            }
        }
        let keys: BTreeSet<String> = self.hosts.keys().cloned().collect();
        let floating = format!(
            "another host has it too, and this node's serving requests will be rejected for as long as its Node reports it; {IF_IT_FLOATS}; {IF_IT_IS_A_NATS}"
        );
        for (node, host) in &mut self.hosts {
            let mut keep = |value: &str, fault: Option<&str>| {
                let (count, silent) =
                    holders.get(value).map_or((0, &[][..]), |(count, silent)| (*count, silent));
                let shared = value != node && (keys.contains(value) || count > 1);
                let why = || match silent {
                    [stale] if count == 2 => format!(
                        "two Nodes have it, and {stale} is silent; if that is this machine's old name, delete that Node and import again"
                    ),
                    _ if address(value).is_some() => floating.clone(),
                    _ => "another host has it too".into(),
                };
                let fault = fault.map(String::from).or_else(|| shared.then(why));
                self.notes
                    .extend(fault.as_ref().map(|why| format!("{node}: {} is left out: {why}", Shown(value))));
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
        _ if text.trim_start().starts_with("NAME ") => {
            "it is a table; add -o json to the command that printed it".into()
        }
        _ if ini => format!("it looks like an INI inventory; {INVENTORY}"),
        _ if let Some(error) = ansible::Inventory::syntax_error(text) => {
            format!("the inventory is not JSON: {error}")
        }
        Ok(documents) if documents.is_empty() => "it is empty".into(),
        Err(yaml::Error { line: Some(number), .. }) => {
            format!("line {number}: it is not usable JSON or YAML{}", likely_cause(text, number))
        }
        _ => format!(
            "it is not a list of Nodes or Machines, an agent-config.yaml, an install-config.yaml, a talconfig.yaml or a topf.yaml; if it is a spec, lint it; if it is an inventory, {INVENTORY}"
        ),
    })
}

/// The parser's own words may quote a secret.
fn likely_cause(text: &str, line: usize) -> String {
    let line = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
    let causes =
        [("${", FILL_IN), ("\t", "indent with spaces, and not tabs"), ("```", "remove the Markdown fence")];
    let cause = causes.iter().find(|(sign, _)| line.contains(sign)).map(|(_, cause)| *cause);
    let cause = cause.or(text.contains('\u{a0}').then_some("the file has a no-break space"));
    cause.map(|cause| format!("; {cause}")).unwrap_or_default()
}

/// As YAML 1.1 and Ansible have it.
fn is_true(text: &str) -> bool {
    ["true", "yes", "y", "on", "1"].iter().any(|word| word.eq_ignore_ascii_case(text.trim()))
}
