//! The OpenShift installer's `agent-config.yaml`, `nodes-config.yaml` and `install-config.yaml`.

use super::{Host, Import};
use crate::name::address;
use crate::text::Shown;
use crate::yaml::Yaml;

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

    let hosts = items(document, &["hosts"]).chain(items(document, &["platform", "baremetal", "hosts"]));
    for (number, described) in (1..).zip(hosts) {
        let name = ["hostname", "name"].iter().find_map(|key| described.get(key)?.text());
        let mut host = Host::default();
        for interface in items(described, &["networkConfig", "interfaces"]) {
            for family in ["ipv4", "ipv6"].iter().filter_map(|family| interface.get(family)) {
                if family
                    .get("enabled")
                    .and_then(Yaml::text)
                    .is_some_and(|on| on.eq_ignore_ascii_case("false"))
                {
                    continue;
                }
                for text in items(family, &["address"]).filter_map(|entry| entry.get("ip")?.text()) {
                    // NMState also takes `10.0.0.5/24`.
                    match address(text.split('/').next().unwrap_or_default().trim()) {
                        Some(ip) => drop(host.ips.insert(ip)),
                        None => import.note(format!(
                            "host {number}: {} is left out: it is not an address",
                            Shown(text)
                        )),
                    }
                }
            }
        }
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
}

fn items<'a>(yaml: &'a Yaml<'a>, path: &[&str]) -> impl Iterator<Item = &'a Yaml<'a>> + use<'a> {
    yaml.at(path).into_iter().flat_map(Yaml::items)
}
