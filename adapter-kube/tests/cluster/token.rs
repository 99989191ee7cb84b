//! `token`: what it makes works for one node only, and a refusal leaves nothing behind.

use serde_json::{Value, json};
use testbed::{CSRS, ControlPlane, Fault, Proxy};
use testkit::Csr;

use crate::{install, ready_controller, run};

const SPEC: &str = "apiVersion: csr-approver/v1
nodes:
  w1.lab: {}
  w2: {}
  running: {}
  done: {join: false}
  stolen: {}
  shared: {bootstrap: {groups: 'system:bootstrappers:nodes'}}
  by-account: {bootstrap: {users: 'system:serviceaccount:node-join:{node}'}}
banned: [stolen]
client: {bootstrap: {groups: 'system:bootstrappers:node:{host}'}}";

/// Nobody may ask for a certificate until `token` lets them.
fn start() -> ControlPlane {
    let plane = ControlPlane::kubeadm();
    plane.kubectl("delete clusterrolebinding all", "").success();
    install(&plane, SPEC);
    plane.api.add_node("running", "True", &[]);
    plane
}

fn objects(plane: &ControlPlane) -> String {
    let names =
        plane.kubectl("get secrets,serviceaccounts,clusterrolebindings -A -o name", "").success().stdout;
    // Each controller makes its own account when it starts.
    names.lines().filter(|name| !name.starts_with("serviceaccount/") || name.contains("by-account")).collect()
}

fn in_kubeconfig(text: &str) -> String {
    serde_yaml::from_str::<Value>(text).unwrap()["users"][0]["user"]["token"].as_str().unwrap().into()
}

#[test]
fn each_credential_lets_its_own_node_join_and_no_other() {
    let plane = start();
    let controller = ready_controller(&plane);
    run(&plane, "run --spec-configmap csr-approver").success();
    let joins_only_as = |node: &str, token: &str, name: &str| {
        let machine = plane.client(None).with_header("authorization", &format!("Bearer {token}"));
        for (node, name) in [("w2", format!("{name}-thief")), (node, name.into())] {
            let request = Csr::bootstrap(node).named(name).object().to_string();
            testbed::eventually("the token to work", || {
                (machine.call("POST", CSRS, request.as_bytes()).0 == 201).then_some(())
            });
        }
        plane.api.certificate(name);
        controller.logs(&[&format!("{name}-thief"), "wrong-requester", "csr-approver token"]);
        assert_eq!(plane.api.state(&format!("{name}-thief")), "Pending");
        plane.api.csr(name)["spec"]["groups"].to_string()
    };

    // Ansible runs it for many nodes at once, and each run finds the binding missing.
    testbed::in_parallel(8, &[(); 8], |()| drop(run(&plane, "token w2 -o token --ttl 1m").success()));
    let made = run(&plane, "token W1.lab -o token --ttl 90m").success().logs("expires at");
    let (id, secret) = made.stdout.trim().split_once('.').unwrap();
    assert!(made.stderr.contains(id) && !made.stderr.contains(secret), "{}", made.stderr);
    assert!(!joins_only_as("w1.lab", made.stdout.trim(), "plain").contains("kubeadm"));
    plane.api.delete(CSRS);

    plane.kubectl("create configmap kubeadm-config -n kube-system", "").success();
    let command = run(&plane, "token w1.lab --server https://[fd00::1]:6443").success().stdout;
    let words: Vec<_> = command.split_whitespace().collect();
    assert_eq!(words[..4], ["kubeadm", "join", "'[fd00::1]:6443'", "--token"]);
    assert!(joins_only_as("w1.lab", words[4], "join").contains("kubeadm:default-node-token"));
    let expiry = |token: &str| {
        let path = format!(
            "/api/v1/namespaces/kube-system/secrets/bootstrap-token-{}",
            token.split('.').next().unwrap()
        );
        plane.api.get(&path)["data"]["expiration"].is_string()
    };
    assert!(expiry(words[4]) && !expiry(&run(&plane, "token running -o token --ttl 0").success().stdout));

    for (ttl, life) in [("1h", "expires at"), ("0", "never expires")] {
        plane.api.delete(CSRS);
        let made = run(&plane, &format!("token by-account -o kubeconfig --ttl {ttl}")).success().logs(life);
        joins_only_as("by-account", &in_kubeconfig(&made.stdout), &format!("account-{ttl}"));
    }

    let kubeconfig = run(&plane, "token --approver").success().stdout;
    assert_eq!(run(&plane, "token --approver").success().stdout, kubeconfig);
    plane.write("static.conf", &kubeconfig);
    run(&plane, "run --spec-configmap csr-approver --require-gate --kubeconfig static.conf").success();
    assert!(!controller.log().contains(secret));
}

