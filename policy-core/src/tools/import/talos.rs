//! Talos clusters, from talhelper's `talconfig.yaml` or from `topf.yaml`.

use std::net::IpAddr;

use super::installer::items;
use super::{Host, Import, is_true};
use crate::formats::yaml::{self, Yaml};
use crate::name::{address, host};
use crate::text::Shown;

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
    let endpoint = address_in_url(text(document, if is_topf { "clusterEndpoint" } else { "endpoint" }));
    import.reserved.extend(endpoint.filter(|ip| !of_nodes.contains(ip)));
}

/// Returns the node's own addresses.
fn add_topf_node(import: &mut Import, _: &Yaml, node: &Yaml) -> Vec<IpAddr> {
    let name = text(node, "host");
    let mut ips = addresses(import, name, [text(node, "ip")].into_iter());
    ips.extend(address(name));
    add_host(import, name, &ips, false);
    ips
}

/// Returns the node's own addresses.
fn add_talhelper_node(import: &mut Import, document: &Yaml, node: &Yaml) -> Vec<IpAddr> {
    // A node inherits what it does not set from its role's section.
    let role = if is_true(text(node, "controlPlane")) { "controlPlane" } else { "worker" };
    let setting = |key| node.get(key).or_else(|| document.at(&[role, key]));
    let interfaces = setting("networkInterfaces").into_iter().flat_map(Yaml::items);
    let links: Vec<_> = interfaces.flat_map(|link| items(link, &["vlans"]).chain([link])).collect();
    let (name, reached_at) = (text(node, "hostname"), text(node, "ipAddress"));

    let vips = addresses(import, name, links.iter().filter_map(|link| link.at(&["vip", "ip"])?.text()));
    import.reserved.extend(vips);
    let fixed = links.iter().flat_map(|link| items(link, &["addresses"])).filter_map(Yaml::text);
    let mut ips = addresses(import, name, fixed);
    // `ipAddress` is only where talosctl reaches the machine, which may be another network.
    if ips.is_empty() || links.iter().any(|link| is_true(text(link, "dhcp"))) {
        ips.extend(addresses(import, name, reached_at.split(',')));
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
        let inherited = if is_true(text(node, "overridePatches")) { None } else { document.get(role) };
        let patches = [Some(document), inherited, Some(node)]
            .into_iter()
            .flatten()
            .flat_map(|it| items(it, &["patches"]));
        let patches = patches.filter_map(Yaml::text).filter(|patch| patch.contains(WHOLE_NAME));
        let settings: Vec<_> =
            patches.flat_map(yaml::parse_objects).flatten().flat_map(|patch| whole_name(&patch)).collect();
        add_host(import, name, &ips, settings.contains(&true) && !settings.contains(&false));
        return ips;
    };
    import.note(format!("{} is left out: {why_not}; import those Nodes, or write a pattern", Shown(name)));
    ips
}

const WHOLE_NAME: &str = "registerWithFQDN";

/// What a patch sets that key to, as a strategic merge or as a JSON patch.
fn whole_name(patch: &Yaml) -> Vec<bool> {
    if let Yaml::List(operations) = patch {
        return operations.iter().flat_map(whole_name).collect();
    }
    if text(patch, "path").ends_with(WHOLE_NAME) {
        return vec![is_true(text(patch, "value"))];
    }
    let of_pair = |(key, value): &(_, Yaml)| match value.text() {
        Some(value) if key == WHOLE_NAME => vec![is_true(value)],
        _ => whole_name(value),
    };
    patch.pairs().iter().flat_map(of_pair).collect()
}

/// Talos names a node by its hostname's first label, and turns `_` into `-`.
fn add_host(import: &mut Import, hostname: &str, ips: &[IpAddr], keeps_domain: bool) {
    if hostname.is_empty() || address(hostname).is_some() {
        let at = crate::text::listed(ips);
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

fn text<'a>(yaml: &'a Yaml, key: &str) -> &'a str {
    yaml.get(key).and_then(Yaml::text).unwrap_or_default().trim()
}

/// Each may have a prefix length.
fn addresses<'a>(import: &mut Import, node: &str, texts: impl Iterator<Item = &'a str>) -> Vec<IpAddr> {
    let read = |text: &str| {
        let ip = address(text.split('/').next().unwrap_or_default().trim());
        if ip.is_none() && !text.trim().is_empty() {
            import.note(format!("{}: {} is left out: it is not an address", Shown(node), Shown(text)));
        }
        ip
    };
    texts.filter_map(read).collect()
}

fn address_in_url(url: &str) -> Option<IpAddr> {
    let authority = url.rsplit("://").next()?.split('/').next()?;
    match authority.strip_prefix('[') {
        Some(ipv6) => address(ipv6.split(']').next()?),
        None => address(authority.split(':').next()?),
    }
}
