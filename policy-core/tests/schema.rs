//! The JSON Schema for editors agrees with the parser.
#![allow(clippy::unwrap_used, reason = "helpers fail as their tests do")]

use policy_core::Policy;
use serde_json::{Value, json};

const SCHEMA: &str = include_str!("../spec.schema.json");

/// Whether the parser takes it without a warning, and whether the schema does.
fn accepted(spec: &Value) -> (bool, bool) {
    static VALIDATOR: std::sync::LazyLock<jsonschema::Validator> = std::sync::LazyLock::new(|| {
        jsonschema::validator_for(&serde_json::from_str(SCHEMA).unwrap()).unwrap()
    });
    (
        Policy::from_yaml(&spec.to_string()).is_ok_and(|policy| policy.warnings().is_empty()),
        VALIDATOR.is_valid(spec),
    )
}

fn every_key() -> Value {
    let time = "2027-01-31T00:00:00Z";
    json!({
        "apiVersion": "csr-approver/v1",
        "nodes": {"w-*": {"names": ["{node}"], "ips": ["10.0.0.0/24"], "agents": ["ovn"], "joinUntil": time, "join": null,
            "bootstrap": {"users": ["v"], "groups": ["h:{host}"], "rejoinUntil": time, "rejoinAfter": "7d"}}},
        "banned": ["stolen"],
        "reserved": {"names": ["vip"], "ips": ["10.0.0.9"]},
        "client": {"renew": true, "bootstrap": {"users": ["u"], "groups": ["g"], "rejoinUntil": time, "rejoinAfter": "48h"}},
        "ignore": {"users": ["operator"], "groups": ["operators"]},
        "maxExpirationSeconds": 600,
    })
}

fn pointers(value: &Value, at: String, found: &mut Vec<String>) {
    for (key, child) in value.as_object().into_iter().flatten() {
        pointers(child, format!("{at}/{key}"), found);
    }
    found.push(at);
}

#[test]
fn any_value_at_any_key_is_judged_alike() {
    let values = json!([
        null, {}, [], {"stray": 1}, [{}], "", "a.lab", "A_b.", "*.lab", "a b", "{node}.lab", "{x}", ["a", null], "10.0.0.1",
        "10.0.0.256", "10.0.0.0/33", "2001:db8::/64", "wicd", ["wicd", "sdn"], "2027-01-31T01:00:00+01:00", "2027-01-31", 3600,
        0, "1m", "36H", "00m", "90s", "1.5h", "1h30m", "+1d", true, "csr-approver/v1",
    ]);
    for base in [every_key(), json!({"a": {"names": ["a"], "ips": ["10.0.0.1"]}})] {
        assert_eq!(accepted(&base), (true, true));
        let mut places = Vec::new();
        pointers(&base, String::new(), &mut places);
        for (place, value) in
            places.iter().flat_map(|place| values.as_array().unwrap().iter().map(move |v| (place, v)))
        {
            let mut spec = base.clone();
            *spec.pointer_mut(place).unwrap() = value.clone();
            let (parser, schema) = accepted(&spec);
            assert_eq!(parser, schema, "{value} at {place}");
        }
    }
}

#[test]
fn the_parser_knows_no_key_that_the_schema_lacks() {
    for place in
        ["", "/nodes/w-*", "/nodes/w-*/bootstrap", "/reserved", "/ignore", "/client", "/client/bootstrap"]
    {
        let mut spec = every_key();
        let mapping = spec.pointer_mut(place).unwrap();
        let in_schema: Vec<_> = mapping.as_object().unwrap().keys().cloned().collect();
        mapping["zzzzzzzz"] = json!(1);
        let error = Policy::from_yaml(&spec.to_string()).unwrap_err().to_string();
        let mut in_parser: Vec<_> = error.split_once("the keys here are ").unwrap().1.split(", ").collect();
        in_parser.sort_unstable();
        assert_eq!(in_parser, in_schema);
    }
}
