//! Contested joins. A kubelet that has its certificate asks for no other, while a machine whose name
//! was taken asks again within 15 minutes.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::Certificate;
use super::joins::{Eligibility, Join, JoinId, Joins};
use super::timeline::{Position, Timeline};
use crate::Request;
use crate::collections::Map;

const CONTESTABLE_FOR: Duration = Duration::from_secs(60 * 60);

/// A node got a bootstrap certificate, and within an hour a second key was issued or asked for.
#[derive(Clone, Debug)]
pub struct Contest {
    node: Arc<str>,
    requests: [Request; 2],
    keys: [Arc<[u8]>; 2],
}

impl Contest {
    /// The node's name.
    pub fn node(&self) -> &str {
        &self.node
    }

    /// The request that got the first certificate, and then the request with the second key.
    pub fn requests(&self) -> [&Request; 2] {
        self.requests.each_ref()
    }

    /// The SubjectPublicKeyInfo of each of those, as DER.
    pub fn public_keys(&self) -> [&[u8]; 2] {
        self.keys.each_ref().map(|key| &**key)
    }
}

#[derive(Clone, Copy, Debug)]
struct Validity {
    approved: SystemTime,
    /// The signer backdates certificates, so `not_before` counts only where it is after the approval.
    /// Source: Kubernetes' `pkg/controller/certificates/signer/signer.go`.
    issued: SystemTime,
    /// `None` if the requester chose it. A thief could ask for ten minutes, and then renew.
    not_after: Option<SystemTime>,
}

impl Validity {
    fn of(join: &Join) -> Option<Self> {
        if join.request.failed {
            return None;
        }
        let certificate = Certificate::from_base64(join.request.certificate.as_ref()?)?;
        let approved = join.approved?;
        Some(Self {
            approved,
            issued: approved.max(certificate.not_before()),
            not_after: join.request.expiration_seconds.is_none().then(|| certificate.not_after()),
        })
    }

    fn is_contestable_at(self, time: SystemTime) -> bool {
        self.not_after.is_none_or(|end| time <= end) && is_within_the_hour(self.issued, time)
    }
}

pub(super) fn is_within_the_hour(start: SystemTime, time: SystemTime) -> bool {
    time.duration_since(start).unwrap_or_default() <= CONTESTABLE_FOR
}

/// The timelines only find candidates quickly. [`Contests::is_contested_by`] is the rule.
#[derive(Debug, Default)]
pub(super) struct Contests {
    certificates: Map<JoinId, Validity>,
    /// The requests that can contest a certificate by asking, by when they were filed.
    asking: Timeline,
    /// The certificates, by when they were issued.
    issued: Timeline,
    /// The certificates that have not been reported, by when they were approved.
    uncontested: Timeline,
}

impl Contests {
    /// Takes a request that is new or has changed. It may be either side of a contest.
    pub fn update(&mut self, joins: &Joins, join: &Join) -> Vec<Contest> {
        self.index(join);
        let mut pairs = Vec::from_iter(self.second_key_after(joins, join).map(|second| [join, second]));
        pairs.extend(self.certificates_before(joins, join).into_iter().map(|first| [first, join]));
        let mut contests = Vec::new();
        for pair @ [first, _] in pairs {
            if let Some(validity) = self.certificates.get(&first.id) {
                self.uncontested.remove(&position(first, validity.approved));
            }
            let (requests, keys) = (pair.map(|join| join.request.clone()), pair.map(|join| join.key.clone()));
            contests.push(Contest { node: join.node.clone(), requests, keys });
        }
        contests
    }

    pub fn remove(&mut self, join: &Join) {
        self.asking.remove(&position(join, join.id.filed));
        if let Some(validity) = self.certificates.remove(&join.id) {
            self.issued.remove(&position(join, validity.issued));
            self.uncontested.remove(&position(join, validity.approved));
        }
    }

    pub fn can_be_contested_at(&self, join: &Join, now: SystemTime) -> bool {
        let issued = self.certificates.get(&join.id).map(|validity| validity.issued).or(join.approved);
        issued.is_some_and(|issued| is_within_the_hour(issued, now))
    }

    /// Requests from before the approval are what a restarting kubelet leaves behind.
    fn is_contested_by(&self, first: &Join, second: &Join) -> bool {
        let Some(&ours) = self.certificates.get(&first.id) else { return false };
        let is_issued_too = self.certificates.get(&second.id).is_some_and(|theirs| {
            (ours.issued, first.id) < (theirs.issued, second.id) && ours.is_contestable_at(theirs.issued)
        });
        let filed = second.id.filed;
        let is_asked_for = is_asking(second) && ours.approved < filed && ours.is_contestable_at(filed);
        first.key != second.key && (is_issued_too || is_asked_for)
    }

    fn index(&mut self, join: &Join) {
        if is_asking(join) {
            self.asking.insert(&position(join, join.id.filed), &join.key);
        } else {
            self.asking.remove(&position(join, join.id.filed));
        }
        if !self.certificates.contains_key(&join.id)
            && let Some(validity) = Validity::of(join)
        {
            self.certificates.insert(join.id, validity);
            self.issued.insert(&position(join, validity.issued), &join.key);
            self.uncontested.insert(&position(join, validity.approved), &join.key);
        }
    }

    /// The request that contests this one's certificate. If the next other key is too late, all are.
    fn second_key_after<'a>(&self, joins: &'a Joins, first: &Join) -> Option<&'a Join> {
        let validity = self.certificates.get(&first.id)?;
        let approval = position(first, validity.approved);
        if !self.uncontested.contains(&approval) {
            return None;
        }
        let after_approval = Position { id: JoinId::last_at(validity.approved), ..approval };
        let candidates = [
            self.asking.next_other_key(&after_approval, &first.key),
            self.issued.next_other_key(&position(first, validity.issued), &first.key),
        ];
        let mut candidates = candidates.into_iter().filter_map(|candidate| joins.get(candidate?.id));
        candidates.find(|second| self.is_contested_by(first, second))
    }

    /// The requests whose certificates this one contests.
    fn certificates_before<'a>(&self, joins: &'a Joins, second: &Join) -> Vec<&'a Join> {
        let latest = match self.certificates.get(&second.id) {
            Some(validity) => validity.issued,
            None if is_asking(second) => second.id.filed,
            None => return Vec::new(),
        };
        let start = Position { id: JoinId::first_at(UNIX_EPOCH), ..position(second, UNIX_EPOCH) };
        let next = |after: &Position| self.uncontested.next_other_key(after, &second.key);
        std::iter::successors(next(&start), |&after| next(after))
            .take_while(|candidate| candidate.time <= latest)
            .filter_map(|candidate| joins.get(candidate.id))
            .filter(|first| self.is_contested_by(first, second))
            .collect()
    }
}

fn is_asking(join: &Join) -> bool {
    join.eligibility != Eligibility::Rejected && !join.request.failed
}

fn position(join: &Join, time: SystemTime) -> Position {
    Position { node: join.node.clone(), time, id: join.id }
}
