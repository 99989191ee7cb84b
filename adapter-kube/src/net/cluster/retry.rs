//! Which failures are worth another try, and how lasting ones are logged.

use std::collections::HashSet;
use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Error, Result, anyhow};
use backon::Retryable;
use http::header::{HeaderMap, RETRY_AFTER};

use crate::local_io::errors::{status_code, workaround};

/// No new attempt is planned after this long.
pub const RETRY_FOR: Duration = Duration::from_secs(15);

/// So that one wrong header cannot stop all approvals for hours.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(300);

/// The `Retry-After` header, as the context of an error. The API server gives it in seconds.
/// Source: `k8s.io/apiserver/pkg/server/filters/priority-and-fairness.go`.
#[derive(Clone, Copy, Debug)]
pub(super) struct RetryAfter(Duration);

impl RetryAfter {
    pub fn read(headers: &HeaderMap) -> Option<Self> {
        let seconds = headers.get(RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
        Some(Self(Duration::from_secs(seconds).min(MAX_RETRY_AFTER)))
    }
}

impl fmt::Display for RetryAfter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "told to wait {} s", self.0.as_secs())
    }
}

/// For how long the API server has asked us to wait. It is zero if it has not.
pub fn retry_after(error: &Error) -> Duration {
    error.downcast_ref().map_or(Duration::ZERO, |RetryAfter(time)| *time)
}

/// Whether a write that failed so may have been carried out all the same.
pub fn may_have_landed(error: &Error) -> bool {
    !matches!(status_code(error), Some(400..500))
}

/// A silent server reads the same, whichever timer finds it: a handshake's, a call's or a watch's.
pub(super) fn no_answer(limit: Duration) -> Error {
    anyhow!("the API server did not answer within {} s", limit.as_secs())
}

/// The one back-off: the pause after this many failures in a row. It doubles from 250 ms to 8 s.
pub fn pause(failures: u32) -> Duration {
    Duration::from_millis(125 << failures.clamp(1, 6))
}

/// For how long a call that fails like this is worth trying again.
pub fn retry_limit(error: &Error) -> Duration {
    match status_code(error) {
        None if workaround(error).is_some() => Duration::ZERO,
        None | Some(429 | 500..) => RETRY_FOR,
        // Long enough to read a rotated token.
        Some(401) => Duration::from_secs(1),
        Some(_) => Duration::ZERO,
    }
}

/// Backs off while the server is busy, broken or away.
pub async fn retry<T, F: Future<Output = Result<T>>>(attempt: impl FnMut() -> F) -> Result<T> {
    let start = Instant::now();
    let attempts = attempt.retry((1..).map(pause)).adjust(|error, pause| pause.max(Some(retry_after(error))));
    attempts.when(|error| start.elapsed() + retry_after(error) < retry_limit(error)).await
}

/// Logs an error that keeps coming back once a minute, not each time.
#[derive(Default)]
pub struct ErrorLog {
    logged: HashSet<String>,
    since: Option<Instant>,
}

impl ErrorLog {
    pub fn log(&mut self, line: String) {
        if self.since.is_none_or(|since| since.elapsed() > Duration::from_secs(60)) {
            *self = Self { logged: HashSet::new(), since: Some(Instant::now()) };
        }
        if self.logged.insert(line.clone()) {
            tracing::error!("{line}");
        }
    }
}
