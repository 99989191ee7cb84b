//! One entry of the spec, and the names and addresses in it.

use std::mem::take;
use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;

use super::pattern::Template;
use super::{Bootstrap, Window};
use crate::Value;
use crate::collections::sorted_set;
use crate::identity::Identity;
use crate::name::{address, is_dns_name, normalise};
use crate::text::Shown;

#[derive(Clone, Debug, Default)]
pub(crate) struct Entry {
    pub id: usize,
    /// A normalised node name or pattern.
    pub key: Arc<str>,
    pub grants: Grants,
    pub agents: Vec<&'static Identity>,
    /// From `join` or `joinUntil`.
    pub join: Option<Window>,
    pub bootstrap: Option<Box<Bootstrap>>,
}

impl Entry {
    pub fn is_pattern(&self) -> bool {
        self.key.contains('*')
    }
}

/// Normalised names and addresses. The literal ones are sorted once [`Grants::finish`] has run.
#[derive(Clone, Debug, Default)]
pub(crate) struct Grants {
    pub names: Vec<Box<str>>,
    pub templates: Vec<Template>,
    pub ips: Vec<IpAddr>,
    pub nets: Vec<IpNet>,
    /// Those of `nets` that lie in no other, in order.
    outermost: Vec<IpNet>,
}

impl Grants {
    pub fn is_empty(&self) -> bool {
        self.names.is_empty() && self.templates.is_empty() && self.ips.is_empty() && self.nets.is_empty()
    }

    pub fn has_name(&self, name: &str) -> bool {
        self.names.binary_search_by(|literal| (**literal).cmp(name)).is_ok()
    }

    pub fn has_ip(&self, ip: IpAddr) -> bool {
        self.ips.binary_search(&ip).is_ok()
    }

    /// The widest of its CIDRs that holds this.
    pub fn net_with(&self, ip: IpAddr) -> Option<IpNet> {
        let after = self.outermost.partition_point(|net| net.addr() <= ip);
        self.outermost.get(after.wrapping_sub(1)).copied().filter(|net| net.contains(&ip))
    }

    pub fn some_names(&self, node: &str) -> Arc<[Value]> {
        let expanded = self.templates.iter().map(|template| Value::text(template.expand(node)));
        Value::few(self.names.iter().map(Value::text).chain(expanded))
    }

    pub fn some_ips(&self) -> Arc<[Value]> {
        let nets = self.nets.iter().map(|net| Value::Cidr(net.addr(), net.prefix_len()));
        Value::few(self.ips.iter().copied().map(Value::Ip).chain(nets))
    }

    pub(super) fn add_name(&mut self, text: &str) -> Result<(), String> {
        let name = normalise(text);
        if name.contains('*') {
            return Err(format!(
                "{} is a wildcard, which would let a node pose as other hosts; list each name, or use {{node}} or {{host}}",
                Shown(text)
            ));
        } else if name.contains(['{', '}']) {
            self.templates.push(Template::parse(&name)?);
        } else if is_dns_name(&name) {
            self.names.push(name.into());
        } else {
            return Err(format!("{} is not a DNS name{}", Shown(text), list_hint(text)));
        }
        Ok(())
    }

    pub(super) fn add_address(&mut self, text: &str) -> Result<(), String> {
        let bad = || format!("{} is not an IP address or CIDR{}", Shown(text), list_hint(text));
        let Some((base, length)) = text.split_once('/') else {
            self.ips.push(address(text).ok_or_else(bad)?);
            return Ok(());
        };
        let written = base.parse::<IpAddr>().map_err(|_| bad())?;
        let base = written.to_canonical();
        let mapped_bits = if base == written { 0 } else { 96 };
        let length = length.parse::<u8>().ok().and_then(|length| length.checked_sub(mapped_bits));
        let net = length.and_then(|length| IpNet::new(base, length).ok()).ok_or_else(bad)?;
        // `ip addr` prints one address this way; taking it for the subnet would grant far more.
        if net != net.trunc() {
            return Err(format!(
                "{} is ambiguous; write {base} for the one address, or {} for the whole range",
                Shown(text),
                net.trunc()
            ));
        }
        self.nets.push(net);
        Ok(())
    }

    pub(super) fn finish(&mut self) {
        self.names = sorted_set(take(&mut self.names));
        self.ips = sorted_set(take(&mut self.ips));
        self.outermost = sorted_set(self.nets.clone());
        self.outermost.dedup_by(|inner, outer| outer.contains(&*inner));
    }
}

pub(super) fn list_hint(text: &str) -> &'static str {
    if text.contains([',', ';', ' ']) { "; write several as a list, [a, b]" } else { "" }
}
