//! The output of `ansible-inventory --list`. Only five variables are ever read.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Host, Import};
use crate::InputError;
use crate::name::{address, is_dns_name, normalise};
use crate::text::{Shown, listed};

const VARIABLES: [&str; 5] = [
    "openshift_hostname",
    "openshift_public_hostname",
    "openshift_ip",
    "openshift_public_ip",
    "ansible_host",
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
        if groups.is_empty() {
            groups.push(if known.contains("nodes") { "nodes" } else { "all" }.into());
        }
        for name in self.hosts(groups.iter().map(String::as_str).collect()) {
            self.add_host(name, import);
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

    fn add_host(&self, name: &str, import: &mut Import) {
        let variables = self.0.get("_meta").and_then(|meta| meta.get("hostvars")?.get(name));
        let (mut node, mut host) = (name.to_owned(), Host::default());
        for variable in VARIABLES {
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
            if variable == "openshift_hostname" {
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
