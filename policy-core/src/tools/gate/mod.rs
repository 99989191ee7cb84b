//! The parameters of the gate, which is two admission policies in the API server. They are
//! annotations, and the policies in the chart's `gate` folder read them.

use std::fmt;

use crate::decide::policy::Approver;
use crate::spec::{Entry, Finding, Severity};
use crate::{Decision, Facts, Kind, Policy, Request, Verdict};

/// Kubernetes allows an object 256 KiB of annotations. The rest is left for other tools' own.
const MAX_BAN_BYTES: usize = 250_000;

/// Each annotation's key and value.
pub type Parameters = [(&'static str, String); 3];

/// The names under `banned` do not fit in the parameters. It holds their size in bytes.
#[derive(Clone, Copy, Debug)]
pub struct TooManyBans(usize);

impl fmt::Display for TooManyBans {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the names under banned take {} bytes, and the gate's limit is {MAX_BAN_BYTES}; remove those whose certificates have all expired",
            self.0
        )
    }
}

impl std::error::Error for TooManyBans {}

/// What the gate must be told of this spec. Each name has a space on both sides.
pub fn parameters(policy @ Policy { spec }: &Policy) -> Result<Parameters, TooManyBans> {
    let size = spec.banned.iter().map(|name| name.len() + 1).sum();
    if size > MAX_BAN_BYTES {
        return Err(TooManyBans(size));
    }
    let spaced = |names: Vec<&String>| names.into_iter().fold(" ".to_owned(), |text, name| text + name + " ");
    let (labels, names) = spec.banned.iter().partition(|name| spec.bans_first_label(name));
    Ok([
        ("csr-approver/banned", spaced(names)),
        ("csr-approver/banned-first-labels", spaced(labels)),
        ("csr-approver/joins", if decides_joins(policy) { "gated" } else { "open" }.into()),
    ])
}

/// Whether the spec decides who joins, so that the gate refuses other approvers' joins.
pub fn decides_joins(policy: &Policy) -> bool {
    policy.spec.decides_joins()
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
    if request.approved.is_none() || request.claims_our_approval {
        return None;
    }
    let facts = Facts::default().with_time(request.created?).with_nodes([]);
    let verdict = policy.judge(request, None, &facts, Approver::Policy);
    (verdict.kind() == Some(Kind::Bootstrap) && verdict.decision() != Decision::Approve).then_some(verdict)
}
