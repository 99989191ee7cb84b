//! Approvals and denials whose answer was lost. Each may have reached the API server, and then it
//! needs its line in the log.

use std::collections::HashMap;
use std::time::Duration;

use futures::{StreamExt, stream};

use crate::net::cluster::{CONCURRENCY, Cluster, Csr};
use crate::shared::record::AuditEntry;

/// Together with the last write's timeout, this is within a pod's usual 30 s of grace.
const TIME_TO_READ_BACK: Duration = Duration::from_secs(10);

/// For each CSR's uid, the different conditions that were sent. An edit of the spec changes the message.
#[derive(Default)]
pub struct Unanswered(HashMap<String, Vec<AuditEntry>>);

impl Unanswered {
    pub fn add(&mut self, entry: AuditEntry) {
        let sent = self.0.entry(entry.uid.clone()).or_default();
        sent.retain(|earlier| earlier.message() != entry.message());
        sent.push(entry);
    }

    /// For a CSR that a later write has decided.
    pub fn remove(&mut self, uid: &str) {
        self.0.remove(uid);
    }

    /// If this CSR has been decided by one of these writes, gives that one.
    pub fn confirm(&mut self, csr: &Csr) -> Option<AuditEntry> {
        if csr.request.is_pending() {
            return None;
        }
        self.0.remove(&csr.uid)?.into_iter().find(|entry| csr.has_condition_message(&entry.message()))
    }

    /// Removes and gives the last write for each CSR of which no more can be learnt.
    pub fn give_up(&mut self, is_gone: impl Fn(&str) -> bool) -> Vec<AuditEntry> {
        self.0.extract_if(|uid, _| is_gone(uid)).filter_map(|(_, mut sent)| sent.pop()).collect()
    }

    /// Reads each CSR once more, before the process ends. Every write gets its line, unless somebody
    /// else decided the CSR. Gives those that were confirmed.
    pub async fn read_back(mut self, cluster: &Cluster) -> Vec<AuditEntry> {
        let names: Vec<_> =
            self.0.values().filter_map(|sent| Some(sent.last()?.verdict.name().to_owned())).collect();
        let reads = stream::iter(&names).map(|name| cluster.csr(name)).buffer_unordered(CONCURRENCY);
        let mut reads = std::pin::pin!(reads.take_until(tokio::time::sleep(TIME_TO_READ_BACK)));
        let mut confirmed = Vec::new();
        while let Some(read) = reads.next().await {
            confirmed.extend(
                read.ok().flatten().and_then(|csr| self.confirm(&csr)).inspect(AuditEntry::record_ours),
            );
        }
        self.give_up(|_| true).iter().for_each(AuditEntry::record_unconfirmed);
        confirmed
    }
}
