//! The OpenShift installer's `agent-config.yaml`, `nodes-config.yaml` and `install-config.yaml`.

use super::{Host, Import};
use crate::formats::yaml::Yaml;
use crate::name::address;
use crate::text::Shown;

pub(super) fn recognises(document: &Yaml) -> bool {
    matches!(document.get("hosts"), Some(Yaml::List(_)))
        || document.get("kind").and_then(Yaml::text) == Some("AgentConfig")
        || matches!(document.get("platform"), Some(Yaml::Map(_)))
}

pub(super) fn add_to(import: &mut Import, document: &Yaml) {
    let platforms = document.get("platform").map_or(&[][..], Yaml::pairs);
    for (_, platform) in platforms {
        for key in ["apiVIP", "apiVIPs", "ingressVIP", "ingressVIPs"] {
            for vip in items(platform, &[key]).filter_map(Yaml::text) {
                match address(vip.trim()) {
                    Some(ip) => drop(import.reserved.insert(ip)),
                    None => import.note(format!("{key}: {} is left out: it is not an address", Shown(vip))),
                }
            }
        }
    }

    let of_platforms = ["baremetal", "vsphere"]
        .into_iter()
        .flat_map(|platform| items(document, &["platform", platform, "hosts"]));
    let hosts: Vec<_> = items(document, &["hosts"]).chain(of_platforms).collect();
    if hosts.is_empty() {
        import
            .note("this installer file lists no hosts, as only platform.baremetal and agent-config.yaml do");
    }
    for (number, described) in (1..).zip(hosts) {
        let name = ["hostname", "name"].iter().find_map(|key| described.get(key)?.text());
        let mut host = Host::default();
        let interfaces =
            items(described, &["networkConfig", "interfaces"]).filter(|interface| !is_off(interface));
        let families = interfaces
            .flat_map(|interface| ["ipv4", "ipv6"].into_iter().filter_map(|family| interface.get(family)));
        let of_nmstate = families
            .filter(|family| !is_off(family))
            .flat_map(|family| items(family, &["address"]))
            .filter_map(|entry| entry.get("ip"));
        let texts = of_nmstate.chain(items(described, &["networkDevice", "ipAddrs"])).filter_map(Yaml::text);
        host.ips.extend(import.addresses(&name.map_or(format!("host {number}"), String::from), texts));
        match name {
            Some(name) => {
                host.add(name);
                import.add_host(name, host);
            }
            None => {
                let mac = items(described, &["interfaces"])
                    .find_map(|interface| interface.get("macAddress")?.text());
                import.note(format!(
                    "host {number} (MAC {}, addresses {}) is left out: it has no hostname",
                    Shown(mac.unwrap_or("unknown")),
                    crate::text::listed(&host.ips)
                ));
            }
        }
    }
    if let Some(ip) = document.get("rendezvousIP").and_then(Yaml::text).and_then(address)
        && !import.hosts.values().any(|host| host.ips.contains(&ip))
    {
        import.note(format!(
            "rendezvousIP {ip} is left out: no host has it; add it to the ips of the one that gets it"
        ));
    }
}

/// NMState takes all of YAML's words for false.
fn is_off(setting: &Yaml) -> bool {
    let says = |key, words: &[&str]| {
        setting
            .get(key)
            .and_then(Yaml::text)
            .is_some_and(|text| words.iter().any(|word| word.eq_ignore_ascii_case(text.trim())))
    };
    says("enabled", &["false", "no", "n", "off", "0"]) || says("state", &["down", "absent"])
}

pub(super) fn items<'a>(yaml: &'a Yaml<'a>, path: &[&str]) -> impl Iterator<Item = &'a Yaml<'a>> + use<'a> {
    yaml.at(path).into_iter().flat_map(Yaml::items)
}
