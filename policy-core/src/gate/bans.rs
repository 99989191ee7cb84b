//! Bans that an edit has lifted, and whether their nodes may still hold a certificate.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use super::Parameters;
use crate::Policy;
use crate::name::{host, is_node_name, normalise};
use crate::record::Record;

/// kube-controller-manager's default for `--cluster-signing-duration`.
/// Source: Kubernetes' `pkg/controller/certificates/signer/config/v1alpha1/defaults.go`.
const LONGEST_LIFETIME: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// One name under `banned`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ban {
    /// It is a valid name for a Node, so it is safe to print.
    pub name: String,
    covers_first_labels: bool,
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

/// What the record says of a name's certificates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holding {
    /// The last one that it shows expires at this time.
    Until(SystemTime),
    /// It shows none, but one that was issued before it began could still be valid.
    Unknown,
    /// Every certificate has expired.
    Nothing,
}

/// Looks some lifted bans up, in one pass over all NodeRecords.
#[derive(Debug)]
pub struct Lifted {
    /// Each ban by its name, and the last expiry among its nodes.
    bans: BTreeMap<String, (Ban, Option<SystemTime>)>,
    oldest_record: Option<SystemTime>,
}

impl Lifted {
    /// Starts with no record seen for any of these bans.
    pub fn new(bans: Vec<Ban>) -> Self {
        Self {
            bans: bans.into_iter().map(|ban| (ban.name.clone(), (ban, None))).collect(),
            oldest_record: None,
        }
    }

    /// Takes one NodeRecord, and the time at which it was created.
    pub fn see(&mut self, record: &Record, created: SystemTime) {
        self.oldest_record = Some(self.oldest_record.map_or(created, |oldest| oldest.min(created)));
        let node = normalise(record.node());
        for name in [&node, host(&node)] {
            if let Some((ban, last)) = self.bans.get_mut(name)
                && (ban.covers_first_labels || name == node)
            {
                *last = (*last).max(Some(record.last_expiry().get()));
            }
        }
    }

    /// Each name, and what it may hold at this time.
    pub fn holdings(self, now: SystemTime) -> impl Iterator<Item = (String, Holding)> {
        let age = self.oldest_record.and_then(|oldest| now.duration_since(oldest).ok());
        self.bans.into_iter().map(move |(name, (_, last))| match last {
            Some(last) if last >= now => (name, Holding::Until(last)),
            _ if age >= Some(LONGEST_LIFETIME) => (name, Holding::Nothing),
            _ => (name, Holding::Unknown),
        })
    }
}
