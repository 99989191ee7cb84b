use serde_json::json;
use testbed::finish;
use testkit::{Csr, Forge};

use crate::{Dir, json};

const SPEC: (&str, &str) = ("spec.yaml", "m1: {names: [m1], ips: [10.0.0.1]}");

#[test]
fn every_case_gets_its_expected_verdict() {
    for case in testkit::cases::all() {
        let nodes = if case.nodes.is_some() { "--nodes nodes.json" } else { "" };
        let args = format!("check --spec spec.yaml {nodes} --now {} -o json csrs.json", case.now);
        let outcome = finish(Dir::with(&[]).command(&args).current_dir(&case.dir), "");
        let verdicts = json(&outcome);
        case.assert_verdicts(&verdicts);
        outcome.exits(verdicts.iter().any(|verdict| verdict["decision"] == "reject").into());
    }
}

#[test]
fn the_table_has_each_reason_under_its_csr() {
    let items = [
        Csr::serving("m1", &["m1"]).named("good").object(),
        Csr::serving("m1", &["x", "10.0.0.2"]).named("bad").object(),
    ];
    let yaml = serde_yaml::to_string(&json!({"kind": "List", "items": items})).unwrap();
    let dir = Dir::with(&[SPEC]);
    let expected = "\
NAME  KIND       NODE  DECISION
good  serving    m1    approve
bad   serving    m1    reject
  name-not-allowed: m1: DNS name x is not allowed; the spec allows m1
  ip-not-allowed: m1: IP 10.0.0.2 is not allowed; the spec allows 10.0.0.1

1 approve, 1 reject, 0 defer, 0 ignore
";
    assert_eq!(dir.run("check --spec spec.yaml -", &yaml).exits(1).stdout, expected);
    let coloured = finish(dir.command("check --spec spec.yaml -").env("CLICOLOR_FORCE", "1"), &yaml);
    assert!(coloured.stdout.contains("\x1b[32mapprove"), "{coloured:?}");
}

#[test]
fn many_verdicts_keep_their_order() {
    let csr = Csr::serving("m1", &["m1"]);
    let items: Vec<_> = (0..300).map(|number| csr.clone().named(number.to_string()).object()).collect();
    let verdicts = json(
        &Dir::with(&[SPEC]).run("check --spec spec.yaml -o json -", &json!(items).to_string()).success(),
    );
    assert!(
        verdicts
            .iter()
            .map(|verdict| &verdict["name"])
            .eq(items.iter().map(|item| &item["metadata"]["name"]))
    );
}

#[test]
fn bare_pem_says_what_it_assumes() {
    let dir = Dir::with(&[SPEC, ("m1.pem", &Forge::kubelet("m1", &["m1"]).pem())]);
    let outcome =
        dir.run("check --spec spec.yaml -o json m1.pem", "").success().logs("taken as the node in its CN");
    assert_eq!(
        json(&outcome),
        [
            json!({"name": "m1.pem", "kind": "serving", "node": "m1", "decision": "approve", "reasons": [], "barePem": true})
        ]
    );
}

#[test]
fn an_unusable_file_is_named_and_hides_no_other() {
    let dir = Dir::with(&[
        SPEC,
        ("good.json", &Csr::serving("m1", &["m1"]).object().to_string()),
        ("notes", "hello"),
    ]);
    let outcome = dir.run("check --spec spec.yaml -o json absent good.json notes", "").exits(2);
    assert_eq!(json(&outcome)[0]["decision"], "approve");
    outcome.logs("file absent: cannot read it").logs("file notes: it is not a CertificateSigningRequest");
    dir.run("check --spec notes good.json", "").exits(2).logs("--spec notes");
    dir.run("check --spec spec.yaml --nodes good.json good.json", "")
        .exits(2)
        .logs("--nodes good.json: it is a Cert");
    dir.run("check --spec spec.yaml --now today good.json", "").exits(2).logs("--now: today is not a time");
    dir.run("check --spec /dev/zero good.json", "").exits(2).logs("too large");
}

#[test]
fn files_as_windows_saves_them_are_read() {
    let dir = Dir::with(&[]);
    let utf16 =
        |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    dir.write("spec.yaml", b"# Z\xfcrich\r\nm1: {names: m1}\r\n");
    dir.write("csr.json", &utf16(&Csr::serving("m1", &["m1"]).object().to_string()));
    assert_eq!(
        json(&dir.run("check --spec spec.yaml -o json csr.json", "").success())[0]["decision"],
        "approve"
    );
}

#[test]
fn text_from_a_csr_stays_text() {
    let name = "a\nb\x1b[2J\u{9b}\u{202e}";
    let csr = Csr::serving(name, &["x\x1b"]).named(name).object().to_string();
    let run = |format| {
        finish(
            Dir::with(&[SPEC])
                .command(&format!("check --spec spec.yaml -o {format} -"))
                .env("CLICOLOR_FORCE", "1"),
            &csr,
        )
    };
    assert!(run("text").stdout.contains(r"a\nb\u{1b}[2J\u{9b}\u{202e}  serving"));
    assert!(run("json").stdout.bytes().all(|byte| byte == b'\n' || (b' '..=b'~').contains(&byte)));
    assert_eq!(json(&run("json"))[0]["name"], name);
}

#[test]
fn it_judges_what_another_approver_has_decided_when_asked_to() {
    let mut csr = testkit::Csr::serving("a", &["a", "evil"]).object();
    csr["status"] =
        serde_json::json!({"conditions": [{"type": "Approved", "status": "True"}], "certificate": "AA=="});
    let check = |flag| {
        Dir::with(&[("spec", "a: {names: a}")]).run(&format!("check --spec spec {flag} -"), &csr.to_string())
    };
    assert!(check("").success().logs("give --as-pending").stdout.contains("already-decided"));
    assert!(check("--as-pending").exits(1).stdout.contains("name-not-allowed"));
}
