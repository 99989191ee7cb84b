//! One node's record of certificates, which is the `spec` of a NodeRecord. This is a stored format.
//!
//! Merging is a union, and then a cut by a fixed order. So its result depends neither on order nor on
//! repetition, and replicas need no leader.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::decide::facts::parse_time;
use crate::name::is_node_name;
use crate::text::{Shown, escape, sans, sha256, timestamp};
use crate::{InputError, Kind, Request};

const FORMAT: u64 = 1;
/// A record keeps this many certificates of each kind: those that expire last.
pub const MAX_OF_A_KIND: usize = 16;
/// Up to this many certificates that were left out are counted exactly.
const MAX_DIGESTS: usize = 256;
/// An agent's certificate is recorded only if it lasts longer. The short ones are many.
const AGENT_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

/// A time in RFC 3339, in UTC and in whole seconds, so that its text sorts as the time does.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Time(String);

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        Self(timestamp(time))
    }
}

impl TryFrom<String> for Time {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        parse_time(&text).map(Self::from)
    }
}

impl Time {
    /// The time that this text stands for.
    pub fn get(&self) -> SystemTime {
        parse_time(&self.0).unwrap_or(SystemTime::UNIX_EPOCH)
    }
}

/// The kind of request behind a certificate. The order is that of the stored list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "Kind describes each")]
pub enum RecordedKind {
    Agent,
    Bootstrap,
    Renewal,
    Serving,
}

impl From<Kind> for RecordedKind {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Agent => Self::Agent,
            Kind::Bootstrap => Self::Bootstrap,
            Kind::Renewal => Self::Renewal,
            Kind::Serving => Self::Serving,
        }
    }
}

impl From<RecordedKind> for Kind {
    fn from(kind: RecordedKind) -> Self {
        match kind {
            RecordedKind::Agent => Self::Agent,
            RecordedKind::Bootstrap => Self::Bootstrap,
            RecordedKind::Renewal => Self::Renewal,
            RecordedKind::Serving => Self::Serving,
        }
    }
}

/// One certificate. The fields are those of the log's `issued` line, and the first four are its identity.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[allow(missing_docs, reason = "the CRD describes each")]
pub struct RecordedCertificate {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<RecordedKind>,
    pub not_after: Time,
    pub issuer: String,
    pub serial: String,
    pub not_before: Time,
    pub key_sha256: String,
    pub sans: String,
    pub requester: String,
    pub csr: String,
    pub uid: String,
}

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

/// What one node holds.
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
        let certificate = issued.certificate()?;
        let lifetime = certificate.not_after().duration_since(certificate.not_before()).unwrap_or_default();
        if issued.kind() == Some(Kind::Agent) && lifetime <= AGENT_LIFETIME {
            return None;
        }
        let recorded = RecordedCertificate {
            kind: issued.kind().map(RecordedKind::from),
            not_after: certificate.not_after().into(),
            issuer: certificate.issuer().into(),
            serial: escape(certificate.serial()),
            not_before: certificate.not_before().into(),
            key_sha256: sha256(certificate.public_key()),
            sans: escape(&sans(certificate.dns_names(), certificate.ips())),
            requester: escape(&request.username),
            csr: escape(&request.name),
            uid: escape(&request.uid),
        };
        let (node, last_expiry) = (escape(issued.node()?), recorded.not_after.clone());
        Some(Self { format: FORMAT, node, last_expiry, certificates: vec![recorded], left_out: None })
    }

    /// Reads the `spec` of the NodeRecord with this name. Leave one that cannot be read as it is.
    pub fn read(name: &str, spec: &serde_json::Value) -> Result<Self, InputError> {
        let problem = match (spec.get("format").and_then(serde_json::Value::as_u64), Self::deserialize(spec))
        {
            (Some(format), _) if format > FORMAT => {
                format!("has the format {format} of a later release; upgrade csr-approver")
            }
            (_, Ok(record)) if record.format == FORMAT && object_name(&record.node) == name => {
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
        all.dedup_by(|a, b| a.identity() == b.identity());
        self.last_expiry = self.last_expiry.clone().max(other.last_expiry);
        if let Some(theirs) = other.left_out {
            self.leave_out(theirs);
        }
        for of_a_kind in all.chunk_by(|a, b| a.kind == b.kind) {
            let (dropped, kept) = of_a_kind.split_at(of_a_kind.len().saturating_sub(MAX_OF_A_KIND));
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

    /// What has not expired by this time. `None` means that the record can go.
    pub fn unexpired(mut self, now: SystemTime) -> Option<Self> {
        let now = Time::from(now);
        self.certificates.retain(|certificate| certificate.not_after >= now);
        self.left_out.take_if(|left_out| left_out.until < now);
        (!self.certificates.is_empty() || self.last_expiry >= now).then_some(self)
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

    /// Whether the node got a later certificate for the same purpose. A renewal replaces a first certificate.
    pub fn has_replaced(&self, certificate: &RecordedCertificate) -> bool {
        self.certificates.iter().any(|other| {
            other.purpose() == certificate.purpose()
                && (&other.not_before, &other.not_after) > (&certificate.not_before, &certificate.not_after)
        })
    }
}

impl RecordedCertificate {
    fn identity(&self) -> (Option<RecordedKind>, &Time, &str, &str) {
        (self.kind, &self.not_after, &self.issuer, &self.serial)
    }

    fn digest(&self) -> u32 {
        let digest = Sha256::digest(format!("{} {}", self.issuer, self.serial));
        u32::from_be_bytes(digest.first_chunk().copied().unwrap_or_default())
    }

    fn purpose(&self) -> Option<RecordedKind> {
        self.kind.map(|kind| if kind == RecordedKind::Bootstrap { RecordedKind::Renewal } else { kind })
    }
}
