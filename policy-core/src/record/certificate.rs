//! One certificate, as a record stores it.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::KEPT_FOR;
use crate::decide::facts::parse_time;
use crate::identity::{AGENTS, Identity};
use crate::text::{Cut, escape, sans, sha256, timestamp};
use crate::watch::Issued;
use crate::{Kind, Request};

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

/// One certificate. The first four fields are its identity. Format 2 added the last three.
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approved_by: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spec_sha256: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
}

fn agent_of(user: &str) -> Option<&'static Identity> {
    AGENTS.iter().find(|agent| agent.node(user).is_some() || agent.shared_account == Some(user))
}

impl RecordedCertificate {
    pub(super) fn of(request: &Request, issued: &Issued) -> Option<Self> {
        let (certificate, approval) = (issued.certificate()?, request.approval.as_deref());
        Some(Self {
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
            approved_by: approval.map(|approval| Cut(&approval.reason, 100).to_string()),
            spec_sha256: approval.and_then(|approval| approval.spec_digits.clone()),
            agent: agent_of(&certificate.common_name).map(|agent| agent.name.into()),
        })
    }

    pub(super) fn identity(&self) -> (Option<RecordedKind>, &Time, &str, &str) {
        (self.kind, &self.not_after, &self.issuer, &self.serial)
    }

    /// Takes what another copy of it knows. Format 1, and its CRD, leave some fields out.
    pub(super) fn absorb(&mut self, other: &mut Self) {
        self.approved_by = self.approved_by.take().max(other.approved_by.take());
        self.spec_sha256 = self.spec_sha256.take().max(other.spec_sha256.take());
        self.agent = self.agent.take().max(other.agent.take());
    }

    pub(super) fn digest(&self) -> u32 {
        let digest = Sha256::digest(format!("{} {}", self.issuer, self.serial));
        u32::from_be_bytes(digest.first_chunk().copied().unwrap_or_default())
    }

    pub(super) fn lifetime(&self) -> Duration {
        self.not_after.get().duration_since(self.not_before.get()).unwrap_or_default()
    }

    /// The last moment at which a record must still hold it.
    pub(super) fn kept_until(&self) -> SystemTime {
        self.not_after.get().max(self.not_before.get() + KEPT_FOR)
    }

    /// Whether this one has taken the other's place. A renewal replaces a first certificate, and an agent's only its own.
    pub(super) fn replaces(&self, other: &Self, now: &Time) -> bool {
        let is_a_kubelets_login =
            |kind| matches!(kind, Some(RecordedKind::Bootstrap | RecordedKind::Renewal));
        let has_its_purpose = match (self.kind, other.kind) {
            (Some(RecordedKind::Agent), Some(RecordedKind::Agent)) => match self.agent().zip(other.agent()) {
                Some((one, another)) => one == another,
                // Where that is unknown, the earlier one counts for as long as it is valid.
                None => other.not_after < *now,
            },
            (one, another) => one == another || (is_a_kubelets_login(one) && is_a_kubelets_login(another)),
        };
        has_its_purpose && (&self.not_before, &self.not_after) > (&other.not_before, &other.not_after)
    }

    /// An agent renews as itself, so its requester tells too.
    fn agent(&self) -> Option<&str> {
        self.agent.as_deref().or_else(|| Some(agent_of(&self.requester)?.name))
    }
}
