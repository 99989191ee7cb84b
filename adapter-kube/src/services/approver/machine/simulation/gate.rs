//! The gate in memory, and what its keeper must do.

use std::collections::BTreeMap;
use std::time::Duration;

use policy_core::gate::Parameters;

use super::super::{Failure, GateAnswer, GateCall, SpecSource};
use super::EVERYBODY;
use super::rig::{Outage, Rig, failure};
use super::world::{Asks, NODES, SpecModel};
use crate::net::cluster::{InstalledSpec, StoredParameters, Written};
use crate::services::approver::WriteMode;

const BANNING: SpecModel = SpecModel { banned: Some(1), ..EVERYBODY };
const SERVING_ONLY: SpecModel = SpecModel { bootstrap: false, ..EVERYBODY };

#[derive(Default)]
pub struct Gate {
    annotations: BTreeMap<String, String>,
    /// The Namespace's.
    version: usize,
    /// Somebody has deleted the bindings.
    pub is_unbound: bool,
    refuses_patches: bool,
    spec_is_broken: bool,
    newest_spec_written: usize,
    probes: usize,
}

impl Gate {
    pub fn wipe(&mut self) {
        self.annotations.clear();
        self.version += 1;
    }

    fn get(&self, key: &str) -> &str {
        self.annotations.get(&format!("csr-approver/{key}")).map_or("", String::as_str)
    }

    fn enforces(&self, spec: SpecModel) -> bool {
        let banned = format!("{} {}", self.get("banned"), self.get("banned-first-labels"));
        banned.trim() == spec.banned.map_or("", |node| NODES[node])
            && (self.get("joins") == "gated") == spec.bootstrap
    }
}

impl Rig {
    pub fn answer_for_the_gate(&mut self, call: GateCall) -> Result<GateAnswer, Failure> {
        let gate = &mut self.gate;
        Ok(match call {
            GateCall::ReadParameters => GateAnswer::Parameters(StoredParameters {
                parameters: Parameters::read(&gate.annotations),
                resource_version: gate.version.to_string(),
            }),
            GateCall::ReadSpec(_) => GateAnswer::Spec(InstalledSpec {
                spec: (!gate.spec_is_broken).then(|| self.spec.loaded()),
                edited: None,
                resource_version: self.history.len().to_string(),
            }),
            GateCall::Write(_) | GateCall::Probe if gate.refuses_patches => return Err(failure(true)),
            GateCall::Write(new) if new.resource_version != gate.version.to_string() => {
                GateAnswer::Written(Written::Conflict)
            }
            GateCall::Write(new) => {
                assert!(!self.write_mode.dry_run);
                (gate.annotations, gate.version) = (new.parameters.annotations(), gate.version + 1);
                let spec_version = gate.get("spec-version").parse().unwrap();
                assert!(spec_version >= gate.newest_spec_written, "an older spec has replaced a newer one");
                gate.newest_spec_written = spec_version;
                GateAnswer::Written(Written::Yes)
            }
            GateCall::Probe => {
                gate.probes += 1;
                let (version, joins) = (gate.get("spec-version"), gate.get("joins"));
                let refusals = [format!("{version}, joins are {joins}"), version.into()];
                GateAnswer::Probed(refusals.map(|refusal| (!gate.is_unbound).then_some(refusal)))
            }
        })
    }

    /// Once all trouble is over, the parameters are the spec's, and each replica knows whether they count.
    pub fn assert_the_gate_is_kept(&self) {
        let is_kept = self.source == SpecSource::Install;
        assert!(!is_kept || self.gate.enforces(self.spec), "{:?}", self.gate.annotations);
        let is_open = is_kept && self.gate.is_unbound && (self.spec.bootstrap || self.spec.banned.is_some());
        assert!(self.replicas.iter().all(|replica| replica.machine.gate_is_stale() == is_open));
    }
}

fn running(spec: SpecModel, prepare: impl FnOnce(&mut Gate)) -> Rig {
    let mut rig = Rig::new(0, spec, WriteMode::default());
    prepare(&mut rig.gate);
    rig.run(2);
    rig
}

