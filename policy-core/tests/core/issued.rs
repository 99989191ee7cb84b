//! What the core reads from a request that has been approved.

use std::time::{Duration, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use policy_core::{Kind, Request};
use serde_json::json;
use testkit::{Csr, Forge};

fn approved(csr: &Csr, certificate: Option<&str>, failed: bool) -> Request {
    let mut object = csr.object();
    object["status"] = json!({"certificate": certificate.map(|pem| STANDARD.encode(pem)), "conditions": [
        {"type": "Approved", "lastUpdateTime": "1970-01-01T00:01:00Z"},
        {"type": "Failed", "status": if failed { "True" } else { "False" }},
    ]});
    Request::from_json(object.to_string().as_bytes()).unwrap()
}

fn signed(forge: &Forge) -> String {
    forge.certificate(&[0, 0x8a, 0x0b], "700101000100Z", "700101000200Z")
}

#[test]
fn the_record_is_read_from_the_certificate_and_not_from_the_request() {
    let forge = Forge::kubelet("other", &["a.lab", "", "2001:db8::1"]);
    let issued = approved(&Csr::serving("a", &["a"]), Some(&signed(&forge)), false).issued().unwrap();
    assert_eq!((issued.kind(), issued.node()), (Some(Kind::Serving), Some("other")));
    let certificate = issued.certificate().unwrap();
    assert_eq!((certificate.serial(), certificate.public_key()), ("8a0b", &*forge.key.public_info()));
    assert_eq!(json!([certificate.dns_names(), certificate.ips()]), json!([["a.lab"], ["2001:db8::1"]]));
    assert_eq!(certificate.not_after(), UNIX_EPOCH + Duration::from_secs(120));
}

#[test]
fn every_certificate_with_a_machines_identity_counts_and_no_other() {
    let general = |forge: &Forge| Csr::side_door("a").by("somebody").with_pem(forge.pem());
    for (group, name, expected) in [
        ("system:nodes", "system:node:a", Some(Some("a"))),
        ("system:ovn-nodes", "system:ovn-node:a", Some(Some("a"))),
        ("system:multus", "somebody", Some(None)),
        ("admins", "somebody", None),
    ] {
        let forge = Forge::new(group, name, &[]);
        let issued = approved(&general(&forge), Some(&signed(&forge)), false).issued();
        assert_eq!(issued.as_ref().map(|issued| issued.node()), expected, "{name}");
    }
    let unreadable = approved(&Csr::renewal("a"), Some("garbage"), false).issued().unwrap();
    assert_eq!((unreadable.node(), unreadable.certificate()), (Some("a"), None));
    assert_eq!(approved(&Csr::renewal("a"), Some(""), false).issued(), None);
}

#[test]
fn only_a_nodes_approval_with_no_answer_is_unsigned() {
    let (node, person) = (Csr::renewal("a"), Csr::side_door("a").with_pem(Forge::new("o", "cn", &[]).pem()));
    assert_eq!(approved(&node, None, false).unsigned_since(), Some(UNIX_EPOCH + Duration::from_secs(60)));
    for request in [
        approved(&node, None, true),
        approved(&node, Some("any"), false),
        approved(&person, None, false),
        Request::from_json(&node.json()).unwrap().with_creation_time(UNIX_EPOCH),
    ] {
        assert_eq!(request.unsigned_since(), None, "{request:?}");
    }
}
