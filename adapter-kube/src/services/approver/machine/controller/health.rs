//! Whether it can approve. Each spell of trouble is one line in the log, and its end another.

use std::collections::BTreeMap;
use std::time::Duration;

use policy_core::watch;

use crate::net::cluster::Change;
use crate::net::cluster::permissions::{Permission, describe_missing};
use crate::services::approver::machine::{Action, Failure, Now};

/// The feed of Nodes. Those of CSRs go by their signers.
pub const NODES: &str = "Nodes";

/// The check of permissions is also the heartbeat that finds a server gone silent.
const CHECK_EVERY: Duration = Duration::from_secs(30);
const CHECK_AGAIN: Duration = Duration::from_secs(2);
/// How long a new list may take before the old one counts as stale.
const MAX_LIST_TIME: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Default)]
pub struct Status {
    pub in_sync: bool,
    pub missing_permissions: usize,
    pub ready: bool,
}

pub struct Health {
    feeds: BTreeMap<&'static str, Feed>,
    /// `None` while a check is under way.
    next_check: Option<Duration>,
    /// What the last check found, unless it failed.
    missing: Vec<Permission>,
    reachable: bool,
    /// A 403, which waits for the check to name all that is missing at once.
    forbidden: Option<String>,
    /// The line to log, and whether the present trouble has had one.
    cause: Option<String>,
    logged: bool,
}

#[derive(Default)]
struct Feed {
    in_sync: bool,
    unwatched_since: Option<Duration>,
}

impl Default for Health {
    fn default() -> Self {
        Self {
            feeds: watch::SIGNERS.into_iter().map(|signer| (signer, Feed::default())).collect(),
            next_check: Some(Duration::ZERO),
            missing: Vec::new(),
            reachable: false,
            forbidden: None,
            cause: None,
            logged: false,
        }
    }
}

impl Health {
    pub fn expect_nodes(&mut self, expected: bool) {
        self.feeds.remove(NODES);
        if expected {
            self.feeds.insert(NODES, Feed::default());
        }
    }

    pub fn note_feed<T>(&mut self, name: &str, change: &Change<T, Failure>, now: Now) {
        let Some(feed) = self.feeds.get_mut(name) else { return };
        match change {
            Change::ListBegan => feed.unwatched_since = feed.unwatched_since.or(Some(now.uptime)),
            Change::Watching => (feed.in_sync, feed.unwatched_since) = (true, None),
            Change::Broke(failure) => {
                feed.in_sync = false;
                self.failed(failure);
            }
            Change::Seen(_) | Change::Gone(_) | Change::ListEnded => {}
        }
    }

    pub fn tick(&mut self, now: Now) {
        for (name, feed) in &mut self.feeds {
            if feed.unwatched_since.is_some_and(|since| now.uptime > since + MAX_LIST_TIME) {
                feed.in_sync = false;
                self.cause.get_or_insert_with(|| {
                    format!("{name}: the list is not complete and watched after 30 s")
                });
            }
        }
    }

    fn failed(&mut self, failure: &Failure) {
        if !failure.forbidden {
            self.cause.get_or_insert_with(|| failure.line.clone());
        } else if !self.logged {
            if self.forbidden.is_none() {
                self.check_soon();
            }
            self.forbidden = Some(failure.line.clone());
        }
    }

    pub fn check_soon(&mut self) {
        self.next_check = self.next_check.map(|_| Duration::ZERO);
    }

    pub fn starts_check(&mut self, now: Now) -> bool {
        self.next_check.take_if(|due| *due <= now.uptime).is_some()
    }

    pub fn checked(&mut self, answer: Result<Vec<Permission>, Failure>, now: Now) {
        self.reachable = answer.is_ok();
        let missing = answer.unwrap_or_else(|failure| {
            self.cause.get_or_insert(failure.line);
            self.missing.clone()
        });
        if missing.iter().any(|permission| !self.missing.contains(permission)) {
            (self.cause, self.logged) = (Some(describe_missing(&missing)), false);
        }
        self.cause = self.cause.take().or(self.forbidden.take());
        let all_is_well = self.reachable && missing.is_empty();
        self.next_check = Some(now.uptime + if all_is_well { CHECK_EVERY } else { CHECK_AGAIN });
        self.missing = missing;
    }

    pub fn cannot_write(&self, signer: &str) -> bool {
        self.missing
            .iter()
            .any(|permission| permission.verb == "update" || permission.name.as_deref() == Some(signer))
    }

    /// Whether no trouble has been logged that would explain one more failure.
    pub fn is_quiet(&self) -> bool {
        !self.logged
    }

    pub fn status(&self, failing_writes: Option<&Failure>) -> Status {
        let in_sync = self.reachable && self.feeds.values().all(|feed| feed.in_sync);
        let ready = in_sync && self.missing.is_empty() && failing_writes.is_none();
        Status { in_sync, missing_permissions: self.missing.len(), ready }
    }

    pub fn news(&mut self, failing_writes: Option<&Failure>) -> Option<Action> {
        if let Some(failure) = failing_writes {
            self.failed(failure);
        }
        let cause = self.cause.take();
        if self.status(failing_writes).ready {
            return std::mem::take(&mut self.logged).then_some(Action::Recovered);
        }
        if self.logged {
            return None;
        }
        let line = cause?;
        self.logged = true;
        Some(Action::NotReady(line))
    }
}
