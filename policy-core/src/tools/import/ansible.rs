//! The output of `ansible-inventory --list`.

use std::collections::BTreeSet;
use std::net::IpAddr;

use serde_json::Value;

use super::host::address_on_a_link;
use super::variables::{Variables, text};
use super::{Host, Import, is_true};
use crate::InputError;
use crate::name::{address, is_dns_name, normalise};
use crate::text::{Shown, listed};

const MORE: [&str; 5] =
    ["access_ip", "access_ip6", "openshift_public_hostname", "openshift_ip", "openshift_public_ip"];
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

    /// Such an error has the cause and the line, and quotes nothing.
    pub fn syntax_error(text: &str) -> Option<serde_json::Error> {
        let is_meant_as_one = text.contains("\"_meta\"") && text.trim_start().starts_with('{');
        is_meant_as_one.then(|| serde_json::from_str::<Value>(text).err())?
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
            let mut note = format!("groups taken: {}", shown(&groups.iter().map(String::as_str).collect()));
            for group in &known {
                let left_out: Vec<_> = self.members(group, "hosts").filter(|host| !taken.contains(host)).map(|host| Shown(host).to_string()).collect();
                if !left_out.is_empty() {
                    note += &format!("; not taken from {}: {}", Shown(group), left_out.join(", "));
                }
            }
            if taken.len() < all.len() { note + "; if any of those is a node, name all the groups of nodes with --group" } else { note }
        });
        if self.0.values().any(|group| group.get("vars").is_some()) {
            import.note("the groups' own variables are not read; run ansible-inventory without --export");
        }
        let (mut own, mut balancers) = (BTreeSet::new(), BTreeSet::new());
        for name in taken {
            let all = self.0.get("_meta").and_then(|meta| meta.get("hostvars")?.get(name));
            let variables = Variables { host: name, all };
            let mut vip = |variable| usable(variables, variable, import).and_then(|value| address(&value));
            let (vip, balancer) = (vip("kube_vip_address"), vip("loadbalancer_apiserver.address"));
            import.reserved.extend(vip);
            balancers.extend(balancer);
            own.extend(add_host(variables, is_a_guess, import));
        }
        // Small clusters give a control plane node's own address as the load balancer's.
        import.reserved.extend(balancers.difference(&own));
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
}

/// Returns the host's addresses.
fn add_host(variables: Variables, may_be_no_node: bool, import: &mut Import) -> BTreeSet<IpAddr> {
    let mut read = |variable| usable(variables, variable, import);
    let own = [read("ip"), read("ip6")];
    let node = NODE_NAME.map(&mut read).into_iter().flatten().last().unwrap_or_else(|| variables.host.into());
    let mut host = Host { may_be_no_node, ..Host::default() };
    MORE.map(&mut read).iter().chain(&own).flatten().for_each(|value| host.add(value));
    host.add(&node);
    // kubespray gives the kubelet `ip` and `ip6`. For one that is unset it takes the machine's default
    // address of that family, which is usually where Ansible reaches it.
    let is_set = |family| variables.get(family).is_some();
    for value in SSH.map(&mut read).into_iter().flatten() {
        let is_replaced = match address(&value) {
            Some(ip) => is_set(if ip.is_ipv4() { "ip" } else { "ip6" }),
            None => is_set("ip") || is_set("ip6"),
        };
        if !is_replaced {
            host.add(&value);
        }
    }

    let is_on =
        |switch| variables.get(switch).filter(|value| !value.contains('{')).map(|value| is_true(&value));
    let uses_ipv6 = is_on("ipv6_stack").or(is_on("enable_dual_stack_networks")).unwrap_or(false);
    import.warn_of_a_missing_family(&node, &host.ips, [is_on("ipv4_stack").unwrap_or(true), uses_ipv6]);
    let shown = Shown(&node);
    for variable in variables.naming("node-ip") {
        import
            .note(format!("{shown}: {} sets its node-ip, which is not read; check its ips", Shown(variable)));
    }
    if address(&node).is_some() {
        import.note(format!(
            "{shown} is listed only by its address, and its node will have the machine's hostname unless the kubelet is told otherwise; correct the key and names, or import the Nodes"
        ));
    }
    let ips = host.ips.clone();
    import.add_host(&node, host);
    ips
}

/// A template may name other variables, so an unusable value is not quoted.
fn usable(variables: Variables, variable: &str, import: &mut Import) -> Option<String> {
    let value = variables.get(variable)?;
    if let Some(ip) = address_on_a_link(&value) {
        return Some(ip.to_string());
    }
    if is_dns_name(&normalise(&value)) {
        return Some(value);
    }
    import.note(format!(
        "{}: {variable} is left out: it is not a plain name or address",
        Shown(variables.host)
    ));
    None
}
