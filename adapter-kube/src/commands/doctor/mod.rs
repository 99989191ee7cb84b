//! `doctor`: what will stop approvals on a cluster, before it does. It writes nothing.
//!
//! All that it reads is gathered first, by `reading.rs`. Each `examine` then has no IO and no clock.

mod access;
mod bans;
mod bindings;
mod clients;
mod csrs;
mod expiry;
mod gate;
mod gate_reading;
mod install;
mod joining;
mod kubelets;
mod namespaces;
mod node_report;
mod probe;
mod reading;
mod recovery;
mod report;
mod site;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use policy_core::audit::Evidence;
use policy_core::record::NodeName;
use policy_core::tools::history::{self, Histories, Purpose, State};
use policy_core::tools::inspect;
use policy_core::{Facts, Node, Policy, tools};

use super::Outcome;
use crate::local_io::input::Source;
use crate::local_io::output::{DAY, Format};
use crate::net::cluster::names::{MACHINE_APPROVER, account, namespace};
use crate::net::cluster::permissions::Mode;
use crate::net::cluster::{Cluster, Connect};
use expiry::ExpiryCheck;
use gate::Gate;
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
    #[arg(long, value_name = "NAME", value_parser = |name: &str| anyhow::Ok(NodeName::new(name).to_string()))]
    node: Option<String>,

    /// Also make a TLS handshake with each kubelet, to see the certificate that it serves
    #[arg(long)]
    probe: bool,

    /// The CAs that --probe verifies with, as PEM [default: OpenShift's kubelet-serving-ca, or else the connection's]
    #[arg(long, value_name = "FILE", requires = "probe")]
    kubelet_ca: Option<PathBuf>,

    /// Leave out findings of this code; repeat it for more
    #[arg(long, value_name = "CODE", value_parser = report::CODES, hide_possible_values = true)]
    ignore: Vec<String>,

    /// Check this user's permissions [default: the installed approver's, or else yours]
    #[arg(long = "as", value_name = "USER")]
    user: Option<String>,

    /// The mode to check the permissions for [default: the installed one]
    #[arg(long)]
    mode: Option<Mode>,

    /// Report CAs and your own certificate this many days before they expire, and a node's if it is also in the last tenth of its life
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
    let kubelet_ca = args
        .kubelet_ca
        .as_ref()
        .map(|path| Source::new("--kubelet-ca", path).parse(|text| anyhow::Ok(text.into())))
        .transpose()?;
    let cluster = Cluster::connect(args.connect.clone().credentials()?).await?;
    let seen = reading::read(&cluster, given, &args).await;
    let expiry =
        ExpiryCheck { now: cluster.now(), warn_within: Duration::from_secs(u64::from(args.warn_days) * DAY) };
    let mut report = Report { served: args.probe.then(Vec::new), ..Report::default() };
    expiry.authorities(&cluster.authorities().await, &mut report);
    if let Some(certificate) = cluster.client_certificate().await {
        expiry.kubeconfig(&certificate, &mut report);
    }
    let seen = match seen {
        Ok(seen) => seen,
        Err(error) => {
            // An expired certificate may be the very reason.
            if !report.findings.is_empty() {
                report.print(args.output)?;
            }
            return Err(error);
        }
    };

    (report.site, report.namespace) = (seen.site, seen.namespace.clone());
    let mut probes = Vec::new();
    if let (Some(policy), true) = (&seen.policy, args.probe) {
        let wanted =
            seen.kubelets.iter().filter(|kubelet| args.covers(&kubelet.node) && !kubelet.lacks_an_ip);
        probes = probe::all(policy, wanted.collect(), &probe::roots(&cluster, kubelet_ca).await?, expiry.now)
            .await?;
    }
    examine(&args, &seen, &probes, expiry, &mut report);
    report.print(args.output)?;
    Ok(if report.findings.is_empty() { Outcome::Success } else { Outcome::Failure })
}

impl Args {
    fn covers(&self, node: &str) -> bool {
        self.node.as_ref().is_none_or(|only| only == node)
    }
}

fn examine(args: &Args, seen: &Seen, probes: &[(String, Probed)], expiry: ExpiryCheck, report: &mut Report) {
    let approver = examine_approver(seen, report);
    let gate = report.examined("validatingadmissionpolicies", &seen.gate).unwrap_or(&Gate::NotNeeded);
    if seen.is_unguarded {
        gate::unguarded(report);
    }
    let mut of_the_node = None;
    match &seen.policy {
        Some(policy) => {
            gate::examine(policy, gate, seen.csrs.as_deref().unwrap_or_default(), report);
            of_the_node = examine_nodes(policy, args, seen, probes, expiry, report);
            recovery::static_pods(policy, &seen.static_pods, &seen.kubelets, report);
            if let Some(tokens) = &seen.lasting_tokens {
                recovery::tokens(policy, tokens, &seen.kubelets, report);
            }
        }
        None => without_a_spec(seen, report),
    }
    for kubelet in seen.kubelets.iter().filter(|kubelet| kubelet.lacks_an_ip && args.covers(&kubelet.node)) {
        kubelets::without_an_address(kubelet, report);
    }
    examine_bindings(seen, gate, approver, report);
    clients::examine(
        &seen.clients,
        kubelets::readiness(probes, seen.kubelets.len(), args.kubelet_ca.is_some()),
        report,
    );
    report.findings.retain(|finding| !args.ignore.iter().any(|code| code == finding.code));
    if let Some(node) = of_the_node {
        node.put_first(approver, expiry, report);
    }
}

