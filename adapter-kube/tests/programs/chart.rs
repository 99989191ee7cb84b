//! The Helm chart, against `manifests`, and the alert rules.

use std::process::Command;

use serde_json::{Value, json};
use testbed::{Outcome, finish};

use crate::{Dir, ROOT, objects, of_kind, parse, read};

fn helm_template(spec: &str, flags: &str) -> Outcome {
    let dir = Dir::with(&[("spec.yaml", spec)]);
    let args = format!(
        "template it {ROOT}/adapter-kube/deploy/chart -n csr-approver --set-file spec=spec.yaml --set image.repository=example/image --set image.tag=1 {flags}"
    );
    finish(Command::new("helm").args(args.split_whitespace()).current_dir(dir.0.path()), "")
}

fn chart(spec: &str, flags: &str) -> Vec<Value> {
    parse(&helm_template(spec, &format!("--no-hooks {flags}")).success().stdout)
}

fn signers(objects: &[Value]) -> Vec<&str> {
    let rules = of_kind(objects, "ClusterRole")["rules"].as_array().unwrap();
    rules
        .iter()
        .filter_map(|rule| rule["resourceNames"][0].as_str()?.strip_prefix("kubernetes.io/"))
        .collect()
}

#[test]
fn it_grants_the_signers_that_manifests_grants_and_asks_only_about_agents() {
    let full = |rest: &str| format!("apiVersion: csr-approver/v1\n{rest}");
    let typed = [
        "\u{feff}# note\r\n---\r\na: {ips: [::1, fd00::], agents: ovn}\r\n---\r\n".into(),
        "client: {renew: true}\nnodes: {names: a}\napiVersion: {}\nError: {}".into(),
        "APIVERSION: CSR-Approver/V1\nNodes: {a: {Agents: ' WICD'}}\nClient: {Renew: 'Yes'}".into(),
        full("nodes: {a: {agents: [[], null]}, b: }\nclient: {renew: off, bootstrap: }"),
        full("nodes: {a: {}}\nclient: {bootstrap: {}}"),
        full("nodes:\n  a: {agents: [], <<: {agents: wicd}}\n  b: {AGENTS: , <<: [{agents: ovn}]}"),
        full("nodes:\n  a: {<<: [{agents: ovn}, {agents: wicd}]}\n<<: {client: {renew: on}}"),
        full("nodes:\n  <<: {a: {<<: {agents: [[wicd]]}, <<: {agents: ovn}}}"),
        full("nodes: {a: {Bootstrap: {Groups: 'g:{host}'}}}"),
        full("nodes: {a: {bootstrap: {users: [], rejoinUntil: 2027-01-01T00:00:00Z}, join: true}}"),
        full("nodes:\n  007: {agents: [wicd]}\n  7: {}"),
        full("nodes: {a: {names: a}}\nignore: {users: 'a #b'}\r\"client\" : {renew: true}"),
        r#"{"apiVersion":"csr-approver/v1","nodes":{"a":{"agents":["ovn"]}},"client":{"renew":true}}"#.into(),
        testkit::odd::SPEC.into(),
        full("nodes: {ovn-db-1: {agents: []}, bootstrap: {names: client}}\nclient: {renew: false}"),
        full("nodes: {a: {ips: [::1, fd00::]}} # it's \"agents: ovn\", isn't it? client: {renew: true}"),
        "a: {names: a} # <no value> <no <no value>value>".into(),
    ];
    for spec in testkit::cases::all().into_iter().map(|case| case.spec).chain(typed) {
        let theirs = objects(&spec, "");
        let has_agents = signers(&theirs).contains(&"kube-apiserver-client");
        // Helm lets a merge key win over `agents: []`, so there it asks needlessly.
        let flags = if has_agents || spec.contains("<<") {
            format!("--set rbac.agents={has_agents}")
        } else {
            String::new()
        };
        if has_agents {
            helm_template(&spec, "").exits(1).logs("set rbac.agents to true or false");
        }
        let ours = chart(&spec, &flags);
        assert_eq!(signers(&ours), signers(&theirs), "{spec}");
        let granted = of_kind(&ours, "ClusterRole")["rules"].as_array().unwrap();
        for needed in of_kind(&theirs, "ClusterRole")["rules"].as_array().unwrap() {
            assert!(granted.contains(needed), "{needed} for {spec}");
        }
        assert_eq!(of_kind(&ours, "ConfigMap")["data"], json!({"spec.yaml": spec}));
    }
}

