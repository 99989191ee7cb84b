//! The rules about several requests at once: supersession, contested joins, and whose approval to believe.

mod approvals;
mod contest;
mod supersession;

use std::borrow::Borrow;
use std::collections::{BTreeMap, VecDeque};
use std::mem::take;
use std::time::SystemTime;

pub use contest::Contest;

use crate::admission::Admission;
use crate::common::collections::Map;
use crate::common::identity::{KUBELET, KUBELET_CLIENT_SIGNER};
use crate::common::name::is_node_name;
use crate::decide::policy::Approver;
use crate::decide::request::Outcome;
use crate::{Code, Decision, Facts, Policy, Request};

/// Remembers a cluster's bootstrap requests, so that one join gives one certificate.
///
/// Tell it of each request with [`note`](Self::note) and [`forget`](Self::forget), take verdicts from
/// [`evaluate`](Self::evaluate), and after each change act on what [`poll`](Self::poll) gives.
/// For a list that does not change, [`Policy::evaluate_all`] is all that you need.
///
/// `P` is a `Policy`, a reference to one, or an `Arc` of one.
#[derive(Debug)]
pub struct Ledger<P> {
    policy: P,
    by_node: Map<String, BTreeMap<Place, Known>>,
    /// The node and the place of each request that has a uid.
    by_uid: Map<String, (String, Place)>,
    /// How many requests it has been told of.
    count: u64,
    doubted: VecDeque<approvals::Doubted>,
    notices: VecDeque<Notice>,
}

/// Something that the owner of a [`Ledger`] should act on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Notice {
    /// The verdicts of this node's pending bootstrap requests may have changed.
    #[non_exhaustive]
    Reconsider {
        /// The node's name.
        node: String,
    },
    /// Give this CSR the annotation [`Request::SUPERSEDED_BY`], and then call [`Ledger::note_mark`].
    #[non_exhaustive]
    Mark {
        /// The CSR's uid.
        uid: String,
        /// The CSR's name.
        name: String,
        /// The annotation's value.
        by: String,
    },
    /// Two machines have asked for one node's name. Each certificate is reported once.
    Contested(Box<Contest>),
    /// Somebody else approved this request. See [`Ledger::audit`].
    #[non_exhaustive]
    ApprovedByAnother {
        /// The approved request.
        request: Box<Request>,
        /// What the admission rule would have answered.
        admission: Admission,
    },
}

/// When a request was filed, and then the order in which it was first seen.
type Place = (SystemTime, u64);

/// One bootstrap request.
#[derive(Debug)]
struct Known {
    /// Its latest version.
    request: Box<Request>,
    /// The SubjectPublicKeyInfo.
    key: Box<[u8]>,
    standing: Standing,
    approved: Option<SystemTime>,
    /// The later request that has superseded it for good.
    superseded_by: Option<Box<str>>,
    /// Whether the cluster holds that annotation too.
    is_marked: bool,
    certificate: Option<contest::Validity>,
    is_contested: bool,
    is_deleted: bool,
}

/// What the spec says of a request, whatever the Nodes and the time are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Allowed,
    /// The spec leaves this node's bootstrap requests to another approver.
    NotEnabled,
    Rejected,
}

impl Known {
    fn is_pending(&self) -> bool {
        self.approved.is_none() && self.request.is_pending()
    }

    fn judge(&mut self, policy: &Policy) {
        let verdict = |approver| policy.judge(&self.request, None, &Facts::default(), approver);
        let first = verdict(if self.approved.is_some() { Approver::Other } else { Approver::Policy });
        self.standing = match first.decision() {
            Decision::Defer => Standing::Allowed,
            _ if first.has(Code::NotEnabled) && verdict(Approver::Other).decision() == Decision::Defer => {
                Standing::NotEnabled
            }
            _ => Standing::Rejected,
        };
    }
}

impl<P: Borrow<Policy>> Ledger<P> {
    /// A ledger that knows of no request yet.
    pub fn new(policy: P) -> Self {
        let (by_node, by_uid, count, doubted, notices) = Default::default();
        Self { policy, by_node, by_uid, count, doubted, notices }
    }

    /// Judges by this policy from now on. Evaluate every pending request again afterwards.
    pub fn set_policy(&mut self, policy: P) {
        self.policy = policy;
        // Every mark and every contest starts from an approved request.
        let mut approved = Vec::new();
        for (node, all) in &mut self.by_node {
            for (place, known) in all {
                known.judge(self.policy.borrow());
                approved.extend(known.approved.map(|_| (node.clone(), *place)));
            }
        }
        for (node, place) in approved {
            self.supersede_for_good(&node, place);
            self.find_contests(&node, place);
        }
    }

