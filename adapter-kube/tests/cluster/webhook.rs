use std::fs;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use testbed::crowd::Crowd;
use testbed::{Api, ControlPlane, Process, eventually, finish};
use testkit::{Csr, Forge};

use crate::{BIN, NAME, PLAIN, bad, good, manifests, set_spec};

const HOOK: &str =
    "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/openshift-csr-approver-webhook";

const SERVE: &str =
    "webhook --spec config/spec.yaml --listen 127.0.0.1:0 --tls-cert tls/tls.crt --tls-key tls/tls.key";

fn new_certificate(plane: &ControlPlane, ca: &str) {
    plane.issue(ca, None, 30);
    plane.issue("hook", Some(ca), 30);
    plane.mount("tls", &[("tls.crt", &plane.read("hook.crt")), ("tls.key", &plane.read("hook.key"))]);
}

/// Installs it by its manifests and runs it as their account. With no pods, the server is sent to its URL.
pub fn guard(plane: &ControlPlane, spec: &str, flags: &str) -> Process {
    let install_flags =
        if flags.contains("--webhook-fail-closed=false") { "--webhook-fail-closed=false" } else { "" };
    plane.apply(&manifests(plane, spec, &format!("--webhook openshift {install_flags}")));
    plane.sign_in("account", "csr-approver", &format!("{NAME}-webhook"));
    set_spec(plane, spec);
    new_certificate(plane, "hook-ca");
    let webhook =
        Process::start(&mut plane.command(BIN, &format!("{SERVE} --kubeconfig account/kubeconfig {flags}")));

    let mut configuration = plane.api.get(HOOK);
    for entry in configuration["webhooks"].as_array_mut().unwrap() {
        entry["clientConfig"] = json!({"url": format!("https://{}/validate", webhook.address()), "caBundle": STANDARD.encode(plane.read("hook-ca.crt"))});
    }
    plane.api.ok("PUT", HOOK, &configuration);

    plane.api.submit(&bad("probe"));
    let mut probe = plane.api.csr("probe");
    probe["status"] = json!({"conditions": [{"type": "Approved", "status": "True"}]});
    eventually("the server to call the webhook", || {
        plane.api.call(
            "PUT",
            &(Api::csr_path("probe") + "/approval?dryRun=All"),
            probe.to_string().as_bytes(),
        );
        webhook.lines(&["CSR probe"]).pop()
    });
    plane.api.delete(&Api::csr_path("probe"));
    webhook
}

#[test]
fn a_blanket_approval_approves_only_the_good_csrs() {
    let plane = ControlPlane::kubeadm();
    let webhook = guard(&plane, &format!("{PLAIN}new: {{}}\ndead: {{}}"), "--webhook-fail-closed=false");
    plane.api.add_node("m1", "True", &[]);
    plane.api.add_node("dead", "Unknown", &[]);
    let token = |node| Csr::bootstrap(node).by("system:bootstrap:abcdef").named(format!("token-{node}"));
    let unlisted = Csr::serving("stranger", &["stranger"]).named("unlisted");
    plane.api.submit_all(&[
        good("good"),
        bad("foreign"),
        unlisted,
        Csr::side_door("m1").named("door"),
        token("m1"),
        token("new"),
        token("dead"),
        Csr::side_door("m1")
            .by(testkit::BOOTSTRAPPER)
            .with_pem(Forge::new("admins", "admin", &[]).pem())
            .named("admin"),
    ]);

    let blanket = finish(
        plane.command("bash", "-c").arg("kubectl get csr -o name | xargs kubectl certificate approve"),
        "",
    );
    blanket
        .logs("denied the request: CSR foreign: ip-not-allowed: m1: IP 10.9.9.9")
        .logs("denied the request: CSR unlisted: unknown-node")
        .logs("denied the request: CSR token-m1: node-exists")
        .logs("denied the request: CSR door: wrong-signer")
        .logs("denied the request: CSR admin: wrong-requester")
        .logs("Warning: CSR token-dead: node-exists");
    for name in ["good", "token-new", "token-dead"] {
        plane.api.certificate(name);
    }
    assert_eq!(plane.api.count("", "Pending"), 5);
    plane.kubectl("certificate deny door", "").success();

    set_spec(&plane, "m1: {names: m1, ips: 10.9.9.9}");
    webhook.logs(&["spec reloaded"]);
    set_spec(&plane, "m1: [");
    webhook.logs(&["the last good spec stays in force"]);
    plane.kubectl("certificate approve foreign", "").success();
    plane.kubectl("certificate approve unlisted", "").exits(1);

    drop(webhook);
    plane.kubectl("certificate approve unlisted", "").success();
}

