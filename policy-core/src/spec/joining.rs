//! Who may become a node, and until when.

use std::fmt;
use std::time::{Duration, SystemTime};

use super::{Credentials, Entry, Names, Spec};
use crate::Value;
use crate::identity::OPENSHIFT_BOOTSTRAPPER;
use crate::text::{Shown, timestamp};

/// The cluster's, or an entry's, where what is absent is the cluster's.
#[derive(Clone, Debug, Default)]
pub(crate) struct Bootstrap {
    pub credentials: Option<Credentials>,
    pub rejoin: Option<Window>,
    pub rejoin_after: Option<Silence>,
}

/// For how long a Node must have been silent. It displays as it was written.
#[derive(Clone, Debug)]
pub(crate) struct Silence {
    pub duration: Duration,
    text: Box<str>,
}

impl Silence {
    pub fn parse(text: &str) -> Result<Self, String> {
        let units = [(['m', 'M'], 60), (['h', 'H'], 60 * 60), (['d', 'D'], 24 * 60 * 60)];
        let seconds = units.into_iter().find_map(|(unit, seconds)| {
            let digits =
                text.strip_suffix(unit).filter(|digits| digits.bytes().all(|b| b.is_ascii_digit()))?;
            Some(u64::from(digits.parse::<u32>().ok()?) * seconds)
        });
        match seconds {
            Some(seconds @ 1..) => Ok(Self { duration: Duration::from_secs(seconds), text: text.into() }),
            _ => Err(format!(
                "{} is not a whole number above 0 followed by m, h or d, such as 48h",
                Shown(text)
            )),
        }
    }
}

impl fmt::Display for Silence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Shown(&self.text).fmt(f)
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Window {
    Closed,
    Until(Deadline),
    Open,
}

/// The end of a window. It displays as it was written.
#[derive(Clone, Debug)]
pub(crate) struct Deadline {
    pub time: SystemTime,
    pub(super) text: Box<str>,
}

impl Deadline {
    pub fn has_passed(&self, now: SystemTime) -> bool {
        now > self.time
    }

    pub fn value(&self) -> Value {
        Value::text(&self.text)
    }
}

impl fmt::Display for Deadline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Shown(&self.text).fmt(f)
    }
}

impl Entry {
    pub fn join_window(&self) -> &Window {
        self.join.as_ref().unwrap_or(if self.is_pattern() { &Window::Closed } else { &Window::Open })
    }

    pub fn own_rejoin_after(&self) -> Option<&Silence> {
        self.bootstrap.as_ref()?.rejoin_after.as_ref()
    }

    pub fn own_credentials(&self) -> Option<&Credentials> {
        self.bootstrap.as_ref()?.credentials.as_ref()
    }
}

impl Spec {
    /// Whether the spec approves bootstrap requests for any node.
    pub fn bootstraps(&self) -> bool {
        self.decides_joins() || self.fallback_credentials.is_some()
    }

    /// Whether the spec itself enables bootstrap. `--rejoin` does not count.
    pub fn decides_joins(&self) -> bool {
        self.bootstrap.is_some() || !self.joiners.is_empty()
    }

    /// Those that the spec gives this entry's nodes, if there are any.
    pub fn listed_credentials<'a>(&'a self, entry: Option<&'a Entry>) -> Option<&'a Credentials> {
        let cluster = || self.bootstrap.as_ref()?.credentials.as_ref();
        entry.and_then(Entry::own_credentials).or_else(cluster).filter(|credentials| !credentials.is_empty())
    }

    pub fn credentials<'a>(&'a self, entry: Option<&'a Entry>) -> Option<&'a Credentials> {
        self.listed_credentials(entry).or(self.fallback_credentials.as_ref())
    }

    /// A `client.bootstrap` that lists nobody rejects everybody, unless entries have their own.
    pub fn enables_bootstrap(&self, entry: Option<&Entry>) -> bool {
        self.credentials(entry).is_some() || (self.bootstrap.is_some() && !self.has_entry_credentials)
    }

    pub fn rejoin_window<'a>(&'a self, entry: &'a Entry) -> &'a Window {
        if self.fallback_credentials.is_some() {
            return &Window::Open;
        }
        let mut settings = [entry.bootstrap.as_deref(), self.bootstrap.as_ref()].into_iter().flatten();
        settings.find_map(|bootstrap| bootstrap.rejoin.as_ref()).unwrap_or(&Window::Closed)
    }

    pub fn rejoin_after<'a>(&'a self, entry: &'a Entry) -> Option<&'a Silence> {
        entry.own_rejoin_after().or_else(|| self.bootstrap.as_ref()?.rejoin_after.as_ref())
    }

    /// The edit that lets a machine join by this entry, if it asked at this time.
    pub fn edit_to_join(&self, entry: &Entry, asked: Option<SystemTime>) -> String {
        let (path, until) = (self.path(entry, ""), end_of_a_window(asked));
        match entry.join {
            Some(Window::Closed) => format!("replace `join: false` in {path} with `joinUntil: {until}`"),
            _ => format!("set `joinUntil: {until}` in {path}"),
        }
    }

    /// The same for a Node that exists. An entry's window wins over the cluster's, and opens no other entry.
    pub fn edit_to_rejoin(&self, entry: &Entry, asked: Option<SystemTime>) -> String {
        let until = end_of_a_window(asked);
        match entry.bootstrap {
            Some(_) => format!("set `rejoinUntil: {until}` in {}", self.path(entry, ".bootstrap")),
            None => format!("add `bootstrap: {{rejoinUntil: {until}}}` to {}", self.path(entry, "")),
        }
    }

    pub fn open_rejoin(&mut self) {
        let users = Names::literal(vec![OPENSHIFT_BOOTSTRAPPER.into()]);
        self.fallback_credentials = Some(Credentials { users, groups: Names::default() });
    }

    pub(super) fn index_joiners(&mut self) {
        let cluster = self.bootstrap.iter().filter_map(|bootstrap| bootstrap.credentials.as_ref());
        let all: Vec<_> = cluster.chain(self.entries.iter().filter_map(Entry::own_credentials)).collect();
        let union = |of: fn(&Credentials) -> &Names| {
            Names::with_placeholders(
                all.iter().flat_map(|credentials| of(credentials).iter()).map(String::from).collect(),
            )
        };
        self.joiners = Credentials { users: union(|all| &all.users), groups: union(|all| &all.groups) };
        self.has_entry_credentials = self.entries.iter().any(|entry| entry.own_credentials().is_some());
        self.index_own_users();
    }
}

/// Two to three hours after a request, on the hour. It does not move with the clock, so neither does a verdict.
fn end_of_a_window(asked: Option<SystemTime>) -> String {
    let hours = asked
        .and_then(|asked| asked.duration_since(SystemTime::UNIX_EPOCH).ok())
        .map(|since| since.as_secs() / 3600);
    let end = hours.and_then(|hours| {
        SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs((hours + 3).checked_mul(3600)?))
    });
    end.map_or("TIME".into(), timestamp)
}
