//! The output of `ansible-inventory --list`. Only the variables named here are ever read.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Host, Import};
use crate::InputError;
use crate::common::name::{address, is_dns_name, normalise};
use crate::common::text::{Shown, listed};

/// kubespray gives these to the kubelet, so where there is one the SSH address is not the node's.
const KUBESPRAY: [&str; 4] = ["ip", "ip6", "access_ip", "access_ip6"];
const OPENSHIFT: [&str; 3] = ["openshift_public_hostname", "openshift_ip", "openshift_public_ip"];
/// These are given to the kubelet as the node's name.
const NODE_NAME: [&str; 2] = ["openshift_hostname", "kube_override_hostname"];
const SSH: [&str; 2] = ["ansible_host", "ansible_ssh_host"];

/// The groups that hold an installer's nodes, old spellings included. The first set with a host is taken.
const NODE_GROUPS: [&[&str]; 4] = [
    &["nodes", "new_nodes"],
    &[
        "k8s_cluster",
        "k8s-cluster",
        "kube_control_plane",
        "kube_master",
        "kube-master",
        "kube_node",
        "kube-node",
    ],
    &["k3s_cluster"],
    &["masters", "new_masters", "workers", "new_workers"],
];

pub(super) struct Inventory(serde_json::Map<String, Value>);

impl Inventory {
    pub fn from_json(text: &str) -> Option<Self> {
        // Spares a long list of Nodes from being built as a tree.
        if !text.contains("\"_meta\"") {
            return None;
        }
        serde_json::from_str(text).ok().map(Self).filter(|inventory| inventory.0.contains_key("_meta"))
    }

    pub fn add_to(&self, import: &mut Import) -> Result<(), InputError> {
        let known = self.groups();
        let mut groups: Vec<String> = import.groups.clone();
        if let Some(missing) = groups.iter().find(|group| !known.contains(group.as_str())) {
            let known = listed(known.iter().map(|group| Shown(group)));
            return Err(InputError::new(format!(
                "it has no group {}; its groups are {known}",
                Shown(missing)
            )));
        }
        let has_hosts = |group: &&str| !self.hosts(vec![group]).is_empty();
        for set in NODE_GROUPS {
            if groups.is_empty() {
                groups.extend(set.iter().copied().filter(has_hosts).map(String::from));
            }
        }
        let is_a_guess = groups.is_empty();
        let shown = |names: &BTreeSet<&str>| listed(names.iter().map(|name| Shown(name)));
        let all = self.hosts(known.iter().copied().collect());
        let taken =
            if is_a_guess { all.clone() } else { self.hosts(groups.iter().map(String::as_str).collect()) };
        import.note(if is_a_guess {
            let closed = if import.platform.is_some() { ", and none may join" } else { "" };
            format!("no group is known to hold nodes, so every host is taken{closed}; choose with --group among {}", shown(&known))
        } else {
            let left_out: Vec<_> = all.difference(&taken).map(|name| Shown(name).to_string()).collect();
            let left_out = if left_out.is_empty() { "none".into() } else { left_out.join(", ") };
            format!("groups taken: {}; hosts not taken: {left_out}", shown(&groups.iter().map(String::as_str).collect()))
        });
        for name in taken {
            self.add_host(name, is_a_guess, import);
        }
        Ok(())
    }

    /// An empty group appears only as another's child.
    fn groups(&self) -> BTreeSet<&str> {
        let defined = self.0.keys().map(String::as_str).filter(|group| *group != "_meta");
        defined.flat_map(|group| self.members(group, "children").chain([group])).collect()
    }

    fn members(&self, group: &str, key: &str) -> impl Iterator<Item = &str> + use<'_> {
        let members = self.0.get(group).and_then(|group| group.get(key)?.as_array());
        members.into_iter().flatten().filter_map(text)
    }

    fn hosts<'a>(&'a self, mut groups: Vec<&'a str>) -> BTreeSet<&'a str> {
        let (mut seen, mut hosts) = (BTreeSet::new(), BTreeSet::new());
        while let Some(group) = groups.pop() {
            if seen.insert(group) {
                hosts.extend(self.members(group, "hosts"));
                groups.extend(self.members(group, "children"));
            }
        }
        hosts
    }

    fn add_host(&self, name: &str, may_be_no_node: bool, import: &mut Import) {
        let variables = self.0.get("_meta").and_then(|meta| meta.get("hostvars")?.get(name));
        let (mut node, mut host) = (name.to_owned(), Host { may_be_no_node, ..Host::default() });
        let has_its_own = KUBESPRAY.iter().any(|variable| {
            variables.and_then(|all| all.get(variable)).is_some_and(|value| !value.is_null())
        });
        let ssh = if has_its_own { &[][..] } else { &SSH };
        for variable in KUBESPRAY.into_iter().chain(NODE_NAME).chain(OPENSHIFT).chain(ssh.iter().copied()) {
            let value = match variables.and_then(|variables| variables.get(variable)) {
                None | Some(Value::Null) => continue,
                Some(Value::Number(number)) => number.to_string(),
                Some(value) => text(value).unwrap_or_default().trim().to_owned(),
            };
            // A template may name other variables, so an unusable value is not quoted.
            if address(&value).is_none() && !is_dns_name(&normalise(&value)) {
                import.note(format!(
                    "{}: {variable} is left out: it is not a plain name or address",
                    Shown(name)
                ));
                continue;
            }
            host.add(&value);
            if NODE_NAME.contains(&variable) {
                node = value;
            }
        }
        host.add(&node);
        import.add_host(&node, host);
    }
}

/// Ansible wraps text that it will not expand in an object.
fn text(value: &Value) -> Option<&str> {
    value.get("__ansible_unsafe").unwrap_or(value).as_str()
}
