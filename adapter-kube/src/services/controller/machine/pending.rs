//! The CSRs that are pending, and their verdicts by cached facts. Those are enough to leave a CSR
//! pending, but never to approve it.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::time::{Duration, SystemTime};

use policy_core::{Code, Decision, Request, Verdict};
use serde_json::value::RawValue;

use super::{Action, Failure, Machine, Now};
use crate::net::cluster::{Change, Csr};

/// The object as it came, and beside it nothing whose size its requester chooses.
pub(super) struct Tracked {
    json: Box<RawValue>,
    created: SystemTime,
    pub signer: &'static str,
    /// Digests, which at worst cause one more verdict or a shared turn.
    pub requester: u64,
    pub node: u64,
    pub first_seen: Duration,
    pub state: State,
    pub failures: u32,
    /// The decision that was last reported, and a digest of its verdict.
    pub reported: Option<(Decision, u64)>,
    pub explain_at: Option<Duration>,
    /// When its verdict will change by itself.
    pub reconsider_at: Option<SystemTime>,
    /// Until when its approval waits for marks on the requests that it supersedes.
    pub marks_until: Option<Duration>,
    /// Its decided version, if that came while a call of ours was under way.
    pub decided: Option<Box<Csr>>,
    /// Cleared when it ends, and when a new list begins: what that lacks was deleted unseen.
    pub present: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    Waiting,
    Queued,
    /// Its Node is being read, or it is being written.
    Busy,
    PausedUntil(Duration),
}

pub(super) fn digest(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

impl Tracked {
    /// It was read once, so it can be read again.
    pub fn csr(&self, uid: &str) -> Option<Csr> {
        let request = Request::from_api_server(self.json.get().as_bytes()).ok()?.with_details();
        Some(Csr { uid: uid.into(), created: self.created, request, json: self.json.clone() })
    }
}

impl Machine {
    /// When each CSR that is not somebody else's was created.
    pub fn pending(&self) -> impl Iterator<Item = SystemTime> {
        let is_ours = |tracked: &&Tracked| !matches!(tracked.reported, Some((Decision::Ignore, _)));
        self.csrs.values().map(|tracked| &**tracked).filter(is_ours).map(|tracked| tracked.created)
    }

    pub(super) fn csrs_changed(&mut self, signer: &'static str, change: Change<Csr, Failure>, now: Now) {
        match change {
            Change::ListBegan => {
                self.csrs
                    .values_mut()
                    .filter(|t| t.signer == signer)
                    .for_each(|tracked| tracked.present = false);
            }
            Change::ListEnded => {
                self.csrs.retain(|_, t| t.present || t.state == State::Busy || t.signer != signer)
            }
            Change::Seen(csr) if csr.request.is_pending() => self.observe(signer, csr, now),
            Change::Seen(csr) | Change::Gone(csr) => self.forget(&csr.uid),
            Change::Watching | Change::Broke(_) => {}
        }
    }

    fn observe(&mut self, signer: &'static str, Csr { uid, created, request, json }: Csr, now: Now) {
        if let Some(tracked) = self.csrs.get_mut(&uid) {
            // The old version may be why a write failed.
            if matches!(tracked.state, State::PausedUntil(_)) && tracked.json.get() != json.get() {
                tracked.state = State::Waiting;
            }
            (tracked.json, tracked.present) = (json, true);
        } else {
            let tracked = Tracked {
                json,
                created,
                signer,
                requester: digest(request.username()),
                node: 0,
                first_seen: now.uptime,
                state: State::Waiting,
                failures: 0,
                reported: None,
                explain_at: None,
                reconsider_at: None,
                marks_until: None,
                decided: None,
                present: true,
            };
            self.csrs.insert(uid.clone(), Box::new(tracked));
        }
        self.to_judge.push_back(uid);
    }

    fn forget(&mut self, uid: &str) {
        match self.csrs.get_mut(uid) {
            // A write under way is still recorded: the watch often tells of it before its answer does.
            Some(tracked) if tracked.state == State::Busy => tracked.present = false,
            _ => drop(self.csrs.remove(uid)),
        }
    }

    pub(super) fn reconsider(&mut self, affected: impl Fn(&Tracked) -> bool) {
        let mut uids: Vec<_> =
            self.csrs.iter().filter(|(_, t)| affected(t)).map(|(uid, t)| (t.first_seen, uid)).collect();
        uids.sort_unstable();
        self.to_judge.extend(uids.into_iter().map(|(_, uid)| uid.clone()));
    }

    pub(super) fn cached_verdict(&mut self, uid: &str, now: Now) -> Option<(Csr, Verdict)> {
        let csr = self.csrs.get(uid)?.csr(uid)?;
        let verdict = self.ledger.evaluate(&csr.request, self.nodes.facts(now));
        Some((csr, verdict))
    }

    pub(super) fn judge(&mut self, uid: &str, now: Now) {
        let Some((csr, verdict)) = self.cached_verdict(uid, now) else { return };
        let writes = self.weigh(&csr, &verdict, now);
        let Some(tracked) = self.csrs.get_mut(uid) else { return };
        match (tracked.state, writes) {
            (State::Busy, _) | (State::Queued | State::PausedUntil(_), true) => {}
            (State::Waiting, true) => self.writing.queue(uid, tracked),
            (_, false) => tracked.state = State::Waiting,
        }
    }

    /// Reports the verdict if it is news, and tells whether it calls for a write.
    pub(super) fn weigh(&mut self, csr: &Csr, verdict: &Verdict, now: Now) -> bool {
        let decides = self.write_mode.decides(&self.spec.policy, &csr.request, verdict);
        let writes = decides && !self.write_mode.dry_run;
        let must_wait = self.must_wait_for_the_list(verdict);
        let Some(tracked) = self.csrs.get_mut(&csr.uid) else { return false };
        tracked.node = digest(verdict.node());
        tracked.reconsider_at = verdict.reconsider_at();
        if must_wait {
            return false;
        }

        let reported = Some((verdict.decision(), digest(verdict)));
        // An approval is told of once it is written, and the list of Nodes is a moment away.
        let is_early = (writes && verdict.decision() == Decision::Approve)
            || (verdict.has(Code::FactsUnknown) && self.nodes.are_awaited());
        if !is_early && tracked.reported != reported {
            tracked.reported = reported;
            tracked.explain_soon(now);
            self.out.push_back(Action::Report { verdict: verdict.clone(), decides });
        }
        writes
    }
}