#[test]
fn it_warns_exempts_limits_and_renews() {
    let plane = ControlPlane::start();
    let mut webhook = guard(&plane, PLAIN, "--warn-only --exempt other --also-exempt robot");
    plane.api.submit(&bad("bad"));
    plane.kubectl("certificate approve bad", "").success().logs("Warning: CSR bad: ip-not-allowed");

    let client = |ca: &str| Api::new(&format!("https://{}", webhook.address()), &plane.read(ca), None);
    let hook = client("hook-ca.crt");
    let response = hook.ok("POST", "/validate", &bad("bad").approval_review("robot"));
    assert_eq!(response["response"], json!({"uid": "review-1", "allowed": true}));
    assert_eq!(
        [
            hook.call("GET", "/validate", &[]).0,
            hook.call("POST", "/validate", b"{").0,
            hook.call("GET", "/readyz", &[]).0
        ],
        [405, 400, 200]
    );
    let announced =
        hook.with_header("content-length", &(21 << 20).to_string()).with_header("expect", "100-continue");
    assert_eq!(announced.call("POST", "/validate", &vec![b' '; 21 << 20]).0, 413);

    new_certificate(&plane, "second-ca");
    webhook.logs(&["certificate reloaded"]);
    fs::write(plane.path("tls/tls.key"), "spoilt").unwrap();
    webhook.logs(&["the last good certificate stays in use"]);
    let answer: Value =
        client("second-ca.crt").ok("POST", "/validate", &good("good").approval_review("admin"));
    assert_eq!(answer["response"]["allowed"], true);

    webhook.signal("TERM");
    assert_eq!(eventually("the end", || webhook.ended()), 0);
}

fn client(plane: &ControlPlane, webhook: &Process) -> Api {
    Api::new(&format!("https://{}", webhook.address()), &plane.read("hook-ca.crt"), None)
}

fn metric(hook: &Api, name: &str) -> Option<f64> {
    testbed::sample(&String::from_utf8(hook.call("GET", "/metrics", &[]).1).unwrap(), name)
}

#[test]
fn no_crowd_switches_it_off() {
    let plane = ControlPlane::start();
    let webhook = guard(&plane, PLAIN, "");
    plane.api.submit(&bad("bad"));
    for crowd in [Crowd::Silent(600), Crowd::NeverReading(20), Crowd::Unfinished(8)] {
        let _crowd = crowd.gather(&webhook.address(), &plane.read("hook-ca.crt"));
        plane.kubectl("certificate approve bad", "").exits(1).logs("ip-not-allowed");
        let mut padded = bad("padded").approval_review("admin");
        padded["padding"] = " ".repeat(19 << 20).into();
        assert_eq!(
            client(&plane, &webhook).ok("POST", "/validate", &padded)["response"]["allowed"],
            false,
            "{crowd:?}"
        );
    }
}

#[test]
fn a_crowd_that_never_stops_asking_does_not_push_a_review_out() {
    let plane = ControlPlane::start();
    let webhook = guard(&plane, PLAIN, "");
    let review = bad("bad").approval_review("admin");
    let ask = || client(&plane, &webhook).ok("POST", "/validate", &review);
    for answer in Crowd::NeverReading(300).meanwhile(&webhook.address(), &plane.read("hook-ca.crt"), ask) {
        assert_eq!(answer["response"]["allowed"], false);
    }
}

