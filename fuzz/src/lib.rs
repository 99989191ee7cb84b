//! What each fuzz target asserts. Beyond "no panic", whatever the core approves must also be
//! allowed by [`oracle`], a second and naive statement of the rules.

mod edit;
mod joins;
mod model;
mod oracle;
mod seeds;
mod world;

use std::sync::LazyLock;

use arbitrary::Unstructured;
use policy_core::admission::{Guard, Review};
use policy_core::tools::{Import, Severity};
use policy_core::{Decision, Facts, Kind, Node, Policy, Request, Verdict, tools};
use serde_json::Value;
use testkit::{Csr, Key, odd};

pub use seeds::seeds;
use world::World;

static FIXED: LazyLock<World> = LazyLock::new(|| {
    World::new(serde_json::from_str(odd::SPEC).unwrap(), Some(world::NOW), Some(Vec::new()))
});

/// Bytes as PEM, and as the DER inside it, asked for as each kind.
pub fn pem(data: &[u8]) {
    static ASKERS: LazyLock<[Csr; 4]> = LazyLock::new(|| {
        [Csr::serving("m1", &[]), Csr::serving("w-1", &[]), Csr::bootstrap("m1"), Csr::agent("ovn", "m1")]
    });
    let Some((&choice, data)) = data.split_first() else { return };
    let pem = match choice & 1 {
        0 => testkit::pem("CERTIFICATE REQUEST", data),
        _ => String::from_utf8_lossy(data).into(),
    };
    // Verifying is slow, so few inputs ask for it.
    if choice >= 0xf8 {
        printable(&FIXED.policy.evaluate(&Request::from_pem(&pem), &FIXED.facts));
    }
    let _ = judge(&FIXED, &ASKERS[usize::from(choice >> 1 & 3)].clone().with_pem(pem).object(), false);
}

/// Text as a spec, which then decides some ordinary requests.
pub fn spec(data: &[u8]) {
    static PROBES: LazyLock<Vec<(Value, Request)>> = LazyLock::new(|| {
        let serving = odd::NODES.iter().flat_map(|(node, sans)| sans.map(|san| Csr::serving(node, &[san])));
        let clients = [Csr::renewal("m1"), Csr::agent("ovn", "m1")];
        serving
            .chain(clients)
            .map(|csr| (csr.object(), Request::from_api_server(&csr.json()).unwrap()))
            .collect()
    });
    let text = String::from_utf8_lossy(data);
    let (policy, embedded) = match Policy::from_yaml_with_text(&text) {
        Ok(loaded) => loaded,
        Err(error) => return assert_printable(&error.to_string()),
    };
    tools::lint(&policy, &FIXED.facts).iter().for_each(|finding| assert_printable(&finding.to_string()));
    let model = model::of(embedded.as_deref().unwrap_or(&text).trim_start_matches('\u{feff}'));
    for (object, request) in PROBES.iter() {
        let verdict = policy.evaluate(request, &Facts::default());
        printable(&verdict);
        if let (Decision::Approve, Some(model)) = (verdict.decision(), &model) {
            oracle::allows(model, object, None, None, None).unwrap();
        }
    }
}

