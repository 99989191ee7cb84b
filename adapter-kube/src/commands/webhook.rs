//! `webhook`: the core's admission rule over TLS.

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use http::{Method, Request, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use policy_core::{Facts, Guard, Policy, Review};
use tokio::sync::{Mutex, watch};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::SpecFile;
use crate::cluster::{Cluster, Complaints, Connect, NodeWatch};
use crate::input::Source;
use crate::watched::Watched;
use crate::output::{describe, printable};
use crate::server::{self, Response};
use crate::signal;

/// A review holds the CSR twice, and JSON can make etcd's 1.5 MiB six times as long. With a lower
/// limit, a padded CSR would make the webhook fail, and so by default pass.
const BODY_LIMIT: usize = 20 << 20;
const WAIT_FOR_NODES: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    spec: SpecFile,

    /// Serve POST /validate, /healthz and /readyz on HOST:PORT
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

    /// Never judge this user's approvals; repeat it for more [default: the cluster's own controllers]
    #[arg(long, value_name = "USER")]
    exempt: Vec<String>,

    #[command(flatten)]
    connect: Connect,
}

struct State {
    guard: Guard,
    policy: Policy,
    facts: Facts,
    knows_nodes: bool,
}

pub async fn run(args: Args) -> Result<bool> {
    let stop = signal::stop_requested()?;
    let spec = Watched::open(args.spec.source())?;
    let policy = spec.source.policy_from(spec.text()?)?;
    let certificate = Watched::open(Source::new("--tls-cert", args.tls_cert))?;
    let key = Watched::open(Source::new("--tls-key", args.tls_key))?;
    let (new_tls, tls) = watch::channel(acceptor(&certificate, &key)?);
    let cluster = Cluster::connect(args.connect.credentials()?).await?;

    let mut guard = Guard::default().with_warn_only(args.warn_only);
    if !args.exempt.is_empty() {
        guard = guard.with_exempt(args.exempt.into_iter().filter(|user| !user.is_empty()));
    }
    let state = Arc::new(Mutex::new(State { guard, policy, facts: Facts::default(), knows_nodes: false }));
    let (tried_nodes, mut first_try) = watch::channel(());
    tokio::spawn(follow_nodes(cluster, state.clone(), tried_nodes));
    tokio::spawn(follow_spec(spec, state.clone()));
    tokio::spawn(follow_tls(certificate, key, new_tls));

    let serve = async {
        // Without the Nodes a running node's name would only be warned of.
        let _ = timeout(WAIT_FOR_NODES, first_try.changed()).await;
        let listener = server::listen("--listen", &args.listen).await?;
        let open = |stream| tls.borrow().accept(stream);
        anyhow::Ok(server::serve(listener, open, move |request| answer(state.clone(), request)).await)
    };
    tokio::select! {
        failed = serve => failed.map(|never| match never {}),
        () = stop => Ok(true),
    }
}

async fn answer(state: Arc<Mutex<State>>, request: Request<Incoming>) -> Response {
    if request.uri().path() != "/validate" {
        return server::probe(request.uri().path(), state.lock().await.knows_nodes);
    }
    if request.method() != Method::POST {
        return server::text(StatusCode::METHOD_NOT_ALLOWED, "use POST");
    }
    let too_large = || server::text(StatusCode::PAYLOAD_TOO_LARGE, "the body is over the limit of 20 MiB");
    if request.body().size_hint().lower() > BODY_LIMIT as u64 {
        return too_large();
    }
    let review = match timeout(server::TIMEOUT, Limited::new(request.into_body(), BODY_LIMIT).collect()).await
    {
        Ok(Ok(body)) => Review::from_json(&body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => return too_large(),
        _ => return server::text(StatusCode::REQUEST_TIMEOUT, "the body did not arrive"),
    };
    let review = match review {
        Ok(review) => review,
        Err(error) => return server::text(StatusCode::BAD_REQUEST, &error.to_string()),
    };

    let mut state = state.lock().await;
    state.facts.set_time(SystemTime::now());
    let admission = state.guard.admit(&state.policy, &review, &state.facts);
    if !admission.messages().is_empty() {
        let (approver, reasons) =
            (printable(review.username()), printable(&admission.messages().join(" | ")));
        tracing::warn!(
            approver,
            reasons,
            "approval {}",
            if admission.allowed() { "let through" } else { "refused" }
        );
    }
    server::respond(StatusCode::OK, "application/json", review.response(&admission))
}

async fn follow_nodes(cluster: Cluster, state: Arc<Mutex<State>>, tried: watch::Sender<()>) -> Infallible {
    let (mut nodes, mut complaints) = (NodeWatch::new(&cluster), Complaints::default());
    loop {
        match nodes.next().await {
            Ok(change) => {
                let mut state = state.lock().await;
                change.apply_to(&mut state.facts);
                state.knows_nodes = true;
            }
            Err(error) => complaints.log(&error),
        }
        tried.send_replace(());
    }
}

async fn follow_spec(mut spec: Watched, state: Arc<Mutex<State>>) -> Infallible {
    loop {
        spec.changed().await;
        match spec.text().and_then(|text| spec.source.policy_from(text)) {
            Ok(policy) => {
                state.lock().await.policy = policy;
                tracing::info!("spec reloaded");
            }
            Err(error) => tracing::error!("the last good spec stays in force: {}", describe(&error)),
        }
    }
}

async fn follow_tls(
    mut certificate: Watched,
    mut key: Watched,
    tls: watch::Sender<TlsAcceptor>,
) -> Infallible {
    loop {
        tokio::select! {
            () = certificate.changed() => {}
            () = key.changed() => {}
        }
        // The two change together, but are not noticed together.
        let both = async { tokio::join!(certificate.changed(), key.changed()) };
        let _ = timeout(Duration::from_secs(1), both).await;
        match acceptor(&certificate, &key) {
            Ok(acceptor) => {
                tls.send_replace(acceptor);
                tracing::info!("certificate reloaded");
            }
            Err(error) => tracing::error!("the last good certificate stays in use: {}", describe(&error)),
        }
    }
}

fn acceptor(certificate: &Watched, key: &Watched) -> Result<TlsAcceptor> {
    let chain = CertificateDer::pem_slice_iter(certificate.text()?.as_bytes()).collect::<Result<_, _>>();
    let chain = chain.with_context(|| certificate.source.to_string())?;
    let private =
        PrivateKeyDer::from_pem_slice(key.text()?.as_bytes()).with_context(|| key.source.to_string())?;
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is what kube's client uses")]
    let builder = ServerConfig::builder_with_provider(ring::default_provider().into());
    let config =
        builder.with_safe_default_protocol_versions()?.with_no_client_auth().with_single_cert(chain, private);
    Ok(Arc::new(config.with_context(|| format!("{} with {}", certificate.source, key.source))?).into())
}
