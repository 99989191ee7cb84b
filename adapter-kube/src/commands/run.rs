//! `run`, and the same pass with no subcommand.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::Outcome;
use crate::local_io::input::Source;
use crate::local_io::signal;
use crate::net::cluster::{Cluster, ConfigMapName, Connect, Credentials, SpecConfigMap};
use crate::net::server;
use crate::services::approver::{self, SpecSource, WriteMode};
use crate::services::spec_reload::SpecReloader;

#[derive(clap::Args)]
pub struct Args {
    /// The spec, which is your list of nodes, or a file that holds it; - for standard input
    #[arg(long, value_name = "FILE", required_unless_present = "spec_configmap")]
    spec: Option<PathBuf>,

    /// Read the spec from this ConfigMap instead [default NAME: openshift-csr-approver]
    #[arg(long, value_name = "NAMESPACE[/NAME]", conflicts_with = "spec")]
    spec_configmap: Option<ConfigMapName>,

    #[command(flatten)]
    options: Options,

    #[command(flatten)]
    connect: Connect,
}

impl Args {
    pub fn watches(&self) -> bool {
        self.options.watch
    }
}

#[derive(clap::Args, Default)]
struct Options {
    /// Keep running, and decide each CSR as it arrives
    #[arg(long)]
    watch: bool,

    /// Log the verdicts and write nothing
    #[arg(long)]
    dry_run: bool,

    /// Deny rejected CSRs instead of leaving them pending. Avoid this: a denial is final
    #[arg(long)]
    deny: bool,

    /// Recover from expired certificates: let listed Nodes whose Ready status is Unknown bootstrap again, for one hour
    #[arg(long)]
    rejoin: bool,

    /// The install has left the gate out on purpose: do not write its parameters, prove it, or alert
    #[arg(long, conflicts_with = "require_gate")]
    no_gate: bool,

    /// Fail the pass unless the gate is proved to be in force, where the installed spec needs it
    #[arg(long, conflicts_with_all = ["watch", "spec"])]
    require_gate: bool,

    /// Serve /metrics, /healthz and /readyz on HOST:PORT
    #[arg(long, value_name = "ADDR", requires = "watch")]
    metrics_listen: Option<String>,
}

#[derive(clap::Args)]
pub struct DropIn {
    /// The API server
    #[arg(long, value_name = "URL", default_value = "https://kubernetes.default")]
    api_endpoint: String,

    /// The spec
    #[arg(long, value_name = "FILE", default_value = "/var/run/config/node-csr-spec/spec.yaml")]
    config_file: PathBuf,

    /// The directory that holds `token` and `ca.crt`
    #[arg(long, value_name = "DIR", default_value = "/var/run/secrets/service-account")]
    service_account: PathBuf,
}

/// A file is read before anything else, so that a broken spec is the first error.
enum SpecFrom {
    File(Box<SpecReloader>),
    ConfigMap(ConfigMapName),
}

impl SpecFrom {
    fn file(source: Source, rejoin: bool) -> Result<Self> {
        Ok(Self::File(SpecReloader::from_file(source, rejoin)?.into()))
    }

    async fn open(self, cluster: &Cluster, watch: bool, rejoin: bool) -> Result<SpecReloader> {
        let config_map = match self {
            Self::File(spec) => return Ok(*spec),
            Self::ConfigMap(name) if watch => SpecConfigMap::watch(cluster, name).await,
            Self::ConfigMap(name) => SpecConfigMap::read_once(cluster, name).await?,
        };
        SpecReloader::from_config_map(config_map, rejoin)
    }
}

pub async fn run(args: Args) -> Result<Outcome> {
    let spec = match args.spec_configmap {
        Some(name) => SpecFrom::ConfigMap(name),
        None => SpecFrom::file(Source::new("--spec", args.spec.unwrap_or_default()), args.options.rejoin)?,
    };
    approve(spec, args.connect.credentials()?, args.options).await
}

pub async fn drop_in(args: DropIn) -> Result<Outcome> {
    let spec = SpecFrom::file(Source::new("--config-file", args.config_file), false)?;
    let (endpoint, dir) = (args.api_endpoint, args.service_account);
    approve(
        spec,
        Credentials::ServiceAccount { setting: "--service-account", endpoint, dir },
        Options::default(),
    )
    .await
}

async fn approve(spec: SpecFrom, credentials: Credentials, options: Options) -> Result<Outcome> {
    let Options { watch, dry_run, deny, rejoin, no_gate, require_gate, metrics_listen } = options;
    let mut stop = std::pin::pin!(signal::stop_requested()?);
    let (cluster, write_mode) = (&Cluster::connect(credentials).await?, WriteMode { dry_run, deny });
    if deny {
        tracing::warn!(
            "--deny is final, makes a kubelet ask about 28 times as often, and can stall OpenShift's own approver"
        );
    }
    if rejoin {
        tracing::warn!(
            "--rejoin gives any silent Node's name to whoever holds the bootstrap credential; it ends after an hour, but stop this process once your nodes are back"
        );
    }
    let listener = match metrics_listen {
        Some(address) => Some(server::listen("--metrics-listen", &address).await?),
        None => None,
    };
    let source = match &spec {
        SpecFrom::ConfigMap(name) if name.is_an_installs() && !no_gate => SpecSource::Install,
        SpecFrom::ConfigMap(_) => SpecSource::ConfigMap,
        SpecFrom::File(_) => SpecSource::File,
    };
    let spec = tokio::select! {
        biased;
        spec = spec.open(cluster, watch, rejoin) => spec?,
        never = approver::serve_without_a_spec(listener.as_ref()) => match never {},
        // To be stopped is a controller's normal end, but a pass has then not done its work.
        () = &mut stop => return Ok(if watch { Outcome::Success } else { Outcome::Failure }),
    };
    if watch {
        approver::controller(cluster, write_mode, spec, source, listener, stop).await;
        return Ok(Outcome::Success);
    }
    let passed = approver::pass(cluster, write_mode, &spec, source, stop.as_mut()).await?;
    if passed.failed == 0 {
        tokio::select! {
            () = approver::drop_what_is_due(cluster, write_mode) => {}
            () = stop => {}
        }
    }
    ensure!(!(require_gate && passed.gate_is_stale), "the gate is not proved to be in force");
    Ok(if passed.failed == 0 { Outcome::Success } else { Outcome::Failure })
}
