//! The CSRs that are pending, and which of them need another verdict.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::{Duration, SystemTime};

use policy_core::{Code, Decision, Kind, Request, Verdict};
use serde_json::value::RawValue;

use crate::net::cluster::Csr;
use crate::services::approver::machine::fair_queue::digest;
use crate::services::approver::machine::timers::Timers;
use crate::services::approver::machine::{Now, Uid};

#[derive(Default)]
pub struct Pending {
    csrs: HashMap<Uid, Box<Tracked>>,
    /// By the digest of the node in the last verdict.
    by_node: BTreeSet<(u64, Uid)>,
    /// When verdicts will change by themselves.
    changes: Timers<SystemTime>,
    /// Verdicts are made one at a time, as they are polled for, so that none piles up.
    to_judge: VecDeque<Uid>,
}

/// The object as it came, and beside it nothing whose size its requester chooses.
struct Tracked {
    json: Box<RawValue>,
    created: SystemTime,
    origin: Origin,
    node: Option<u64>,
    /// The decision that was last reported, and a digest of its verdict.
    reported: Option<(Decision, u64)>,
    /// A kubelet has filed it, but its kind is one that the spec leaves to another approver.
    is_not_enabled: bool,
    /// Cleared when a new list begins. What that list lacks was deleted unseen.
    is_listed: bool,
}

impl Tracked {
    fn is_ours(&self) -> bool {
        !matches!(self.reported, Some((Decision::Ignore, _)))
    }
}

/// What never changes about a CSR.
#[derive(Clone, Copy)]
pub struct Origin {
    pub signer: &'static str,
    /// A digest of the user's name.
    pub requester: u64,
    pub first_seen: Duration,
}

impl Pending {
    pub fn len(&self) -> usize {
        self.csrs.len()
    }

    /// How many are not somebody else's.
    pub fn ours(&self) -> usize {
        self.csrs.values().filter(|tracked| tracked.is_ours()).count()
    }

    /// The creation time of the oldest CSR that we should decide, or that a kubelet has filed and the spec does not enable.
    pub fn oldest(&self) -> Option<SystemTime> {
        self.csrs
            .values()
            .filter(|tracked| tracked.is_ours() || tracked.is_not_enabled)
            .map(|tracked| tracked.created)
            .min()
    }

    pub fn origin(&self, uid: &str) -> Option<Origin> {
        self.csrs.get(uid).map(|tracked| tracked.origin)
    }

    /// Parses the stored object again. That cannot fail, since it was parsed when it came.
    pub fn csr(&self, uid: &str) -> Option<Csr> {
        let (uid, tracked) = self.csrs.get_key_value(uid)?;
        let request = Request::from_api_server(tracked.json.get().as_bytes()).ok()?.with_details();
        Some(Csr { uid: uid.clone(), created: tracked.created, request, json: tracked.json.clone() })
    }

    pub fn has_this_version(&self, csr: &Csr) -> bool {
        self.csrs.get(&csr.uid).is_some_and(|tracked| tracked.json.get() == csr.json.get())
    }

    pub fn insert(&mut self, signer: &'static str, csr: &Csr, now: Now) {
        let json = csr.json.clone();
        if let Some(tracked) = self.csrs.get_mut(&csr.uid) {
            (tracked.json, tracked.is_listed) = (json, true);
            return;
        }
        let origin = Origin { signer, requester: digest(csr.request.username()), first_seen: now.uptime };
        let tracked = Tracked {
            json,
            created: csr.created,
            origin,
            node: None,
            reported: None,
            is_not_enabled: false,
            is_listed: true,
        };
        self.csrs.insert(csr.uid.clone(), Box::new(tracked));
    }

    pub fn remove(&mut self, uid: &str) {
        self.changes.cancel(uid);
        if let Some((uid, tracked)) = self.csrs.remove_entry(uid)
            && let Some(node) = tracked.node
        {
            self.by_node.remove(&(node, uid));
        }
    }

    pub fn begin_list(&mut self, signer: &str) {
        for tracked in self.csrs.values_mut().filter(|tracked| tracked.origin.signer == signer) {
            tracked.is_listed = false;
        }
    }

    /// The CSRs that this signer's last list did not show.
    pub fn unlisted(&self, signer: &str) -> Vec<Uid> {
        self.in_order(|tracked| !tracked.is_listed && tracked.origin.signer == signer)
    }

    /// Notes what can change this verdict: its Node, and the time.
    pub fn judged(&mut self, uid: &Uid, verdict: &Verdict) {
        let Some(tracked) = self.csrs.get_mut(uid) else { return };
        tracked.is_not_enabled = verdict.has(Code::NotEnabled) && verdict.kind() != Some(Kind::Agent);
        if let (None, Some(node)) = (tracked.node, verdict.node()) {
            tracked.node = Some(digest(node));
            self.by_node.insert((digest(node), uid.clone()));
        }
        match verdict.reconsider_at() {
            Some(time) => self.changes.set(uid, time),
            None => self.changes.cancel(uid),
        }
    }

    pub fn last_reported(&self, uid: &str) -> Option<Decision> {
        self.csrs.get(uid)?.reported.map(|(decision, _)| decision)
    }

    /// Notes this verdict as reported, and returns whether it differs from the last that was.
    pub fn note_report(&mut self, uid: &str, verdict: &Verdict) -> bool {
        let report = (verdict.decision(), digest(verdict));
        self.csrs.get_mut(uid).is_some_and(|tracked| tracked.reported.replace(report) != Some(report))
    }

    pub fn reconsider(&mut self, uid: Uid) {
        self.to_judge.push_back(uid);
    }

    pub fn reconsider_node(&mut self, name: &str) {
        let node = digest(name);
        let of_the_node = self.by_node.range((node, Uid::from(""))..).take_while(|(of, _)| *of == node);
        self.to_judge.extend(of_the_node.map(|(_, uid)| uid.clone()));
    }

    pub fn reconsider_all(&mut self) {
        self.to_judge = self.in_order(|_| true).into();
    }

    pub fn next_to_judge(&mut self, now: Now) -> Option<Uid> {
        self.to_judge.pop_front().or_else(|| self.changes.pop_due(now.clock))
    }

    /// The oldest first.
    fn in_order(&self, is_wanted: impl Fn(&Tracked) -> bool) -> Vec<Uid> {
        let mut wanted: Vec<_> = self.csrs.iter().filter(|(_, tracked)| is_wanted(tracked)).collect();
        wanted.sort_unstable_by_key(|&(uid, tracked)| (tracked.origin.first_seen, uid));
        wanted.into_iter().map(|(uid, _)| uid.clone()).collect()
    }
}
