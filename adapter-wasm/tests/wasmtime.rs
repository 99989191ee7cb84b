//! The OPA module in a second host: the `opa-wasm` crate, on Wasmtime.

use opa_wasm::{Runtime, wasmtime};
use policy_core::{Facts, Node, Policy, Request};
use serde_json::{Value, json};

#[tokio::test]
async fn every_case_gets_the_native_verdict() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/dist/opa/policy.wasm");
    let engine = wasmtime::Engine::default();
    let module =
        wasmtime::Module::new(&engine, std::fs::read(path).expect("run adapter-wasm/build first")).unwrap();

    for case in testkit::cases::all() {
        let native = Policy::from_yaml(&case.spec).unwrap();
        let mut facts = Facts::default().with_rfc3339_time(&case.now).unwrap();
        let mut data = json!({"spec": case.spec, "now": case.now});
        if let Some(nodes) = &case.nodes {
            facts = facts.with_nodes(Node::from_documents(nodes).unwrap());
            data["nodes"] = serde_json::from_str(nodes).unwrap();
        }
        let mut store = wasmtime::Store::new(&engine, ());
        let policy =
            Runtime::new(&mut store, &module).await.unwrap().with_data(&mut store, &data).await.unwrap();

        let refusal: Value = policy.evaluate(&mut store, "csr/violation", &"no review").await.unwrap();
        assert!(refusal[0]["result"][0]["msg"].is_string());
        for csr in &case.csrs {
            let expected =
                native.evaluate(&Request::from_api_server(csr.to_string().as_bytes()).unwrap(), &facts);
            let found: Value = policy.evaluate(&mut store, "csr/verdict", csr).await.unwrap();
            assert_eq!(found, json!([{"result": expected}]));
        }
    }
}
