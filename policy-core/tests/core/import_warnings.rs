//! `import` reads each address that a file sets, or says by node that it has not.

use policy_core::tools::Import;
use serde_json::{Value, json};

use crate::import_sources::{asks, import, kubespray};

fn machine(node: &str, is_control_plane: bool, ips: &[&str]) -> Value {
    let addresses: Vec<_> = ips.iter().map(|ip| json!({"type": "InternalIP", "address": ip})).collect();
    let labels = if is_control_plane { json!({"cluster.x-k8s.io/control-plane": ""}) } else { json!({}) };
    let status = json!({"nodeRef": {"name": node}, "addresses": addresses});
    json!({"kind": "Machine", "metadata": {"name": node, "labels": labels}, "spec": {"clusterName": "prod"}, "status": status})
}

fn cluster(name: &str, host: &str) -> Value {
    json!({"kind": "Cluster", "metadata": {"name": name}, "spec": {"controlPlaneEndpoint": {"host": host, "port": 6443}}})
}

fn list(items: &[Value]) -> String {
    json!({"kind": "List", "items": items}).to_string()
}

fn talconfig(top: &str, node: &str) -> (String, String) {
    import(&format!(
        "clusterName: lab\n{top}\nnodes:\n  - hostname: cp-1\n    ipAddress: 192.168.7.138\n    {node}\n"
    ))
}

#[test]
fn the_clusters_endpoint_goes_to_no_node_unless_it_is_that_nodes_only_address() {
    let machines =
        [machine("cp-1", true, &["10.42.0.11", "10.42.0.5"]), machine("cp-2", true, &["10.42.0.12"])];
    let vip = cluster("prod", "10.42.0.5");
    let in_two_files = crate::import::import(Import::default(), &[&vip.to_string(), &list(&machines)]);
    let (spec, notes) = import(&list(&[&machines[..], &[vip]].concat()));
    assert_eq!(in_two_files.0, spec);
    assert_eq!(
        [asks(&spec, "cp-1", &["10.42.0.11"]), asks(&spec, "cp-1", &["10.42.0.5"])],
        ["", "ip-not-allowed"]
    );
    assert!(
        notes.contains("cp-1: 10.42.0.5 is left out: it is a VIP") && !notes.contains("peers"),
        "{notes}"
    );

    assert_eq!(
        asks(
            &import(&list(&[machines[1].clone(), cluster("prod", "10.42.0.12")])).0,
            "cp-2",
            &["10.42.0.12"]
        ),
        ""
    );
    assert!(
        import(&list(&[machines[1].clone(), cluster("prod", "api.lab")])).1.contains("endpoint is api.lab")
    );
    let mut both = Import::default();
    both.add(&list(&machines)).unwrap();
    assert!(
        both.add(&cluster("test", "10.0.0.1").to_string()).unwrap_err().to_string().contains("prod, test")
    );
}

#[test]
fn a_control_plane_host_with_an_address_more_than_its_peers_is_named() {
    let (one, two) = (&["10.42.0.12"][..], &["10.42.0.11", "10.42.0.5"][..]);
    let is_warned =
        |machines: &[Value]| import(&list(machines)).1.contains("cp-1 has more addresses than its peers");
    let first = machine("cp-1", true, two);
    assert!(is_warned(&[
        first.clone(),
        machine("cp-2", true, one),
        machine("w", false, &["10.0.0.1", "10.0.0.2"])
    ]));
    assert!(is_warned(&[first.clone(), machine("w", false, one)]) && is_warned(std::slice::from_ref(&first)));
    assert!(!is_warned(&[
        first,
        machine("cp-2", true, &["10.42.0.12", "10.43.0.12"]),
        machine("w", false, &["10.0.0.1"])
    ]));
    assert!(!is_warned(&[machine("cp-1", false, two), machine("w", false, one)]));

    let node = |name: &str, ips| {
        let mut node = testkit::node(name, "True", ips);
        node["metadata"]["labels"] = json!({"node-role.kubernetes.io/control-plane": ""});
        node
    };
    assert!(is_warned(&[node("cp-1", two), node("cp-2", one)]));
}

