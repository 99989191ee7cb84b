//! What the cluster's CSRs tell: approvals that went around the spec, long waits, and expiry.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use futures::TryStreamExt;
use policy_core::{Certificate, Decision, Facts, Kind, Policy, Verdict};

use super::{Report, expiry};
use crate::cluster::{Cluster, Csr};
use crate::output::reasons;

/// Longer than a CronJob's interval, and well before a kubelet gives up after 15 minutes.
const TOO_LONG: Duration = Duration::from_secs(5 * 60);

/// The pending CSRs of one node and kind. A kubelet files four an hour.
struct Waiting {
    count: usize,
    oldest: SystemTime,
    newest: (SystemTime, Verdict),
}

pub async fn examine(
    cluster: &Cluster,
    policy: &Policy,
    facts: &Facts,
    warn_within: Duration,
    report: &mut Report,
) -> Result<()> {
    let mut waiting = BTreeMap::<_, Waiting>::new();
    let mut issued = BTreeMap::<_, Certificate>::new();
    let mut csrs = std::pin::pin!(cluster.list_csrs());
    while let Some(csr) = csrs.try_next().await? {
        if let Some(verdict) = policy.audit(&csr.request) {
            approved_anyway(&verdict, report);
            // Only a node's latest certificate for each purpose is in use.
            if let Some((key, certificate)) = node_certificate(&csr, &verdict)
                && issued.get(&key).is_none_or(|earlier| earlier.not_after() < certificate.not_after())
            {
                issued.insert(key, certificate);
            }
        } else if csr.request.is_pending()
            && let verdict = policy.evaluate(&csr.request, facts)
            && !verdict.has(policy_core::Code::OtherSigner)
            && !verdict.has(policy_core::Code::IgnoredRequester)
        {
            let key = (verdict.node().map(String::from), verdict.kind().map(Kind::as_str));
            let newest = (csr.created, verdict);
            let group = waiting.entry(key).or_insert_with(|| Waiting {
                count: 0,
                oldest: csr.created,
                newest: newest.clone(),
            });
            (group.count, group.oldest) = (group.count + 1, group.oldest.min(csr.created));
            if group.newest.0 < csr.created {
                group.newest = newest;
            }
        }
    }
    if waiting.is_empty() {
        report.notes.push("no node's CSR is pending".into());
    }
    waiting.into_values().for_each(|group| waits(&group, report));
    expiry::node_certificates(&issued, warn_within, report);
    Ok(())
}

fn node_certificate(csr: &Csr, verdict: &Verdict) -> Option<((String, &'static str), Certificate)> {
    let purpose = match verdict.kind()? {
        Kind::Serving => "serving",
        Kind::Renewal | Kind::Bootstrap => "client",
        // Agents' certificates last a day at most, by design.
        _ => return None,
    };
    Some(((verdict.node()?.into(), purpose), Certificate::issued_for(csr.json.get().as_bytes())?))
}

fn approved_anyway(verdict: &Verdict, report: &mut Report) {
    if verdict.decision() == Decision::Reject {
        report.find(
            "approved-against-spec",
            &format!("csr/{}", verdict.name()),
            &format!("somebody approved this, although the spec rejects it: {}", reasons(verdict)),
            "mend the spec if the request was right; if not, the certificate cannot be revoked, so find who approved it and add the webhook",
        );
    }
}

fn waits(Waiting { count, oldest, newest: (_, verdict) }: &Waiting, report: &mut Report) {
    let waited = oldest.elapsed().unwrap_or_default();
    let (why, remedy) = match verdict.decision() {
        Decision::Approve => ("the spec allows it".into(), "start the approver, or read its log"),
        _ => (reasons(verdict), "mend the spec if the request is right, or else delete the CSR"),
    };
    let path = format!("csr/{}", verdict.name());
    let message =
        format!("{count} pending for this node and kind, the oldest for {}; {why}", expiry::span(waited));
    if waited >= TOO_LONG || verdict.decision() == Decision::Reject {
        report.find("csr-pending", &path, &message, remedy);
    } else {
        report.notes.push(crate::output::printable(&format!("{path}: {message}")));
    }
}
