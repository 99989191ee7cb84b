//! Which failures are worth another try, and how lasting ones are logged.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::{Error, Result, anyhow};
use backon::Retryable;

use crate::shared::errors::{status_code, workaround};

/// No new attempt is planned after this long.
pub const RETRY_FOR: Duration = Duration::from_secs(15);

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
    attempt.retry((1..).map(pause)).when(|error| start.elapsed() < retry_limit(error)).await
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