#[test]
fn an_address_may_have_a_prefix_length_and_what_is_none_is_named() {
    let ips = ["203.0.113.20/26", "2001:db8:20::2/64", "10.0.0.300"];
    let mut node = machine("bm", false, &ips);
    node["kind"] = "Node".into();
    for file in [list(&[machine("bm", false, &ips)]), list(&[node])] {
        let (spec, notes) = import(&file);
        assert!(spec.contains(r#"ips: [203.0.113.20, "2001:db8:20::2"]"#), "{spec}");
        assert!(notes.contains("bm: 10.0.0.300 is left out"), "{notes}");
    }
    let (spec, notes) = import(&kubespray(
        &json!({"bm": {"ip": "10.0.0.1/24", "kubelet_custom_flags": ["--node-ip=10.9.9.9"]}}),
    ));
    assert_eq!(asks(&spec, "bm", &["10.0.0.1"]), "");
    assert!(notes.contains("bm: kubelet_custom_flags sets its node-ip"), "{notes}");
    assert!(
        import("kind: AgentConfig\nrendezvousIP: 10.0.0.9\nhosts: [{hostname: m}]")
            .1
            .contains("rendezvousIP 10.0.0.9")
    );
}

#[test]
fn talos_inline_patches_give_their_addresses() {
    let top = "endpoint: https://[2001:db8:7::11]:6443\npatches: ['machine: {kubelet: {nodeIP: {validSubnets: [\"2001:db8:7::/64\"]}}}']";
    for patch in [
        r#"'machine: {network: {interfaces: [{addresses: ["2001:db8:7::11/64"], vip: {ip: 10.0.0.5}}]}}'"#,
        r#"{machine: {network: {interfaces: [{vlans: [{addresses: ["2001:db8:7::11/64"], vip: {ip: 10.0.0.5}}]}]}}}"#,
        r#"'{kind: LinkConfig, addresses: [{address: "2001:db8:7::11/64"}]}', '{kind: Layer2VIPConfig, name: 10.0.0.5}'"#,
    ] {
        let (spec, notes) = talconfig(top, &format!("patches: [{patch}]"));
        assert_eq!(asks(&spec, "cp-1", &["2001:db8:7::11"]), "", "{spec}");
        assert!(spec.ends_with("reserved:\n  ips: [10.0.0.5]\n") && !spec.contains("192.168"), "{spec}");
        assert!(
            notes.contains("ipAddress 192.168.7.138 is left out") && !notes.contains("has no"),
            "{notes}"
        );
    }
    assert!(talconfig(top, "").1.contains("cp-1 has no address in its validSubnets"));
    for (patch, named) in [
        ("'@./net.yaml'", "@./net.yaml"),
        (
            "'[{op: add, path: /machine/network/interfaces/-, value: {}}]'",
            "the JSON patch of /machine/network/interfaces/-",
        ),
        ("'{kind: TomorrowConfig, addresses: [10.0.0.1]}'", "a TomorrowConfig"),
        ("'a: [{{ .Secret'", "one that is a template"),
    ] {
        let notes = talconfig("", &format!("patches: [{patch}]")).1;
        assert!(notes.starts_with("cp-1: these patches are not read") && notes.contains(named), "{notes}");
    }
    assert_eq!(talconfig("", "patches: ['machine: {time: {servers: [10.0.0.1]}}']").1, "");
}

#[test]
fn talos_warns_of_a_missing_family() {
    let dual_stack = "clusterSvcNets: [10.96.0.0/12, 'fd00:10:96::/108']";
    assert!(talconfig(dual_stack, "").1.starts_with("cp-1 has no IPv6 address"));
    assert_eq!(
        talconfig(dual_stack, "patches: ['machine: {kubelet: {nodeIP: {validSubnets: [192.168.7.0/24]}}}']")
            .1,
        ""
    );
}

#[test]
fn talhelpers_variables_get_one_warning_with_the_way_to_fill_them_in() {
    let file = "clusterName: lab\nendpoint: https://${VIP}:6443\nnodes:
  - hostname: cp-1
    ipAddress: ${CP1}
    networkInterfaces: [{addresses: ['${CP1}/24'], vip: {ip: '${VIP}'}}]\n";
    let notes = import(file).1;
    assert!(notes.contains("envsubst < talconfig.yaml") && !notes.contains("address"), "{notes}");
    assert_eq!(notes.matches("envsubst").count(), 1);
    assert!(Import::default().add(&file.replace('\'', "")).unwrap_err().to_string().contains("envsubst"));
}

#[test]
fn a_syntax_error_names_its_likely_cause() {
    for (file, cause) in [
        ("nodes:\n\t- a", "tabs"),
        ("```yaml\na: b", "fence"),
        ("a:\u{a0}b\nc: d", "no-break space"),
        ("{\"_meta\": {},\n}", "trailing comma at line 2"),
    ] {
        assert!(Import::default().add(file).unwrap_err().to_string().contains(cause), "{file}");
    }
}