#[test]
fn its_role_grows_only_by_a_key_or_a_value() {
    let full = |rest: &str| format!("apiVersion: csr-approver/v1\nnodes: {{a: {{}}}}\n{rest}");
    for (spec, flags, expected) in [
        (full("# don't use client: or agents: ovn\nbanned: [ovn] # bootstrap:"), "", ""),
        ("client: {}\nagents: {names: ovn}".into(), "", ""),
        (full("client: {renew: true}"), "", "kube-apiserver-client-kubelet nodes"),
        (full("client: {renew: true}"), "--set rbac.clientCertificates=false", ""),
        (full(""), "--set rbac.agents=true", "kube-apiserver-client nodes"),
    ] {
        let rules = of_kind(&chart(&spec, flags), "ClusterRole")["rules"].to_string();
        let granted = ["kube-apiserver-client-kubelet", "kube-apiserver-client", "nodes"];
        let granted: Vec<_> =
            granted.into_iter().filter(|name| rules.contains(&format!("{name}\""))).collect();
        assert_eq!(granted.join(" "), expected, "{spec} {flags}");
    }
}

#[test]
fn a_bare_lint_passes_and_bad_values_are_refused() {
    finish(Command::new("helm").args(["lint", &format!("{ROOT}/adapter-kube/deploy/chart")]), "").success();
    for (spec, flags, expected) in [
        ("", "", "--set-file spec=spec.yaml"),
        ("a: {}", "--set image.repository=", "set image.repository"),
        ("a: {}", "--set replica=2", "replica"),
        (
            "apiVersion: csr-approver/v1\nnodes: {null: {}}\nclient: {}",
            "",
            "set rbac.clientCertificates to true or false",
        ),
        ("a: {}", "--set webhook.issuer=other", "issuer"),
    ] {
        helm_template(spec, flags).exits(1).logs(expected);
    }
}

/// Without Helm's labels, and without what the chart spells out and `manifests` leaves to a default.
fn comparable(mut object: Value) -> Value {
    object["metadata"].as_object_mut().unwrap().remove("labels");
    let Some(template) = object.pointer_mut("/spec/template") else { return object };
    template["metadata"] = template["metadata"]["labels"]["app.kubernetes.io/name"].take();
    let defaults =
        json!({"affinity": {}, "hostNetwork": false, "imagePullSecrets": [], "restartPolicy": "Always"});
    let pod = template["spec"].as_object_mut().unwrap();
    pod.retain(|key, value| defaults[key] != *value);
    let container = pod["containers"][0].as_object_mut().unwrap();
    container.retain(|key, value| !(key == "imagePullPolicy" && value == "IfNotPresent"));
    object["spec"].as_object_mut().unwrap().retain(|key, value| !(key == "replicas" && value == 1));
    object
}

#[test]
fn its_objects_are_those_of_manifests() {
    let webhook = "webhook.enabled=true,webhook.failClosed=true,webhook.alsoExempt={robot}";
    let also = "--webhook-fail-closed --also-exempt robot";
    for (values, flags) in [
        (String::new(), String::new()),
        ("--set gate.enabled=false,webhook.enabled=true".into(), "--no-gate --webhook cert-manager".into()),
        ("--set webhook.alsoExempt={robot}".into(), "--also-exempt robot".into()),
        ("--set extraArgs={--log-format=json}".into(), "--log-format json".into()),
        ("--set hostNetwork=true".into(), "--host-network".into()),
        ("--set apiServer.host=10.0.0.1".into(), "--api-server 10.0.0.1:6443".into()),
        ("--set webhook.enabled=true".into(), "--webhook cert-manager".into()),
        (format!("--set {webhook},webhook.issuer=openshift"), format!("--webhook openshift {also}")),
        (
            format!("--set {webhook},webhook.exempt={{only}}"),
            format!("--webhook cert-manager {also} --exempt only"),
        ),
        (
            format!("--set {webhook} --set-json webhook.exempt=[]"),
            format!("--webhook cert-manager {also} --exempt="),
        ),
    ] {
        for (spec, rbac) in [("a: {}", ""), (testkit::odd::SPEC, "--set rbac.agents=true")] {
            let ours = chart(spec, &format!("{values} {rbac}"));
            let [ours, theirs] = [ours, objects(spec, &format!("--no-namespace {flags}"))].map(|all| {
                let mut all: Vec<_> = all.into_iter().map(comparable).collect();
                all.sort_by_key(|object| format!("{} {}", object["kind"], object["metadata"]["name"]));
                all
            });
            assert_eq!(ours.len(), theirs.len(), "{flags}");
            for (ours, theirs) in ours.iter().zip(&theirs) {
                assert_eq!(ours.to_string(), theirs.to_string(), "{flags}");
            }
        }
    }
}

