//! The small HTTP server behind the metrics and the webhook.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use http::{HeaderValue, Request, StatusCode, header};
use hyper::body::Incoming;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

/// For a handshake, for a request's headers, and for its body.
pub const TIMEOUT: Duration = Duration::from_secs(10);
const MOST_CONNECTIONS: usize = 512;

pub type Response = http::Response<String>;

/// Takes `HOST:PORT` with or without brackets, as `$(POD_IP):8080` expands to either family.
pub async fn listen(setting: &str, address: &str) -> Result<TcpListener> {
    let bound = async {
        let (host, port) =
            address.rsplit_once(':').filter(|(host, _)| !host.is_empty()).context("write HOST:PORT")?;
        anyhow::Ok(TcpListener::bind((host.trim_matches(['[', ']']), port.parse()?)).await?)
    };
    let listener = bound.await.with_context(|| format!("{setting} {address}: cannot listen"))?;
    tracing::info!(address = %listener.local_addr()?, "listening");
    Ok(listener)
}

/// Serves until it is dropped. `open` turns a connection into the stream that HTTP runs on.
pub async fn serve<Opening, Io, Answer>(
    listener: TcpListener,
    open: impl Fn(TcpStream) -> Opening,
    answer: impl Fn(Request<Incoming>) -> Answer + Clone + Send + 'static,
) -> Infallible
where
    Opening: Future<Output = std::io::Result<Io>> + Send + 'static,
    Io: AsyncRead + AsyncWrite + Send + Unpin + 'static,
    Answer: Future<Output = Response> + Send + 'static,
{
    let slots = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    loop {
        let slot = slots.clone().acquire_owned().await;
        let Ok((stream, _)) = listener.accept().await else {
            // Out of file descriptors, most likely.
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let (opening, answer) = (open(stream), answer.clone());
        tokio::spawn(async move {
            let _slot = slot;
            let Ok(Ok(io)) = timeout(TIMEOUT, opening).await else { return };
            let service = hyper::service::service_fn(move |request| {
                futures::FutureExt::map(answer(request), Ok::<_, Infallible>)
            });
            let mut http = hyper::server::conn::http1::Builder::new();
            // A client that goes away is its own affair.
            let _ = http
                .timer(TokioTimer::new())
                .header_read_timeout(TIMEOUT)
                .serve_connection(TokioIo::new(io), service)
                .await;
        });
    }
}

pub fn respond(status: StatusCode, content_type: &'static str, body: String) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub fn text(status: StatusCode, line: &str) -> Response {
    respond(status, "text/plain; charset=utf-8", format!("{line}\n"))
}

/// The routes that every server of ours has.
pub fn probe(path: &str, ready: bool) -> Response {
    match path {
        "/readyz" if !ready => text(StatusCode::SERVICE_UNAVAILABLE, "not ready: see the log"),
        "/readyz" | "/healthz" => text(StatusCode::OK, "ok"),
        _ => text(StatusCode::NOT_FOUND, "not found"),
    }
}
