//! Which of a record's certificates answer a question.

use std::fmt;
use std::time::{Duration, SystemTime};

use super::{Record, RecordedCertificate, Time};
use crate::name::{host, is_node_name, normalise};
use crate::text::{escape, sha256};

/// What `certificates` is asked. By default, that is which certificates are valid now.
#[derive(Clone, Debug, Default)]
pub struct Question {
    /// Only the one with this serial, valid or not.
    pub serial: Option<String>,
    /// Those that were valid at any moment since this time.
    pub since: Option<Time>,
    /// Those that end within this time and that none has replaced. One that has ended counts while its Node exists.
    pub expiring: Option<Duration>,
}

impl Record {
    /// The certificates that answer this question.
    pub fn answer(
        &self,
        question: &Question,
        now: SystemTime,
        node_exists: bool,
    ) -> Vec<&RecordedCertificate> {
        let (soon, now) = (question.expiring.map(|within| now + within), Time::from(now));
        let is_wanted = |certificate: &&RecordedCertificate| {
            let is_valid = certificate.not_after >= now;
            let is_in_time = match (&question.since, soon) {
                (Some(since), _) => certificate.not_after >= *since,
                (None, Some(soon)) => {
                    (is_valid || node_exists)
                        && certificate.not_after.get() <= soon
                        && !self.certificates.iter().any(|later| later.replaces(certificate, &now))
                }
                (None, None) => is_valid || question.serial.is_some(),
            };
            is_in_time && question.serial.as_ref().is_none_or(|serial| *serial == certificate.serial)
        };
        self.certificates.iter().filter(is_wanted).collect()
    }
}

/// A node's name as an admin types it: in any letter case, with a trailing dot, or only its first label.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeName(String);

impl NodeName {
    /// It is escaped, as a record's name for its node is.
    pub fn new(typed: &str) -> Self {
        Self(normalise(&escape(typed.trim())).into_owned())
    }

    /// The name, if a Node can have it.
    pub fn of_a_node(&self) -> Option<&str> {
        is_node_name(&self.0).then_some(&self.0)
    }

    /// Whether this is that whole name.
    pub fn is(&self, node: &str) -> bool {
        normalise(node) == self.0
    }

    /// Whether this is that name, or its first label.
    pub fn may_be(&self, node: &str) -> bool {
        self.is(node) || host(&normalise(node)) == self.0
    }

    /// What all names that this one may be have in common. It fits into a label, by which their records are found.
    pub fn key(&self) -> String {
        format!("{:.16}", sha256(host(&self.0).as_bytes()))
    }
}

impl fmt::Display for NodeName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