#[test]
fn a_refusal_names_its_cause_and_leaves_nothing() {
    let plane = start();
    let before = objects(&plane);
    let refuses = |args: &str, cause: &str| {
        assert_eq!(run(&plane, &format!("token {args}")).exits(2).logs(cause).stdout, "");
    };
    for (args, cause) in [
        ("w2", "give --ttl"),
        ("w2 --ttl 2", "followed by m, h or d"),
        ("w2 --ttl -1h", "followed by m, h or d"),
        ("w2 --ttl 9999999d", "the limit is 3650d"),
        ("w2 --ttl 2h --server 10.0.0.1:6443", "such as https://"),
        ("w2 --ttl 2h --server https://a;reboot", "such as https://"),
        ("w1 --ttl 2h", "if you mean w1.lab"),
        ("stolen --ttl 0", "is banned"),
        ("running --ttl 2h", "delete the Node"),
        ("done --ttl 2h", "replace `join: false` in nodes.done"),
        ("shared --ttl 0", "no credential of its own"),
        ("by-account -o join-command", "no credential of its own"),
        ("by-account --ttl 5m", "at least 10m"),
        ("w2 --approver", "cannot be used with"),
    ] {
        refuses(args, cause);
    }

    let rbac = "/apis/rbac.authorization.k8s.io/v1";
    let reads = json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["get"]});
    plane.api.ok(
        "POST",
        &format!("{rbac}/clusterroles"),
        &json!({"metadata": {"name": "junior"}, "rules": [reads]}),
    );
    plane
        .kubectl("create clusterrolebinding junior --clusterrole junior --serviceaccount default:default", "")
        .success();
    plane.sign_in("junior", "default", "default");
    let as_junior = "w2 --ttl 2h --kubeconfig junior/kubeconfig";
    refuses(as_junior, "missing permission: create clusterrolebindings, create secrets in kube-system");
    let creates =
        json!({"apiGroups": ["*"], "resources": ["secrets", "clusterrolebindings"], "verbs": ["create"]});
    plane.api.ok("PATCH", &format!("{rbac}/clusterroles/junior"), &json!({"rules": [reads, creates]}));
    refuses(as_junior, "attempting to grant RBAC permissions not currently held");
    plane.kubectl("delete clusterrolebinding junior", "").success();

    // A policy refuses the Secret after the binding was made, and quotes the secret.
    plane.apply(
        r#"{"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingAdmissionPolicy", "metadata": {"name": "quotes"},
        "spec": {"matchConstraints": {"resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["secrets"]}]},
          "validations": [{"expression": "false", "messageExpression": "'no ' + string(object.data['token-secret'])"}]}}
        {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingAdmissionPolicyBinding", "metadata": {"name": "quotes"},
        "spec": {"policyName": "quotes", "validationActions": ["Deny"]}}"#,
    );
    let is_refused = || plane.kubectl("create secret generic it --dry-run=server", "").code == Some(1);
    testbed::eventually("the policy", || is_refused().then_some(()));
    refuses("w2 --ttl 2h", "no ***");
    plane.kubectl("delete validatingadmissionpolicybinding quotes", "").success();
    testbed::eventually("no policy", || (!is_refused()).then_some(()));

    let proxy = Proxy::start(&plane, |line| {
        (line.starts_with("POST") && line.contains("/secrets")).then_some(Fault::LoseAnswer)
    });
    refuses("w2 --ttl 2h --kubeconfig proxy/kubeconfig --server https://api", "cannot create secrets");
    assert_eq!(proxy.count("DELETE"), 2);
    assert_eq!(objects(&plane), before);
}
