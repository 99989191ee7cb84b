//! Users and groups: those who may bootstrap, and those who are ignored.

use std::fmt;

use super::pattern::{HOST, NODE};
use crate::collections::sorted_set;
use crate::identity::EVERYBODY;
use crate::name::{host, is_node_name};
use crate::{Request, Value};

#[derive(Clone, Debug, Default)]
pub(crate) struct Credentials {
    pub users: Names,
    pub groups: Names,
}

/// It displays as the spec's key for such names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum SubjectKind {
    User,
    Group,
}

impl fmt::Display for SubjectKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::User => "users",
            Self::Group => "groups",
        })
    }
}

/// Each list is sorted.
#[derive(Clone, Debug, Default)]
pub(crate) struct Names {
    literal: Vec<String>,
    /// With `{node}` or `{host}` in them.
    templates: Vec<String>,
}

impl Credentials {
    pub fn is_empty(&self) -> bool {
        self.all().next().is_none()
    }

    pub fn all(&self) -> impl Iterator<Item = (SubjectKind, &str)> {
        let users = self.users.iter().map(|user| (SubjectKind::User, user));
        users.chain(self.groups.iter().map(|group| (SubjectKind::Group, group)))
    }

    pub fn of(&self, kind: SubjectKind) -> &Names {
        match kind {
            SubjectKind::User => &self.users,
            SubjectKind::Group => &self.groups,
        }
    }

    /// Whether the requester has one of these, with its placeholders filled in from this node.
    pub fn admit(&self, request: &Request, node: Option<&str>) -> bool {
        let node = node.filter(|node| is_node_name(node));
        let has = |names: &Names, name: &str| {
            names.has_literal(name)
                || node.is_some_and(|node| names.templates.iter().any(|t| filled(t, node) == name))
        };
        has(&self.users, &request.username) || request.groups.iter().any(|group| has(&self.groups, group))
    }

    /// The same for any node at all. A group that holds everybody does not count.
    pub fn single_out(&self, request: &Request) -> bool {
        let mut groups = request.groups.iter().filter(|group| !EVERYBODY.contains(&group.as_str()));
        self.users.could_be(&request.username) || groups.any(|group| self.groups.could_be(group))
    }

    pub fn shown_for(&self, node: Option<&str>) -> impl Iterator<Item = Value> {
        let node = node.filter(|node| is_node_name(node));
        self.all()
            .map(move |(_, name)| Value::text(node.map_or_else(|| name.into(), |node| filled(name, node))))
    }
}

impl Names {
    pub fn literal(names: Vec<String>) -> Self {
        Self { literal: sorted_set(names), templates: Vec::new() }
    }

    pub fn with_placeholders(names: Vec<String>) -> Self {
        let (templates, literal) = sorted_set(names).into_iter().partition(|name| is_template(name));
        Self { literal, templates }
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.literal.iter().chain(&self.templates).map(String::as_str)
    }

    pub fn templates(&self) -> impl Iterator<Item = &str> {
        self.templates.iter().map(String::as_str)
    }

    pub fn template_count(&self) -> usize {
        self.templates.len()
    }

    pub fn has_literal(&self, name: &str) -> bool {
        self.literal.binary_search_by(|literal| literal.as_str().cmp(name)).is_ok()
    }

    /// Whether it lists exactly this text, as a literal or as a template.
    pub fn lists(&self, name: &str) -> bool {
        self.has_literal(name)
            || self.templates.binary_search_by(|template| template.as_str().cmp(name)).is_ok()
    }

    /// A placeholder here matches any text.
    pub fn could_be(&self, name: &str) -> bool {
        self.has_literal(name) || self.templates.iter().any(|template| fits(template, name).is_some())
    }
}

pub(crate) fn is_template(name: &str) -> bool {
    name.contains(NODE) || name.contains(HOST)
}

pub(crate) fn filled(template: &str, node: &str) -> String {
    template.replace(NODE, node).replace(HOST, host(node))
}

/// Whether some node's name turns this template into `name`. Of several placeholders, each matches any text.
pub(super) fn fills(template: &str, name: &str) -> bool {
    let Some((before, after)) = template.split_once(NODE).or_else(|| template.split_once(HOST)) else {
        return false;
    };
    if is_template(before) || is_template(after) {
        return fits(template, name).is_some();
    }
    let node = name.strip_prefix(before).and_then(|rest| rest.strip_suffix(after));
    node.is_some_and(|node| is_node_name(node) && filled(template, node) == name)
}

fn fits(template: &str, name: &str) -> Option<()> {
    let template = template.replace(HOST, NODE);
    let (first, rest) = template.split_once(NODE)?;
    let (middle, last) = rest.rsplit_once(NODE).unwrap_or(("", rest));
    let name = name.strip_prefix(first)?.strip_suffix(last)?;
    middle.split(NODE).try_fold(name, |name, piece| Some(name.split_once(piece)?.1)).map(drop)
}
