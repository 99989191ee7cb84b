//! Being asked to stop. A container's first process has no default action for these signals.

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};

/// Starts listening at once, and completes on SIGTERM or SIGINT.
pub fn stop_requested() -> Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