#[test]
fn the_gate_and_failing_closed_go_by_the_clusters_version() {
    for (version, policies, failure_policy) in
        [("1.27.9", 0, "Ignore"), ("1.29.0", 0, "Fail"), ("v1.30.0-eks-1", 3, "Fail")]
    {
        let objects = chart("a: {}", &format!("--set webhook.enabled=true --kube-version {version}"));
        assert_eq!(
            objects.iter().filter(|object| object["kind"] == "ValidatingAdmissionPolicy").count(),
            policies
        );
        assert_eq!(
            of_kind(&objects, "ValidatingWebhookConfiguration")["webhooks"][0]["failurePolicy"],
            failure_policy
        );
    }
    helm_template("a: {}", "--set gate.enabled=true --kube-version 1.29.0")
        .exits(1)
        .logs("set gate.enabled=false");
}

#[test]
fn a_dry_run_leaves_out_the_permission_that_the_gate_rests_on() {
    let may_patch = |flags| of_kind(&chart("a: {}", flags), "Role")["rules"].to_string().contains("patch");
    assert_eq!(["", "--set extraArgs={--dry-run}"].map(may_patch), [true, false]);
}

#[test]
fn the_policies_know_the_same_agents_as_the_core() {
    let mut prefixes: Vec<_> = policy_core::gate::user_prefixes().collect();
    prefixes.sort_unstable();
    let text = read("adapter-kube/deploy/chart/gate/approvals.yaml")
        + &read("adapter-kube/deploy/chart/gate/bans.yaml");
    let lists: Vec<_> =
        text.split("'^system:(").skip(1).map(|rest| rest.split_once(')').unwrap().0).collect();
    assert_eq!(lists.len(), 3);
    for list in lists {
        let mut listed: Vec<_> = list.split('|').map(|agent| format!("system:{agent}:")).collect();
        listed.sort();
        assert_eq!(listed, prefixes);
    }
}

#[test]
fn its_alerts_are_those_of_the_file() {
    let rules = parse(&read("adapter-kube/deploy/chart/alerts.yaml"));
    assert_eq!(
        of_kind(&chart("a: {}", "--set metrics.prometheusRule.enabled=true"), "PrometheusRule")["spec"],
        rules[0]
    );
}

