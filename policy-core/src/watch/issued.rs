//! What the signer made of an approved request.

use std::time::SystemTime;

use crate::decide::request::Outcome;
use crate::identity;
use crate::watch::Certificate;
use crate::{Kind, Request};

/// A certificate that was issued for a node's or an agent's identity.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Issued {
    kind: Option<Kind>,
    node: Option<String>,
    certificate: Option<Certificate>,
}

impl Request {
    /// Its certificate, if that is for a node or an agent. It does not matter who approved it.
    pub fn issued(&self) -> Option<Issued> {
        let certificate = Certificate::from_base64(self.certificate.as_ref()?);
        let (kind, asked_for) = self.kind_and_node();
        // After a blind approval, the certificate may name another node than the one that asked.
        let named = certificate.as_ref().and_then(|certificate| identity::node_of(&certificate.common_name));
        let node = named.map(String::from).or(asked_for);
        let mut groups = certificate.iter().flat_map(|certificate| &certificate.organizations);
        let is_in_a_machines_group = groups.any(|group| identity::all().any(|known| known.group == group));
        (node.is_some() || is_in_a_machines_group).then_some(Issued { kind, node, certificate })
    }

    /// When it was approved, if it is a node's or an agent's request that has neither a certificate
    /// nor a failure yet. A signer that works answers within seconds.
    pub fn unsigned_since(&self) -> Option<SystemTime> {
        let waits = self.outcome == Some(Outcome::Approved) && !self.failed && self.certificate.is_none();
        if waits && self.kind_and_node().1.is_some() { self.approved.or(self.created) } else { None }
    }
}

impl Issued {
    /// Which certificate was asked for, as in the request's verdict.
    pub fn kind(&self) -> Option<Kind> {
        self.kind
    }

    /// The node in the certificate's CN, or else the one in the request's verdict. Escape it before
    /// you print it.
    pub fn node(&self) -> Option<&str> {
        self.node.as_deref()
    }

    /// What the certificate says, unless the signer wrote something that cannot be read.
    pub fn certificate(&self) -> Option<&Certificate> {
        self.certificate.as_ref()
    }
}