fn examine_approver(seen: &Seen, report: &mut Report) -> Approver {
    let before = report.findings.len();
    if let Some(policy) = seen.proposed.as_ref().or(seen.policy.as_ref()) {
        install::spec(policy, &seen.spec, report);
    }
    if let Some(workloads) = report.examined("deployments", &seen.workloads) {
        install::approver(workloads, seen.policy.is_some(), report);
    }
    if let Some(permissions) = &seen.permissions {
        access::examine(permissions, report);
    }
    let is_working = report.findings.len() == before;
    install::pods_on_workers(&seen.pods, &seen.kubelets, report);
    install::others(&seen.other_installs, report);
    if let (Ok((deployments, _)), Ok(pods)) = (&seen.workloads, &seen.static_pods) {
        install::static_pods(deployments, pods, report);
    }
    if seen.workloads.as_ref().is_ok_and(|all| reading::all_have(all, "--dry-run")) {
        report.note("the installed approver is a dry run: it logs its verdicts and approves nothing");
        return Approver::DryRun;
    }
    if is_working { Approver::Working } else { Approver::Broken }
}

fn without_a_spec(seen: &Seen, report: &mut Report) {
    let import = format!("{} get nodes -o json | csr-approver import - > spec.yaml", report.site.kubectl());
    report.put_first([format!("next step: there is no spec, so write one with `{import}`, and run doctor again with --spec spec.yaml")]);
    report.note("with no spec, no Node, request or kubelet is judged");
    if let Some(csrs) = report.examined("certificatesigningrequests", &seen.csrs) {
        report.note(format!(
            "CSRs that are pending: {}",
            csrs.iter().filter(|csr| csr.request.is_pending()).count()
        ));
        if csrs.is_empty() {
            kubelets::serving_bootstrap(&seen.kubelet_config, &[], report);
        }
    }
}

/// Returns the report on the node of `--node`.
fn examine_nodes<'a>(
    policy: &'a Policy,
    args: &'a Args,
    seen: &'a Seen,
    probes: &[(String, Probed)],
    expiry: ExpiryCheck,
    report: &mut Report,
) -> Option<NodeReport<'a>> {
    let only = args.node.as_deref();
    let mut facts = Facts::default().with_time(expiry.now);
    let nodes = report.examined("nodes", &seen.nodes);
    if let Some(nodes) = nodes {
        report.in_order(format!("Nodes compared with the spec: {}", nodes.len()));
        report.extend(match only {
            Some(node) => node_report::drift(policy, nodes, node),
            None => tools::drift(policy, nodes),
        });
        bans::examine(policy, &seen.records, nodes, report);
        facts = facts.with_nodes(nodes.clone());
    }
    let probed = probes.iter().filter(|(_, probed)| matches!(probed, Probed::Serves(..)));
    let probed = probed.map(|(node, _)| node.as_str()).collect();
    let mut histories = Histories::new();
    if let Some(all) = report.examined("certificatesigningrequests", &seen.csrs) {
        let spec_edited = seen.spec.iter().flatten().find_map(|installed| installed.edited);
        let evidence = Evidence { nodes: facts, guarded_since: seen.guarded_since, spec_edited };
        histories = history::histories(policy, all.iter().map(|csr| &csr.request), &evidence);
        csrs::contests(policy, all, only, expiry.now, report);
        if !histories.keys().any(|(_, purpose)| *purpose == Purpose::Serving) {
            kubelets::serving_bootstrap(&seen.kubelet_config, probes, report);
        }
        histories.retain(|(of, _), _| only.is_none() || of.as_deref() == only);
        csrs::examine(policy, &histories, &probed, expiry, report);
    }
    let is_waiting = |node: &str| {
        let newest = histories.get(&(Some(node.into()), Purpose::Serving)).and_then(|history| history.last());
        newest.is_some_and(|filed| matches!(filed.state, State::Pending))
    };
    kubelets::served(probes, is_waiting, expiry, report);
    let (name, nodes) = only.zip(nodes)?;
    seen.csrs.is_ok().then(|| NodeReport {
        policy,
        name,
        ready: nodes.iter().find(|node| node.name() == name).map(Node::ready),
        holding: seen.records.holdings.get(name).copied(),
        is_recorded: seen.records.nodes.iter().any(|node| node == name),
        histories,
        was_probed: probed.contains(name),
    })
}

fn examine_bindings(seen: &Seen, gate: &Gate, approver: Approver, report: &mut Report) {
    let Some((roles, all)) = report.examined("clusterrolebindings", &seen.roles) else { return };
    let (policy, namespace) = (seen.policy.as_ref(), seen.namespace.as_deref());
    let mut harmless = Vec::from_iter(namespace.map(account));
    if seen.machine_approver_is_off {
        harmless.push(MACHINE_APPROVER.into());
    }
    let we_renew = policy.is_some_and(inspect::approves_renewals) && !matches!(approver, Approver::DryRun);
    bindings::examine(&bindings::Context { policy, gate, harmless, we_renew }, roles, all, report);
    if (seen.site.is_openshift || seen.namespaces.is_ok())
        && let Some(found) = report.examined("namespaces", &seen.namespaces)
    {
        namespaces::examine(found, namespace, all, report);
    }
}
