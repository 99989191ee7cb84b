//! What a request asked for, as the checks read it.

use std::net::IpAddr;

use crate::Request;
use crate::formats::x509::{Csr, names_and_ips};

/// What to record, or to sign, without parsing the request again. The requester chose all of it
/// but its own name: escape text before you print it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Asked {
    requester: String,
    common_names: Vec<String>,
    organizations: Vec<String>,
    dns_names: Vec<String>,
    ips: Vec<IpAddr>,
    public_key: Vec<u8>,
}

impl Asked {
    pub(crate) fn new(request: &Request, csr: &Csr) -> Self {
        let (dns_names, ips) = names_and_ips(&csr.sans);
        Self {
            requester: request.username.clone(),
            common_names: csr.subject.common_names().map(String::from).collect(),
            organizations: csr.subject.organizations().map(String::from).collect(),
            dns_names,
            ips,
            public_key: csr.key_info.into(),
        }
    }

    /// The authenticated user, or for bare PEM the one that was assumed.
    pub fn requester(&self) -> &str {
        &self.requester
    }

    /// The subject's CNs. An approved request has one.
    pub fn common_names(&self) -> &[String] {
        &self.common_names
    }

    /// The subject's Os. An approved request has one, and no further attribute.
    pub fn organizations(&self) -> &[String] {
        &self.organizations
    }

    /// The DNS names among its SANs, as it spells them, without an empty one.
    pub fn dns_names(&self) -> &[String] {
        &self.dns_names
    }

    /// The addresses among its SANs. An approved request has no third type.
    pub fn ips(&self) -> &[IpAddr] {
        &self.ips
    }

    /// The SubjectPublicKeyInfo, as DER.
    pub fn public_key(&self) -> &[u8] {
        &self.public_key
    }
}
