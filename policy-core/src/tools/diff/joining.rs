//! The credentials and windows that nodes gain.

use super::{Comparison, Pair};
use crate::collections::Set;
use crate::spec::{Credentials, Entry, HOST, NODE, Silence, Spec, SubjectKind, Window, filled};
use crate::text::{Shown, listed};

type Credential<'a> = (SubjectKind, &'a str);

/// The new spec's `client.bootstrap` credentials that have not been reported yet. Thousands of
/// entries inherit them, so they are compared with the old spec's only once.
#[derive(Default)]
pub(super) struct Inherited<'a> {
    added: Vec<Credential<'a>>,
    kept: Vec<Credential<'a>>,
}

impl<'a> Inherited<'a> {
    pub fn new(old: &Spec, new: &'a Spec) -> Self {
        let all = new.credentials(None).into_iter().flat_map(Credentials::all);
        let (kept, added) = all.partition(|&credential| lists(old.credentials(None), credential));
        Self { added, kept }
    }
}

fn lists(credentials: Option<&Credentials>, (key, name): Credential) -> bool {
    credentials.is_some_and(|credentials| credentials.of(key).lists(name))
}

/// Under `--rejoin`, a node with no credential of the spec's may only come back.
fn join_window<'a>(spec: &Spec, entry: &'a Entry) -> &'a Window {
    let only_rejoins = spec.fallback_credentials.is_some() && spec.listed_credentials(Some(entry)).is_none();
    if only_rejoins { &Window::Closed } else { entry.join_window() }
}

/// How long the new window lasts, if that is longer.
fn longer(old: &Window, new: &Window) -> Option<String> {
    match (old, new) {
        (_, Window::Closed) | (Window::Open, _) => None,
        (Window::Until(old), Window::Until(new)) if new.time <= old.time => None,
        (_, Window::Until(until)) => Some(format!("until {until}")),
        (_, Window::Open) => Some("with no end".into()),
    }
}

impl<'a> Comparison<'a> {
    /// Credentials and windows are compared apart. The admission rule passes a credential's request
    /// for a silent Node with no window, and anybody's request for a node with no credential.
    pub(super) fn joining(&mut self, pair: Pair<'a, '_>, old_entry: &Entry) {
        let (old, new) = (self.old, self.new);
        self.credentials(pair);
        let how_long = longer(join_window(old, old_entry), join_window(new, pair.new));
        if let Some(how_long) = how_long {
            let key = if matches!(pair.new.join_window(), Window::Until(_)) { ".joinUntil" } else { ".join" };
            self.add_values(pair, key, "joining", &[how_long]);
        }
        if new.credentials(Some(pair.new)).is_none() {
            return;
        }
        self.silence(pair, old_entry);
        if let Some(how_long) = longer(old.rejoin_window(old_entry), new.rejoin_window(pair.new)) {
            let is_own = pair.new.bootstrap.as_ref().is_some_and(|own| own.rejoin.is_some());
            self.add(
                self.bootstrap_path(pair, is_own, "rejoinUntil"),
                format!("silent Nodes to rejoin {how_long}"),
            );
        }
    }

    fn silence(&mut self, pair: Pair, old_entry: &Entry) {
        let had = self.old.rejoin_after(old_entry);
        let is_sooner = |after: &&Silence| had.is_none_or(|had| after.duration < had.duration);
        if let Some(after) = self.new.rejoin_after(pair.new).filter(is_sooner) {
            let path = self.bootstrap_path(pair, pair.new.own_rejoin_after().is_some(), "rejoinAfter");
            self.add(path, format!("Nodes to rejoin after {after} of silence"));
        }
    }

    fn bootstrap_path(&self, pair: Pair, is_own: bool, key: &str) -> String {
        if is_own {
            self.new.path(pair.new, &format!(".bootstrap.{key}"))
        } else {
            format!("client.bootstrap.{key}")
        }
    }

    fn credentials(&mut self, pair: Pair<'a, '_>) {
        let (had, is_own) = (self.old.credentials(pair.old), pair.new.own_credentials().is_some());
        let had_its_own = pair.old.and_then(Entry::own_credentials).is_some();
        let mut gained: Vec<_> = match is_own {
            true => self.new.credentials(Some(pair.new)).into_iter().flat_map(Credentials::all).collect(),
            false if had_its_own => [&self.inherited.added[..], &self.inherited.kept].concat(),
            false => self.inherited.added.clone(),
        };
        self.budget.spend(gained.len());
        gained.retain(|&credential| !lists(had, credential));
        if gained.is_empty() {
            return;
        }
        let meaning = |name: &str| match pair.node {
            Some(node) => filled(name, node),
            None if pair.new.key.contains('.') => name.into(),
            None => name.replace(HOST, NODE),
        };
        let had: Set<_> =
            had.into_iter().flat_map(Credentials::all).map(|(key, name)| (key, meaning(name))).collect();
        self.budget.spend(had.len());
        gained.retain(|&(key, name)| !had.contains(&(key, meaning(name))));
        for &(key, name) in &gained {
            let who = if key == SubjectKind::User { "the user" } else { "members of" };
            self.add(
                self.bootstrap_path(pair, is_own, &key.to_string()),
                format!("{who} {} to bootstrap", Shown(name)),
            );
        }
        if !is_own {
            let told = Set::from_iter(gained);
            for list in [&mut self.inherited.added, &mut self.inherited.kept] {
                list.retain(|credential| !told.contains(credential));
            }
        }
    }

    /// For a node that the old spec did not have.
    pub(super) fn ways_in(&self, entry: &Entry) -> String {
        let windows =
            [("joining", join_window(self.new, entry)), ("rejoining", self.new.rejoin_window(entry))];
        let open = |(what, window)| Some(format!("{what} {}", longer(&Window::Closed, window)?));
        let after = self.new.rejoin_after(entry).map(|after| format!("rejoining after {after} of silence"));
        let windows: Vec<_> = windows.into_iter().filter_map(open).chain(after).collect();
        if windows.is_empty() {
            return String::new();
        }
        match self.new.credentials(Some(entry)) {
            Some(credentials) => format!("; {}, as {}", listed(windows), listed(credentials.shown_for(None))),
            None => String::new(),
        }
    }
}