#[test]
fn cut_off_it_refuses_and_says_that_the_nodes_are_unknown() {
    let plane = ControlPlane::start();
    let webhook = guard(&plane, PLAIN, "");
    let hook = client(&plane, &webhook);
    let failing_open =
        Process::start(&mut plane.command(BIN, &format!("{SERVE} --webhook-fail-closed=false")));
    let open_hook = client(&plane, &failing_open);
    let ask =
        || hook.ok("POST", "/validate", &Csr::bootstrap("m1").approval_review("admin"))["response"].take();
    assert_eq!(ask(), json!({"uid": "review-1", "allowed": true}));
    plane.api.add_node("m1", "True", &[]);
    assert_eq!(ask()["allowed"], false);
    let before = metric(&hook, r#"reviews_total{outcome="refused"}"#).unwrap();

    plane.signal("kube-apiserver", "STOP");
    let passed = open_hook.ok("POST", "/validate", &Csr::bootstrap("m1").approval_review("admin"));
    assert!(passed["response"]["warnings"][0].as_str().unwrap().contains("facts-unknown"));
    let refusal = ask();
    assert!(
        refusal["allowed"] == false
            && refusal["status"]["message"].as_str().unwrap().contains("facts-unknown")
    );
    webhook.logs(&["ERROR", "the Nodes are unknown", "did not answer"]);
    let samples = ["nodes_unknown_total", r#"reviews_total{outcome="refused"}"#, "spec_stale"];
    assert_eq!(samples.map(|name| metric(&hook, name)), [Some(1.0), Some(before + 1.0), Some(0.0)]);
}

#[test]
fn a_log_that_nobody_reads_does_not_stop_it() {
    let plane = ControlPlane::start();
    set_spec(&plane, PLAIN);
    new_certificate(&plane, "hook-ca");
    let mut webhook = Process::start_unread(&mut plane.command(BIN, SERVE));
    let (hook, review) = (client(&plane, &webhook), bad("bad").approval_review("admin"));
    testbed::in_parallel(4, &[(); 9000], |()| {
        assert_eq!(hook.ok("POST", "/validate", &review)["response"]["allowed"], false)
    });
    assert!(metric(&hook, "log_lines_lost_total").unwrap() > 0.0);
    webhook.signal("TERM");
    assert_eq!(eventually("the end", || webhook.ended()), 0);
}

#[test]
fn failing_closed_holds_up_only_people_and_kubernetes_own_signers() {
    let plane = ControlPlane::start();
    // The Service has no pods, so the webhook is down.
    plane.apply(&manifests(&plane, PLAIN, "--webhook openshift --also-exempt robot"));
    let service = format!("/api/v1/namespaces/csr-approver/services/{NAME}-webhook");
    plane.api.delete(&service);
    plane.api.submit_all(&[
        good("a"),
        good("b"),
        good("c"),
        Csr { signer: "example.com/other", ..good("other") },
    ]);
    let mut probe = plane.api.csr("a");
    probe["status"] = json!({"conditions": [{"type": "Approved", "status": "True"}]});
    let dry_run = || {
        plane.api.call("PUT", &(Api::csr_path("a") + "/approval?dryRun=All"), probe.to_string().as_bytes())
    };
    eventually("the server to call the webhook", || (dry_run().0 == 500).then_some(()));

    plane.kubectl("certificate approve a", "").exits(1).logs("failed calling webhook");
    plane.kubectl("certificate approve other", "").success();
    for (csr, user) in [("b", "robot"), ("c", "system:serviceaccount:ovn-kubernetes:ovnkube-identity")] {
        plane
            .kubectl(&format!("certificate approve {csr} --as {user} --as-group system:masters"), "")
            .success();
    }
    plane.api.submit(&bad("denied"));
    plane.kubectl("certificate deny denied", "").success();
    plane.write("spec.yaml", PLAIN);
    crate::run(&plane, "run --spec spec.yaml").success().logs("approved=1");
}
