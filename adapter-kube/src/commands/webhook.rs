//! `webhook`: the core's admission rule over TLS.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use policy_core::admission::Guard;

use super::{Outcome, SpecFile};
use crate::local_io::input::Source;
use crate::local_io::signal;
use crate::net::cluster::{Cluster, Connect};
use crate::net::server;
use crate::services::spec_reload::SpecReloader;
use crate::services::webhook::{Tls, Webhook};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    spec: SpecFile,

    /// Serve POST /validate, /metrics, /healthz and /readyz on HOST:PORT
    #[arg(long, value_name = "ADDR")]
    listen: String,

    /// The server's certificate chain, as PEM
    #[arg(long, value_name = "FILE")]
    tls_cert: PathBuf,

    /// The server's private key, as PEM
    #[arg(long, value_name = "FILE")]
    tls_key: PathBuf,

    /// Let every approval through, with a warning where it would be refused
    #[arg(long)]
    warn_only: bool,

    /// With false, let an approval through if its Node cannot be read
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_value = "true", default_missing_value = "true", action = clap::ArgAction::Set)]
    webhook_fail_closed: bool,

    /// Pass this user's approvals, except for a banned node; repeat it for more [default: the cluster's own controllers]
    #[arg(long, value_name = "USER")]
    exempt: Vec<String>,

    /// Exempt this user too; repeat it for more
    #[arg(long, value_name = "USER")]
    also_exempt: Vec<String>,

    #[command(flatten)]
    connect: Connect,
}

/// The rule for `--exempt` and `--also-exempt`. An empty user stands for nobody.
pub fn guard(exempt: &[String], also_exempt: &[String]) -> Guard {
    let mut guard = Guard::default();
    if !exempt.is_empty() {
        guard = guard.with_exempt(exempt.iter().filter(|user| !user.is_empty()));
    }
    guard.with_also_exempt(also_exempt)
}

pub async fn run(args: Args) -> Result<Outcome> {
    let stop = signal::stop_requested()?;
    let spec = SpecReloader::from_file(args.spec.source(), false)?;
    let tls = Tls::open(Source::new("--tls-cert", args.tls_cert), Source::new("--tls-key", args.tls_key))?;
    let cluster = Cluster::connect(args.connect.credentials()?).await?;

    let guard = guard(&args.exempt, &args.also_exempt)
        .with_warn_only(args.warn_only)
        .with_fail_closed(args.webhook_fail_closed);
    let webhook = Arc::new(Webhook::new(guard, spec.in_force(), cluster));
    let listener = server::listen("--listen", &args.listen).await?;
    let acceptor = tls.acceptor();
    let answering = webhook.clone();
    let answer = move |request| answering.clone().answer(request);
    tokio::select! {
        never = server::serve(&listener, |stream| acceptor.borrow().accept(stream), answer) => match never {},
        never = spec.follow(&webhook.metrics) => match never {},
        never = tls.follow() => match never {},
        () = stop => Ok(Outcome::Success),
    }
}
