//! The starting corpus, made from the case directory and the request generator.

use std::fs;

use arbitrary::Unstructured;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;
use testkit::{Key, cases, odd};

/// Each seed, with the name of its target.
pub fn seeds() -> Vec<(&'static str, Vec<u8>)> {
    let mut seeds = vec![("spec", odd::SPEC.into())];
    let mut add_pem = |pem: &[u8]| {
        let der = x509_parser::pem::parse_x509_pem(pem).map(|(_, pem)| pem.contents).unwrap_or_default();
        seeds.extend([0, 2, 4, 6, 0xf8].map(|choice| ("pem", [&[choice], &der[..]].concat())));
        seeds.push(("pem", [&[1], pem].concat()));
    };
    for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../policy-core/tests/keys")).unwrap() {
        add_pem(&fs::read(file.unwrap().path()).unwrap());
    }
    let generated: Vec<_> = (0..100)
        .map(|seed| odd::request(&mut Unstructured::new(&odd::seeded(seed)), Key::Ed25519).unwrap().csr)
        .collect();
    generated.iter().for_each(|csr| add_pem(csr.pem.as_bytes()));
    for csr in cases::all().iter().flat_map(|case| &case.csrs) {
        add_pem(&STANDARD.decode(csr["spec"]["request"].as_str().unwrap()).unwrap());
    }

    for case in cases::all() {
        let config_map = json!({"kind": "ConfigMap", "data": {"spec.yaml": case.spec}});
        let renamed =
            case.spec.replace("master-01", "m1").replace("worker-", "w-").replace("10.42.", "10.0.");
        seeds.extend(
            [serde_yaml::to_string(&config_map).unwrap(), renamed, case.spec].map(|s| ("spec", s.into())),
        );
        seeds.extend(case.nodes.map(|nodes| ("json", nodes.into())));
        seeds.push(("json", serde_yaml::to_string(&json!({"items": case.csrs[..2]})).unwrap().into()));
    }
    seeds.push((
        "spec",
        b"m2: &a {names: ['{node}'], ips: &b 10.0.0.0/16}\nm1: {<<: [*a], ips: [*b, '::/0']}\n".into(),
    ));
    // Were the second anchor's name the first's, m1 would get m2's address.
    seeds.push((
        "spec",
        b"z: {names: [\"z\"]}# c\na: &x {}\nb: &w {}\nm1: *x\nm2: &y {ips: [10.0.0.2, ::1]}\n".into(),
    ));
    for csr in &generated[..20] {
        seeds.extend([("json", csr.json()), ("json", csr.approval_review("admin").to_string().into())]);
    }
    for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../policy-core/tests/import")).unwrap() {
        seeds.push(("json", fs::read(file.unwrap().path()).unwrap()));
    }
    seeds.extend((0..100).flat_map(|seed| ["structured", "diff"].map(|target| (target, odd::seeded(seed)))));
    seeds
}
