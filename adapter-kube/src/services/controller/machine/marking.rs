//! The annotations that keep requests superseded. An approval waits a little for them, and those that
//! fail are tried again for as long as their CSRs are pending.

use std::collections::HashMap;
use std::time::Duration;

use super::fair_queue::FairQueue;
use super::pending::{State, digest};
use super::{Action, Failure, Machine, Now, Uid, pause};
use crate::net::cluster::Mark;
use crate::services::common::write_mode::TIME_TO_MARK;

/// Few enough that a flood of requests to mark leaves room for approvals.
const AT_ONCE: usize = 16;

#[derive(Default)]
pub(super) struct Marking {
    /// Each mark that is yet to be written, and how often it has failed.
    due: HashMap<Uid, (Mark, u32)>,
    queue: FairQueue,
    paused: Vec<(Duration, Mark)>,
    busy: usize,
    /// The approvals that wait for marks.
    waiting: Vec<Uid>,
}

impl Marking {
    pub fn queue(&mut self, mark: Mark) {
        self.queue.push(digest(&mark.by), &mark.uid);
        self.due.entry(mark.uid.clone()).or_insert((mark, 0));
    }

    pub fn end_pauses(&mut self, now: Now) {
        let ended: Vec<_> = self.paused.extract_if(.., |(until, _)| *until <= now.uptime).collect();
        ended.into_iter().for_each(|(_, mark)| self.queue(mark));
    }
}

impl Machine {
    /// Starts the marks that this approval calls for. If it must wait for them, gives until when.
    pub(super) fn wait_for_marks(&mut self, uid: &str, now: Now) -> Option<Duration> {
        let tracked = self.csrs.get_mut(uid).filter(|_| self.ledger.unmarked_before(uid) > 0)?;
        self.ledger.prepare_approval(uid);
        let until = *tracked.marks_until.get_or_insert_with(|| {
            self.marking.waiting.push(uid.into());
            now.uptime + TIME_TO_MARK
        });
        (now.uptime < until).then_some(until)
    }

    /// Tells whether there may be more to start.
    pub(super) fn start_mark(&mut self) -> bool {
        let marking = &mut self.marking;
        let Some(uid) = (marking.busy < AT_ONCE).then(|| marking.queue.pop()).flatten() else { return false };
        if let Some((mark, _)) = marking.due.get(&uid) {
            marking.busy += 1;
            self.out.push_back(Action::Mark(mark.clone()));
        }
        true
    }

    pub(super) fn marked(&mut self, uid: &str, outcome: Result<(), Failure>, now: Now) {
        let marking = &mut self.marking;
        marking.busy -= 1;
        if let (Err(failure), Some((mark, failures))) = (outcome, marking.due.get_mut(uid)) {
            *failures = failures.saturating_add(1);
            if *failures == 1 && marking.paused.is_empty() && self.health.is_quiet() {
                let line =
                    format!("a superseded CSR is not marked yet, and will be tried again: {}", failure.line);
                self.out.push_back(Action::Warn(line));
            }
            return marking.paused.push((now.uptime + pause(*failures), mark.clone()));
        }
        marking.due.remove(uid);
        self.ledger.note_mark(uid);
        marking.waiting.retain(|uid| {
            let Some(tracked) = self.csrs.get_mut(uid) else { return false };
            let is_free = self.ledger.unmarked_before(uid) == 0;
            if is_free && matches!(tracked.state, State::PausedUntil(_)) {
                self.writing.queue(uid, tracked);
            }
            !is_free
        });
    }
}
