//! Files of CSRs and Nodes, in each shape that kubectl and people produce.

use std::time::{Duration, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use policy_core::{Kind, Node, Ready, Request, Verdict};
use serde_json::json;
use testkit::{Csr, Forge, odd};

use crate::{codes, now, policy};

fn verdicts(text: &str) -> Vec<String> {
    let judge = |request| policy(odd::SPEC).evaluate(&request, &now());
    let verdicts =
        Request::from_documents(text).unwrap().into_iter().map(|r| r.map_or_else(Verdict::from, judge));
    verdicts.map(|verdict| format!("{}:{}", verdict.name(), codes(&verdict))).collect()
}

#[test]
fn every_shape_gives_the_same_requests() {
    let (a, b) =
        (Csr::agent("ovn", "m1").named("007").object(), Csr::serving("m1", &["x"]).named("b").object());
    let yaml = |value: &serde_json::Value| serde_yaml::to_string(value).unwrap();
    let mut kindless = json!({"kind": "CertificateSigningRequestList", "items": [a, b]});
    kindless["items"][0].as_object_mut().unwrap().remove("kind");
    for text in [
        kindless.to_string(),
        yaml(&kindless).replace("'007'", "007"),
        json!([a, b]).to_string(),
        format!("\u{feff}{a:#}\n{b}"),
        format!("{a}\n---\n{b}\n"),
        format!("# pending\n---\n{}---\n{}---\n", yaml(&a), yaml(&b)).replace('\n', "\r\n"),
    ] {
        assert_eq!(verdicts(&text), ["007:", "b:name-not-allowed"], "{text}");
    }
    assert_eq!(verdicts("kind: List\nitems: []"), [""; 0]);
    assert_eq!(verdicts(r#"{"kind": "List", "items": null}"#), [""; 0]);
}

#[test]
fn one_broken_csr_never_hides_the_others() {
    let good = Csr::serving("m1", &["m1"]).object();
    let broken = |key: &str, value| {
        let mut object = Csr::serving("m1", &["m1"]).named(key).object();
        object["spec"][key] = value;
        object
    };
    let list = json!({"items": [broken("request", json!("%")), broken("usages", json!(5)), 7, good]});
    let malformed = |name| format!("{name}:malformed-request");
    assert_eq!(
        verdicts(&list.to_string()),
        [malformed("request"), malformed("usages"), malformed(""), "csr:".into()]
    );
    assert_eq!(verdicts(&format!("a: [\n---\n{good}")), [malformed(""), "csr:".into()]);
    assert_eq!(
        verdicts(&broken("expirationSeconds", json!(1.5)).to_string()),
        [malformed("expirationSeconds")]
    );
}

#[test]
fn a_file_without_any_csr_is_an_error() {
    let node = testkit::node("a", "True", &[]).to_string();
    for (text, expected) in
        [("", "empty"), ("hello", "expected an object"), (&node, "it is a Node"), ("{\"a\": ", "YAML")]
    {
        let error = Request::from_documents(text).unwrap_err().to_string();
        assert!(error.contains(expected), "{text}: {error}");
    }
}

#[test]
fn a_signature_is_verified_unless_the_caller_opts_out() {
    let unsigned = Forge {
        key: testkit::Key::Unsigned(testkit::Key::shared().public_info()),
        ..Forge::kubelet("m1", &["m1"])
    };
    assert_eq!(verdicts(&unsigned.pem()), [":bad-signature"]);
    let object = Csr::serving("m1", &[]).with_pem(unsigned.pem()).json();
    let verdict = policy(odd::SPEC).evaluate(&Request::from_json(&object).unwrap(), &now());
    assert!(codes(&verdict) == "bad-signature" && !verdict.is_bare_pem());
    assert_eq!(codes(&policy(odd::SPEC).evaluate(&Request::from_api_server(&object).unwrap(), &now())), "");
    assert_eq!(
        verdicts(&Csr::serving("m1", &[]).with_pem(unsigned.pem()).object().to_string()),
        ["csr:bad-signature"]
    );
}

#[test]
fn bare_pem_is_its_node_asking_for_itself() {
    for (forge, kind, expected) in [
        (Forge::kubelet("m1", &["m1"]), Kind::Serving, ""),
        (Forge::kubelet("m1", &[]), Kind::Renewal, ""),
        (Forge::new("system:nodes", "m1", &[]), Kind::Renewal, "wrong-subject"),
    ] {
        let request = Request::from_pem(forge.pem());
        let verdict = policy(odd::SPEC).evaluate(&request, &now());
        assert!(
            request.is_bare_pem() && verdict.is_bare_pem() && Request::from_objects(&forge.pem()).is_err()
        );
        assert_eq!(
            (verdict.kind(), verdict.node(), codes(&verdict).as_str()),
            (Some(kind), Some("m1"), expected)
        );
    }
}

#[test]
fn nodes_are_read_whole_or_not_at_all() {
    let list = json!({"items": [testkit::node("a", "Unknown", &[]), testkit::node("b", "True", &[]), {"metadata": {"name": "new"}, "status": {}}]});
    let nodes = Node::from_documents(&list.to_string()).unwrap();
    let read: Vec<_> = nodes.iter().map(|node| (node.name(), node.ready())).collect();
    assert_eq!(read, [("a", Ready::Unknown), ("b", Ready::True), ("new", Ready::False)]);
    for bad in [
        "",
        "{}",
        r#"{"items": [{"metadata": {}}]}"#,
        "kind: Pod\nmetadata: {name: a}",
        "metadata: {name: a}",
        "kind: PodList\nitems: []",
    ] {
        assert!(Node::from_documents(bad).is_err(), "{bad}");
    }
}

#[test]
fn an_object_tells_its_name_signer_state_and_certificate() {
    let mut object = Csr::renewal("m1").named("it").object();
    let read = |object: &serde_json::Value| Request::from_json(object.to_string().as_bytes()).unwrap();
    let request = read(&object);
    assert_eq!((request.name(), request.signer()), ("it", testkit::KUBELET_CLIENT));
    assert!(request.is_pending() && !request.is_bare_pem());

    object["status"] = json!({"certificate": STANDARD.encode(include_str!("../expired-ca.crt"))});
    assert!(!read(&object).is_pending());
    let issued = read(&object).issued().unwrap();
    let certificate = issued.certificate().unwrap();
    let new_year_2020 = UNIX_EPOCH + Duration::from_secs(1_577_836_800);
    assert_eq!((certificate.subject(), certificate.not_after()), ("CN=expired", new_year_2020));
}

#[test]
fn part_of_a_list_is_not_the_cluster() {
    for (text, expected) in [
        (r#"{"kind": "NodeList", "metadata": {"continue": "abc"}, "items": []}"#, "one page"),
        (r#"{"metadata": {"remainingItemCount": 400}, "items": []}"#, "one page"),
        ("kind: List\nitems: []\nmetadata: {continue: abc}", "one page"),
        ("kind: List\nitems: []\nmetadata: {continue: [abc]}", "one page"),
        (r#"{"kind": "NodeList"}"#, "no items"),
        ("kind: List\nitems:\n", "no items"),
    ] {
        assert!(Node::from_documents(text).unwrap_err().to_string().contains(expected), "{text}");
    }
    let whole = "kind: List\nitems: []\nmetadata: {continue: '', remainingItemCount: 0, resourceVersion: 5}";
    assert!(Node::from_documents(whole).unwrap().is_empty());
}

#[test]
fn what_people_give_by_mistake_is_named() {
    let (pem, list) = (Forge::kubelet("m1", &["m1"]).pem(), "apiVersion: v1\nitems: []\nkind: List\n");
    let der = STANDARD.decode(pem.lines().filter(|line| !line.starts_with('-')).collect::<String>()).unwrap();
    for (text, expected) in [
        ("NAME    AGE   SIGNERNAME   REQUESTOR   CONDITION\ncsr-1   5m    a/b   system:node:m1   Pending\n".into(), "the table"),
        (json!({"kind": "List", "items": [testkit::node("a", "True", &[])]}).to_string(), "the Nodes separately"),
        (json!({"kind": "NodeList", "items": []}).to_string(), "the Nodes separately"),
        (list.repeat(2), "a line of ---"),
        (String::from_utf8_lossy(&der).into_owned(), "binary DER"),
        (pem.lines().map(|line| format!("    {line}\r\n")).collect(), "indented"),
        (pem.replace('\n', "\n  "), "indented"),
    ] {
        let message = match Request::from_documents(&text) {
            Ok(read) => policy("m1: {}").evaluate(read[0].as_ref().unwrap(), &now()).reasons()[0].message().to_owned(),
            Err(error) => error.to_string(),
        };
        assert!(message.contains(expected), "{expected}: {message}");
    }
    assert!(Node::from_documents(&list.repeat(2)).unwrap_err().to_string().contains("a line of ---"));
}
