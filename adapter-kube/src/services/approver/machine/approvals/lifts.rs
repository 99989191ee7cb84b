//! Which names have left the bans. Each is reported once, whether the spec or the gate's parameters show it first.

use std::collections::HashSet;
use std::sync::Arc;

use policy_core::gate::{self, Ban, Parameters};

use crate::local_io::spec::LoadedSpec;
use crate::services::approver::machine::Action;

pub struct Lifts {
    spec: Arc<LoadedSpec>,
    /// The names that have been lifted since they were last banned.
    known: HashSet<String>,
    waiting: Vec<Ban>,
    is_busy: bool,
}

impl Lifts {
    pub fn new(spec: Arc<LoadedSpec>) -> Self {
        Self { spec, known: HashSet::new(), waiting: Vec::new(), is_busy: false }
    }

    pub fn note_spec(&mut self, spec: &Arc<LoadedSpec>) {
        if spec.sha256 != self.spec.sha256 {
            let before = std::mem::replace(&mut self.spec, spec.clone());
            self.known.retain(|name| !gate::bans(&spec.policy, name));
            self.note_replaced(&Parameters::of(&before.policy));
        }
    }

    /// After a restart, only the old parameters tell what was banned before.
    pub fn note_replaced(&mut self, before: &Parameters) {
        let lifted = before.bans_lifted_by(&self.spec.policy);
        self.waiting.extend(lifted.into_iter().filter(|ban| self.known.insert(ban.name.clone())));
    }

    /// Answer it with `finish`.
    pub fn start(&mut self) -> Option<Action> {
        if self.is_busy || self.waiting.is_empty() {
            return None;
        }
        self.is_busy = true;
        Some(Action::ReportLifted(std::mem::take(&mut self.waiting)))
    }

    pub fn finish(&mut self) {
        self.is_busy = false;
    }

    pub fn is_idle(&self) -> bool {
        !self.is_busy && self.waiting.is_empty()
    }
}
