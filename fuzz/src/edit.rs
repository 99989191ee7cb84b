//! The promise of `diff`: if an edit allows nothing, no request is newly approved or ignored, and the
//! admission rule passes no approval that it refused.

use std::sync::LazyLock;

use arbitrary::{Result, Unstructured};
use policy_core::admission::{Guard, Review};
use policy_core::tools::Change;
use policy_core::{Code, Decision, Facts, Policy, Ready, Request, tools};
use serde_json::Value;
use testkit::{BOOTSTRAPPER, Csr, Forge, Key, odd};

use crate::world;

const NODES: [&str; 9] = ["m1", "m2", "w-1", "w-2", "w-3", "w-1.lab", "w-2.lab", "x-1", "wx"];
const ADDRESSES: [&str; 10] = [
    "10.0.0.0",
    "10.0.0.1",
    "10.0.0.2",
    "10.0.1.1",
    "10.0.1.2",
    "10.0.1.3",
    "10.0.1.250",
    "11.0.0.1",
    "127.0.0.1",
    "2001:db8::1",
];

static PROBES: LazyLock<Vec<(Request, Review)>> = LazyLock::new(|| {
    let of_node = |node: &'static str| {
        let host = node.split('.').next().unwrap();
        let made = [node.into(), host.into(), format!("{host}.lab"), format!("{node}.lab")];
        let sans = made
            .iter()
            .map(String::as_str)
            .chain(["m1", "w-1", "w-2.lab", "w-3.lab", "api"])
            .chain(ADDRESSES);
        let base = Csr::serving(node, &[node]);
        let unsigned =
            |san| Forge { key: Key::Unsigned(Key::Ed25519.public_info()), ..Forge::kubelet(node, &[san]) };
        let mut csrs: Vec<_> = sans.map(|san| base.clone().with_pem(unsigned(san).pem())).collect();
        csrs.extend(
            [BOOTSTRAPPER, "operator", &format!("join:{node}"), &format!("join:{host}")]
                .map(|user| Csr::bootstrap(node).by(user)),
        );
        csrs.extend(
            ["system:nodes", "node:m1", "node:w-1"]
                .map(|group| Csr { groups: vec![group], ..Csr::bootstrap(node).by("token") }),
        );
        // One machine's own credential, with a group that others have too.
        csrs.extend(["alice", "join:m1", "join:w-1.lab"].map(|user| Csr::bootstrap(node).by(user)));
        csrs.extend(
            ["node:m1", "node:w-1"]
                .map(|own| Csr { groups: vec![own, "system:authenticated"], ..Csr::bootstrap(node) }),
        );
        // Each of those credentials also asks for a person's identity.
        let as_an_admin = Csr::side_door(node).with_pem(Forge::new("admins", "admin", &[]).pem());
        let joining = csrs.iter().filter(|csr| csr.signer == testkit::KUBELET_CLIENT);
        let admins = joining.map(|csr| Csr {
            username: csr.username.clone(),
            groups: csr.groups.clone(),
            ..as_an_admin.clone()
        });
        csrs.extend(admins.collect::<Vec<_>>());
        csrs.extend(["ovn", "wicd", "multus"].map(|agent| Csr::agent(agent, node)));
        csrs.push(Csr { groups: vec!["system:nodes", "system:authenticated", "operators"], ..base.clone() });
        csrs.extend([
            Csr::renewal(node),
            base.clone().by("operator"),
            Csr { expiration_seconds: Some(1 << 21), ..base },
        ]);
        csrs
    };
    let review = |csr: &Csr| Review::from_json(csr.approval_review("admin").to_string().as_bytes()).unwrap();
    NODES
        .into_iter()
        .flat_map(of_node)
        .map(|csr| (Request::from_api_server(&csr.json()).unwrap(), review(&csr)))
        .collect()
});

static FACTS: LazyLock<Vec<Facts>> = LazyLock::new(|| {
    let at = |time| Facts::default().with_rfc3339_time(time).unwrap();
    let silent = || NODES.map(|node| world::node(node, Ready::Unknown));
    let times = ["2020-01-01T00:00:00Z", world::NOW, "2027-01-20T00:00:00Z", "2200-01-01T00:00:00Z"];
    times.into_iter().flat_map(|time| [at(time).with_nodes([]), at(time).with_nodes(silent())]).collect()
});

/// Whether `diff` found that the edit allows something, and whether a request showed that.
pub fn check(u: &mut Unstructured) -> Result<(bool, bool)> {
    let mut spec: Value = serde_json::from_str(odd::SPEC).unwrap();
    for _ in 0..u.int_in_range(0..=5)? {
        world::change(u, &mut spec)?;
    }
    let load =
        |spec: &Value| Policy::from_yaml(&spec.to_string()).map_err(|_| arbitrary::Error::IncorrectFormat);
    let one = load(&spec)?;
    match u.int_in_range(0..=3)? {
        0 => {
            drop(spec["nodes"].as_object_mut().unwrap().remove(*u.choose(&["m1", "m2", "w-*", "w-1", "*"])?))
        }
        _ => world::change(u, &mut spec)?,
    }
    let other = load(&spec)?;
    let (old, new) = if u.arbitrary()? { (one, other) } else { (other, one) };

    let changes = tools::diff(&old, &new);
    changes
        .iter()
        .for_each(|change| crate::assert_printable(&format!("{}{}", change.path(), change.message())));
    assert_eq!(tools::diff(&new, &new), []);
    let guard = Guard::default();
    let gains = |(request, review): &&(Request, Review)| {
        let passes = |policy, facts| guard.admit(policy, review, facts).allowed();
        // For a serving request the rule says what the verdict says.
        let is_a_client = request.signer() != testkit::SERVING;
        let by_facts = is_a_client && guard.needs_node(&new, review).is_some();
        let mut facts = FACTS.iter().take(if by_facts { FACTS.len() } else { is_a_client.into() });
        if facts.any(|facts| passes(&new, facts) && !passes(&old, facts)) {
            return true;
        }
        let by_facts = new.evaluate(request, &Facts::default()).has(Code::FactsUnknown);
        FACTS.iter().take(if by_facts { FACTS.len() } else { 1 }).any(|facts| {
            let (before, after) = (old.evaluate(request, facts), new.evaluate(request, facts));
            (after.decision() == Decision::Approve && before.decision() != Decision::Approve)
                || (after.has(Code::IgnoredRequester) && !before.has(Code::IgnoredRequester))
        })
    };
    let (allows, gained) = (changes.iter().any(Change::allows), PROBES.iter().find(gains));
    assert!(allows || gained.is_none(), "{gained:?} is gained unnoticed from {old:?} to {new:?}");
    Ok((allows, gained.is_some()))
}
