//! One host's Ansible variables. Only those named here are ever read, since the others may be secrets.

use serde_json::Value;

use crate::name::host;

/// What a template may name.
const KNOWN: [&str; 8] = [
    "ansible_host",
    "ansible_ssh_host",
    "ip",
    "ip6",
    "access_ip",
    "access_ip6",
    "kube_vip_address",
    "loadbalancer_apiserver.address",
];
/// Variables may name each other in a circle.
const MAX_DEPTH: usize = 4;
const MAX_LENGTH: usize = 1000;

#[derive(Clone, Copy)]
pub(super) struct Variables<'a> {
    pub host: &'a str,
    pub all: Option<&'a Value>,
}

impl Variables<'_> {
    /// The value, with the templates filled in that only name another variable. Any other template stays as it is.
    pub fn get(self, name: &str) -> Option<String> {
        self.expanded(name, MAX_DEPTH)
    }

    /// The names of the variables that hold this flag, as text or in a list. Their values stay unread.
    pub fn naming(&self, flag: &str) -> Vec<&str> {
        let has_it = |value: &Value| text(value).is_some_and(|text| text.contains(flag));
        let all = self.all.and_then(Value::as_object).into_iter().flatten();
        let found = all.filter(|(_, value)| {
            has_it(value) || value.as_array().is_some_and(|items| items.iter().any(has_it))
        });
        found.map(|(name, _)| name.as_str()).collect()
    }

    fn expanded(self, name: &str, depth: usize) -> Option<String> {
        let value = name.split('.').try_fold(self.all?, |value, key| value.get(key))?;
        let mut rest = match value {
            Value::Null => return None,
            Value::Number(_) | Value::Bool(_) => return Some(value.to_string()),
            _ => text(value).unwrap_or_default().trim(),
        };
        // kubespray's default for the node's name is empty on AWS, and else the host's.
        if rest.contains("if cloud_provider is defined") && self.all?.get("cloud_provider").is_none() {
            let otherwise =
                rest.split_once("{%- else -%}").and_then(|(_, rest)| rest.strip_suffix("{%- endif -%}"));
            rest = otherwise.map_or(rest, str::trim);
        }
        let mut filled = String::new();
        while filled.len() + rest.len() < MAX_LENGTH
            && let Some((before, after)) = rest.split_once("{{")
            && let Some((inner, after)) = after.split_once("}}")
            && let Some(value) = self.named(inner.trim(), depth)
        {
            filled.extend([before, &value]);
            rest = after;
        }
        Some(filled + rest)
    }

    fn named(self, name: &str, depth: usize) -> Option<String> {
        match name {
            "inventory_hostname" => Some(self.host.into()),
            "inventory_hostname_short" => Some(host(self.host).into()),
            _ if !KNOWN.contains(&name) => None,
            "ansible_host" if self.all?.get(name).is_none() => Some(self.host.into()),
            _ => self
                .expanded(name, depth.checked_sub(1)?)
                .filter(|value| !value.contains('{') && !value.is_empty()),
        }
    }
}

/// Ansible wraps text that it will not expand in an object.
pub(super) fn text(value: &Value) -> Option<&str> {
    value.get("__ansible_unsafe").unwrap_or(value).as_str()
}
