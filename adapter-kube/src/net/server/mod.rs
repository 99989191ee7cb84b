//! The small HTTP server behind the metrics and the webhook.

mod bodies;
mod evicting_limit;

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::FutureExt;
use http::{HeaderValue, Request, StatusCode, header};
use hyper::body::Incoming;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};

pub use bodies::Bodies;
use evicting_limit::EvictingLimit;

/// For a handshake, for a request's headers, and for its body.
const TIMEOUT: Duration = Duration::from_secs(10);
/// One more closes the one that has gone longest without a request.
const MAX_CONNECTIONS: usize = 256;
/// With more open, each is closed after its answer. Otherwise a crowd that asks without a pause would
/// keep every place, and a newcomer would be closed in mid-handshake.
const MAX_KEPT_ALIVE: usize = 32;
/// On one connection, so that the few that are kept alive cannot take all the time either.
const MAX_REQUESTS: usize = 100;
/// A client that finds this queue full tries again only after a second.
const BACKLOG: i32 = 4096;
const BUFFER: usize = 16 << 10;

pub type Response = http::Response<String>;

/// Takes `HOST:PORT` with or without brackets, as `$(POD_IP):8080` expands to either family.
pub async fn listen(setting: &str, address: &str) -> Result<TcpListener> {
    let bound = async {
        let (host, port) =
            address.rsplit_once(':').filter(|(host, _)| !host.is_empty()).context("write HOST:PORT")?;
        let listener = TcpListener::bind((host.trim_matches(['[', ']']), port.parse()?)).await?;
        socket2::SockRef::from(&listener).listen(BACKLOG)?;
        anyhow::Ok(listener)
    };
    let listener = bound.await.with_context(|| format!("{setting} {address}: cannot listen"))?;
    tracing::info!(address = %listener.local_addr()?, "listening");
    Ok(listener)
}

/// Serves until it is dropped. `open` turns a connection into the stream that HTTP runs on.
pub async fn serve<Opening, Io, Answer>(
    listener: &TcpListener,
    open: impl Fn(TcpStream) -> Opening,
    answer: impl Fn(Request<Incoming>) -> Answer + Clone + Send + 'static,
) -> Infallible
where
    Opening: Future<Output = std::io::Result<Io>> + Send + 'static,
    Io: AsyncRead + AsyncWrite + Send + Unpin + 'static,
    Answer: Future<Output = Response> + Send + 'static,
{
    let limit = EvictingLimit::new(MAX_CONNECTIONS);
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of file descriptors, most likely.
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let (opening, answer) = (open(stream), answer.clone());
        let permit = Arc::new(limit.permit());
        permit.take(1);
        let (in_use, limit) = (permit.clone(), limit.clone());
        let connection = async move {
            let io = timeout(TIMEOUT, opening).await.ok()?.ok()?;
            let served = AtomicUsize::new(1);
            let service = hyper::service::service_fn(move |request| {
                in_use.renew();
                let is_last =
                    served.fetch_add(1, Relaxed) == MAX_REQUESTS || limit.holders() > MAX_KEPT_ALIVE;
                answer(request).map(move |mut response| {
                    if is_last {
                        close_after(&mut response);
                    }
                    Ok::<_, Infallible>(response)
                })
            });
            let mut http = hyper::server::conn::http1::Builder::new();
            http.timer(TokioTimer::new()).header_read_timeout(TIMEOUT).max_buf_size(BUFFER);
            // A client that goes away is its own affair.
            http.serve_connection(TokioIo::new(io), service).await.ok()
        };
        tokio::spawn(async move { permit.unless_evicted(connection).await });
        // Those that are here already get their turn before the next comes in.
        tokio::task::yield_now().await;
    }
}

pub fn close_after(response: &mut Response) {
    response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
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
