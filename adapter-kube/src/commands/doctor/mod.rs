//! `doctor`: what will stop approvals on a cluster, before it does. It writes nothing.

mod access;
mod csrs;
mod expiry;

use std::time::{Duration, SystemTime};

use anyhow::Result;
use futures::TryStreamExt;
use k8s_openapi::api::core::v1;
use policy_core::{Facts, Node};
use serde::Serialize;

use super::SpecFile;
use crate::cluster::permissions::Mode;
use crate::cluster::{Cluster, Connect, Object};
use crate::output::{self, Finding, Format, describe};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    spec: SpecFile,

    /// Check this user's or service account's permissions instead of yours
    #[arg(long = "as", value_name = "USER")]
    user: Option<String>,

    /// The mode to check the permissions for
    #[arg(long, default_value = "controller")]
    mode: Mode,

    /// Report certificates that run out within this many days
    #[arg(long, value_name = "DAYS", default_value_t = 14)]
    warn_days: u32,

    /// Text, or one JSON object
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    connect: Connect,
}

#[derive(Default, Serialize)]
struct Report {
    findings: Vec<Finding>,
    /// What was looked at and is in order.
    notes: Vec<String>,
}

impl Report {
    fn find(&mut self, code: &str, path: &str, message: &str, remedy: &str) {
        self.findings.push(Finding::new(code, path, message, remedy));
    }

    /// What could not be examined is not known to be sound.
    fn not_examined(&mut self, what: &str, error: &anyhow::Error) {
        self.find("not-examined", what, &describe(error), "run doctor as a user who may read these");
    }

    fn print(&self, format: Format) -> Result<()> {
        if format == Format::Json {
            return output::print_json(self);
        }
        output::print(&self.notes.iter().map(|note| format!("note: {note}\n")).collect::<String>())?;
        output::print_findings(&self.findings)
    }
}

pub async fn run(args: Args) -> Result<bool> {
    let policy = args.spec.source().policy()?;
    let cluster = Cluster::connect(args.connect.credentials()?).await?;
    let warn_within = Duration::from_secs(u64::from(args.warn_days) * expiry::DAY);
    let mut report = Report::default();
    expiry::authorities(cluster.authorities(), warn_within, &mut report);

    if let Err(error) =
        access::permissions(&cluster, &policy, args.mode, args.user.as_deref(), &mut report).await
    {
        // A CA that has run out may be the very reason.
        if !report.findings.is_empty() {
            report.print(args.output)?;
        }
        return Err(error);
    }

    let mut facts = Facts::default().with_time(SystemTime::now());
    let nodes = cluster.list(None).and_then(async |node: Object<v1::Node>| Ok(Node::from_json(node.json())?));
    match nodes.try_collect::<Vec<_>>().await {
        Ok(nodes) => {
            report.notes.push(format!("Nodes compared with the spec: {}", nodes.len()));
            report.findings.extend(policy.drift(&nodes).iter().map(Finding::from));
            facts = facts.with_nodes(nodes);
        }
        Err(error) => report.not_examined("nodes", &error),
    }
    if let Err(error) = csrs::examine(&cluster, &policy, &facts, warn_within, &mut report).await {
        report.not_examined("certificatesigningrequests", &error);
    }
    if let Err(error) = access::other_approvers(&cluster, &policy, &mut report).await {
        report.not_examined("clusterrolebindings", &error);
    }

    report.print(args.output)?;
    Ok(report.findings.is_empty())
}
