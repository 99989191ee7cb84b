//! Users and groups that are bound to a node, and so may ask for no other.

use super::credentials::fills;
use super::{Entry, Spec, SubjectKind, filled, is_template};
use crate::Request;
use crate::collections::Map;
use crate::identity::{OUR_TOKENS, is_a_broad_group, is_shared_by_a_platform};

/// Whether many machines have this name, whatever the spec says.
fn is_shared(name: &str) -> bool {
    is_shared_by_a_platform(name) || is_a_broad_group(name) || name == OUR_TOKENS
}

impl Spec {
    /// The first of the requester's names that is bound, and does not fit this node.
    pub fn bound_to_another<'a>(&self, request: &'a Request, node: &str) -> Option<&'a str> {
        let groups = request.groups.iter().map(|group| (SubjectKind::Group, group.as_str()));
        let mut names = [(SubjectKind::User, request.username.as_str())].into_iter().chain(groups);
        let found = names.find(|&(kind, name)| self.binds(kind, name) && !self.fits(kind, name, node));
        found.map(|(_, name)| name)
    }

    /// Whether this name is one exact entry's own user, or fills a template.
    pub fn binds(&self, kind: SubjectKind, name: &str) -> bool {
        let names = self.joiners.of(kind);
        if names.has_literal(name) {
            return self.owner(kind, name).is_some();
        }
        !is_shared(name) && names.templates().any(|template| fills(template, name))
    }

    /// The exact entry that alone lists this user.
    pub fn owner(&self, kind: SubjectKind, name: &str) -> Option<&Entry> {
        match kind {
            SubjectKind::User => self.entries.get(*self.own_users.get(name)?),
            SubjectKind::Group => None,
        }
    }

    pub fn fits(&self, kind: SubjectKind, name: &str, node: &str) -> bool {
        self.owner(kind, name).is_some_and(|entry| *entry.key == *node)
            || self.joiners.of(kind).templates().any(|template| filled(template, node) == name)
    }

    pub(super) fn index_own_users(&mut self) {
        let of_the_cluster = self.listed_credentials(None).map(|credentials| (None, credentials));
        let of_entries = self.entries.iter().filter_map(|entry| {
            Some((if entry.is_pattern() { None } else { Some(entry.id) }, entry.own_credentials()?))
        });
        let mut owners: Map<&str, Option<usize>> = Map::default();
        for (owner, credentials) in of_the_cluster.into_iter().chain(of_entries) {
            for user in credentials.users.iter().filter(|user| !is_template(user) && !is_shared(user)) {
                owners.entry(user).and_modify(|listed_twice| *listed_twice = None).or_insert(owner);
            }
        }
        self.own_users = owners.into_iter().filter_map(|(user, owner)| Some((user.into(), owner?))).collect();
    }
}
