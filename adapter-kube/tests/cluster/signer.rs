//! The core against the real signer: whatever is approved is issued, and as the core read it.

use std::sync::Mutex;

use arbitrary::Unstructured;
use policy_core::{Code, Facts, Policy, Request, Value};
use testbed::{Api, CSRS, ControlPlane, in_parallel};
use testkit::{Csr, Key, odd};

use crate::{contents, run};

/// The subject and SANs as the core reads them, which its reasons list when they are all wrong.
fn as_the_core_reads(csr: &Csr) -> (Vec<String>, Vec<String>) {
    let other = Csr { pem: csr.pem.clone(), ..Csr::serving("other", &[]) };
    let verdict = Policy::from_yaml("other: {}")
        .unwrap()
        .evaluate(&Request::from_api_server(&other.json()).unwrap(), &Facts::default());
    let (mut subject, mut sans) = (Vec::new(), Vec::new());
    for reason in verdict.reasons() {
        match (reason.code(), reason.found()) {
            (Code::WrongSubject, attributes) => subject.extend(attributes.iter().map(ToString::to_string)),
            (Code::NameNotAllowed, [Value::Text(name)]) => sans.push(format!("DNS name {name}")),
            (Code::IpNotAllowed, [Value::Ip(ip)]) => sans.push(format!("IP {ip}")),
            (code, _) => assert_eq!(code, Code::NoSan),
        }
    }
    subject.sort();
    sans.sort();
    (subject, sans)
}

#[test]
fn every_certificate_holds_exactly_what_the_core_saw() {
    let count = std::env::var("SIGNER_REQUESTS").map_or(600, |count| count.parse().unwrap());
    let plane = ControlPlane::start();
    plane.write("spec.yaml", odd::SPEC);
    plane.api.add_node("m2", "True", &[]);
    let generate = |seed| {
        let odd = odd::request(&mut Unstructured::new(&odd::seeded(seed)), Key::shared()).unwrap();
        (odd.csr.named(format!("seed-{seed}")), odd.plainly_encoded)
    };
    let requests: Vec<_> = (0..count).map(generate).collect();
    let accepted = Mutex::new(Vec::new());
    in_parallel(16, &requests, |request| {
        let status = plane.api.as_requester(&request.0).call("POST", CSRS, &request.0.json()).0;
        assert!(matches!(status, 201 | 403 | 422), "{status}");
        accepted.lock().unwrap().extend((status == 201).then(|| request.clone()));
    });

    run(&plane, "run --spec spec.yaml").success();
    let accepted = accepted.into_inner().unwrap();
    let approved: Vec<_> =
        accepted.iter().filter(|(csr, _)| plane.api.state(&csr.name) != "Pending").cloned().collect();
    for (csr, _) in &approved {
        let settled = |object: &serde_json::Value| {
            object["status"]["certificate"].is_string() || Api::state_of(object) != "Approved"
        };
        let object = testbed::eventually("the signer", || Some(plane.api.csr(&csr.name)).filter(settled));
        assert_eq!(Api::state_of(&object), "Approved", "{object}");

        let (subject, mut sans) = contents(&plane.api.certificate(&csr.name));
        let mut subject: Vec<_> = subject.split(", ").map(String::from).collect();
        subject.sort();
        // The contract ignores an empty name, which the signer copies and no host has.
        sans.retain(|san| san != "DNS name ");
        assert_eq!((subject, sans), as_the_core_reads(csr), "{}", csr.name);
    }

    let odd = |requests: &[(Csr, bool)]| requests.iter().filter(|(_, plain)| !plain).count();
    for (stage, requests) in
        [("generated", &requests), ("accepted by the server", &accepted), ("approved and issued", &approved)]
    {
        println!("{stage}: {}, of which odd: {}", requests.len(), odd(requests));
    }
    assert!(odd(&approved) > requests.len() / 50 && odd(&accepted) > 2 * odd(&approved));
}
