//! Approvals that this process did not write. Each is audited by reads that began after it was seen.

use std::sync::Arc;

use policy_core::audit::{self, Audit, Evidence};
use policy_core::{Code, Decision, Request};

use crate::local_io::log::csrs::AuditEntry;
use crate::local_io::spec::LoadedSpec;
use crate::services::approver::machine::backoff::Backoff;
use crate::services::approver::machine::{Action, Failure, Now};

#[derive(Default)]
pub struct Audits {
    waiting: Vec<Request>,
    /// Those whose evidence is being read.
    busy: Vec<Request>,
    backoff: Backoff,
}

impl Audits {
    pub fn add(&mut self, request: Request) {
        self.waiting.push(request);
    }

    /// Call it only on a tick, so that one set of reads serves many approvals.
    pub fn start(&mut self, spec: &Arc<LoadedSpec>, now: Now) -> Option<Action> {
        if self.waiting.is_empty() || !self.backoff.allows(self.busy.len(), 1, now) {
            return None;
        }
        self.busy = std::mem::take(&mut self.waiting);
        Some(Action::GatherEvidence { spec: spec.clone(), approvals: self.busy.clone() })
    }

    pub fn finish(
        &mut self,
        gathered: Result<(Arc<LoadedSpec>, Evidence), Failure>,
        now: Now,
    ) -> Vec<Action> {
        let (spec, evidence) = match gathered {
            Ok(gathered) => gathered,
            Err(failure) => {
                self.waiting.splice(..0, self.busy.drain(..));
                self.backoff.fail(failure.retry_after, now);
                return Vec::new();
            }
        };
        self.backoff.reset();
        let report = |request: Request| {
            let (audit, verdict) = audit::audit(&spec.policy, &request, &evidence)?;
            let is_for_a_node = verdict.decision() != Decision::Ignore || verdict.has(Code::NotEnabled);
            let entry = AuditEntry::new(&request, verdict, &spec);
            (is_for_a_node && audit != Audit::Ours).then_some(Action::LogAnothers { entry, audit })
        };
        std::mem::take(&mut self.busy).into_iter().filter_map(report).collect()
    }
}
