use serde_json::{Value, json};

use crate::{Dir, objects, of_kind, parse, read};

#[test]
fn the_checked_in_deployment_is_what_manifests_prints() {
    let checked_in = read("adapter-kube/deploy/deployment.yaml");
    let args =
        concat!("manifests --spec - --image registry.example/csr-approver:", env!("CARGO_PKG_VERSION"));
    let printed = Dir::with(&[]).run(args, &checked_in);
    assert_eq!(printed.success().stdout, checked_in);
}

#[test]
fn the_role_has_only_what_the_spec_and_mode_need() {
    let rules = |spec, flags| {
        let words = |rule: &Value, key| {
            serde_json::from_value::<Vec<String>>(rule[key].clone()).unwrap_or_default().join(",")
        };
        let rule = |r: &Value| {
            format!(
                "{} {}{}",
                words(r, "verbs"),
                words(r, "resources"),
                words(r, "resourceNames").replace("kubernetes.io", "")
            )
        };
        of_kind(&objects(spec, flags), "ClusterRole")["rules"]
            .as_array()
            .unwrap()
            .iter()
            .map(rule)
            .collect::<Vec<_>>()
            .join("; ")
    };
    assert_eq!(
        rules("a: {}", "--mode cronjob --no-gate"),
        "get,list certificatesigningrequests; update certificatesigningrequests/approval; approve signers/kubelet-serving; get,list,create,update,delete noderecords"
    );
    assert!(rules("a: {}", "").contains("signers/kubelet-serving; create,patch events"));
    assert!(rules(testkit::odd::SPEC, "").contains(
        "signers/kube-apiserver-client-kubelet; approve signers/kube-apiserver-client; get,list,watch nodes; get leases; create,patch events"
    ));
}

#[test]
fn the_spec_stays_text_in_the_config_map() {
    for typed in [
        "---\r\na: {} # {{ image }} \"\r\n...\r\n",
        "  a: {}\n# kind: Secret\n \n\n  b: {}",
        "a: {} #\u{2028}b: {} #\rc: {} #\u{85}\n",
        "\u{feff}a: {}\n",
        "\na: {}\n\n",
    ] {
        let objects = objects(typed, "--namespace 123");
        assert_eq!(objects.len(), 16);
        assert_eq!(of_kind(&objects, "ConfigMap")["data"], json!({"spec.yaml": typed}));
        assert_eq!(of_kind(&objects, "ConfigMap")["metadata"]["namespace"], "123");
    }
    let dir = Dir::with(&[]);
    assert_eq!(dir.run("manifests --spec - --image i", "a: {ips: x}").exits(2).stdout, "");
    dir.run("manifests --spec - --image i\"", "a: {}").exits(2).logs("not an image reference");
    dir.run("manifests --spec - --image i --namespace A", "a: {}").exits(2).logs("lower-case");
    for (start, size) in [("a: {}", 1 << 20), ("never parsed: [", 4 << 20)] {
        dir.run("manifests --spec - --image i", &format!("{start}\n#{}", "x".repeat(size)))
            .exits(2)
            .logs("1 MiB");
    }
}

#[test]
fn the_pod_can_start_on_a_cluster_that_is_not_ready() {
    let objects = objects("a: {}", "--host-network --api-server [2001:db8::1]:6443");
    let pod = &of_kind(&objects, "Deployment")["spec"]["template"]["spec"];
    assert_eq!(pod["hostNetwork"], true);
    assert_eq!(
        pod["containers"][0]["env"][1],
        json!({"name": "KUBERNETES_SERVICE_HOST", "value": "2001:db8::1"})
    );
    for key in [
        "node-role.kubernetes.io/control-plane",
        "node.kubernetes.io/not-ready",
        "node.kubernetes.io/network-unavailable",
        "node.cilium.io/agent-not-ready",
        "node.cloudprovider.kubernetes.io/uninitialized",
        "CriticalAddonsOnly",
    ] {
        assert!(
            pod["tolerations"].as_array().unwrap().contains(&json!({"key": key, "operator": "Exists"})),
            "{key}"
        );
    }
    for expected in ["serviceAccountToken", "--metrics-listen=127.0.0.1:"] {
        assert!(pod.to_string().contains(expected), "{expected}");
    }
    assert!(!pod.to_string().contains("runAsUser"));
}

