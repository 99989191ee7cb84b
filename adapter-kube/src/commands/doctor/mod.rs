//! `doctor`: what will stop approvals on a cluster, before it does. It writes nothing.
//!
//! All that it reads is gathered first, by `reading.rs`. Each `examine` then has no IO and no clock.

mod access;
mod bindings;
mod csrs;
mod expiry;
mod gate;
mod install;
mod kubelets;
mod node_report;
mod probe;
mod reading;
mod recovery;
mod report;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use policy_core::tools::{Evidence, Severity};
use policy_core::{Facts, Node, Policy, tools};

use super::Outcome;
use crate::net::cluster::permissions::Mode;
use crate::net::cluster::{Cluster, Connect};
use crate::shared::input::Source;
use crate::shared::names::namespace;
use crate::shared::output::{DAY, Format};
use expiry::ExpiryCheck;
use node_report::{Approver, NodeReport};
use probe::Probed;
use reading::Seen;
use report::Report;

#[derive(clap::Args)]
pub struct Args {
    /// The spec, or a file that holds it; - for standard input [default: the installed one]
    #[arg(long, value_name = "FILE")]
    spec: Option<PathBuf>,

    /// Where the approver is installed [default: wherever it is found]
    #[arg(short, long, value_parser = namespace)]
    namespace: Option<String>,

    /// Report on this node: the next step, and its entry, Node, requests and certificates
    #[arg(long, value_name = "NAME")]
    node: Option<String>,

    /// Also make a TLS handshake with each kubelet, to see the certificate that it serves
    #[arg(long)]
    probe: bool,

    /// Check this user's or service account's permissions instead of yours
    #[arg(long = "as", value_name = "USER")]
    user: Option<String>,

    /// The mode to check the permissions for
    #[arg(long, default_value = "controller")]
    mode: Mode,

    /// Report certificates that expire within this many days
    #[arg(long, value_name = "DAYS", default_value_t = 14)]
    warn_days: u32,

    /// Text, or one JSON object
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    connect: Connect,
}

pub async fn run(args: Args) -> Result<Outcome> {
    let given = args.spec.as_ref().map(|path| Source::new("--spec", path).policy()).transpose()?;
    let cluster = Cluster::connect(args.connect.credentials()?).await?;
    let read =
        reading::read(&cluster, given, args.namespace.as_deref(), (args.user.as_deref(), args.mode)).await;
    let expiry =
        ExpiryCheck { now: cluster.now(), warn_within: Duration::from_secs(u64::from(args.warn_days) * DAY) };
    let mut report = Report::default();
    expiry.authorities(&cluster.authorities().await, &mut report);
    if let Some(certificate) = cluster.client_certificate().await {
        expiry.kubeconfig(&certificate, &mut report);
    }

    match read {
        Ok((policy, mut seen)) => {
            let node = args.node.as_deref();
            let mut kubelets = std::mem::take(&mut seen.kubelets);
            kubelets.retain(|(name, _)| args.probe && node.is_none_or(|node| node == name));
            let probes = probe::all(&policy, kubelets).await?;
            examine(&policy, &seen, &probes, expiry, node, &mut report);
        }
        Err(error) => {
            // An expired certificate may be the very reason.
            if !report.findings.is_empty() {
                report.print(args.output)?;
            }
            return Err(error);
        }
    }
    report.print(args.output)?;
    Ok(if report.findings.is_empty() { Outcome::Success } else { Outcome::Failure })
}

fn examine_approver(policy: &Policy, seen: &Seen, report: &mut Report) -> Approver {
    let before = report.findings.len();
    install::spec(policy, &seen.spec, report);
    if let Some(workloads) = report.examined("deployments", &seen.workloads) {
        install::approver(workloads, report);
    }
    access::permissions(&seen.permissions, report);
    if seen.workloads.as_ref().is_ok_and(install::is_a_dry_run) {
        report.note("the installed approver is a dry run: it logs its verdicts and approves nothing");
        return Approver::DryRun;
    }
    if report.findings.len() == before { Approver::Working } else { Approver::Broken }
}

fn examine(
    policy: &Policy,
    seen: &Seen,
    probes: &[(String, Probed)],
    expiry: ExpiryCheck,
    node: Option<&str>,
    report: &mut Report,
) {
    let approver = examine_approver(policy, seen, report);
    if let (Ok((deployments, _)), Ok(pods)) = (&seen.workloads, &seen.static_pods) {
        install::static_pods(deployments, pods, report);
    }
    let gate = report.examined("validatingadmissionpolicies", &seen.gate).unwrap_or(&gate::Gate::NotNeeded);
    gate::examine(policy, gate, seen.csrs.as_deref().unwrap_or_default(), report);
    let mut facts = Facts::default().with_time(expiry.now);
    let nodes = report.examined("nodes", &seen.nodes);
    if let Some(nodes) = nodes {
        report.note(format!("Nodes compared with the spec: {}", nodes.len()));
        let drift = match node {
            Some(node) => node_report::drift(policy, nodes, node),
            None => tools::drift(policy, nodes),
        };
        let (notes, findings) =
            drift.into_iter().partition::<Vec<_>, _>(|found| found.severity == Severity::Note);
        report.notes.extend(notes.iter().map(ToString::to_string));
        report.findings.extend(findings);
        facts = facts.with_nodes(nodes.clone());
    }
    let probed = probes.iter().filter(|(_, probed)| matches!(probed, Probed::Serves(_)));
    let probed = probed.map(|(node, _)| node.as_str()).collect();
    let mut of_the_node = None;
    if let Some(all) = report.examined("certificatesigningrequests", &seen.csrs) {
        let spec_edited = seen.spec.iter().flatten().find_map(|installed| installed.edited);
        let evidence = Evidence { nodes: facts, guarded_since: seen.guarded_since, spec_edited };
        let mut histories = csrs::histories(policy, all, &evidence);
        csrs::contests(policy, all, node, expiry.now, report);
        if !histories.keys().any(|(_, purpose)| *purpose == "serving") {
            kubelets::serving_bootstrap(&seen.kubelet_config, report);
        }
        histories.retain(|(of, _), _| node.is_none() || of.as_deref() == node);
        csrs::examine(&histories, &probed, expiry, report);
        of_the_node = node.zip(nodes).map(|(name, nodes)| NodeReport {
            policy,
            name,
            ready: nodes.iter().find(|node| node.name() == name).map(Node::ready),
            histories,
            was_probed: probed.contains(name),
            approver,
        });
    }
    kubelets::served(probes, expiry, report);
    if let Some((roles, bindings)) = report.examined("clusterrolebindings", &seen.roles) {
        bindings::examine(policy, gate, roles, bindings, report);
    }
    if let Some(preparation) = &seen.recovery {
        recovery::examine(preparation, &seen.static_pods, report);
    }
    if let Some(node) = of_the_node {
        node.put_first(expiry, report);
    }
}
