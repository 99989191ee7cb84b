//! One host's names and addresses, and how they are written in a spec.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::net::IpAddr;

use crate::name::{address, normalise};
use crate::text::Shown;
use crate::{Node, Ready};

#[derive(Clone, Debug, Default)]
pub(crate) struct Host {
    pub names: BTreeSet<String>,
    pub ips: BTreeSet<IpAddr>,
    /// Nothing says that it is a node, and not a bastion.
    pub may_be_no_node: bool,
    /// It has a Node already.
    pub has_joined: bool,
    /// That Node's kubelet has stopped reporting.
    pub is_silent: bool,
    /// Its Node or its Machine says so. Such a host reports the addresses that it has at the moment.
    pub is_control_plane: bool,
}

impl Host {
    /// Adds an address or, if it is none, a name, as the kubelet does.
    pub fn add(&mut self, value: &str) {
        match address(value.trim()) {
            Some(ip) => self.ips.insert(ip),
            None => self.names.insert(normalise(value.trim()).into_owned()),
        };
    }

    pub fn block(&self, node: &str, indent: &str) -> String {
        let (node, names, ips) = (scalar(node), flow_list(&self.names), flow_list(&self.ips));
        format!("{indent}{node}:\n{indent}  names: {names}\n{indent}  ips: {ips}\n")
    }

    pub fn line(&self, node: &str) -> String {
        format!("{}: {{names: {}, ips: {}}}", scalar(node), flow_list(&self.names), flow_list(&self.ips))
    }
}

impl From<&Node> for Host {
    fn from(node: &Node) -> Self {
        let mut host = Self {
            has_joined: true,
            is_silent: node.ready == Ready::Unknown,
            is_control_plane: node.is_control_plane,
            ..Self::default()
        };
        node.addresses.iter().for_each(|value| host.add(value));
        host
    }
}

/// Reads an address that may have a prefix length, as in `10.0.0.5/24`.
pub(super) fn address_on_a_link(text: &str) -> Option<IpAddr> {
    let (ip, length) = text.trim().split_once('/').unwrap_or((text.trim(), "0"));
    address(ip).filter(|_| length.parse::<u8>().is_ok())
}

pub(super) fn flow_list(items: impl IntoIterator<Item = impl Display>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| scalar(&item.to_string())).collect();
    format!("[{}]", items.join(", "))
}

/// Quoted, unless every YAML reader takes it for text as it is.
pub(super) fn scalar(text: &str) -> String {
    let word = text.starts_with(|c: char| c.is_ascii_lowercase())
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-' || b == b'.')
        && !matches!(text, "y" | "n" | "yes" | "no" | "on" | "off" | "true" | "false" | "null");
    if word || text.parse::<std::net::Ipv4Addr>().is_ok() {
        return text.into();
    }
    format!("\"{}\"", Shown(text).to_string().replace('\\', "\\\\").replace('"', "\\\""))
}