#[test]
fn an_edit_is_proved_at_once_and_any_mishap_shows_or_is_mended_within_a_minute() {
    let mut rig = running(EVERYBODY, |_| {});
    rig.install(BANNING);
    rig.catch_up(0);
    rig.run(2);
    assert!(rig.gate.enforces(BANNING) && !rig.machine().gate_is_stale() && rig.gate.probes == 2);
    for _ in 0..10 {
        rig.gate.wipe();
        rig.run(60);
        assert!(rig.gate.enforces(BANNING));
    }
    assert!(rig.gate.probes <= 2 + 12, "{}", rig.gate.probes);

    rig.gate.is_unbound = true;
    rig.run(60);
    assert!(rig.machine().gate_is_stale() && rig.machine().status().ready);
    rig.gate.is_unbound = false;
    rig.run(10);
    assert!(!rig.machine().gate_is_stale());
}

#[test]
fn a_refused_patch_stops_neither_approvals_nor_readiness() {
    let mut rig = running(BANNING, |gate| gate.refuses_patches = true);
    rig.file(0, Asks::Address(0));
    rig.run(60);
    assert!(rig.machine().gate_is_stale() && rig.machine().status().ready && rig.tally.approved.len() == 1);
}

#[test]
fn with_nothing_to_enforce_there_is_no_write_no_probe_and_no_alert() {
    let mut serving_only = running(SERVING_ONLY, |gate| gate.is_unbound = true);
    serving_only.outage = Some((Outage::Down, serving_only.time));
    let mut left_out = Rig::without_a_controller(0, BANNING, WriteMode::default());
    left_out.source = SpecSource::ConfigMap;
    left_out.add_replica();
    let mut dry_run = Rig::new(0, BANNING, WriteMode { dry_run: true, deny: false });
    dry_run.run(2);
    for mut rig in [serving_only, left_out, dry_run] {
        rig.run(200);
        assert_eq!((rig.gate.version, rig.gate.probes, rig.machine().gate_is_stale()), (0, 0, false));
    }
}

#[test]
fn an_old_parameter_that_cannot_be_removed_is_an_alert() {
    let mut rig = running(BANNING, |_| {});
    rig.gate.refuses_patches = true;
    rig.install(SERVING_ONLY);
    rig.catch_up(0);
    rig.run(10);
    assert!(rig.machine().gate_is_stale());
    rig.gate.refuses_patches = false;
    rig.run(10);
    assert!(rig.gate.enforces(SERVING_ONLY) && !rig.machine().gate_is_stale());
}

#[test]
fn a_broken_spec_lifts_nothing_that_a_replica_has_not_heard_of() {
    let mut rig = running(EVERYBODY, |_| {});
    rig.install(BANNING);
    rig.run(60);
    rig.gate.spec_is_broken = true;
    rig.run(120);
    assert!(rig.gate.enforces(BANNING));
}

#[test]
fn a_pass_writes_the_parameters_and_gives_up_on_proof_within_seconds() {
    for is_unbound in [false, true] {
        let mut rig = Rig::without_a_controller(0, BANNING, WriteMode::default());
        rig.gate.is_unbound = is_unbound;
        assert_eq!(rig.pass(|_| {}).failed, 0);
        assert!(rig.gate.enforces(BANNING) && rig.gate.probes > 0 && rig.time < Duration::from_secs(10));
    }
}

#[test]
fn each_lifting_of_a_ban_is_reported_once_also_across_a_restart() {
    for source in [SpecSource::Install, SpecSource::File] {
        let mut rig = Rig::without_a_controller(0, BANNING, WriteMode::default());
        rig.source = source;
        rig.add_replica();
        for spec in [BANNING, EVERYBODY, SERVING_ONLY, BANNING, EVERYBODY, BANNING] {
            rig.install(spec);
            rig.catch_up(0);
            rig.run(60);
        }
        assert_eq!(rig.tally.lifted, ["n1"; 2]);
        rig.install(EVERYBODY);
        rig.kill(0);
        rig.run(120);
        assert_eq!(rig.tally.lifted.len(), if source == SpecSource::Install { 3 } else { 2 });
    }
}
