//! Contested joins. A kubelet that has its certificate asks for no other, while a machine whose name
//! was taken asks again within 15 minutes.

use std::borrow::Borrow;
use std::time::{Duration, SystemTime};

use super::{Known, Ledger, Notice, Place, Standing};
use crate::watch::Certificate;
use crate::{Policy, Request};

const CONTESTABLE: Duration = Duration::from_secs(60 * 60);

/// A node got a bootstrap certificate, and within an hour a second key was issued or asked for.
#[derive(Clone, Debug)]
pub struct Contest {
    node: String,
    requests: [Request; 2],
    keys: [Box<[u8]>; 2],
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
pub(super) struct Validity {
    /// The signer backdates certificates, so `not_before` counts only where it is after the approval.
    issued: SystemTime,
    not_after: SystemTime,
}

impl Validity {
    fn is_contestable_at(self, time: SystemTime) -> bool {
        time <= self.not_after && is_within_the_hour(self.issued, time)
    }
}

fn is_within_the_hour(start: SystemTime, time: SystemTime) -> bool {
    time.duration_since(start).unwrap_or_default() <= CONTESTABLE
}

impl Known {
    pub(super) fn can_be_contested_at(&self, now: SystemTime) -> bool {
        let issued = self.certificate.map(|certificate| certificate.issued).or(self.approved);
        issued.is_some_and(|issued| is_within_the_hour(issued, now))
    }
}

/// Requests from before the approval are what a restarting kubelet leaves behind.
fn is_contested_by((place, first): (&Place, &Known), (other_place, other): (&Place, &Known)) -> bool {
    let (Some(certificate), Some(approved)) = (first.certificate, first.approved) else { return false };
    let is_issued_too = other.certificate.is_some_and(|second| {
        (certificate.issued, place) < (second.issued, other_place)
            && certificate.is_contestable_at(second.issued)
    });
    let filed = other_place.0;
    let is_asked_for =
        other.standing != Standing::Rejected && approved < filed && certificate.is_contestable_at(filed);
    !first.is_contested && (is_issued_too || is_asked_for) && !other.request.failed && first.key != other.key
}

impl<P: Borrow<Policy>> Ledger<P> {
    /// The changed request may be either of the two.
    pub(super) fn find_contests(&mut self, node: &str, place: Place) -> Option<()> {
        let all = self.by_node.get_mut(node)?;
        let changed = all.get_mut(&place)?;
        changed.certificate = changed.certificate.or_else(|| validity(changed));

        let changed = all.get_key_value(&place)?;
        let as_the_first =
            all.iter().find(|&other| is_contested_by(changed, other)).map(|other| [changed, other]);
        let as_the_second =
            all.iter().filter(|&first| is_contested_by(first, changed)).map(|first| [first, changed]);
        let mut contested = Vec::new();
        for pair @ [(&first, _), _] in as_the_first.into_iter().chain(as_the_second) {
            contested.push(first);
            self.notices.push_back(Notice::Contested(Box::new(Contest {
                node: node.into(),
                requests: pair.map(|(_, known)| (*known.request).clone()),
                keys: pair.map(|(_, known)| known.key.clone()),
            })));
        }
        contested.iter().try_for_each(|place| all.get_mut(place).map(|known| known.is_contested = true))
    }
}

fn validity(known: &Known) -> Option<Validity> {
    let certificate =
        Certificate::from_base64(known.request.certificate.as_ref().filter(|_| !known.request.failed)?)?;
    Some(Validity {
        issued: known.approved?.max(certificate.not_before()),
        not_after: certificate.not_after(),
    })
}
