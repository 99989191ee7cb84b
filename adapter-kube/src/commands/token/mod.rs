//! `token`: makes the credential that is bound to one node, or the static pod's kubeconfig.

mod endpoint;
mod making;

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use policy_core::tools::credential::{self, Candidate, Credential, Use};
use policy_core::{Facts, Policy};

use super::Outcome;
use crate::local_io::output::{self, DAY};
use crate::net::cluster::install::spec_text;
use crate::net::cluster::names::NAME;
use crate::net::cluster::{Batch, Cluster, Connect};
use endpoint::Endpoint;

const JOIN_TTL: Duration = Duration::from_hours(2);

#[derive(clap::Args)]
pub struct Args {
    /// The node's name
    #[arg(required_unless_present = "approver")]
    node: Option<String>,

    /// Print the static pod's kubeconfig instead, which never expires
    #[arg(long, conflicts_with_all = ["node", "ttl", "output"])]
    approver: bool,

    /// How long it lasts, such as 30m, 2h or 7d; 0 for ever [default: 2h for a join command]
    #[arg(long, value_name = "DURATION", value_parser = ttl, allow_hyphen_values = true)]
    ttl: Option<Duration>,

    /// The API server, as the node reaches it [default: that of cluster-info, or else your own]
    #[arg(long, value_name = "URL", value_parser = endpoint::url)]
    server: Option<http::Uri>,

    /// What to print [default: join-command on kubeadm, or else kubeconfig]
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,

    #[command(flatten)]
    connect: Connect,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    JoinCommand,
    Token,
    Kubeconfig,
}

fn ttl(text: &str) -> Result<Duration> {
    if ["0", "0s", "0m", "0h", "0d"].contains(&text) {
        return Ok(Duration::ZERO);
    }
    let ttl = credential::duration(text)?;
    ensure!(ttl.as_secs() <= 3650 * DAY, "the limit is 3650d; 0 never expires");
    Ok(ttl)
}

pub async fn run(args: Args) -> Result<Outcome> {
    let cluster = Cluster::connect(args.connect.clone().credentials()?).await?;
    let namespace = cluster.bound_namespace().await?;
    let namespace = namespace.context("csr-approver is not installed; follow docs/getting-started.md")?;
    let format = match args.output {
        Some(format) => format,
        None if !args.approver && cluster.kubeadm_config().await?.is_some() => Format::JoinCommand,
        None => Format::Kubeconfig,
    };
    let ttl = match args.ttl {
        Some(ttl) => ttl,
        None if args.approver => Duration::ZERO,
        None if format == Format::JoinCommand => JOIN_TTL,
        None => bail!(
            "give --ttl; use 0 if the machine keeps this credential for later bootstraps, as on Talos and OpenShift"
        ),
    };
    let for_a_node = match &args.node {
        Some(node) => Some(
            bound_credential(&cluster, &installed_spec(&cluster, &namespace).await?, node, format, ttl)
                .await?,
        ),
        None => None,
    };
    let endpoint = match format {
        Format::Token => None,
        _ => Some(Endpoint::find(&cluster, args.server).await?),
    };

    let mut batch = Batch::new(&cluster);
    let make_and_print = async {
        let (token, what) = match &for_a_node {
            Some((node, credential)) => {
                making::for_a_node(&cluster, &mut batch, node, credential, ttl).await?
            }
            None => making::for_the_approver(&cluster, &mut batch, &namespace).await?,
        };
        output::print(&match endpoint {
            Some(endpoint) if format == Format::JoinCommand => endpoint.join_command(&token),
            Some(endpoint) => endpoint.kubeconfig(&token)?,
            None => token + "\n",
        })?;
        tracing::info!("{what}");
        Ok(Outcome::Success)
    };
    match make_and_print.await {
        Err(error) => Err(batch.undo(error).await),
        made => made,
    }
}

async fn installed_spec(cluster: &Cluster, namespace: &str) -> Result<Policy> {
    let config_map = cluster.get(Some(namespace), NAME).await?;
    let text = config_map.as_ref().and_then(spec_text).context("it is missing; install the spec");
    text.and_then(|text| Ok(Policy::from_yaml(text)?))
        .with_context(|| format!("the installed spec, ConfigMap {namespace}/{NAME}"))
}

/// Also returns the name as its Node has it.
async fn bound_credential(
    cluster: &Cluster,
    policy: &Policy,
    node: &str,
    format: Format,
    ttl: Duration,
) -> Result<(String, Credential)> {
    let candidate = Candidate::new(policy, node)?;
    let node = candidate.node();
    let purpose = match format {
        Format::JoinCommand => Use::KubeadmJoin,
        _ if cluster.serves_openshift().await? => Use::OpenShift,
        _ => Use::Other,
    };
    let credential = candidate.credential(purpose)?;
    // One that lasts is for later bootstraps, which the spec judges then.
    if !ttl.is_zero() {
        let facts = Facts::default().with_node(node, cluster.node(node).await?.as_ref());
        candidate.may_join(&facts.with_lease(node, cluster.lease(node).await?).with_time(cluster.now()))?;
    }
    Ok((node.into(), credential))
}
