//! What an entry grants. What is pinned stays pinned: no CIDR or template reaches it.

use std::fmt;
use std::net::IpAddr;

use super::{Entry, Spec};
use crate::name::{is_control_plane_name, is_local, normalise};
use crate::text::{Shown, listed};

/// Why an entry does not grant a name or address.
pub(crate) enum Refusal<'a> {
    OtherNames { entry: &'a Entry, node: &'a str },
    OtherIps(&'a Entry),
    PinnedTo(&'a Entry),
    Reserved,
    ControlPlane,
    Local,
}

impl Spec {
    pub fn grant_name<'a>(&'a self, entry: &'a Entry, node: &'a str, name: &str) -> Result<(), Refusal<'a>> {
        let name = &*normalise(name);
        if entry.grants.has_name(name) {
            return Ok(());
        }
        if !entry.grants.templates.iter().any(|template| template.gives(node, name)) {
            return Err(Refusal::OtherNames { entry, node });
        }
        if self.reserved.has_name(name) {
            return Err(Refusal::Reserved);
        }
        if is_control_plane_name(name) {
            return Err(Refusal::ControlPlane);
        }
        self.not_anothers(entry, [self.pinned_names.get(name), self.keys.get(name)].into_iter().flatten())
    }

    pub fn grant_ip<'a>(&'a self, entry: &'a Entry, ip: IpAddr) -> Result<(), Refusal<'a>> {
        if entry.grants.has_ip(ip) {
            return Ok(());
        }
        if !entry.grants.has_net_with(ip) {
            return Err(Refusal::OtherIps(entry));
        }
        if self.reserves(ip) {
            return Err(Refusal::Reserved);
        }
        if is_local(ip) {
            return Err(Refusal::Local);
        }
        self.not_anothers(entry, self.pinned_ips.get(&ip).into_iter().flatten())
    }

    pub fn reserves(&self, ip: IpAddr) -> bool {
        self.reserved.has_ip(ip) || self.reserved.has_net_with(ip)
    }

    fn not_anothers<'a>(
        &'a self,
        entry: &Entry,
        mut owners: impl Iterator<Item = &'a usize>,
    ) -> Result<(), Refusal<'a>> {
        match owners.find(|&&id| id != entry.id).and_then(|&id| self.entries.get(id)) {
            Some(owner) => Err(Refusal::PinnedTo(owner)),
            None => Ok(()),
        }
    }
}

impl fmt::Display for Refusal<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::OtherNames { entry, node } => {
                let literal = entry.grants.names.iter().map(|name| name.to_string());
                let expanded = entry.grants.templates.iter().map(|template| template.expand(node));
                write!(f, "the spec allows {}", listed(literal.chain(expanded)))
            }
            Self::OtherIps(entry) => {
                let ips = entry.grants.ips.iter().map(ToString::to_string);
                let nets = entry.grants.nets.iter().map(ToString::to_string);
                write!(f, "the spec allows {}", listed(ips.chain(nets)))
            }
            Self::PinnedTo(owner) => write!(f, "the spec pins it to entry {}", Shown(&owner.key)),
            Self::Reserved => f.write_str("the spec reserves it"),
            Self::ControlPlane => {
                f.write_str("a template never grants a name of the API server or localhost")
            }
            Self::Local => f.write_str("a CIDR never grants a loopback or unspecified address"),
        }
    }
}
