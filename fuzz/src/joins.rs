//! Supersession and contests, stated naively for two requests.

use std::time::UNIX_EPOCH;

use arbitrary::{Result, Unstructured};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use policy_core::watch::{Event, Ledger, Notice};
use policy_core::{Code, Request, Verdict};
use serde_json::{Value, json};
use testkit::{Csr, Forge, odd};

use crate::judge;
use crate::world::{self, World};

/// An hour, in the unit of this file's times.
const HOUR: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Pending,
    Marked,
    Denied,
    Failed,
    Approved,
    Issued,
}

/// Filed and decided at the same time, which counts in half hours from now.
fn object(csr: &Csr, name: &str, state: State, time: u32) -> Value {
    let time = format!("2027-01-15T{:02}:{:02}:00Z", 12 + time / HOUR, time % HOUR * 30);
    let mut object = csr.object();
    object["metadata"] = json!({"name": name, "uid": name, "creationTimestamp": time});
    let conditions: &[&str] = match state {
        State::Pending | State::Marked => &[],
        State::Denied => &["Denied"],
        State::Failed => &["Approved", "Failed"],
        State::Approved | State::Issued => &["Approved"],
    };
    object["status"]["conditions"] =
        conditions.iter().map(|sort| json!({"type": sort, "lastUpdateTime": time})).collect();
    if state == State::Marked {
        object["metadata"]["annotations"] = json!({"csr-approver/superseded-by": "later"});
    }
    if state == State::Issued {
        let certificate = Forge::kubelet("any", &[]).certificate(&[1], "270101000000Z", "280101000000Z");
        object["status"]["certificate"] = STANDARD.encode(certificate).into();
    }
    object
}

/// `csr` is a bootstrap request that would be approved if it stood alone.
pub fn beside_another(world: &World, csr: &Csr, u: &mut Unstructured) -> Result<Verdict> {
    let alone = judge(world, &csr.object(), false).0;
    let has_the_same_key = u.arbitrary::<bool>()?;
    let node = if u.ratio(3, 4)? { alone.node().unwrap() } else { u.choose(&odd::NODES)?.0 };
    let other = if has_the_same_key { csr.clone() } else { csr.clone().with_pem(Csr::bootstrap(node).pem) };
    let other = world::requester(u, other)?;
    let state = *u.choose(&[
        State::Pending,
        State::Marked,
        State::Denied,
        State::Failed,
        State::Approved,
        State::Issued,
    ])?;
    let (our_time, its_time) = (u.int_in_range(0..=3)?, u.int_in_range(0..=3)?);

    let (its_verdict, is_allowed) = judge(world, &other.object(), false);
    let is_a_rival = (its_verdict.kind(), its_verdict.node()) == (alone.kind(), alone.node());
    let read = |object: &Value| Request::from_api_server(object.to_string().as_bytes()).unwrap();
    let other = read(&object(&other, "other", state, its_time));

    let pending = read(&object(csr, "ours", State::Pending, our_time));
    let verdict = world.policy.evaluate_all(&[pending, other.clone()], &world.facts).remove(0);
    let stands = matches!(state, State::Pending | State::Approved | State::Issued);
    let supersedes = is_a_rival && is_allowed && stands && our_time < its_time;
    assert_eq!(verdict.has(Code::Superseded), supersedes, "{verdict:?} beside {other:?}");
    assert!(judge(world, &object(csr, "ours", State::Marked, our_time), false).0.has(Code::Superseded));

    let mut ledger = Ledger::new(&world.policy);
    let ours = read(&object(csr, "ours", State::Issued, our_time));
    let notices = [&ours, &other].map(|request| ledger.update(Event::Seen(request), UNIX_EPOCH));
    let is_ours =
        |notice| matches!(notice, Notice::Contested(contest) if contest.requests()[0].name() == "ours");
    let is_contested = notices.into_iter().flatten().any(is_ours);
    let is_issued_too = state == State::Issued && our_time <= its_time;
    let is_asked_for = state != State::Failed && is_allowed && our_time < its_time;
    let expected =
        is_a_rival && !has_the_same_key && (is_issued_too || is_asked_for) && its_time <= our_time + HOUR;
    assert_eq!(is_contested, expected, "{our_time} beside {other:?}");
    Ok(verdict)
}
