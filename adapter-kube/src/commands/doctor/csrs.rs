//! What the cluster's CSRs tell: approvals that went around the spec, denials, long waits, and expiry.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use policy_core::audit::Audit;
use policy_core::tools::history::{Filed, Histories, Purpose, State, in_use, is_past};
use policy_core::watch::{Event, Ledger, Notice};
use policy_core::{Code, Decision, Policy, gate};

use super::Report;
use super::expiry::ExpiryCheck;
use super::joining::way_in;
use crate::local_io::log::csrs::describe_contest;
use crate::local_io::output::{reasons, span};
use crate::net::cluster::Csr;

/// Longer than a CronJob's interval, and well before a kubelet gives up after 15 minutes.
/// Source: `k8s.io/client-go/util/certificate/certificate_manager.go`.
const TOO_LONG: Duration = Duration::from_secs(5 * 60);

const MAX_ADVISED: usize = 100;
const TIME_TO_SIGN: Duration = Duration::from_secs(60);

pub fn contests(policy: &Policy, csrs: &[Csr], node: Option<&str>, now: SystemTime, report: &mut Report) {
    let mut ledger = Ledger::new(policy);
    for notice in csrs.iter().flat_map(|csr| ledger.update(Event::Seen(&csr.request), now)) {
        if let Notice::Contested(contest) = notice
            && node.is_none_or(|node| node == contest.node())
        {
            report.find_for(
                Some(contest.node()),
                "contested-join",
                &format!("node/{}", contest.node()),
                &describe_contest(&contest),
                "unless you reset and joined this machine again, find out which key is its own; see docs/contested-join.md",
            );
        }
    }
}

/// `probed` are the nodes whose served certificate was seen, which is better evidence than a CSR.
pub fn examine(
    policy: &Policy,
    histories: &Histories,
    probed: &BTreeSet<&str>,
    expiry: ExpiryCheck,
    report: &mut Report,
) {
    for filed in histories.values().flatten() {
        approved_anyway(filed, report);
    }
    if !histories.values().flatten().any(|filed| matches!(filed.state, State::Pending)) {
        report.in_order("no node's CSR is pending");
    }
    for history in histories.values() {
        waits(policy, history, expiry, report);
        denials(history, report);
        unsigned(history, expiry.now, report);
    }
    // Agents' certificates last a day at most, by design.
    let of_kubelets =
        histories.iter().filter(|((_, purpose), _)| matches!(*purpose, Purpose::Client | Purpose::Serving));
    let issued = of_kubelets
        .filter_map(|((node, purpose), history)| Some((node.as_deref()?, *purpose, in_use(history)?)))
        .filter(|(node, purpose, _)| *purpose != Purpose::Serving || !probed.contains(node))
        .filter(|(node, ..)| !gate::bans(policy, node));
    expiry.node_certificates(&issued.collect::<Vec<_>>(), report);
}

fn approved_anyway(Filed { verdict, state, .. }: &Filed, report: &mut Report) {
    let path = format!("csr/{}", verdict.name());
    let State::Approved { audit, .. } = state else { return };
    match audit {
        Audit::Ours if verdict.decision() == Decision::Reject => {
            report.in_order(format!("{path}: it bears csr-approver's own approval, by an earlier spec; now: {}", reasons(verdict)));
        }
        Audit::Ours | Audit::Allowed => {}
        Audit::BeforeAnEdit => report.note_one_of("before an edit", format!(
            "{path}: it was approved before the spec's last edit, so this ban or rule may be newer: {}", reasons(verdict)
        )),
        Audit::AgainstTheSpec => report.find_for(
            verdict.node(),
            "approved-against-spec",
            &path,
            &format!("somebody approved this, although the spec refuses it: {}", reasons(verdict)),
            "fix the spec if the request was right; if not, the certificate cannot be revoked, so find who approved it in the API server's audit log, and see docs/compromised-node.md",
        ),
    }
}

/// A kubelet files four an hour, so they are told as one.
fn waits(policy: &Policy, history: &[Filed], expiry: ExpiryCheck, report: &mut Report) {
    let pending: Vec<_> = history.iter().filter(|filed| matches!(filed.state, State::Pending)).collect();
    let (Some(oldest), Some(newest @ Filed { verdict, .. })) = (pending.first(), pending.last()) else {
        return;
    };
    let waited = expiry.now.duration_since(oldest.created).unwrap_or_default();
    // Finding a node's credential reads the whole spec, so a flood gets it for its first findings only.
    let way_in = (report.findings.len() < MAX_ADVISED).then(|| way_in(policy, newest, report.site)).flatten();
    let (why, remedy) = match verdict.decision() {
        Decision::Approve => ("the spec allows it".into(), "start the approver, or read its log"),
        _ if verdict.has(Code::NodeBanned) => (
            reasons(verdict),
            "leave it pending; the banned machine is still asking, so see docs/compromised-node.md",
        ),
        _ => (
            reasons(verdict),
            way_in.as_deref().unwrap_or("fix the spec if the request is right, or else delete the CSR"),
        ),
    };
    let path = format!("csr/{}", verdict.name());
    let message =
        format!("{} pending for this node and kind, the oldest for {}; {why}", pending.len(), span(waited));
    if verdict.decision() == Decision::Reject || (waited >= TOO_LONG && !is_past(newest, history)) {
        report.find_for(verdict.node(), "csr-pending", &path, &message, remedy);
    } else {
        report.note_one_of(
            if way_in.is_some() { "locked out" } else { "pending" },
            format!("{path}: {message}"),
        );
    }
}

fn unsigned(history: &[Filed], now: SystemTime, report: &mut Report) {
    let overdue = history.iter().find_map(|filed| match filed.state {
        State::Approved { unsigned_since: Some(since), .. } => {
            Some((&filed.verdict, now.duration_since(since).ok().filter(|&waited| waited >= TIME_TO_SIGN)?))
        }
        _ => None,
    });
    if let Some((verdict, waited)) = overdue {
        report.find_for(
            verdict.node(),
            "csr-not-signed",
            &format!("csr/{}", verdict.name()),
            &format!("it was approved {} ago, and the signer has issued no certificate", span(waited)),
            "read kube-controller-manager's log, and check its --cluster-signing-cert-file and --cluster-signing-key-file",
        );
    }
}

fn denials(history: &[Filed], report: &mut Report) {
    let denied: Vec<_> = history.iter().filter(|filed| matches!(filed.state, State::Denied)).collect();
    if let Some(newest) = denied.last().filter(|newest| !is_past(newest, history)) {
        report.find_for(
            newest.verdict.node(),
            "csr-denied",
            &format!("csr/{}", newest.verdict.name()),
            &format!("{} denied for this node and kind, and none approved since", denied.len()),
            &format!("`{} get csr NAME -o yaml` says why; a denial is final, so fix the cause, or stop the approver that denies", report.site.kubectl()),
        );
    }
}