    /// Takes note of a request, or of a new version of one that has the same uid. It keeps only
    /// bootstrap requests that have a creation time, and tells whether this is one.
    pub fn note(&mut self, request: &Request) -> bool {
        let Some((node, place)) = self.insert(request) else { return false };
        self.find_contests(&node, place);
        true
    }

    /// Takes note of an approval that you have just written.
    pub fn note_approval(&mut self, uid: &str, time: SystemTime) {
        self.update(uid, |known| known.approved = known.approved.or(Some(time)));
    }

    /// Takes note that a request was deleted. An approved one is kept until [`Ledger::advance`]
    /// finds that it can no longer be contested.
    pub fn forget(&mut self, uid: &str) {
        self.update(uid, |known| known.is_deleted = true);
    }

    /// Forgets each request whose uid is not in a new list of the cluster's CSRs.
    pub fn retain(&mut self, exists: impl Fn(&str) -> bool) {
        let deleted: Vec<_> = self.by_uid.keys().filter(|uid| !exists(uid)).cloned().collect();
        deleted.iter().for_each(|uid| self.forget(uid));
    }

    /// Tells it the time. Call this every few seconds for as long as you keep it.
    pub fn advance(&mut self, now: SystemTime) {
        let by_uid = &mut self.by_uid;
        self.by_node.retain(|_, all| {
            all.retain(|_, known| {
                let is_needed = !known.is_deleted || known.can_be_contested_at(now);
                is_needed || by_uid.remove(&known.request.uid).is_none()
            });
            !all.is_empty()
        });
        self.settle_doubts(now);
    }

    /// The next thing to act on.
    pub fn poll(&mut self) -> Option<Notice> {
        self.notices.pop_front()
    }

    fn insert(&mut self, request: &Request) -> Option<(String, Place)> {
        if request.signer != KUBELET_CLIENT_SIGNER || KUBELET.node(&request.username).is_some() {
            return None;
        }
        let created = request.created?;
        let (node, place) = match self.by_uid.get(&request.uid) {
            Some(known) => known.clone(),
            None => self.add(request, created)?,
        };
        self.change(&node, place, |known| {
            // A version from before the decision can arrive late, and is no news.
            if known.request.is_pending() || !request.is_pending() {
                *known.request = request.clone();
            }
            if request.outcome == Some(Outcome::Approved) {
                known.approved = Some(request.approved.unwrap_or(created).max(created));
            }
            known.superseded_by = request.superseded_by.clone().or(take(&mut known.superseded_by));
            known.is_marked |= request.is_marked_superseded();
            known.is_deleted = false;
        });
        Some((node, place))
    }

    fn add(&mut self, request: &Request, created: SystemTime) -> Option<(String, Place)> {
        let node = request.kind_and_node().1.filter(|node| is_node_name(node))?;
        let known = Known {
            request: Box::new(request.clone()),
            key: crate::formats::x509::Csr::parse(&request.der().ok()?).ok()?.key_info.into(),
            standing: Standing::Rejected,
            approved: None,
            superseded_by: None,
            is_marked: false,
            certificate: None,
            is_contested: false,
            is_deleted: false,
        };
        self.count += 1;
        let place = (created, self.count);
        self.by_node.entry(node.clone()).or_default().insert(place, known);
        if !request.uid.is_empty() {
            self.by_uid.insert(request.uid.clone(), (node.clone(), place));
        }
        Some((node, place))
    }

    fn update(&mut self, uid: &str, change: impl FnOnce(&mut Known)) {
        if let Some((node, place)) = self.by_uid.get(uid).cloned() {
            self.change(&node, place, change);
        }
    }

    fn change(&mut self, node: &str, place: Place, change: impl FnOnce(&mut Known)) -> Option<()> {
        let all = self.by_node.get_mut(node)?;
        let newest_before = supersession::newest(all).map(|(created, _)| created);
        let known = all.get_mut(&place)?;
        change(known);
        known.judge(self.policy.borrow());
        if known.is_deleted && known.approved.is_none() {
            self.by_uid.remove(&known.request.uid);
            all.remove(&place);
        }
        let has_others = all.len() > usize::from(all.contains_key(&place));
        if has_others && supersession::newest(all).map(|(created, _)| created) != newest_before {
            self.notices.push_back(Notice::Reconsider { node: node.into() });
        }
        self.supersede_for_good(node, place);
        Some(())
    }
}
