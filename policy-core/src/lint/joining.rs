//! Credentials and windows: `open-bootstrap`, `shared-credential`, `open-join` and `window-*`.

use std::time::{Duration, SystemTime};

use super::Report;
use crate::identity::{is_a_crowd, is_shared_by_a_platform};
use crate::name::{domain, host};
use crate::spec::{Bootstrap, Deadline, Effort, Entry, Globs, HOST, NODE, Spec, Window};
use crate::text::Shown;
use crate::{Finding, Map};

const DAY: u64 = 24 * 60 * 60;
const LONGEST_WINDOW: Duration = Duration::from_secs(60 * DAY);

/// `users` or `groups`, and a name.
type Credential<'a> = (&'static str, &'a str);

pub(super) fn examine(spec: &Spec, now: Option<SystemTime>, effort: &Effort, report: &mut Report) {
    // The entries that list each credential, and then those that take the cluster's.
    let mut listers = Map::<Credential, Vec<&Entry>>::default();
    for entry in &spec.entries {
        for credential in entry.own_credentials().iter().flat_map(|credentials| credentials.all()) {
            listers.entry(credential).or_default().push(entry);
        }
    }
    let inheriting: Vec<_> = spec.entries.iter().filter(|entry| entry.own_credentials().is_none()).collect();
    let mut binding = Binding { spec, listers, inheriting, effort, bound: Map::default() };

    let of_the_cluster =
        spec.bootstrap.as_ref().and_then(|bootstrap| binding.unbound(bootstrap, "client.bootstrap", report));
    let mut all_that_inherit_are_bound = true;
    for entry in &spec.entries {
        let unbound = match entry.bootstrap.as_deref().filter(|bootstrap| bootstrap.credentials.is_some()) {
            Some(own) => binding.unbound(own, &spec.path(entry, ".bootstrap"), report),
            None => of_the_cluster,
        };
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
                report.findings.extend(window(
                    until,
                    now,
                    is_bound,
                    || spec.path(entry, ".joinUntil"),
                    remedy,
                ));
            }
            _ => {}
        }
        match entry.bootstrap.as_ref().and_then(|bootstrap| bootstrap.rejoin.as_ref()) {
            Some(Window::Until(until)) => {
                let path = || spec.path(entry, ".bootstrap.rejoinUntil");
                report.findings.extend(window(
                    until,
                    now,
                    is_bound,
                    path,
                    "move it on if this node must still come back, or remove it",
                ));
            }
            _ => all_that_inherit_are_bound &= is_bound,
        }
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

fn window(
    until: &Deadline,
    now: Option<SystemTime>,
    is_bound: bool,
    path: impl Fn() -> String,
    once_passed: &str,
) -> Option<Finding> {
    Some(match until.time.duration_since(now?) {
        Ok(left) if is_bound || left <= LONGEST_WINDOW => return None,
        Ok(left) => {
            let message =
                format!("the window stays open for {} more days, until {until}", left.as_secs() / DAY);
            Finding::new("window-too-long", path(), message, "end it when the work is done, within 60 days")
        }
        Err(_) => Finding::new("window-passed", path(), format!("the window closed at {until}"), once_passed),
    })
}

/// Works out which credentials fit one node only.
struct Binding<'a> {
    spec: &'a Spec,
    listers: Map<Credential<'a>, Vec<&'a Entry>>,
    inheriting: Vec<&'a Entry>,
    effort: &'a Effort,
    bound: Map<Credential<'a>, bool>,
}

impl<'a> Binding<'a> {
    /// The first that is not bound. Each credential is reported where it is first met.
    fn unbound(&mut self, bootstrap: &'a Bootstrap, path: &str, report: &mut Report) -> Option<&'a str> {
        let mut first = None;
        for credential in bootstrap.credentials.iter().flat_map(|credentials| credentials.all()) {
            let is_bound = self
                .bound
                .get(&credential)
                .copied()
                .unwrap_or_else(|| self.is_bound(credential, path, report));
            self.bound.insert(credential, is_bound);
            first = first.or((!is_bound).then_some(credential.1));
        }
        first
    }

    fn is_bound(&self, credential @ (key, name): Credential, path: &str, report: &mut Report) -> bool {
        let mut find = |code, message: String, remedy| {
            report.findings.push(Finding::new(code, format_args!("{path}.{key}"), message, remedy))
        };
        let listers = self.listers.get(&credential).map_or(&[][..], Vec::as_slice);
        // The cluster's credentials are met first.
        let is_the_clusters = path == "client.bootstrap";
        if is_a_crowd(name) {
            let message =
                format!("{name} takes in far more than joining machines, and each could become a node");
            find("open-bootstrap", message, "name the platform's bootstrap user or group instead");
            false
        } else if name.contains(NODE) {
            true
        } else if name.contains(HOST) {
            let twins =
                self.twins(listers.iter().chain(self.inheriting.iter().filter(|_| is_the_clusters)).copied());
            if let Some(twins) = &twins {
                let message = format!("{} fits two nodes, since {twins} share a first label", Shown(name));
                find(
                    "shared-credential",
                    message,
                    "rename one, use {node}, or give one an entry with its own bootstrap",
                );
            }
            twins.is_none()
        } else {
            !is_the_clusters
                && !is_shared_by_a_platform(name)
                && matches!(listers, [only] if !only.is_pattern())
        }
    }

    /// Two nodes that can come in, and that differ only after their first dot.
    fn twins(&self, entries: impl Iterator<Item = &'a Entry>) -> Option<String> {
        let is_shut = |entry: &Entry| {
            matches!((entry.join_window(), self.spec.rejoin_window(entry)), (Window::Closed, Window::Closed))
        };
        let entries: Vec<_> =
            entries.take_while(|_| self.effort.spend(1)).filter(|entry| !is_shut(entry)).collect();
        let hosts = Globs::new(entries.iter().map(|entry| host(&entry.key)));
        entries.iter().find_map(|Entry { key, .. }| {
            if domain(key).contains('*') {
                return Some(format!("nodes of {key} can"));
            }
            let mut others = hosts.overlapping(host(key), self.effort).filter_map(|place| entries.get(place));
            others
                .find(|other| domain(&other.key) != domain(key))
                .map(|other| format!("{key} and {}", other.key))
        })
    }
}
