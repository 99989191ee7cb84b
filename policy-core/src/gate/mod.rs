//! The gate, which is admission policies in the API server. They are in the chart's `gate` folder.

mod bans;
mod parameters;
mod proof;

pub use bans::{Ban, all_bans};
pub use parameters::{Parameters, TooManyBans, check_size};
pub use proof::{Probe, Unproved, prove};

use crate::decide::policy::Approver;
use crate::identity;
use crate::spec::{Entry, Finding, Severity};
use crate::{Decision, Facts, Kind, Policy, Request, Verdict};

/// What the user name of a node, and of each of its agents, starts with. The policies list these too.
pub fn user_prefixes() -> impl Iterator<Item = &'static str> {
    identity::all().map(|identity| identity.prefix)
}

/// Whether the spec decides who joins, so that the gate refuses other approvers' joins.
pub fn decides_joins(policy: &Policy) -> bool {
    policy.spec.decides_joins()
}

/// Whether the spec lets us approve any bootstrap request.
pub fn approves_joins(policy: &Policy) -> bool {
    policy.spec.bootstraps()
}

/// Whether the spec bans this node.
pub fn bans(policy: &Policy, node: &str) -> bool {
    policy.spec.bans(node)
}

/// Whether the spec promises something that only the gate can keep.
pub fn is_needed(policy: &Policy) -> bool {
    decides_joins(policy) || !policy.spec.banned.is_empty()
}

/// A note for each of the first entries that cannot join once the gate is on.
pub fn entries_without_a_credential(Policy { spec }: &Policy) -> Vec<Finding> {
    const MAX: usize = 100;
    if !spec.decides_joins() {
        return Vec::new();
    }
    let note = |path: String, message: &str| Finding {
        severity: Severity::Note,
        ..Finding::new(
            "no-credential",
            path,
            message,
            "if it must join or come back, add bootstrap.users or bootstrap.groups to the entry or to client",
        )
    };
    let has_none = |entry: &&Entry| spec.listed_credentials(Some(entry)).is_none() && !spec.bans(&entry.key);
    let mut entries = spec.entries.iter().filter(has_none);
    let message = "it has no bootstrap credential, so the gate lets no machine join by it";
    let mut notes: Vec<_> = entries
        .by_ref()
        .take(MAX)
        .map(|entry| note(spec.path(entry, ""), message).about_entry(entry))
        .collect();
    if let more @ 1.. = entries.count() {
        notes.push(note("nodes".into(), &format!("{more} more entries have none")));
    }
    notes
}

/// If somebody else approved this join, and the spec would not have: the verdict of that time.
pub fn refusal_of_join(policy: &Policy, request: &Request) -> Option<Verdict> {
    if request.approved.is_none() || request.claims_our_approval() {
        return None;
    }
    let facts = Facts::default().with_time(request.created?).with_nodes([]);
    let verdict = policy.judge(request, None, &facts, Approver::Policy);
    (verdict.kind() == Some(Kind::Bootstrap) && verdict.decision() != Decision::Approve).then_some(verdict)
}
