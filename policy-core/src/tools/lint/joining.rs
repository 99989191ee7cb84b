//! How long nodes may join and come back: `open-join`, `short-rejoin` and `window-*`.

use std::time::{Duration, SystemTime};

use super::Report;
use super::binding::Unbound;
use crate::spec::{Budget, Deadline, Finding, Severity, Silence, Spec, Window};
use crate::text::Shown;

const HOUR: u64 = 60 * 60;
const DAY: u64 = 24 * HOUR;
const MAX_WINDOW: Duration = Duration::from_secs(60 * DAY);

pub(super) fn examine(spec: &Spec, now: Option<SystemTime>, budget: &Budget, report: &mut Report) {
    let all_unbound = Unbound::find(spec, None, budget, report);
    let of_the_cluster = all_unbound.first_of(spec.listed_credentials(None));
    let (mut all_that_inherit_are_bound, mut inherited_silence_is_bound) = (true, true);
    for entry in &spec.entries {
        let unbound = entry.own_credentials().map_or(of_the_cluster, |own| all_unbound.first_of(Some(own)));
        let is_bound = unbound.is_none() && spec.listed_credentials(Some(entry)).is_some();
        match (&entry.join, unbound) {
            (Some(Window::Open), Some(name)) => report.add(
                "open-join",
                entry,
                ".join",
                format_args!("joining never ends, and {} fits more than one node", Shown(name)),
                "use joinUntil, or give each machine a credential with {node} or {host} in it",
            ),
            (Some(Window::Until(until)), _) => {
                let remedy = "replace it with join: false, or move it on if a node must still join";
                report.findings.extend(
                    window(until, now, is_bound, || spec.path(entry, ".joinUntil"), remedy)
                        .map(|finding| finding.about_entry(entry)),
                );
            }
            _ => {}
        }
        match entry.own_rejoin_after() {
            Some(after) => {
                let path = || spec.path(entry, ".bootstrap.rejoinAfter");
                report.findings.extend(
                    short_rejoin(after, unbound.is_none(), path).map(|finding| finding.about_entry(entry)),
                );
            }
            None => inherited_silence_is_bound &= unbound.is_none(),
        }
        match entry.bootstrap.as_ref().and_then(|bootstrap| bootstrap.rejoin.as_ref()) {
            Some(Window::Until(until)) => {
                let path = || spec.path(entry, ".bootstrap.rejoinUntil");
                report.findings.extend(
                    window(
                        until,
                        now,
                        is_bound,
                        path,
                        "move it on if this node must still come back, or remove it",
                    )
                    .map(|finding| finding.about_entry(entry)),
                );
            }
            _ => all_that_inherit_are_bound &= is_bound,
        }
    }
    if let Some(after) = spec.bootstrap.as_ref().and_then(|bootstrap| bootstrap.rejoin_after.as_ref()) {
        let path = || "client.bootstrap.rejoinAfter".into();
        report.findings.extend(short_rejoin(after, inherited_silence_is_bound, path));
    }
    if let Some(Window::Until(until)) =
        spec.bootstrap.as_ref().and_then(|bootstrap| bootstrap.rejoin.as_ref())
    {
        let (path, remedy) = (
            || "client.bootstrap.rejoinUntil".into(),
            "move it on if nodes must still come back, or remove it",
        );
        report.findings.extend(window(until, now, all_that_inherit_are_bound, path, remedy));
    }
}

fn short_rejoin(after: &Silence, is_bound: bool, path: impl Fn() -> String) -> Option<Finding> {
    let (least, whom, remedy) = match is_bound {
        true => (HOUR, "its credential", "use at least 1h"),
        false => (
            DAY,
            "a credential that fits other nodes too",
            "use at least 24h, or give each machine its own credential and use at least 1h",
        ),
    };
    let message = format!("a node that is off for {after} can be taken over by whoever holds {whom}");
    (after.duration.as_secs() < least).then(|| Finding::new("short-rejoin", path(), message, remedy))
}

fn window(
    until: &Deadline,
    now: Option<SystemTime>,
    is_bound: bool,
    path: impl Fn() -> String,
    once_passed: &str,
) -> Option<Finding> {
    Some(match until.time.duration_since(now?) {
        Ok(left) if is_bound || left <= MAX_WINDOW => return None,
        Ok(left) => {
            let message =
                format!("the window stays open for {} more days, until {until}", left.as_secs() / DAY);
            Finding::new("window-too-long", path(), message, "end it when the work is done, within 60 days")
        }
        // It allows nothing, so it must not hold up an urgent change.
        Err(_) => Finding {
            severity: Severity::Note,
            ..Finding::new("window-passed", path(), format!("the window closed at {until}"), once_passed)
        },
    })
}
