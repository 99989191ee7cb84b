//! Sends requests with current credentials. Tokens, client certificates and CA bundles are all
//! rotated under a running process, so they are read again after a failure, and now and then.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Error, Result};
use http::{Request, Response, StatusCode, header};
use kube::client::Body;
use kube::core::Status;
use kube::{Client, Config};
use policy_core::watch::Certificate;
use tokio::sync::Mutex;

use super::connect::client_certificate;
use super::{Credentials, retry};
use crate::shared::output::timestamp;

const REREAD_AFTER_FAILURE: Duration = Duration::from_millis(500);
/// To read again is to run an exec plugin again, which may prompt.
const RERUN_AFTER_FAILURE: Duration = Duration::from_secs(60);
const REREAD_ANYWAY: Duration = Duration::from_secs(300);
/// Shorter than a call's timeout, so that a 429 is reported as one.
const LONGEST_RETRY_AFTER: u64 = 8;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than any call's own timeout.
const LONGEST_SILENCE: Duration = Duration::from_secs(70);

pub struct Transport {
    credentials: Credentials,
    /// The client, and when the credentials were last read.
    current: Mutex<(Connection, Instant)>,
    failing: AtomicBool,
    reread_after_failure: Duration,
    /// Without its user and password.
    proxy: Option<String>,
    /// The CAs that were trusted at the start, as DER.
    pub authorities: Vec<Vec<u8>>,
}

#[derive(Clone)]
struct Connection {
    client: Client,
    certificate: Option<Arc<Certificate>>,
}

impl Transport {
    pub async fn new(credentials: Credentials) -> Result<Self> {
        let config = credentials.config().await?;
        let authorities = config.root_cert.clone().unwrap_or_default();
        let proxy = config
            .proxy_url
            .as_ref()
            .and_then(|url| url.authority()?.as_str().rsplit('@').next())
            .map(String::from);
        let plugin = config.auth_info.exec.as_ref().and_then(|exec| exec.command.clone());
        let reread_after_failure = if plugin.is_some() { RERUN_AFTER_FAILURE } else { REREAD_AFTER_FAILURE };
        let named = || {
            format!(
                "{credentials}{}",
                plugin.map(|plugin| format!(", with the exec plugin {plugin}")).unwrap_or_default()
            )
        };
        let current = Mutex::new((connection(config).with_context(named)?, Instant::now()));
        Ok(Self {
            credentials,
            current,
            failing: AtomicBool::new(false),
            reread_after_failure,
            proxy,
            authorities,
        })
    }

    pub async fn send(self: Arc<Self>, request: Request<Body>) -> Result<Response<Body>> {
        let Connection { client, certificate } = self.connection().await;
        let response = client.send(request).await;
        let failed = !response.as_ref().is_ok_and(|response| response.status() != StatusCode::UNAUTHORIZED);
        self.failing.store(failed, Ordering::Relaxed);

        let response = response.map_err(|error| self.explain(error.into()))?;
        if response.status() == StatusCode::UNAUTHORIZED
            && let Some(end) = certificate.map(|ours| ours.not_after()).filter(|&end| end < SystemTime::now())
        {
            let refusal =
                kube::Error::Api(Status::failure("Unauthorized", "Unauthorized").with_code(401).boxed());
            return Err(Error::from(refusal).context(format!(
                "the client certificate in {} expired at {}; renew it first, as docs/recovery.md says",
                self.credentials,
                timestamp(end)
            )));
        }
        // Waiting here holds back every kind of caller, watchers included.
        let retry_after =
            response.headers().get(header::RETRY_AFTER).and_then(|v| v.to_str().ok()?.parse().ok());
        if let Some(seconds) = retry_after.filter(|_| !response.status().is_success()) {
            tokio::time::sleep(Duration::from_secs(LONGEST_RETRY_AFTER.min(seconds))).await;
        }
        Ok(response)
    }

    fn explain(&self, error: Error) -> Error {
        let timed_out = error
            .chain()
            .filter_map(|cause| cause.downcast_ref::<io::Error>())
            .any(|cause| cause.kind() == ErrorKind::TimedOut);
        let error = if timed_out { retry::silence(CONNECT_TIMEOUT) } else { error };
        match &self.proxy {
            Some(proxy) => error.context(format!("through the proxy {proxy}")),
            None => error,
        }
    }

    pub async fn client_certificate(&self) -> Option<Arc<Certificate>> {
        self.connection().await.certificate
    }

    async fn connection(&self) -> Connection {
        let mut current = self.current.lock().await;
        let failing = self.failing.load(Ordering::Relaxed);
        if current.1.elapsed() > if failing { self.reread_after_failure } else { REREAD_ANYWAY } {
            // Files may be missing in mid-rotation; the old credentials are then the best there are.
            if let Ok(connection) = self.credentials.config().await.and_then(connection) {
                current.0 = connection;
            }
            current.1 = Instant::now();
        }
        current.0.clone()
    }
}

fn connection(mut config: Config) -> Result<Connection> {
    config.default_retry = false;
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    config.read_timeout = Some(LONGEST_SILENCE);
    config.reset_reader_on_write = true;
    Ok(Connection {
        certificate: client_certificate(&config).map(Arc::new),
        client: Client::try_from(config)?,
    })
}
