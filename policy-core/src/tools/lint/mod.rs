//! Can one node obtain another's identity? What a spec allows that its author may not mean.

mod bans;
mod binding;
mod joining;
mod pools;
mod reach;
mod sharing;

use std::fmt::Arguments;

pub(super) use binding::bound_credentials;

use crate::collections::Map;
use crate::gate;
use crate::spec::{Budget, Entry, Finding, Severity, Spec};
use crate::{Facts, Policy};

/// Every code that [`lint`] can give.
pub const LINT_CODES: [&str; 26] = [
    "api-server-address",
    "api-server-name",
    "ban-matches-nothing",
    "hidden-line",
    "ignored-machine",
    "loopback-address",
    "no-address",
    "no-credential",
    "not-examined",
    "open-bootstrap",
    "open-join",
    "overlapping-patterns",
    "pooled-addresses",
    "regex-key",
    "reserved-granted",
    "shared-address",
    "shared-credential",
    "shared-name",
    "shared-template",
    "short-rejoin",
    "too-many-bans",
    "unknown-key",
    "unusable-key",
    "wide-cidr",
    "window-passed",
    "window-too-long",
];

/// What the spec allows that its author may not mean, [`Policy::warnings`] included. Windows
/// are examined only if `facts` has the time. A sound spec has only notes.
pub fn lint(policy @ Policy { spec }: &Policy, facts: &Facts) -> Vec<Finding> {
    let mut report = Report::new(spec);
    let budget = Budget::default();
    let made = pools::made_names(spec, &budget);
    let pools = pools::Pools::new(spec, &made, &budget);
    sharing::names(spec, &pools, &mut report);
    sharing::addresses(spec, &mut report);
    sharing::ranges(spec, &mut report);
    pools::overlapping_patterns(spec, &budget, &mut report);
    pools.colliding_templates(&mut report);
    reach::grants(spec, &mut report);
    joining::examine(spec, facts.now, &budget, &mut report);
    bans::examine(spec, &mut report);
    if budget.is_spent() {
        report.findings.push(Finding::new(
            "not-examined",
            "patterns",
            "they are over the limit of 100,000 templates or 5 million comparisons, so not all were compared",
            "use fewer patterns and templates",
        ));
    }
    if let Err(error) = gate::check_size(policy) {
        report.findings.push(Finding::new("too-many-bans", "banned", error.to_string(), "shorten the list"));
    }
    report.findings.extend(no_address(spec));
    report.findings.extend(pools::pooled_addresses(spec));
    report.findings.extend(gate::entries_without_a_credential(policy));
    report.finish()
}

fn no_address(spec: &Spec) -> Option<Finding> {
    let has_no_address = |entry: &&Entry| {
        entry.grants.ips.is_empty() && entry.grants.nets.is_empty() && !spec.bans(&entry.key)
    };
    let mut entries = spec.entries.iter().filter(has_no_address);
    let first = entries.next()?;
    let others = match entries.count() {
        0 => String::new(),
        count => format!(" (and {count} more entries)"),
    };
    let message = format!(
        "it has no ips{others}, so a serving request with any address is rejected, and a kubelet's nearly always has one"
    );
    let remedy = "list its addresses, or import them from the Nodes";
    Some(Finding {
        severity: Severity::Note,
        ..Finding::new("no-address", spec.path(first, ""), message, remedy)
    })
}

/// The findings so far. Those of one code at one key of one entry are grouped.
struct Report<'a> {
    spec: &'a Spec,
    findings: Vec<Finding>,
    /// For each group, its place in `findings` and how many more it stands for.
    groups: Map<(&'static str, usize, &'static str), (usize, usize)>,
}

impl<'a> Report<'a> {
    fn new(spec: &'a Spec) -> Self {
        Self { spec, findings: spec.warnings.clone(), groups: Map::default() }
    }

    /// `key` is the rest of the path, such as `.ips`.
    fn add(
        &mut self,
        code: &'static str,
        entry: &Entry,
        key: &'static str,
        message: Arguments,
        remedy: &str,
    ) {
        self.groups.entry((code, entry.id, key)).and_modify(|(_, more)| *more += 1).or_insert_with(|| {
            let finding = Finding::new(code, self.spec.path(entry, key), message.to_string(), remedy);
            self.findings.push(finding.about_entry(entry));
            (self.findings.len() - 1, 0)
        });
    }

    fn finish(mut self) -> Vec<Finding> {
        for (place, more) in self.groups.into_values().filter(|&(_, more)| more > 0) {
            if let Some(finding) = self.findings.get_mut(place) {
                finding.message += &format!(" (and {more} more like it here)");
            }
        }
        self.findings
    }
}
