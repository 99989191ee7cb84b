//! What `doctor` learns of each node from the cluster's CSRs.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use policy_core::audit::Evidence;
use policy_core::tools::history::{State, histories, in_use, is_past};
use serde_json::{Value, json};
use testkit::{Csr, Forge};

use crate::audit::request;
use crate::full;

fn filed(second: u8, csr: &Csr, status: &Value) -> policy_core::Request {
    let mut object = csr.clone().named(format!("at-{second}")).object();
    object["metadata"]["creationTimestamp"] = format!("1970-01-01T00:00:{second:02}Z").into();
    object["status"] = status.clone();
    request(&object)
}

fn issued(serial: u8, from: &str, until: &str) -> Value {
    let certificate = STANDARD.encode(Forge::kubelet("a", &[]).certificate(&[serial], from, until));
    json!({"conditions": [{"type": "Approved"}], "certificate": certificate})
}

#[test]
fn requests_are_grouped_by_node_and_purpose_and_the_newest_certificate_is_in_use() {
    let (denied, renewal) = (json!({"conditions": [{"type": "Denied"}]}), Csr::renewal("a"));
    let person = Csr::side_door("a").by("alice").with_pem(Forge::new("people", "alice", &[]).pem());
    let requests = [
        filed(3, &renewal, &issued(3, "700103000000Z", "700104000000Z")),
        filed(1, &Csr::bootstrap("a"), &issued(1, "700101000000Z", "710101000000Z")),
        filed(2, &renewal, &denied),
        filed(4, &renewal, &Value::Null),
        filed(5, &Csr::serving("a", &["a"]), &Value::Null),
        filed(6, &Csr::agent("ovn", "a"), &Value::Null),
        filed(7, &person, &denied),
        filed(8, &Csr { signer: "example.com/other", ..renewal.clone() }, &Value::Null),
        filed(9, &Csr::serving("a", &["a"]).by("robot"), &Value::Null),
    ];
    let found =
        histories(&full("nodes: {a: {}}\nignore: {users: robot}"), requests.iter(), &Evidence::default());
    let groups: Vec<_> =
        found.iter().map(|((_, purpose), history)| format!("{purpose} {}", history.len())).collect();
    assert_eq!(groups, ["agent 1", "client 4", "serving 1"]);
    let client = found.values().nth(1).unwrap();
    assert!(matches!((&client[1].state, &client[3].state), (State::Denied, State::Pending)));
    assert_eq!(Vec::from_iter(client.iter().map(|one| is_past(one, client))), [true, true, false, false]);
    assert_eq!(in_use(client).unwrap().serial(), "3");
}
