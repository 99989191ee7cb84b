//! One node's record of certificates, which is the `spec` of a NodeRecord. This is a stored format.
//!
//! Merging is a union, and then a cut by a fixed order. So its result depends neither on order nor on
//! repetition, and replicas need no leader.

mod certificate;
mod holding;
mod question;

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

pub use certificate::{RecordedCertificate, RecordedKind, Time};
pub use holding::{Holding, Holdings};
pub use question::{NodeName, Question};

use crate::identity::AGENTS;
use crate::name::is_node_name;
use crate::text::{Shown, escape, sha256};
use crate::{InputError, Request};

/// Format 1 has the same shape, with fewer fields. Its release drops what has expired, and leaves format 2 alone.
const FORMAT: u64 = 2;
/// A certificate stays until it has expired, and was issued this long ago.
pub const KEPT_FOR: Duration = Duration::from_hours(400 * 24);
/// A record keeps this many certificates of each kind, and three times as many for the agents: those that expire last.
/// On OpenShift a certificate lasts 15 days at least, and is renewed after 70% of that. That makes 39 in 400 days.
pub const MAX_OF_A_KIND: usize = 48;
/// Up to this many certificates that were left out are counted exactly.
const MAX_DIGESTS: usize = 256;
/// An agent's certificate is recorded only if it lasts longer. The short ones are many.
const AGENT_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

/// The certificates that did not fit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LeftOut {
    /// How many there are. From 256 on, this is an estimate.
    pub count: u64,
    /// When the last of them expires.
    pub until: Time,
    /// The lowest of their digests. A plain count would grow each time that one is seen again.
    digests: BTreeSet<u32>,
}

/// What one node holds, and has held.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Record {
    format: u64,
    node: String,
    last_expiry: Time,
    certificates: Vec<RecordedCertificate>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    left_out: Option<LeftOut>,
}

/// The name of this node's NodeRecord. `node` is as [`Record::node`] gives it.
pub fn object_name(node: &str) -> String {
    const PREFIX: &str = "sha256-";
    if is_node_name(node) && !node.starts_with(PREFIX) {
        node.into()
    } else {
        format!("{PREFIX}{}", sha256(node.as_bytes()))
    }
}

impl Record {
    /// A record of this request's certificate alone, if that belongs in one.
    pub fn of(request: &Request) -> Option<Self> {
        let issued = request.issued()?;
        let recorded = RecordedCertificate::of(request, &issued)?;
        if recorded.kind == Some(RecordedKind::Agent) && recorded.lifetime() <= AGENT_LIFETIME {
            return None;
        }
        let (node, last_expiry) = (escape(issued.node()?), recorded.not_after.clone());
        Some(Self { format: FORMAT, node, last_expiry, certificates: vec![recorded], left_out: None })
    }

    /// Reads the `spec` of the NodeRecord with this name, as JSON. Leave one that cannot be read as it is.
    pub fn read(name: &str, spec: &str) -> Result<Self, InputError> {
        #[derive(Deserialize)]
        struct Head {
            format: u64,
        }
        let read = serde_json::from_str::<Self>(spec);
        let format = read
            .as_ref()
            .map(|record| record.format)
            .or_else(|_| serde_json::from_str(spec).map(|Head { format }| format));
        let problem = match (format.ok(), read) {
            (Some(format), _) if format > FORMAT => {
                format!("has the format {format} of a later release; upgrade csr-approver")
            }
            (_, Ok(record)) if record.format > 0 && object_name(&record.node) == name => {
                return Ok(record);
            }
            (_, Ok(_)) => "is damaged: its node or its format is wrong".into(),
            (_, Err(error)) => format!("is damaged: {}", Shown(&error.to_string())),
        };
        Err(InputError::new(format!("NodeRecord {} {problem}", Shown(name))))
    }

    /// Adds all that another record of the same node holds.
    pub fn merge(&mut self, other: Self) {
        let mut all = std::mem::take(&mut self.certificates);
        all.extend(other.certificates);
        all.sort_unstable();
        all.dedup_by(|later, kept| {
            let is_a_copy = later.identity() == kept.identity();
            if is_a_copy {
                kept.absorb(later);
            }
            is_a_copy
        });
        self.format = self.format.max(other.format);
        self.last_expiry = self.last_expiry.clone().max(other.last_expiry);
        if let Some(theirs) = other.left_out {
            self.leave_out(theirs);
        }
        for of_a_kind in all.chunk_by(|a, b| a.kind == b.kind) {
            let is_of_agents = of_a_kind.iter().any(|first| first.kind == Some(RecordedKind::Agent));
            let limit = MAX_OF_A_KIND * if is_of_agents { AGENTS.len() } else { 1 };
            let (dropped, kept) = of_a_kind.split_at(of_a_kind.len().saturating_sub(limit));
            self.certificates.extend_from_slice(kept);
            for certificate in dropped {
                let (until, digests) = (certificate.not_after.clone(), [certificate.digest()].into());
                self.leave_out(LeftOut { count: 1, until, digests });
            }
        }
    }

    fn leave_out(&mut self, mut more: LeftOut) {
        if let Some(before) = self.left_out.take() {
            more.until = more.until.max(before.until);
            more.digests.extend(before.digests);
        }
        more.digests = more.digests.into_iter().take(MAX_DIGESTS).collect();
        // Digests are spread evenly, so the range that the lowest ones span tells how many there are.
        more.count = match more.digests.last() {
            Some(&highest) if more.digests.len() == MAX_DIGESTS => {
                ((MAX_DIGESTS as u64) << 32) / (u64::from(highest) + 1)
            }
            _ => more.digests.len() as u64,
        };
        self.left_out = Some(more);
    }

    /// Drops what is due. `None` means that the record can go.
    pub fn kept(mut self, now: SystemTime) -> Option<Self> {
        self.certificates.retain(|certificate| certificate.kept_until() >= now);
        self.left_out.take_if(|left_out| left_out.until.get() + KEPT_FOR < now);
        (!self.certificates.is_empty() || self.left_out.is_some() || self.last_expiry.get() >= now)
            .then_some(self)
    }

    /// The time after which [`Record::kept`] first drops something.
    pub fn next_drop(&self) -> SystemTime {
        let left_out = self.left_out.iter().map(|left_out| left_out.until.get() + KEPT_FOR);
        let times = self.certificates.iter().map(RecordedCertificate::kept_until).chain(left_out);
        times.min().unwrap_or(self.last_expiry.get())
    }

    /// The node's name, as [`escape`] gives it.
    pub fn node(&self) -> &str {
        &self.node
    }

    /// When the last of the node's certificates expires, whether or not that one was left out.
    pub fn last_expiry(&self) -> &Time {
        &self.last_expiry
    }

    /// By kind, and then by expiry.
    pub fn certificates(&self) -> &[RecordedCertificate] {
        &self.certificates
    }

    /// The certificates that did not fit, if there are any.
    pub fn left_out(&self) -> Option<&LeftOut> {
        self.left_out.as_ref()
    }
}