/// Bytes as each JSON or YAML form: CSR objects, an AdmissionReview, Nodes, and input to `import`.
pub fn json(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let value = serde_json::from_slice::<Value>(data);
    if let (Ok(_), Ok(object)) = (Request::from_api_server(data), &value) {
        let _ = judge(&FIXED, object, false);
    }
    for request in Request::from_documents(&text).into_iter().flatten() {
        let evaluate = |request: Request| FIXED.policy.evaluate(&request, &FIXED.facts);
        printable(&request.map_or_else(Verdict::from, evaluate));
    }
    if let Ok(review) = Review::from_json(data) {
        let admission = Guard::default().admit(&FIXED.policy, &review, &FIXED.facts);
        let response: Value = serde_json::from_str(&review.response(&admission)).unwrap();
        assert_eq!(response["response"]["allowed"], admission.allowed());
        assert!(admission.allowed() || !admission.messages().is_empty(), "a refusal says why");
    }
    if let Ok(nodes) = Node::from_documents(&text) {
        tools::drift(&FIXED.policy, &nodes).iter().for_each(|finding| assert_printable(&finding.to_string()));
    }
    let mut import = Import::default();
    if let Ok((spec, notes)) = import.add(&text).and_then(|()| import.finish()) {
        notes.iter().for_each(|note| assert_printable(note));
        let findings = tools::lint(&Policy::from_yaml(&spec).unwrap(), &FIXED.facts);
        // A plain spec is converted with the same verdicts, and so with the same findings.
        let is_converted = Policy::from_yaml(&text).is_ok();
        let is_sound = findings.iter().all(|finding| finding.severity == Severity::Note);
        assert!(is_converted || is_sound, "{findings:?} in {spec}");
    }
}

/// A generated spec, cluster and nearly valid request, which together reach every check.
pub fn structured(data: &[u8]) -> Option<Verdict> {
    let u = &mut Unstructured::new(data);
    let (key, verify) = match u.int_in_range(0..=31).ok()? {
        0 => (Key::Ed25519, true),
        1 => (Key::Unsigned(Key::Ed25519.public_info()), true),
        2 => (Key::Unsigned(world::rsa_key(u).ok()?), false),
        _ => (Key::Unsigned(Key::Ed25519.public_info()), false),
    };
    let forged = verify && matches!(key, Key::Unsigned(_));
    let odd = odd::request(u, key).ok()?;
    let (world, csr) = (World::arbitrary(u).ok()?, world::requester(u, odd.csr).ok()?);
    let (verdict, allowed) = judge(&world, &world::filed(u, &csr).ok()?, verify);
    let approved = verdict.decision() == Decision::Approve;
    assert!(!(forged && approved), "a bad signature is approved");
    // The other way round too: the core refuses nothing ordinary that the rules allow.
    assert!(approved || forged || !odd.plainly_encoded || !allowed, "{verdict:?} under {}", world.spec);
    let review =
        Review::from_json(csr.approval_review("system:kube-controller-manager").to_string().as_bytes())
            .unwrap();
    let passes = Guard::default().admit(&world.policy, &review, &world.facts).allowed();
    assert!(!(passes && verdict.has(policy_core::Code::NodeBanned)), "an exempt user passes a ban");
    assert!(passes || world.spec["banned"].is_array(), "only a ban stops an exempt user");
    if approved && verdict.kind() == Some(Kind::Bootstrap) && odd.plainly_encoded {
        return joins::beside_another(&world, &csr, u).ok();
    }
    Some(verdict)
}

/// A generated spec and an edit of it. Gives whether `diff` allowed anything, and whether a request showed it.
pub fn diff(data: &[u8]) -> Option<(bool, bool)> {
    edit::check(&mut Unstructured::new(data)).ok()
}

/// The core's verdict, and whether the oracle allows the request.
fn judge(world: &World, object: &Value, verify: bool) -> (Verdict, bool) {
    let read = if verify { Request::from_json } else { Request::from_api_server };
    let request = read(object.to_string().as_bytes()).unwrap();
    let verdict = world.policy.evaluate(&request, &world.facts);
    printable(&verdict);
    let allowed = oracle::allows(&world.spec, object, world.now, world.nodes.as_deref(), world.lease);
    if let (Decision::Approve, Err(rule)) = (verdict.decision(), &allowed) {
        panic!("approved against the rule \"{rule}\": {object} under {}", world.spec);
    }
    (verdict, allowed.is_ok())
}

fn printable(verdict: &Verdict) {
    assert_eq!(verdict.reasons().is_empty(), verdict.decision() == Decision::Approve);
    verdict.reasons().iter().for_each(|reason| assert_printable(reason.message()));
}

fn assert_printable(message: &str) {
    assert!(message.bytes().all(|b| matches!(b, b' '..=b'~')), "{message:?}");
}
