//! Talos clusters, from talhelper's `talconfig.yaml` or from `topf.yaml`.

use std::net::IpAddr;

use ipnet::IpNet;

use super::installer::items;
use super::talos_patches::{Network, WHOLE_NAME, text};
use super::{Host, Import, is_true};
use crate::formats::yaml::Yaml;
use crate::name::{address, host};
use crate::text::{Shown, listed};

pub(super) fn recognises(document: &Yaml) -> bool {
    document.get("clusterName").is_some()
        && (is_topfs(document) || matches!(document.get("nodes"), Some(Yaml::List(_))))
}

fn is_topfs(document: &Yaml) -> bool {
    document.get("clusterEndpoint").is_some()
}

pub(super) fn add_to(import: &mut Import, document: &Yaml) {
    let is_topf = is_topfs(document);
    let add_node = if is_topf { add_topf_node } else { add_talhelper_node };
    if is_topf {
        import.note("topf's patches set each hostname and address, and they are not read; check that they match `host` and `ip`, and reserve any other VIP");
    }
    if document.get("nodesProvider").is_some() {
        import.note("the nodes of the nodesProvider are left out; import those Nodes, or write a pattern");
    }
    let of_nodes: Vec<_> =
        items(document, &["nodes"]).flat_map(|node| add_node(import, document, node)).collect();
    let url = text(document, if is_topf { "clusterEndpoint" } else { "endpoint" });
    let endpoint = address_in_url(url);
    import.is_a_variable(url);
    import.reserved.extend(endpoint.filter(|ip| !of_nodes.contains(ip)));
}

/// Returns the node's own addresses.
fn add_topf_node(import: &mut Import, _: &Yaml, node: &Yaml) -> Vec<IpAddr> {
    let name = text(node, "host");
    let mut ips = import.addresses(name, [text(node, "ip")].into_iter());
    ips.extend(address(name));
    add_host(import, name, &ips, false);
    ips
}

/// Returns the node's own addresses.
fn add_talhelper_node(import: &mut Import, document: &Yaml, node: &Yaml) -> Vec<IpAddr> {
    // A node inherits what it does not set from its role's section.
    let role = if is_true(text(node, "controlPlane")) { "controlPlane" } else { "worker" };
    let setting = |key| node.get(key).or_else(|| document.at(&[role, key]));
    let (name, reached_at) = (text(node, "hostname"), text(node, "ipAddress"));
    let mut network = Network::default();
    setting("networkInterfaces").into_iter().flat_map(Yaml::items).for_each(|link| network.add_link(link));
    let inherited = if is_true(text(node, "overridePatches")) { None } else { document.get(role) };
    for holder in [Some(document), inherited, Some(node)].into_iter().flatten() {
        items(holder, &["patches"]).for_each(|patch| network.add_patch(patch));
    }
    if !network.unread.is_empty() {
        import.note(format!(
            "{}: these patches are not read, and may set addresses: {}; check its ips",
            Shown(name),
            listed(&network.unread)
        ));
    }

    let vips = import.addresses(name, network.vips.iter().map(String::as_str));
    import.reserved.extend(vips);
    let mut ips = import.addresses(name, network.addresses.iter().map(String::as_str));
    // `ipAddress` is only where talosctl reaches the machine, which may be another network.
    if ips.is_empty() || network.has_dhcp {
        ips.extend(import.addresses(name, reached_at.split(',')));
    } else if address(reached_at).is_some_and(|ip| !ips.contains(&ip)) {
        import.note(format!(
            "{}: ipAddress {reached_at} is left out: none of its links has it; add it if the Node reports it",
            Shown(name)
        ));
    }

    let why_not = if setting("ignoreHostname").and_then(Yaml::text).is_some_and(is_true) {
        "with ignoreHostname it is no node's name"
    } else if reached_at.contains(',') {
        "its ipAddress lists several machines"
    } else {
        warn_of_what_the_kubelet_picks(import, document, name, &network, &ips);
        add_host(
            import,
            name,
            &ips,
            network.whole_name.contains(&true) && !network.whole_name.contains(&false),
        );
        return ips;
    };
    import.note(format!("{} is left out: {why_not}; import those Nodes, or write a pattern", Shown(name)));
    ips
}

/// The kubelet gets one address for each family of `validSubnets`, or else of the Services' subnets.
/// Source: Talos' `internal/app/machined/pkg/controllers/k8s/nodeip_config.go`.
fn warn_of_what_the_kubelet_picks(
    import: &mut Import,
    document: &Yaml,
    name: &str,
    network: &Network,
    ips: &[IpAddr],
) {
    let subnet = |text: &str| text.trim().parse::<IpNet>().ok();
    let valid: Vec<_> = network.valid_subnets.iter().filter_map(|text| subnet(text)).collect();
    let services = items(document, &["clusterSvcNets"])
        .filter_map(Yaml::text)
        .chain(network.service_subnets.iter().map(String::as_str));
    let deciding = if valid.is_empty() { services.filter_map(subnet).collect() } else { valid.clone() };
    let uses = |is_ipv4| deciding.iter().any(|net| net.addr().is_ipv4() == is_ipv4);
    import.warn_of_a_missing_family(
        name,
        &ips.iter().copied().collect(),
        [uses(true) || deciding.is_empty(), uses(false)],
    );
    if !valid.is_empty() && !ips.is_empty() && !ips.iter().any(|ip| valid.iter().any(|net| net.contains(ip)))
    {
        import.note(format!(
            "{} has no address in its validSubnets; add the one that its kubelet will pick",
            Shown(name)
        ));
    }
}

/// Talos names a node by its hostname's first label, and turns `_` into `-`.
fn add_host(import: &mut Import, hostname: &str, ips: &[IpAddr], keeps_domain: bool) {
    if import.is_a_variable(hostname) {
        return;
    }
    if hostname.is_empty() || address(hostname).is_some() {
        let at = listed(ips);
        return import.note(format!("the node with the addresses {at} is left out: it has no hostname"));
    }
    let name = if keeps_domain { hostname } else { host(hostname) }.replace('_', "-");
    if hostname.contains('.') {
        import.note(format!(
            "{} is taken to register as {}; {WHOLE_NAME} decides whether it keeps its domain, and a patch in another file cannot be seen",
            Shown(hostname),
            Shown(&name)
        ));
    }
    let mut host = Host { ips: ips.iter().copied().collect(), ..Host::default() };
    host.add(&name);
    import.add_host(&name, host);
}

fn address_in_url(url: &str) -> Option<IpAddr> {
    let authority = url.rsplit("://").next()?.split('/').next()?;
    match authority.strip_prefix('[') {
        Some(ipv6) => address(ipv6.split(']').next()?),
        None => address(authority.split(':').next()?),
    }
}
