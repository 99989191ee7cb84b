//! Until when a name may hold a certificate, which is for how long its ban must stay.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use super::{NodeName, Record};
use crate::gate::Ban;
use crate::name::{host, normalise};

/// kube-controller-manager's default for `--cluster-signing-duration`.
/// Source: Kubernetes' `pkg/controller/certificates/signer/config/v1alpha1/defaults.go`.
const USUAL_LIFETIME: Duration = Duration::from_hours(365 * 24);
/// The signer's CA lasts no longer, and cuts each certificate short.
const OPENSHIFTS_LIFETIME: Duration = Duration::from_hours(30 * 24);

/// What the record says of a name's certificates. A later variant keeps a ban for longer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holding {
    /// Every certificate has expired.
    Nothing,
    /// The last one expires at this time.
    Until(SystemTime),
    /// One that is older than the record may outlast all that it shows. Assume that it lasts so long.
    Unknown(Duration),
}

impl Holding {
    /// `began` is when the node's record was created. For a node with none, it is when the oldest was.
    pub fn of(
        record: Option<&Record>,
        began: Option<SystemTime>,
        is_openshift: bool,
        now: SystemTime,
    ) -> Self {
        let usual = if is_openshift { OPENSHIFTS_LIFETIME } else { USUAL_LIFETIME };
        let longest = record.iter().flat_map(|record| &record.certificates).map(|one| one.lifetime()).max();
        // A certificate of full length outlasts every one that was issued before it.
        let is_known = longest >= Some(usual) || began.is_some_and(|began| began + usual <= now);
        match record.map(|record| record.last_expiry.get()) {
            _ if !is_known => Self::Unknown(usual),
            Some(last) if last >= now => Self::Until(last),
            _ => Self::Nothing,
        }
    }
}

/// Looks some bans up, in one pass over NodeRecords.
#[derive(Debug)]
pub struct Holdings {
    /// Each ban by its name, and the most that any of its nodes holds.
    bans: BTreeMap<String, (Ban, Option<Holding>)>,
    is_openshift: bool,
    now: SystemTime,
}

impl Holdings {
    /// Starts with no record seen for any of these bans.
    pub fn new(bans: Vec<Ban>, is_openshift: bool, now: SystemTime) -> Self {
        Self {
            bans: bans.into_iter().map(|ban| (ban.name.clone(), (ban, None))).collect(),
            is_openshift,
            now,
        }
    }

    /// The names whose records matter.
    pub fn names(&self) -> Vec<NodeName> {
        self.bans.keys().map(|name| NodeName::new(name)).collect()
    }

    /// Takes one NodeRecord, and the time at which it was created.
    pub fn see(&mut self, record: &Record, created: SystemTime) {
        let node = normalise(record.node());
        for name in [&node, host(&node)] {
            if let Some((ban, most)) = self.bans.get_mut(name)
                && (ban.covers_first_labels || name == node)
            {
                *most =
                    (*most).max(Some(Holding::of(Some(record), Some(created), self.is_openshift, self.now)));
            }
        }
    }

    /// Each name, and what it may hold. `began` is when the oldest of all records was created.
    pub fn finish(self, began: Option<SystemTime>) -> Vec<(String, Holding)> {
        let unrecorded = Holding::of(None, began, self.is_openshift, self.now);
        self.bans.into_iter().map(|(name, (_, most))| (name, most.unwrap_or(unrecorded))).collect()
    }
}
