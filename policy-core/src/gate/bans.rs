//! The bans that a spec has, and those that an edit has lifted.

use super::Parameters;
use crate::name::is_node_name;
use crate::{Policy, escape};

/// One name under `banned`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ban {
    /// It is safe to print.
    pub name: String,
    pub(crate) covers_first_labels: bool,
}

impl Ban {
    /// The ban that this one node would get.
    pub fn of(node: &str) -> Self {
        Self { name: escape(node), covers_first_labels: false }
    }
}

impl Parameters {
    /// The bans in these that this spec does not have.
    pub fn bans_lifted_by(&self, policy: &Policy) -> Vec<Ban> {
        let lists = [(&self.names, false), (&self.first_labels, true)];
        let all =
            lists.into_iter().flat_map(|(list, labels)| list.split(' ').map(move |name| (name, labels)));
        all.filter(|(name, _)| is_node_name(name) && !policy.spec.bans(name))
            .map(|(name, covers_first_labels)| Ban { name: name.into(), covers_first_labels })
            .collect()
    }
}

/// Each name under `banned`.
pub fn all_bans(Policy { spec }: &Policy) -> Vec<Ban> {
    spec.banned
        .iter()
        .map(|name| Ban { name: name.clone(), covers_first_labels: spec.bans_first_label(name) })
        .collect()
}
