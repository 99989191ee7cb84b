//! What a Talos node's links and inline patches say of its name and its addresses.

use super::installer::items;
use super::is_true;
use crate::formats::yaml::{self, Yaml};
use crate::text::Shown;

pub(super) const WHOLE_NAME: &str = "registerWithFQDN";

#[derive(Default)]
pub(super) struct Network {
    pub addresses: Vec<String>,
    pub vips: Vec<String>,
    pub has_dhcp: bool,
    pub valid_subnets: Vec<String>,
    pub service_subnets: Vec<String>,
    /// Each value that a patch gives `registerWithFQDN`.
    pub whole_name: Vec<bool>,
    /// The patches that may set an address in a way that is not read here. None is quoted, since it may hold a secret.
    pub unread: Vec<String>,
}

pub(super) fn text<'a>(yaml: &'a Yaml, key: &str) -> &'a str {
    yaml.get(key).and_then(Yaml::text).unwrap_or_default().trim()
}

fn texts<'a>(yaml: &'a Yaml, path: &[&str]) -> impl Iterator<Item = String> + use<'a> {
    items(yaml, path).filter_map(Yaml::text).map(String::from)
}

impl Network {
    pub fn add_link(&mut self, link: &Yaml) {
        for link in items(link, &["vlans"]).chain([link]) {
            self.addresses.extend(texts(link, &["addresses"]).chain(texts(link, &["cidr"])));
            self.vips.extend(texts(link, &["vip", "ip"]));
            self.has_dhcp |= is_true(text(link, "dhcp"));
        }
    }

    pub fn add_patch(&mut self, patch: &Yaml) {
        let Some(inline) = patch.text().map(str::trim) else { return self.add_document(patch) };
        if inline.starts_with('@') {
            return self.unread.push(Shown(inline.lines().next().unwrap_or_default()).to_string());
        }
        match yaml::parse_objects(inline) {
            Ok(documents) => documents.iter().for_each(|document| self.add_document(document)),
            Err(_) => self.unread.push("one that is a template, or is not YAML".into()),
        }
    }

    fn add_document(&mut self, document: &Yaml) {
        if let Yaml::List(operations) = document {
            return operations.iter().for_each(|operation| self.add_operation(operation));
        }
        items(document, &["machine", "network", "interfaces"]).for_each(|link| self.add_link(link));
        self.service_subnets.extend(texts(document, &["cluster", "network", "serviceSubnets"]));
        // From Talos 1.12, each link is a document of its own.
        match text(document, "kind") {
            "Layer2VIPConfig" | "HCloudVIPConfig" => self.vips.push(text(document, "name").into()),
            "DHCPv4Config" | "DHCPv6Config" => self.has_dhcp = true,
            "LinkConfig" | "BondConfig" | "BridgeConfig" | "VLANConfig" | "DummyLinkConfig"
            | "WireguardConfig" => {
                self.addresses.extend(items(document, &["addresses"]).map(|it| text(it, "address").into()));
            }
            kind if document.get("addresses").is_some() => self.unread.push(format!("a {}", Shown(kind))),
            _ => {}
        }
        self.add_kubelet_settings(document);
    }

    /// They have moved between documents, so they count at any depth.
    fn add_kubelet_settings(&mut self, yaml: &Yaml) {
        for (key, value) in yaml.pairs() {
            match &**key {
                WHOLE_NAME => self.whole_name.extend(value.text().map(is_true)),
                "validSubnets" => self.valid_subnets.extend(texts(value, &[])),
                "node-ip" => {
                    self.addresses.extend(value.text().unwrap_or_default().split(',').map(String::from))
                }
                _ => self.add_kubelet_settings(value),
            }
        }
    }

    /// One operation of a JSON patch.
    fn add_operation(&mut self, operation: &Yaml) {
        let path = text(operation, "path");
        if path.ends_with(WHOLE_NAME) {
            self.whole_name.push(is_true(text(operation, "value")));
        }
        if ["/interfaces", "/nodeIP", "/node-ip"].iter().any(|key| path.contains(key))
            || path == "/machine/network"
        {
            self.unread.push(format!("the JSON patch of {}", Shown(path)));
        }
        self.add_kubelet_settings(operation);
    }
}