#[test]
fn each_alert_fires_on_its_own_trouble_and_on_no_other() {
    let verdicts = |labels: &str| format!("verdicts_total{{{labels}}}");
    // A series, its value for half an hour, and its value in trouble.
    let troubles = [
        ("CSRApproverNotWorking", "ready".into(), "1x29", 0),
        ("CSRApproverSpecNotInForce", "spec_stale".into(), "0x29", 1),
        ("CSRApproverGateStale", "gate_stale".into(), "0x29", 1),
        ("NodeBanLifted", "bans_lifted_total".into(), "0x29", 1),
        ("NodeCSRPending", "oldest_pending_seconds".into(), "30x29", 700),
        ("NodeBootstrapApproved", verdicts(r#"kind="bootstrap",decision="approve""#), "_x30", 1),
        ("NodeIdentityAskedByTheSideDoor", verdicts(r#"code="wrong-signer""#), "3x29", 4),
        ("CSRWebhookJudgedWithoutNodes", "nodes_unknown_total".into(), "0x29", 1),
        ("NodeJoinContested", "contested_joins_total".into(), "0x29", 1),
        ("NodeCSRApprovedAgainstTheSpec", r#"others_approvals_total{refused="true"}"#.into(), "_x30", 1),
        ("NodeCSRNotSigned", "oldest_unsigned_seconds".into(), "2x29", 400),
        ("CSRApproverLosesLogLines", "log_lines_lost_total".into(), "0x29", 1),
    ];
    let rules = read("adapter-kube/deploy/chart/alerts.yaml");
    assert_eq!(rules.matches("- alert: ").count(), troubles.len());
    for rule in parse(&rules)[0]["groups"][0]["rules"].as_array().unwrap() {
        let description = rule["annotations"]["description"].as_str().unwrap();
        assert!(description.contains("Run `") && description.contains("docs/"), "{description}");
        assert!(
            read("docs/troubleshooting.md").contains(&format!("| `{}` |", rule["alert"].as_str().unwrap()))
        );
    }
    let test = |trouble: &str| {
        let series = troubles.iter().map(|(alert, series, well, ill)| {
            let later = if *alert == trouble { format!("{ill}x15") } else { (*well).into() };
            json!({"series": format!("csr_approver_{series}"), "values": format!("{well} {later}")})
        });
        let firing = |time, samples| json!({"expr": r#"count by (alertname) (ALERTS{alertstate="firing"})"#, "eval_time": time, "exp_samples": samples});
        let fired = json!([{"labels": format!(r#"{{alertname="{trouble}"}}"#), "value": 1}]);
        json!({"interval": "1m", "input_series": series.collect::<Vec<_>>(), "promql_expr_test": [firing("29m", json!([])), firing("42m", fired)]})
    };
    let tests =
        json!({"rule_files": ["alerts.yaml"], "tests": troubles.each_ref().map(|(alert, ..)| test(alert))});
    let dir = Dir::with(&[("alerts.yaml", &rules), ("tests.yaml", &tests.to_string())]);
    finish(Command::new("promtool").args(["test", "rules", "tests.yaml"]).current_dir(dir.0.path()), "")
        .success();
}

#[test]
fn it_takes_a_parent_charts_switch_and_no_tag_that_yaml_may_have_changed() {
    let render = |tag| {
        let args = ["template", "it", &format!("{ROOT}/adapter-kube/deploy/chart"), "-f", "-"];
        let values = format!("enabled: true\nimage: {{repository: r, tag: {tag}}}\nspec: 'a: {{}}'");
        finish(Command::new("helm").args(args), &values)
    };
    for (tag, expected) in [("20270105", "20270105"), ("'0123'", "0123"), ("''", env!("CARGO_PKG_VERSION"))] {
        assert!(render(tag).success().stdout.contains(&format!("image: \"r:{expected}\"")), "{tag}");
    }
    for tag in ["0123", "1.0", "1.10", "0", "999999", "1234567.5", "1234e56"] {
        render(tag).exits(1).logs("put quotes around image.tag");
    }
}

#[test]
fn its_check_can_run_wherever_the_approver_can() {
    let selector =
        json!({"matchLabels": {"app": "ours"}, "matchExpressions": [{"key": "tier", "operator": "Exists"}]});
    let apart = json!({"requiredDuringSchedulingIgnoredDuringExecution": [{"labelSelector": selector}]});
    let affinity = json!({"nodeAffinity": {"a": "b"}, "podAntiAffinity": apart});
    let flags = format!(
        "--set hostNetwork=true,podLabels.app=ours,labels.tier=1a,podLabels.team=a --set-json affinity={affinity}"
    );
    let rendered = helm_template("a: {}", &flags).success().stdout;
    assert!(!rendered.contains("hook-output-log-policy"));
    let (hooks, others): (Vec<_>, Vec<_>) = parse(&rendered)
        .into_iter()
        .partition(|it| it["metadata"]["annotations"]["helm.sh/hook"].is_string());
    let mut of_the_approver = of_kind(&others, "Deployment")["spec"]["template"]["spec"]["affinity"].clone();
    let ours = of_the_approver["nodeAffinity"]
        .as_object_mut()
        .unwrap()
        .remove("preferredDuringSchedulingIgnoredDuringExecution");
    assert!(ours.unwrap().to_string().contains("node-role.kubernetes.io/control-plane"));
    assert_eq!(of_the_approver, affinity);
    let (job, name) = (&of_kind(&hooks, "Job")["spec"]["template"], "openshift-csr-approver-spec-check");
    assert_eq!(job["spec"]["affinity"], json!({"nodeAffinity": {"a": "b"}}));
    assert_eq!(job["metadata"]["labels"], json!({"app.kubernetes.io/name": name, "team": "a"}));
    assert_eq!(
        [&job["spec"]["serviceAccountName"], &of_kind(&hooks, "RoleBinding")["subjects"][0]["name"]],
        [name; 2]
    );
    assert_eq!(of_kind(&hooks, "Role")["rules"][0]["resourceNames"], json!(["hostnetwork-v2"]));
    for kind in ["ServiceAccount", "Role", "RoleBinding"] {
        assert_eq!(of_kind(&hooks, kind)["metadata"]["annotations"]["helm.sh/hook-weight"], "-1");
    }
}

#[test]
fn it_has_the_values_and_labels_that_charts_usually_have() {
    let objects = chart(
        "a: {}",
        "--set podSecurityContext.runAsUser=1000,securityContext.readOnlyRootFilesystem=false,dnsPolicy=Default,env[0].name=A,env[0].value=b,metrics.serviceMonitor.enabled=true,metrics.serviceMonitor.interval=30s",
    );
    let deployment = &of_kind(&objects, "Deployment")["spec"];
    let (pod, container) =
        (&deployment["template"]["spec"], &deployment["template"]["spec"]["containers"][0]);
    assert_eq!(
        deployment["selector"],
        json!({"matchLabels": {"app.kubernetes.io/name": "openshift-csr-approver"}})
    );
    assert_eq!(
        json!([
            pod["securityContext"]["runAsUser"],
            pod["securityContext"]["runAsNonRoot"],
            pod["dnsPolicy"],
            container["env"][1],
            container["securityContext"]["readOnlyRootFilesystem"]
        ]),
        json!([1000, true, "Default", {"name": "A", "value": "b"}, false])
    );
    assert_eq!(of_kind(&objects, "ServiceMonitor")["spec"]["endpoints"][0]["interval"], "30s");
    assert!(objects.iter().all(|object| object["metadata"]["labels"]["app.kubernetes.io/instance"] == "it"));
}

#[test]
fn prometheus_trusts_the_webhook_by_the_bundle_that_was_given() {
    let flags = "--set webhook.enabled=true,webhook.issuer=secret,webhook.caBundle=PEM,metrics.serviceMonitor.enabled=true";
    let objects = chart("a: {}", flags);
    let ca = &of_kind(&objects, "ServiceMonitor")["spec"]["endpoints"][1]["tlsConfig"]["ca"]["configMap"];
    let config_map = objects.iter().find(|object| object["metadata"]["name"] == ca["name"]).unwrap();
    assert_eq!(config_map["data"][ca["key"].as_str().unwrap()], "PEM");
}

#[test]
fn the_manuals_rule_fires_for_either_of_a_kubelets_certificates() {
    let series = |side, node, value| json!({"series": format!("kubelet_certificate_manager_{side}_ttl_seconds{{node=\"{node}\"}}"), "values": format!("{value}x30")});
    let tests = json!({"rule_files": ["rule.yaml"], "tests": [{
        "interval": "1m",
        "input_series": [series("client", "a", 80_000), series("server", "b", 80_000), series("client", "b", 129_600), series("server", "c", 129_600)],
        "alert_rule_test": [{"eval_time": "20m", "alertname": "KubeletCertificateExpiresSoon", "exp_alerts": [{"exp_labels": {"node": "a"}}, {"exp_labels": {"node": "b"}}]}],
    }]});
    let rule = testbed::blocks(&read("docs/troubleshooting.md"), "yaml").next().unwrap();
    let dir = Dir::with(&[("rule.yaml", &rule), ("tests.yaml", &tests.to_string())]);
    finish(Command::new("promtool").args(["test", "rules", "tests.yaml"]).current_dir(dir.0.path()), "")
        .success();
}
