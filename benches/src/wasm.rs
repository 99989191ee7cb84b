//! The OPA module beside the same check in Rego, and the modules' sizes.

use std::process::Command;

use serde_json::{Value, json};
use testbed::finish;

use crate::fleet;
use crate::measure::{ROOT, Scratch, medians, row, time};

pub fn run() {
    let scratch = Scratch::new();
    let spec = json!({"node-0": {"names": ["node-0", "node-0.os.example.com"], "ips": ["10.0.0.0"]}});
    let data = scratch.write("data.json", json!({"spec": spec}).to_string());
    let input = scratch.write("input.json", fleet::serving(0).json());
    let opa = |verb| {
        let mut opa = Command::new("opa");
        opa.args([verb, "--format", "json", "--data", &format!("{ROOT}/benches/baselines/serving.rego")]);
        opa.arg("--data").arg(&data).arg("--input").arg(&input).arg("data.baseline.allow");
        opa.args((verb == "bench").then_some("--metrics=false"));
        serde_json::from_str::<Value>(&finish(&mut opa, "").success().stdout).unwrap()
    };
    assert_eq!(opa("eval")["result"][0]["expressions"][0]["value"], true);
    let rego = || {
        let report = opa("bench");
        report["T"].as_f64().unwrap() / report["N"].as_f64().unwrap() / 1e9
    };
    let module = || {
        let mut node = Command::new("node");
        node.arg(format!("{ROOT}/adapter-wasm/tests/bench.mjs")).args([&data, &input]);
        finish(&mut node, "").success().stdout.trim().parse::<f64>().unwrap() / 1e9
    };
    let [ours, rego] = medians(5, [&module, &rego]);
    let (baseline, ratio) = (format!("Rego under `opa bench`: {}", time(rego)), rego / ours);
    row(
        "OPA module under Node, host included",
        &time(ours),
        &baseline,
        &format!("{ratio:.1}× faster"),
        "5×",
        ratio >= 5.0,
    );

    for module in ["opa/policy.wasm", "js/core_bg.wasm"] {
        let gzipped = Command::new("gzip")
            .arg("-c")
            .arg(format!("{ROOT}/adapter-wasm/dist/{module}"))
            .output()
            .unwrap();
        let kib = gzipped.stdout.len() as f64 / 1024.0;
        row(
            &format!("`{module}`, gzipped"),
            &format!("{kib:.0} KiB"),
            "",
            "",
            "300 KiB",
            gzipped.status.success() && kib <= 300.0,
        );
    }
}
