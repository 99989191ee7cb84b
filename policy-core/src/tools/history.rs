//! What each node has asked for, and what became of it.

use std::collections::BTreeMap;
use std::fmt;
use std::time::SystemTime;

use crate::audit::{Audit, Evidence, audit};
use crate::decide::request::Outcome;
use crate::watch::Certificate;
use crate::watch::batch::Batch;
use crate::{Code, Kind, Policy, Request, Verdict};

/// For each node and purpose, its requests, the oldest first.
pub type Histories = BTreeMap<(Option<String>, Purpose), Vec<Filed>>;

/// What a certificate is for. A later one for the same purpose replaces it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    /// An agent's client certificate.
    Agent,
    /// A kubelet's client certificate, whether the first or a renewal.
    Client,
    /// Anything else under a signer of nodes' certificates.
    Other,
    /// A kubelet's serving certificate.
    Serving,
}

impl fmt::Display for Purpose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Agent => "agent",
            Self::Client => "client",
            Self::Other => "other",
            Self::Serving => "serving",
        })
    }
}

/// One request.
#[derive(Debug)]
pub struct Filed {
    /// When the CSR was created.
    pub created: SystemTime,
    /// For an approved request, the verdict that the spec would have given.
    pub verdict: Verdict,
    /// What became of it.
    pub state: State,
}

/// What became of a request.
#[derive(Debug)]
#[allow(missing_docs, reason = "the names are Kubernetes' own")]
pub enum State {
    Pending,
    Denied,
    Approved { audit: Audit, certificate: Option<Box<Certificate>>, unsigned_since: Option<SystemTime> },
}

/// Leaves out the requests that are no node's business.
pub fn histories<'a>(
    policy: &Policy,
    requests: impl Iterator<Item = &'a Request> + Clone,
    evidence: &Evidence,
) -> Histories {
    let facts = &evidence.nodes;
    let mut histories = Histories::new();
    let batch = Batch::new(policy, requests.clone());
    for request in requests {
        let (verdict, state) = match (audit(policy, request, evidence), request.outcome) {
            (Some((audit, verdict)), _) => {
                let certificate =
                    request.issued().and_then(|issued| issued.certificate().cloned()).map(Box::new);
                (verdict, State::Approved { audit, certificate, unsigned_since: request.unsigned_since() })
            }
            (None, Some(Outcome::Denied)) => (policy.evaluate(request, facts), State::Denied),
            (None, None) => (batch.evaluate(request, facts), State::Pending),
            (None, Some(_)) => continue,
        };
        let purpose = match verdict.kind() {
            _ if verdict.has(Code::OtherSigner) || verdict.has(Code::IgnoredRequester) => continue,
            _ if matches!(state, State::Denied) && verdict.node().is_none() => continue,
            Some(Kind::Renewal | Kind::Bootstrap) => Purpose::Client,
            Some(Kind::Serving) => Purpose::Serving,
            Some(Kind::Agent) => Purpose::Agent,
            None => Purpose::Other,
        };
        let history = histories.entry((verdict.node().map(String::from), purpose)).or_default();
        history.push(Filed { created: request.created.unwrap_or(SystemTime::UNIX_EPOCH), verdict, state });
    }
    histories.values_mut().for_each(|history| history.sort_by_key(|filed| filed.created));
    histories
}

/// A node uses the newest, even if an older one would last longer.
pub fn in_use(history: &[Filed]) -> Option<&Certificate> {
    let issued = history.iter().filter_map(|filed| match &filed.state {
        State::Approved { certificate, .. } => certificate.as_deref(),
        _ => None,
    });
    issued.max_by_key(|certificate| certificate.not_before())
}

/// Whether the node has had a certificate for this purpose since.
pub fn is_past(filed: &Filed, history: &[Filed]) -> bool {
    history.iter().any(|later| later.created > filed.created && matches!(later.state, State::Approved { .. }))
}
