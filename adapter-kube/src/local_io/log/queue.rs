//! A thread writes the log, so that a reader who has stopped reading stops no approval.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::PROGRESS;

const MAX_LINES: usize = 8192;

pub static QUEUE: LazyLock<Queue> = LazyLock::new(Queue::default);

#[derive(Clone, Copy, PartialEq)]
pub enum WhenFull {
    Drop,
    /// Wait for a reader who is only slow, but not for one who has stopped.
    WaitASecond,
}

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    has_a_line: Condvar,
    has_room: Condvar,
}

#[derive(Default)]
struct State {
    /// Until the thread is started, each line is written at once.
    when_full: Option<WhenFull>,
    /// Each line has a number, by which the two lists are written in order.
    routine: VecDeque<(u64, Vec<u8>)>,
    important: VecDeque<(u64, Vec<u8>)>,
    count: u64,
    is_writing: bool,
    has_waited: bool,
    lost: u64,
}

impl State {
    fn len(&self) -> usize {
        self.routine.len() + self.important.len()
    }

    fn pop(&mut self) -> Option<Vec<u8>> {
        let next = |lines: &VecDeque<(u64, _)>| lines.front().map_or(u64::MAX, |&(number, _)| number);
        let lines =
            if next(&self.routine) < next(&self.important) { &mut self.routine } else { &mut self.important };
        lines.pop_front().map(|(_, line)| line)
    }
}

impl Queue {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn start(&'static self, when_full: WhenFull) {
        self.state().when_full = Some(when_full);
        std::thread::spawn(|| self.keep_writing());
    }

    /// Lines that were dropped, or that standard error refused.
    pub fn lost(&self) -> u64 {
        self.state().lost
    }

    /// Completes once every line so far is written or lost.
    pub async fn flushed(&self) {
        let is_idle = |state: MutexGuard<State>| state.len() == 0 && !state.is_writing;
        while !is_idle(self.state()) {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    pub(super) fn push(&self, line: &[u8], is_routine: bool) {
        let mut state = self.state();
        let Some(when_full) = state.when_full else {
            state.lost += u64::from(write(line).is_err());
            return;
        };
        if state.len() >= MAX_LINES && when_full == WhenFull::WaitASecond && !state.has_waited {
            state.has_waited = true;
            let waited = self
                .has_room
                .wait_timeout_while(state, Duration::from_secs(1), |state| state.len() >= MAX_LINES);
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
        if state.len() >= MAX_LINES {
            state.lost += 1;
            if is_routine || state.routine.pop_back().is_none() {
                return;
            }
        }
        state.count += 1;
        let numbered = (state.count, line.to_vec());
        if is_routine { &mut state.routine } else { &mut state.important }.push_back(numbered);
        self.has_a_line.notify_one();
    }

    fn keep_writing(&self) {
        let mut reported = 0;
        loop {
            let line = {
                let mut state = self.state();
                state.is_writing = false;
                let mut state = self
                    .has_a_line
                    .wait_while(state, |state| state.len() == 0)
                    .unwrap_or_else(PoisonError::into_inner);
                (state.is_writing, state.has_waited) = (true, false);
                state.pop().unwrap_or_default()
            };
            self.has_room.notify_one();
            if write(&line).is_err() {
                self.state().lost += 1;
                continue;
            }
            let (lost, waiting) = {
                let state = self.state();
                (state.lost, state.len())
            };
            if lost > reported && waiting < MAX_LINES / 2 {
                tracing::warn!(
                    lines = lost - reported,
                    "this log has a gap, because standard error did not take its lines"
                );
                reported = lost;
            }
        }
    }
}

fn write(line: &[u8]) -> io::Result<()> {
    let write = || io::stderr().write_all(line);
    if PROGRESS.message().is_empty() { write() } else { PROGRESS.suspend(write) }
}
