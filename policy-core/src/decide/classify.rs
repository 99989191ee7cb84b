//! Works out which certificate a request asks for, and for which node.

use crate::formats::x509::Csr;
use crate::identity::{
    AGENTS, CLIENT_SIGNER, Identity, KUBELET, KUBELET_CLIENT_SIGNER, LEGACY_SIGNER, SERVING_SIGNER,
};
use crate::{Kind, Request};

/// A request for one of a node's certificates.
#[derive(Clone, Copy)]
pub(crate) struct Claim<'a> {
    pub kind: Kind,
    pub identity: &'static Identity,
    pub node: Option<&'a str>,
}

#[derive(Clone, Copy)]
pub(crate) enum Class<'a> {
    Claim(Claim<'a>),
    /// A node's identity, asked of the general client signer, which checks no subject.
    WrongSigner {
        node: Option<&'a str>,
    },
    /// Unreadable, and sent to the general client signer: it could be anybody's.
    Unreadable(&'static str),
    Other,
}

impl<'a> Class<'a> {
    pub fn kind_and_node(self) -> (Option<Kind>, Option<&'a str>) {
        match self {
            Self::Claim(claim) => (Some(claim.kind), claim.node),
            Self::WrongSigner { node } => (None, node),
            Self::Unreadable(_) | Self::Other => (None, None),
        }
    }

    /// Whether the certificate could log in as a node or an agent, or join one's group.
    pub fn may_be_a_machines_login(self, csr: Result<&Csr, &str>) -> bool {
        match self {
            Self::Claim(claim) => claim.kind != Kind::Serving,
            Self::WrongSigner { .. } | Self::Unreadable(_) => true,
            Self::Other => csr.is_ok_and(|csr| {
                csr.subject.organizations().any(|o| AGENTS.iter().any(|agent| agent.group == o))
            }),
        }
    }
}

impl Request {
    /// What its verdict will say, whatever the spec is.
    pub(crate) fn kind_and_node(&self) -> (Option<Kind>, Option<String>) {
        let der = self.der();
        let csr = der.as_deref().map_err(|cause| *cause).and_then(Csr::parse);
        let (kind, node) = classify(self, csr.as_ref().map_err(|cause| *cause)).kind_and_node();
        (kind, node.map(String::from))
    }
}

pub(crate) fn classify<'a>(request: &'a Request, csr: Result<&'a Csr<'a>, &'static str>) -> Class<'a> {
    let requester = KUBELET.node(&request.username);
    let kubelet = |kind, node| Class::Claim(Claim { kind, identity: &KUBELET, node });
    match request.signer.as_str() {
        SERVING_SIGNER => kubelet(Kind::Serving, requester),
        "" | LEGACY_SIGNER if requester.is_some() && request.has_usage("server auth") => {
            kubelet(Kind::Serving, requester)
        }
        KUBELET_CLIENT_SIGNER if requester.is_some() => kubelet(Kind::Renewal, requester),
        KUBELET_CLIENT_SIGNER => kubelet(Kind::Bootstrap, csr.ok().and_then(|csr| named_node(csr, &KUBELET))),
        CLIENT_SIGNER => csr.map_or_else(Class::Unreadable, by_subject),
        _ => Class::Other,
    }
}

/// Every CN and O counts, not only the one that the signer would keep, so that a second value
/// cannot pass a node's request off as a person's.
fn by_subject<'a>(csr: &'a Csr<'a>) -> Class<'a> {
    let node = named_node(csr, &KUBELET);
    if node.is_some() || csr.subject.organizations().any(|o| o == KUBELET.group) {
        return Class::WrongSigner { node };
    }
    if csr.subject.has_undecodable_identity() {
        return Class::Unreadable("its CN or O is of a string type that the signer would drop");
    }
    AGENTS
        .iter()
        .find_map(|identity| {
            let node = Some(named_node(csr, identity)?);
            Some(Class::Claim(Claim { kind: Kind::Agent, identity, node }))
        })
        .unwrap_or(Class::Other)
}

fn named_node<'a>(csr: &'a Csr<'a>, identity: &Identity) -> Option<&'a str> {
    csr.subject.common_names().filter_map(|cn| identity.node(cn)).last()
}
