//! CSRs that are no longer pending. Each decision and each certificate is logged once, however
//! often its CSR is listed.

use std::collections::HashMap;
use std::time::SystemTime;

use policy_core::watch::{Certificate, Issued};

use crate::net::cluster::Csr;
use crate::services::approver::machine::Uid;
use crate::services::approver::machine::fair_queue::digest;

#[derive(Default)]
pub struct Decided(HashMap<Uid, Seen>);

struct Seen {
    signer: &'static str,
    /// Cleared when a new list begins. What that list lacks was deleted unseen.
    is_listed: bool,
    /// A digest of its serial. After etcd is restored, one CSR can get a second certificate.
    certificate: Option<u64>,
    unsigned_since: Option<SystemTime>,
}

impl Decided {
    pub fn contains(&self, uid: &str) -> bool {
        self.0.contains_key(uid)
    }

    /// When the oldest approval that the signer has not answered was made.
    pub fn oldest_unsigned(&self) -> Option<SystemTime> {
        self.0.values().filter_map(|seen| seen.unsigned_since).min()
    }

    /// For a write of ours that the API server has answered.
    pub fn insert(&mut self, signer: &'static str, uid: &Uid) {
        self.entry(signer, uid);
    }

    /// Returns its certificate, the first time that it has one.
    pub fn see(&mut self, signer: &'static str, csr: &Csr) -> Option<Issued> {
        let seen = self.entry(signer, &csr.uid);
        seen.is_listed = true;
        let Some(issued) = csr.request.issued() else {
            // A version from before the certificate can arrive late.
            if seen.certificate.is_none() {
                seen.unsigned_since = csr.request.unsigned_since();
            }
            return None;
        };
        seen.unsigned_since = None;
        let serial = digest(issued.certificate().map(Certificate::serial));
        (seen.certificate.replace(serial) != Some(serial)).then_some(issued)
    }

    pub fn remove(&mut self, uid: &str) {
        self.0.remove(uid);
    }

    pub fn begin_list(&mut self, signer: &str) {
        for seen in self.0.values_mut().filter(|seen| seen.signer == signer) {
            seen.is_listed = false;
        }
    }

    pub fn end_list(&mut self, signer: &str) {
        self.0.retain(|_, seen| seen.is_listed || seen.signer != signer);
    }

    fn entry(&mut self, signer: &'static str, uid: &Uid) -> &mut Seen {
        let new = Seen { signer, is_listed: true, certificate: None, unsigned_since: None };
        self.0.entry(uid.clone()).or_insert(new)
    }
}
