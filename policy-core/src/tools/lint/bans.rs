//! `ban-matches-nothing`.

use super::Report;
use crate::spec::{Finding, Spec};

pub(super) fn examine(spec: &Spec, report: &mut Report) {
    let bans_an_entrys_node = |name: &str| match spec.bans_first_label(name) {
        true => spec.matching_first_label(name).is_some(),
        false => spec.entry(name).is_some(),
    };
    for name in spec.banned.iter().filter(|name| !bans_an_entrys_node(name)) {
        let message = format!("{name} is the name of no entry's node, so it may be mistyped");
        let remedy = "correct the name; if it is right, keep that node's entry for as long as it is banned";
        report.findings.push(Finding::new("ban-matches-nothing", "banned", message, remedy).about(name));
    }
}
