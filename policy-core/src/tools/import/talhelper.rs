//! talhelper's `talconfig.yaml`.

use std::net::IpAddr;

use super::installer::items;
use super::{Host, Import};
use crate::common::name::address;
use crate::common::text::Shown;
use crate::formats::yaml::Yaml;

pub(super) fn recognises(document: &Yaml) -> bool {
    document.get("clusterName").is_some() && matches!(document.get("nodes"), Some(Yaml::List(_)))
}

pub(super) fn add_to(import: &mut Import, document: &Yaml) {
    let mut of_nodes = Vec::new();
    for node in items(document, &["nodes"]) {
        // A node inherits what it does not set from its role's section.
        let role = if is_true(node.get("controlPlane")) { "controlPlane" } else { "worker" };
        let setting = |key| node.get(key).or_else(|| document.at(&[role, key]));
        let interfaces = setting("networkInterfaces").into_iter().flat_map(Yaml::items);
        let links: Vec<_> = interfaces.flat_map(|link| items(link, &["vlans"]).chain([link])).collect();
        let name = node.get("hostname").and_then(Yaml::text).unwrap_or_default();
        let reached_at = node.get("ipAddress").and_then(Yaml::text).unwrap_or_default();

        let vips = addresses(import, name, links.iter().filter_map(|link| link.at(&["vip", "ip"])?.text()));
        import.reserved.extend(vips);
        let mut own: Vec<_> =
            links.iter().flat_map(|link| items(link, &["addresses"])).filter_map(Yaml::text).collect();
        // `ipAddress` is only where talosctl reaches the machine, which may be another network.
        if own.is_empty() {
            own.extend(reached_at.split(',').filter(|text| !text.trim().is_empty()));
        }
        let mut host =
            Host { ips: addresses(import, name, own.into_iter()).into_iter().collect(), ..Host::default() };
        of_nodes.extend(host.ips.iter().copied());

        let why_not = if is_true(setting("ignoreHostname")) {
            "with ignoreHostname it is no node's name"
        } else if reached_at.contains(',') {
            "its ipAddress lists several machines"
        } else {
            host.add(name);
            import.add_host(name, host);
            continue;
        };
        import
            .note(format!("{} is left out: {why_not}; import those Nodes, or write a pattern", Shown(name)));
    }
    let endpoint = document.get("endpoint").and_then(Yaml::text).and_then(address_in_url);
    import.reserved.extend(endpoint.filter(|ip| !of_nodes.contains(ip)));
}

/// Each may have a prefix length.
fn addresses<'a>(import: &mut Import, node: &str, texts: impl Iterator<Item = &'a str>) -> Vec<IpAddr> {
    let read = |text: &str| {
        let ip = address(text.split('/').next().unwrap_or_default().trim());
        if ip.is_none() {
            import.note(format!("{}: {} is left out: it is not an address", Shown(node), Shown(text)));
        }
        ip
    };
    texts.filter_map(read).collect()
}

fn address_in_url(url: &str) -> Option<IpAddr> {
    let authority = url.trim().rsplit("://").next()?.split('/').next()?;
    match authority.strip_prefix('[') {
        Some(ipv6) => address(ipv6.split(']').next()?),
        None => address(authority.split(':').next()?),
    }
}

fn is_true(value: Option<&Yaml>) -> bool {
    let text = value.and_then(Yaml::text).unwrap_or_default().trim();
    ["true", "yes", "y", "on"].iter().any(|word| word.eq_ignore_ascii_case(text))
}