#[test]
fn the_webhook_fails_closed_unless_told() {
    let openshift = "service.beta.openshift.io/inject-cabundle";
    for (flags, annotation, policy) in [
        ("--webhook cert-manager", "cert-manager.io/inject-ca-from", "Fail"),
        ("--webhook openshift --webhook-fail-closed=false", openshift, "Ignore"),
        ("--webhook openshift --no-gate", openshift, "Ignore"),
        ("--webhook openshift --no-gate --webhook-fail-closed", openshift, "Fail"),
    ] {
        let objects = objects("a: {}", flags);
        let configuration = of_kind(&objects, "ValidatingWebhookConfiguration");
        assert!(configuration["metadata"]["annotations"][annotation].is_string());
        assert_eq!(configuration["webhooks"][0]["failurePolicy"], policy);
        assert_eq!(json!(objects).to_string().contains("--webhook-fail-closed=false"), policy == "Ignore");
    }
}

#[test]
fn an_output_dir_is_not_left_with_two_modes() {
    let dir = Dir::with(&[]);
    let write =
        |mode| dir.run(&format!("manifests --spec - --image i --output-dir out --mode {mode}"), "a: {}");
    write("controller").success();
    write("controller").success();
    write("cronjob").exits(2).logs("csr-approver-05-deployment.yaml is from a run with other options");
}

#[test]
fn the_image_runs_as_a_numeric_user() {
    let containerfile = read("adapter-kube/deploy/Containerfile");
    let user = containerfile.lines().rev().find_map(|line| line.strip_prefix("USER ")).unwrap();
    assert!(user.split(':').all(|id| id.parse::<u32>().unwrap() > 0));
    assert!(containerfile.contains(&format!("rust:{}-", env!("CARGO_PKG_RUST_VERSION"))));
    assert!(containerfile.ends_with("ENTRYPOINT [\"/csr-approver\"]\n"));
}

#[test]
fn only_a_pod_that_needs_no_network_goes_to_a_node_that_is_not_ready() {
    for flags in ["", "--mode cronjob", "--webhook openshift"] {
        assert!(!json!(objects("a: {}", flags)).to_string().contains("not-ready"), "{flags}");
    }
}

#[test]
fn a_namespace_is_emitted_only_if_it_is_ours() {
    for flags in ["-n kube-system --host-network", "-n default", "-n openshift-config", "--no-namespace"] {
        assert_eq!(objects("a: {}", flags)[0]["kind"], "ConfigMap", "{flags}");
    }
    for flags in ["", "-n openshift-csr-approver"] {
        assert_eq!(
            objects("a: {}", flags)[0]["metadata"]["annotations"],
            json!({"openshift.io/node-selector": ""})
        );
    }
}

#[test]
fn what_would_hang_an_install_is_refused() {
    let write = |flags| {
        Dir::with(&[])
            .run(&format!("manifests --spec - --image i --output-dir out --webhook {flags}"), "a: {}")
    };
    write("openshift").success();
    write("cert-manager").exits(2).logs("cert-manager would hang the install");
    write("openshift --webhook-fail-closed").exits(2).logs("fail-closed would hang the install");
}

#[test]
fn a_static_pod_has_no_privileges_and_no_spec_of_its_own() {
    let print = |flags| Dir::with(&[]).run(&format!("manifests --image i {flags}"), "");
    let [pod] = &parse(&print("--mode static-pod -n ours").success().stdout)[..] else {
        panic!("one object")
    };
    let (spec, container) = (&pod["spec"], &pod["spec"]["containers"][0]);
    assert_eq!(spec["securityContext"]["runAsUser"], 65532);
    assert_eq!(
        container["securityContext"],
        json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}, "readOnlyRootFilesystem": true})
    );
    let args = container["args"].to_string();
    assert!(args.contains("--spec-configmap=ours") && !args.contains("--rejoin"), "{args}");
    print("--mode static-pod --webhook openshift").exits(2).logs("takes no --webhook");
    print("").exits(2).logs("--spec");
}

#[test]
fn more_bans_than_the_gate_holds_are_refused_with_the_limit() {
    let names: Vec<_> = (0..10_001).map(|n| format!("worker-{n:05}.example.com")).collect();
    let spec = format!("apiVersion: csr-approver/v1\nnodes: {{a: {{}}}}\nbanned: {names:?}");
    let print = |flags| Dir::with(&[]).run(&format!("manifests --spec - --image i {flags}"), &spec);
    assert_eq!(print("").exits(2).logs("the gate's limit is 250000").stdout, "");
    print("--no-gate").success();
}

#[test]
fn the_hosts_network_needs_a_privileged_namespace() {
    let labels = objects("a: {}", "--host-network")[0]["metadata"]["labels"].take();
    for mode in ["enforce", "warn", "audit"] {
        assert_eq!(labels[format!("pod-security.kubernetes.io/{mode}")], "privileged");
    }
    let left_out = Dir::with(&[]).run("manifests --spec - --image i -n openshift-x --host-network", "a: {}");
    left_out.success().logs("pod-security.kubernetes.io/enforce=privileged");
}
