//! What an entry grants. What is pinned stays pinned: no CIDR or template reaches it.

use std::net::IpAddr;

use super::{Entry, Spec};
use crate::name::{is_control_plane_name, is_local, normalise};

/// Why an entry does not grant a name or address.
pub(crate) enum Refusal<'a> {
    NotListed,
    PinnedTo(&'a Entry),
    Reserved,
    ControlPlane,
    Local,
}

impl Spec {
    pub fn grant_name(&self, entry: &Entry, node: &str, name: &str) -> Result<(), Refusal<'_>> {
        let name = &*normalise(name);
        if entry.grants.has_name(name) {
            return Ok(());
        }
        if !entry.grants.templates.iter().any(|template| template.gives(node, name)) {
            return Err(Refusal::NotListed);
        }
        self.name_is_unpinned(entry, name)
    }

    /// Whether a template of `entry` may give this normalised name.
    pub fn name_is_unpinned(&self, entry: &Entry, name: &str) -> Result<(), Refusal<'_>> {
        if self.reserved.has_name(name) {
            return Err(Refusal::Reserved);
        }
        if is_control_plane_name(name) {
            return Err(Refusal::ControlPlane);
        }
        self.not_anothers(entry, [self.pinned_names.get(name), self.keys.get(name)].into_iter().flatten())
    }

    pub fn grant_ip(&self, entry: &Entry, ip: IpAddr) -> Result<(), Refusal<'_>> {
        if entry.grants.has_ip(ip) {
            return Ok(());
        }
        if entry.grants.net_with(ip).is_none() {
            return Err(Refusal::NotListed);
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
        self.reserved.has_ip(ip) || self.reserved.net_with(ip).is_some()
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
