//! Which failures are worth another try, and how lasting ones are logged.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::{Error, Result, anyhow};
use backon::{ExponentialBuilder, Retryable};

use crate::shared::errors::{describe, status_code, workaround};

/// No new attempt starts after this long.
const RETRY_FOR: Duration = Duration::from_secs(15);

/// Whether a write that failed so may have been carried out all the same.
pub fn may_have_landed(error: &Error) -> bool {
    !matches!(status_code(error), Some(400..500))
}

/// A silent server reads the same, whichever timer finds it: a handshake's, a call's or a watch's.
pub(super) fn no_answer(limit: Duration) -> Error {
    anyhow!("the API server did not answer within {} s", limit.as_secs())
}

/// Pauses that double from `first`, for calls and for watches.
pub(super) fn backoff(first: Duration, longest: Duration) -> ExponentialBuilder {
    ExponentialBuilder::new().with_min_delay(first).with_max_delay(longest).with_jitter().without_max_times()
}

/// Backs off while the server is busy, broken or away. A 401 gets the time to reread a rotated token.
pub async fn retry<T, F: Future<Output = Result<T>>>(attempt: impl FnMut() -> F) -> Result<T> {
    let start = Instant::now();
    let again = |error: &Error| match status_code(error) {
        None if workaround(error).is_some() => false,
        None | Some(429 | 500..) => start.elapsed() < RETRY_FOR,
        Some(401) => start.elapsed() < Duration::from_secs(1),
        Some(_) => false,
    };
    attempt.retry(backoff(Duration::from_millis(100), Duration::from_secs(3))).when(again).await
}

/// Logs an error that keeps coming back once a minute, not each time.
#[derive(Default)]
pub struct ErrorLog {
    logged: HashSet<String>,
    since: Option<Instant>,
}

impl ErrorLog {
    pub fn log(&mut self, error: &Error) {
        if self.since.is_none_or(|since| since.elapsed() > Duration::from_secs(60)) {
            *self = Self { logged: HashSet::new(), since: Some(Instant::now()) };
        }
        let line = describe(error);
        if self.logged.insert(line.clone()) {
            tracing::error!("{line}");
        }
    }
}
