//! One join, one certificate. A kubelet waits only for its newest request, and has thrown away the
//! keys of its earlier ones. A thief's request may be among those.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::time::SystemTime;

use super::{Known, Ledger, Notice, Place, Standing};
use crate::common::collections::sorted_set;
use crate::decide::checks::superseded;
use crate::decide::reason::Reasons;
use crate::{Decision, Facts, Kind, Policy, Request, Verdict};

/// A CSR's name has no length limit of its own, and an object's annotations have.
const LONGEST_MARK: usize = 253;

impl Known {
    /// A requester can mark its own request, so a marked request supersedes nothing.
    fn can_supersede(&self) -> bool {
        self.standing == Standing::Allowed
            && (self.request.is_pending() || self.approved.is_some())
            && !self.request.failed
            && self.superseded_by.is_none()
    }

    fn lacks_a_mark(&self) -> bool {
        self.is_pending() && !self.is_marked
    }
}

/// The request that supersedes all that were filed before it, and when it was filed.
pub(super) fn newest(all: &BTreeMap<Place, Known>) -> Option<(SystemTime, &Known)> {
    all.iter().rev().find(|(_, known)| known.can_supersede()).map(|(place, known)| (place.0, known))
}

impl<P: Borrow<Policy>> Ledger<P> {
    /// The policy's verdict, except that a superseded bootstrap request is deferred.
    pub fn evaluate(&self, request: &Request, facts: &Facts) -> Verdict {
        let verdict = self.policy.borrow().evaluate(request, facts);
        let would_join = verdict.kind() == Some(Kind::Bootstrap) && verdict.decision() == Decision::Approve;
        let node = verdict.node().filter(|_| would_join);
        let Some(later) = node.and_then(|node| self.superseding(node, request)) else { return verdict };
        let mut reasons = Reasons::about(node);
        superseded(later, &mut reasons);
        let reasons = reasons.into_vec();
        verdict.with_reasons(reasons)
    }

    /// How many pending requests for the same node were filed before this one, and are not yet
    /// marked as superseded in the cluster.
    pub fn unmarked_before(&self, uid: &str) -> usize {
        let earlier =
            |(node, (created, _)): &(String, Place)| Some(self.by_node.get(node)?.range(..(*created, 0)));
        let earlier = self.by_uid.get(uid).and_then(earlier);
        earlier.into_iter().flatten().filter(|(_, known)| known.lacks_a_mark()).count()
    }

    /// Call this before you approve a bootstrap request. The requests that it supersedes stay
    /// superseded from now on, and [`Ledger::poll`] gives a [`Notice::Mark`] for each.
    pub fn prepare_approval(&mut self, uid: &str) {
        if let Some((node, place)) = self.by_uid.get(uid).cloned() {
            self.mark_before(&node, place);
        }
    }

    /// Takes note that a [`Notice::Mark`] has been carried out, or is no longer needed.
    pub fn note_mark(&mut self, uid: &str) {
        self.update(uid, |known| known.is_marked = true);
    }

    fn superseding(&self, node: &str, request: &Request) -> Option<&str> {
        let all = self.by_node.get(node)?;
        let own = self.by_uid.get(&request.uid).and_then(|(_, place)| all.get(place));
        own.and_then(|own| own.superseded_by.as_deref()).or_else(|| {
            let (created, newest) = newest(all)?;
            (request.created? < created).then_some(&newest.request.name)
        })
    }

    /// An approval supersedes for good, whoever made it and whichever request was seen first.
    pub(super) fn supersede_for_good(&mut self, node: &str, changed: Place) -> Option<()> {
        let mut not_earlier = self.by_node.get(node)?.range(changed..).rev();
        let (&place, _) = not_earlier.find(|(_, known)| known.approved.is_some() && known.can_supersede())?;
        self.mark_before(node, place)
    }

    /// Rejected requests are marked too, since the next spec may allow them. They come last.
    fn mark_before(&mut self, node: &str, place: Place) -> Option<()> {
        // To annotate a CSR takes the same permission as to approve it.
        let all = self.by_node.get_mut(node).filter(|_| self.policy.borrow().spec.bootstraps())?;
        let by: String = all.get(&place)?.request.name.chars().take(LONGEST_MARK).collect();
        let mut marks = Vec::new();
        for (_, known) in all.range_mut(..(place.0, 0)) {
            if known.lacks_a_mark() && known.superseded_by.is_none() {
                known.superseded_by = Some(by.as_str().into());
                marks.push((known.standing, known.request.uid.clone(), known.request.name.clone()));
            }
        }
        let mark = |(_, uid, name)| Notice::Mark { uid, name, by: by.clone() };
        self.notices.extend(sorted_set(marks).into_iter().map(mark));
        Some(())
    }
}
