//! `ban-matches-nothing`.

use super::Report;
use crate::name::host;
use crate::spec::{Finding, PatternIndex, Spec};

pub(super) fn examine(spec: &Spec, report: &mut Report) {
    let patterns = PatternIndex::new(spec.patterns().map(|pool| &*pool.key));
    let first_labels = PatternIndex::new(spec.patterns().map(|pool| host(&pool.key)));
    let bans_an_entrys_node = |name: &str| match spec.bans_first_label(name) {
        true => spec.with_first_label(name).is_some() || first_labels.matches(name),
        false => spec.keyed(name).is_some() || patterns.matches(name),
    };
    for name in spec.banned.iter().filter(|name| !bans_an_entrys_node(name)) {
        let message = format!("{name} is the name of no entry's node, so it may be mistyped");
        let remedy =
            format!("correct the name; if it is right, add the empty entry `{name}: {{}}` under nodes");
        report.findings.push(Finding::new("ban-matches-nothing", "banned", message, remedy).about(name));
    }
}
