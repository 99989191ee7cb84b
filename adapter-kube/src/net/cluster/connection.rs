//! Makes each call with current credentials, and with a timeout.
//!
//! Tokens, client certificates and CA bundles are rotated under a running process. kube reads a token
//! file again, but not a kubeconfig, and it cannot use a token file that ends in a newline. So the
//! client is built again after a failure, and every five minutes.

use std::cell::Cell;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Error, Result};
use http::header::{HeaderValue, USER_AGENT};
use kube::client::ClientBuilder;
use kube::{Client, Config};
use policy_core::text::timestamp;
use policy_core::watch::Certificate;
use tokio::sync::Mutex;
use tower::util::MapResponseLayer;

use super::clock::Clock;
use super::credentials::client_certificate;
use super::permissions::Permission;
use super::retry::RetryAfter;
use super::{Credentials, retry};
use crate::local_io::errors::{causes, status_code};

const REBUILD_EVERY: Duration = Duration::from_secs(300);
const REBUILD_AFTER_FAILURE: Duration = Duration::from_millis(500);
/// Building a client runs its exec plugin, which may prompt.
const RERUN_PLUGIN_AFTER_FAILURE: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

tokio::task_local! {
    /// kube's errors have no headers, so each call keeps this one of its answer's here.
    static RETRY_AFTER: Cell<Option<RetryAfter>>;
}

/// The Kubernetes API. It is cheap to clone.
#[derive(Clone)]
pub struct Cluster {
    credentials: Arc<Credentials>,
    current: Arc<Mutex<Connection>>,
    clock: Arc<Clock>,
}

struct Connection {
    client: Client,
    config: Config,
    built: Instant,
    rebuild_after: Duration,
}

impl Connection {
    async fn build(credentials: &Credentials, clock: Arc<Clock>) -> Result<Self> {
        let mut config = credentials.config().await?;
        // kube would send a write again after a 504, and so hide that the first may have been carried out.
        config.default_retry = false;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        let user_agent = HeaderValue::from_static(concat!("csr-approver/", env!("CARGO_PKG_VERSION")));
        config.headers.push((USER_AGENT, user_agent));
        let builder = ClientBuilder::try_from(config.clone()).with_context(|| match plugin(&config) {
            Some(plugin) => format!("{credentials}, with the exec plugin {plugin}"),
            None => credentials.to_string(),
        })?;
        let read_headers = MapResponseLayer::new(move |response: http::Response<_>| {
            clock.correct(response.headers());
            let _outside_a_call = RETRY_AFTER.try_with(|kept| kept.set(RetryAfter::read(response.headers())));
            response
        });
        let client = builder.with_layer(&read_headers).build();
        Ok(Self { client, config, built: Instant::now(), rebuild_after: REBUILD_EVERY })
    }
}

fn plugin(config: &Config) -> Option<&str> {
    config.auth_info.exec.as_ref()?.command.as_deref()
}

impl Cluster {
    /// Reads the credentials, and names what is wrong with them. It sends nothing yet.
    pub async fn connect(credentials: Credentials) -> Result<Self> {
        let clock = Arc::<Clock>::default();
        let current = Arc::new(Mutex::new(Connection::build(&credentials, clock.clone()).await?));
        Ok(Self { credentials: Arc::new(credentials), current, clock })
    }

    /// The API server's time, once it has answered a call.
    pub fn now(&self) -> SystemTime {
        self.clock.now()
    }

    /// A time that has come by the API server's clock and by ours. What cannot be undone waits for it.
    pub fn agreed_now(&self) -> SystemTime {
        self.now().min(SystemTime::now())
    }

    /// The certificate that it signs in with, if it uses one.
    pub async fn client_certificate(&self) -> Option<Certificate> {
        client_certificate(&self.current.lock().await.config)
    }

    /// The API server's URL.
    pub async fn server(&self) -> http::Uri {
        self.current.lock().await.config.cluster_url.clone()
    }

    /// The CAs that it trusts, as DER.
    pub async fn authorities(&self) -> Vec<Vec<u8>> {
        self.current.lock().await.config.root_cert.clone().unwrap_or_default()
    }

    /// Makes one call. Its error names the permission that the call needs.
    pub(super) async fn call<T, Answer: Future<Output = kube::Result<T>>>(
        &self,
        timeout: Duration,
        needs: &Permission,
        send: impl FnOnce(Client) -> Answer,
    ) -> Result<T> {
        let client = self.client().await;
        let sent =
            RETRY_AFTER.scope(Cell::new(None), async { (send(client).await, RETRY_AFTER.with(Cell::get)) });
        let error = match tokio::time::timeout(timeout, sent).await {
            Ok((Ok(answer), _)) => return Ok(answer),
            Ok((Err(error), Some(retry_after))) => Error::from(error).context(retry_after),
            Ok((Err(error), None)) => self.note_failure(error.into()).await,
            Err(_) => retry::no_answer(timeout),
        };
        Err(needs.explain(error))
    }

    async fn client(&self) -> Client {
        let mut current = self.current.lock().await;
        if current.built.elapsed() > current.rebuild_after {
            match Connection::build(&self.credentials, self.clock.clone()).await {
                Ok(connection) => *current = connection,
                // Files may be missing in mid-rotation. The old credentials are then the best there are.
                Err(_) => current.built = Instant::now(),
            }
        }
        current.client.clone()
    }

    /// If the credentials or the connection may be at fault, has the client built again soon.
    async fn note_failure(&self, error: Error) -> Error {
        let status = status_code(&error);
        if !matches!(status, None | Some(401)) {
            return error;
        }
        let mut current = self.current.lock().await;
        let has_plugin = plugin(&current.config).is_some();
        current.rebuild_after = if has_plugin { RERUN_PLUGIN_AFTER_FAILURE } else { REBUILD_AFTER_FAILURE };
        if status.is_none() {
            return explain_no_connection(error, &current.config);
        }
        match client_certificate(&current.config) {
            Some(certificate) if certificate.not_after() < self.now() => error.context(format!(
                "the client certificate in {} expired at {}; renew it first, as docs/recovery.md says",
                self.credentials,
                timestamp(certificate.not_after())
            )),
            _ => error,
        }
    }
}

fn explain_no_connection(mut error: Error, config: &Config) -> Error {
    if causes::<io::Error>(&error).any(|cause| cause.kind() == ErrorKind::TimedOut) {
        error = retry::no_answer(CONNECT_TIMEOUT);
    }
    // The proxy's user and password stay out of the log.
    match config.proxy_url.as_ref().and_then(|url| url.authority()?.as_str().rsplit('@').next()) {
        Some(proxy) => error.context(format!("through the proxy {proxy}")),
        None => error,
    }
}
