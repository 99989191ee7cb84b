//! Our bundle beside the same check in Rego: one OPA server, one API, one client.

use std::net::TcpListener;
use std::process::Command;

use serde_json::{Value, json};
use testbed::{Api, Process, eventually, finish, in_parallel};

use crate::fleet;
use crate::measure::{ROOT, Scratch, medians, row, time, timed};

pub fn run() {
    let scratch = Scratch::new();
    let rego = std::fs::read(format!("{ROOT}/benches/baselines/serving.rego")).unwrap();
    // Rules that do nothing show what OPA itself costs: its API, and then its wasm host.
    scratch.write("idle.rego", "package idle\nallow := true");
    scratch.write(".manifest", r#"{"roots": ["idle"]}"#);
    let mut build = Command::new("opa");
    build.args("build -t wasm -e idle/allow -o idle.tar.gz -b .".split(' ')).current_dir(scratch.path());
    finish(&mut build, "").success();

    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let mut opa = Command::new("opa");
    opa.args(["run", "--server", "--skip-version-check", "--log-level=error", "--addr", &address, "-b"]);
    let server = Process::start(
        opa.arg(format!("{ROOT}/adapter-wasm/dist/opa/bundle.tar.gz"))
            .arg(scratch.path().join("idle.tar.gz")),
    );
    let api = Api::new(&format!("http://{address}"), "", None);
    eventually("OPA", || api.send("GET", "/health", &[]).ok());
    for (name, text) in [("baseline", &rego[..]), ("empty", b"package empty\nallow := true")] {
        assert_eq!(api.call("PUT", &format!("/v1/policies/{name}"), text).0, 200);
    }
    let put = |path: &str, value: &Value| {
        assert_eq!(api.call("PUT", &format!("/v1/data/{path}"), value.to_string().as_bytes()).0, 204)
    };
    let input = json!({"input": fleet::serving(0).object()}).to_string();
    let ask = |package: &str| {
        let answer = api.call("POST", &format!("/v1/data/{package}/allow"), input.as_bytes()).1;
        assert!(answer.starts_with(br#"{"result":true"#), "{}", String::from_utf8_lossy(&answer));
    };
    let each = |package| timed(|| (0..1_000).for_each(|_| ask(package))) / 1e3;

    let set_size = |count: usize| {
        let entry = |n| (fleet::name(n), json!({"names": [fleet::name(n)], "ips": [fleet::ip(n)]}));
        let node = |n| (fleet::name(n), testkit::node(&fleet::name(n), "True", &[&fleet::ip(n)]));
        put("spec", &Value::Object((0..count).map(entry).collect()));
        put("kubernetes/nodes", &Value::Object((0..count).map(node).collect()));
    };
    set_size(10);
    let [ours, rego, api_alone, host_alone] =
        medians(9, [&|| each("csr"), &|| each("baseline"), &|| each("empty"), &|| each("idle")]);
    let speed = rego / ours;
    row(
        "OPA server, 10 nodes",
        &time(ours),
        &format!("the check in Rego: {}", time(rego)),
        &format!("{speed:.2}× as fast"),
        "",
        true,
    );
    let floors = format!(
        "a Rego rule that is only `true`: {}; that rule as wasm: {}",
        time(api_alone),
        time(host_alone)
    );
    row("The same, and what OPA costs by itself", &time(ours), &floors, "", "", true);

    let change = |number: usize| {
        put("kubernetes/nodes/node-1", &testkit::node("node-1", ["True", "Unknown"][number % 2], &[]))
    };
    let work = |changes: usize| {
        in_parallel(16, &(0..changes).collect::<Vec<_>>(), |&number| {
            if number % 10 == 0 {
                set_size(10)
            } else {
                change(number)
            }
            (0..100).for_each(|_| ask("csr"));
        });
        server.peak_mib().unwrap()
    };
    let (before, after) = (work(200), work(1_000));
    let (baseline, growth) = (format!("before: {before:.0} MiB"), after / before);
    row(
        "OPA's peak memory after 100,000 more evaluations and 1,000 changes",
        &format!("{after:.0} MiB"),
        &baseline,
        &format!("{growth:.2}×"),
        "at most 1.2×",
        growth <= 1.2,
    );

    set_size(5_000);
    let [large, rego] = medians(9, [&|| each("csr"), &|| each("baseline")]);
    let (baseline, growth) =
        (format!("10 nodes: {}; Rego with 5,000: {}", time(ours), time(rego)), large / ours);
    row(
        "OPA server, 5,000 nodes",
        &time(large),
        &baseline,
        &format!("{growth:.2}×"),
        "at most 1.2×",
        growth <= 1.2,
    );
    let looping = b"package looping\nall := [allow | some item in input.items; allow := data.baseline.allow with input as item]";
    assert_eq!(api.call("PUT", "/v1/policies/looping", looping).0, 200);
    let items: Vec<_> = (0..1_000).map(|number| fleet::serving(number).object()).collect();
    let list = json!({"input": {"items": items}}).to_string();
    let judge = |rule: &str, approval: &str| {
        timed(|| {
            let answer = api.call("POST", &format!("/v1/data/{rule}"), list.as_bytes()).1;
            assert!(
                String::from_utf8_lossy(&answer).matches(approval).count()
                    >= if rule == "empty/allow" { 1 } else { 1_000 }
            );
        })
    };
    let [at_once, looped, reading] = medians(
        15,
        [&|| judge("csr/verdicts", "approve"), &|| judge("looping/all", "true"), &|| {
            judge("empty/allow", "true")
        }],
    );
    let baseline = format!("Rego, looping: {}; OPA only reading them: {}", time(looped), time(reading));
    let speed = looped / at_once;
    row("1,000 CSRs in one call", &time(at_once), &baseline, &format!("{speed:.2}× as fast"), "", true);

    let changed = timed(|| {
        for number in 0..50 {
            change(number);
            ask("csr");
        }
    });
    row(
        "One CSR at 5,000 nodes, with a Node changed before each",
        &time(changed / 50.0),
        &format!("no change: {}", time(large)),
        "",
        "",
        true,
    );
}
