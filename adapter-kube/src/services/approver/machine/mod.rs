//! All that the controller and a single pass decide, with no IO and no clock. Inputs and the time go
//! in, and actions come out. `simulation/` runs both against a cluster that loses, delays and fails.
//!
//! `approvals/` takes a CSR from its first sight to its write. [`Controller`] and [`Pass`] each wrap it.

mod approvals;
mod backoff;
mod controller;
mod fair_queue;
mod last_reads;
mod messages;
mod pass;
#[cfg(test)]
mod simulation;
mod timers;

pub use approvals::{GateAnswer, GateCall};
pub use controller::{Controller, Status};
pub use messages::{Action, Failure, Input, Now, SpecSource, Uid};
pub use pass::{Pass, Summary};

/// What the loop that drives a controller or a pass needs of it.
pub trait Machine {
    fn handle(&mut self, input: Input, now: Now);

    /// Call it after each input, until it has nothing more.
    fn poll(&mut self, now: Now) -> Option<Action>;

    /// Whether to go on reading the feeds of CSRs.
    fn wants_csrs(&self) -> bool;

    fn is_done(&self) -> bool;
}
