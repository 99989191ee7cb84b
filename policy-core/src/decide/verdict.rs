//! The answer: a decision, and every reason for it.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::decide::reason::{Reasons, Rejoin};
use crate::text::Shown;
use crate::{Asked, InputError, Reason};

/// Declares an enum whose variants have fixed names in text and JSON.
macro_rules! named {
    ($(#[$doc:meta])* $name:ident { $($(#[$vdoc:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name { $($(#[$vdoc])* $variant,)* }

        impl $name {
            /// All that this release has.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];
            /// The name that it has in text and JSON.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl FromStr for $name {
            type Err = InputError;

            fn from_str(text: &str) -> Result<Self, InputError> {
                let known = Self::ALL.iter().copied().find(|known| known.as_str() == text);
                known.ok_or_else(|| InputError::new(format!("this release has no {} {}", stringify!($name), Shown(text))))
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }
    };
}

named! {
    /// What to do with a request. Act only on [`Decision::Approve`].
    Decision {
        /// Every check holds.
        Approve = "approve",
        /// Nothing is wrong, but the policy cannot vouch for it with these facts.
        Defer = "defer",
        /// It breaks the policy.
        Reject = "reject",
        /// It is not this policy's business.
        Ignore = "ignore",
    }
}

named! {
    /// Which of a node's certificates is asked for.
    Kind {
        /// The kubelet's server certificate.
        Serving = "serving",
        /// The kubelet's client certificate, asked for with the previous one.
        Renewal = "renewal",
        /// The kubelet's client certificate, asked for with a bootstrap credential.
        Bootstrap = "bootstrap",
        /// The client certificate of WICD, ovnkube-node or Multus.
        Agent = "agent",
    }
}

named! {
    /// Why a request is not approved.
    Code {
        /// It is approved, denied, failed or issued already.
        AlreadyDecided = "already-decided",
        /// It is not for a node or one of its agents.
        OtherSigner = "other-signer",
        /// The spec does not turn this kind on.
        NotEnabled = "not-enabled",
        /// It cannot be read, or can be read two ways.
        MalformedRequest = "malformed-request",
        /// Its self-signature fails.
        BadSignature = "bad-signature",
        /// Its key is too short, or of an unknown type.
        WeakKey = "weak-key",
        /// It asks the general client signer for a node's identity.
        WrongSigner = "wrong-signer",
        /// The requester may not ask for this.
        WrongRequester = "wrong-requester",
        /// No entry of the spec matches the node.
        UnknownNode = "unknown-node",
        /// The node's entry does not list this agent.
        AgentNotAllowed = "agent-not-allowed",
        /// The subject is not exactly the node's identity.
        WrongSubject = "wrong-subject",
        /// The usages are not this kind's.
        WrongUsages = "wrong-usages",
        /// A serving request has no name and no address.
        NoSan = "no-san",
        /// The node's entry does not grant a DNS name.
        NameNotAllowed = "name-not-allowed",
        /// The node's entry does not grant an address.
        IpNotAllowed = "ip-not-allowed",
        /// It has a type of SAN that this kind may not have.
        SanNotAllowed = "san-not-allowed",
        /// It asks to be a CA or to sign certificates.
        ExtensionNotAllowed = "extension-not-allowed",
        /// It asks for too long a life.
        ExpirationTooLong = "expiration-too-long",
        /// It depends on the time or the Nodes, which are unknown.
        FactsUnknown = "facts-unknown",
        /// A bootstrap credential asks for the name of a Node that exists.
        NodeExists = "node-exists",
        /// A shared account asks on behalf of a Node that does not exist.
        NodeAbsent = "node-absent",
        /// The node's entry is not open for joining.
        JoinClosed = "join-closed",
        /// The spec says that this requester's requests are other software's.
        IgnoredRequester = "ignored-requester",
        /// A later bootstrap request for the same node is the one that its kubelet waits for.
        Superseded = "superseded",
        /// The spec lists the node under `banned`.
        NodeBanned = "node-banned",
        /// The spec allows this bootstrap request, but no joining machine is waiting for it.
        StaleRequest = "stale-request",
    }
}

impl Code {
    pub(crate) fn decision(self) -> Decision {
        match self {
            Self::AlreadyDecided | Self::OtherSigner | Self::NotEnabled | Self::IgnoredRequester => {
                Decision::Ignore
            }
            Self::FactsUnknown
            | Self::NodeExists
            | Self::NodeAbsent
            | Self::JoinClosed
            | Self::StaleRequest
            | Self::Superseded => Decision::Defer,
            _ => Decision::Reject,
        }
    }
}

/// The answer to one request. It serialises as `{name, kind, node, decision, reasons}`, and for
/// [bare PEM](Verdict::is_bare_pem) also `barePem: true`.
///
/// ```
/// use policy_core::{Code, Decision, Facts, Policy, Request, Value};
///
/// let policy = Policy::from_yaml("master-01: {names: [master-01], ips: [10.42.0.99]}")?;
/// let request = Request::from_json(include_bytes!("../../examples/serving.json"))?;
/// let verdict = policy.evaluate(&request, &Facts::default());
/// assert_eq!(verdict.decision(), Decision::Reject);
///
/// let reason = &verdict.reasons()[0];
/// assert_eq!(reason.code(), Code::IpNotAllowed);
/// assert_eq!(reason.found(), [Value::Ip("10.42.0.10".parse()?)]);
/// assert_eq!(reason.message(), "master-01: IP 10.42.0.10 is not allowed; the spec allows 10.42.0.99");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[must_use]
pub struct Verdict {
    name: String,
    kind: Option<Kind>,
    node: Option<String>,
    decision: Decision,
    reasons: Vec<Reason>,
    #[serde(rename = "barePem", skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_bare_pem: bool,
    #[serde(skip)]
    pub(crate) details: Option<Box<Details>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Details {
    pub asked: Option<Asked>,
    pub entry: Option<Arc<str>>,
}

/// The decision follows from the reasons alone, so no reason can go with an approval.
fn decision_for(reasons: &[Reason]) -> Decision {
    [Decision::Ignore, Decision::Reject, Decision::Defer]
        .into_iter()
        .find(|decision| reasons.iter().any(|reason| reason.code().decision() == *decision))
        .unwrap_or(Decision::Approve)
}

impl Verdict {
    pub(crate) fn new(name: &str, kind: Option<Kind>, node: Option<&str>, reasons: Vec<Reason>) -> Self {
        Self {
            name: name.to_owned(),
            kind,
            node: node.map(str::to_owned),
            decision: decision_for(&reasons),
            reasons,
            is_bare_pem: false,
            details: None,
        }
    }

    /// For the rules about several requests, which come after the checks.
    pub(crate) fn set_reason(&mut self, add: impl FnOnce(&mut Reasons)) {
        let mut reasons = Reasons::about(self.node.as_deref());
        add(&mut reasons);
        self.reasons = reasons.into_vec();
        self.decision = decision_for(&self.reasons);
    }

    /// The CSR's name, or `""`. The requester chose it: [escape](crate::escape) it before you print it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Which certificate is asked for, if that is known.
    pub fn kind(&self) -> Option<Kind> {
        self.kind
    }

    /// The node, as the request spells it: [escape](crate::escape) it before you print it.
    pub fn node(&self) -> Option<&str> {
        self.node.as_deref()
    }

    /// What to do.
    pub fn decision(&self) -> Decision {
        self.decision
    }

    /// Every reason that could be established. An approval has none.
    pub fn reasons(&self) -> &[Reason] {
        &self.reasons
    }

    /// Whether the requester was only assumed from the CN, so that nobody may sign on the strength of this.
    pub fn is_bare_pem(&self) -> bool {
        self.is_bare_pem
    }

    /// What was asked, for a readable request made [`with_details`](crate::Request::with_details).
    pub fn asked(&self) -> Option<&Asked> {
        self.details.as_ref()?.asked.as_ref()
    }

    /// The key of the entry that matched, for a request made [`with_details`](crate::Request::with_details).
    pub fn entry(&self) -> Option<&str> {
        self.details.as_ref()?.entry.as_deref()
    }

    /// Whether it is deferred because its Node exists, although that Node is silent.
    /// [`Policy::with_rejoin`](crate::Policy::with_rejoin) lifts that.
    pub fn needs_rejoin(&self) -> bool {
        self.decision == Decision::Defer && self.reasons.iter().any(|reason| reason.parts.rejoin.is_some())
    }

    /// When its Node will have been silent for `rejoinAfter`. Evaluate the request again then, even if
    /// nothing else has changed.
    pub fn reconsider_at(&self) -> Option<SystemTime> {
        self.reasons.iter().find_map(|reason| match reason.parts.rejoin? {
            Rejoin::From(time) => Some(time),
            Rejoin::NotByThisSpec => None,
        })
    }

    /// Whether one of the reasons has this code.
    pub fn has(&self, code: Code) -> bool {
        self.reasons.iter().any(|reason| reason.code() == code)
    }
}

/// What cannot be read as a CSR is rejected as `malformed-request`.
impl From<InputError> for Verdict {
    fn from(error: InputError) -> Self {
        let mut reasons = Reasons::about(None);
        reasons.add(Code::MalformedRequest, "{}").word(error.to_string());
        Self::new(&error.object_name, None, None, reasons.into_vec())
    }
}
