//! Approvals and denials whose answer was lost, or has yet to come. Each may have reached the API
//! server, and then it needs its line in the log.

use std::collections::BTreeMap;

use crate::local_io::log::csrs::AuditEntry;
use crate::net::cluster::Csr;
use crate::services::approver::machine::Uid;

#[derive(Default)]
pub struct Unanswered {
    /// For each CSR, the different conditions that were sent. An edit of the spec changes the message.
    lost: BTreeMap<Uid, Vec<AuditEntry>>,
    /// CSRs that were seen decided while a call of ours was under way. Its answer tells who decided.
    overtaken: BTreeMap<Uid, Csr>,
}

impl Unanswered {
    pub fn add_lost(&mut self, entry: AuditEntry) {
        let sent = self.lost.entry(entry.uid.clone()).or_default();
        sent.retain(|earlier| earlier.message() != entry.message());
        sent.push(entry);
    }

    pub fn add_overtaken(&mut self, csr: &Csr) {
        self.overtaken.insert(csr.uid.clone(), csr.clone());
    }

    pub fn take_overtaken(&mut self, uid: &str) -> Option<Csr> {
        self.overtaken.remove(uid)
    }

    /// If one of the lost writes decided this CSR, returns that one.
    pub fn confirm(&mut self, decided: &Csr) -> Option<AuditEntry> {
        self.lost
            .remove(&decided.uid)?
            .into_iter()
            .find(|entry| decided.has_condition_message(&entry.message()))
    }

    /// Forgets this CSR's lost writes, and returns the last.
    pub fn remove(&mut self, uid: &str) -> Option<AuditEntry> {
        self.lost.remove(uid)?.pop()
    }

    /// The uid and the name of each CSR that has a lost write.
    pub fn lost(&self) -> Vec<(Uid, String)> {
        let named =
            |(uid, sent): (&Uid, &Vec<AuditEntry>)| Some((uid.clone(), sent.last()?.verdict.name().into()));
        self.lost.iter().filter_map(named).collect()
    }
}
