//! The credentials and windows that nodes gain.

use super::{Gains, Pair};
use crate::Set;
use crate::spec::{Credentials, Entry, HOST, NODE, Spec, Window, filled};
use crate::text::{Shown, listed};

/// Who may become an entry's node, and when.
struct Door<'a> {
    credentials: Option<&'a Credentials>,
    join: &'a Window,
    rejoin: &'a Window,
}

impl<'a> Door<'a> {
    /// With no credential or no window it is shut, whatever else it says.
    fn of(spec: &'a Spec, entry: Option<&'a Entry>) -> Self {
        let shut = Self { credentials: None, join: &Window::Closed, rejoin: &Window::Closed };
        let Some((entry, credentials)) = entry.zip(spec.credentials(entry)) else { return shut };
        let join = if spec.listed_credentials(Some(entry)).is_some() {
            entry.join_window()
        } else {
            &Window::Closed
        };
        match (join, spec.rejoin_window(entry)) {
            (Window::Closed, Window::Closed) => shut,
            (join, rejoin) => Self { credentials: Some(credentials), join, rejoin },
        }
    }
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

impl Gains<'_> {
    pub(super) fn joining(&mut self, pair: Pair) {
        let (old, new) = (Door::of(self.old, pair.old), Door::of(self.new, Some(pair.new)));
        let own = pair.new.bootstrap.as_deref();
        let spec = self.new;
        let path = |is_own: bool, key: &str| match is_own {
            true => spec.path(pair.new, &format!(".bootstrap.{key}")),
            false => format!("client.bootstrap.{key}"),
        };
        let meaning = |name: &str| match pair.node {
            Some(node) => filled(name, node),
            None if pair.new.key.contains('.') => name.into(),
            None => name.replace(HOST, NODE),
        };
        let had: Set<_> = old
            .credentials
            .iter()
            .flat_map(|old| old.all())
            .map(|(key, name)| (key, meaning(name)))
            .collect();
        self.effort.spend(had.len());
        let was_listed = |credential| {
            self.old.credentials(pair.old).is_some_and(|old| old.all().any(|had| had == credential))
        };
        let gained = new
            .credentials
            .iter()
            .flat_map(|new| new.all())
            .filter(|&(key, name)| !had.contains(&(key, meaning(name))));
        // Where only a window opens, that is what is told.
        for (key, name) in gained.filter(|&credential| !was_listed(credential)).collect::<Vec<_>>() {
            let who = if key == "users" { "the user" } else { "members of" };
            self.add(
                path(pair.new.own_credentials().is_some(), key),
                format!("{who} {} to bootstrap", Shown(name)),
            );
        }
        // And where only the credentials are new, they are.
        let (old_join, old_rejoin) = match pair.old.filter(|_| self.old.credentials(pair.old).is_none()) {
            Some(entry) => (entry.join_window(), self.old.rejoin_window(entry)),
            None => (old.join, old.rejoin),
        };
        if let Some(how_long) = longer(old_join, new.join) {
            let key = if matches!(new.join, Window::Until(_)) { ".joinUntil" } else { ".join" };
            self.add_values(pair, key, "joining", &[how_long]);
        }
        if let Some(how_long) = longer(old_rejoin, new.rejoin) {
            self.add(
                path(own.is_some_and(|own| own.rejoin.is_some()), "rejoinUntil"),
                format!("silent Nodes to rejoin {how_long}"),
            );
        }
    }

    /// For a node that the old spec did not have.
    pub(super) fn ways_in(&self, entry: &Entry) -> String {
        let door = Door::of(self.new, Some(entry));
        let Some(credentials) = door.credentials else { return String::new() };
        let windows = [("joining", door.join), ("rejoining", door.rejoin)];
        let windows = windows
            .into_iter()
            .filter_map(|(what, window)| Some(format!("{what} {}", longer(&Window::Closed, window)?)));
        format!("; {}, as {}", listed(windows), listed(credentials.shown_for(None)))
    }
}
