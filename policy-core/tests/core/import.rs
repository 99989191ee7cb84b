use policy_core::Ready;
use policy_core::tools::{Import, Platform};
use serde_json::json;
use testkit::{Csr, node};

use crate::{cluster, codes, judge, now, policy, problems};

const AGENT: &str = include_str!("../import/agent-config.yaml");
const INSTALL: &str = include_str!("../import/install-config.yaml");
const INVENTORY: &str = include_str!("../import/inventory.json");

pub fn import(mut import: Import, files: &[&str]) -> (String, String) {
    files.iter().for_each(|file| import.add(file).unwrap());
    let (spec, notes) = import.finish().unwrap();
    assert_eq!(problems(&policy(&spec), &now()), [], "{spec}");
    assert!(!format!("{spec}{notes:?}").contains("not-to-be-echoed"));
    (spec, notes.join("\n"))
}

#[test]
fn installer_files_give_hosts_and_reserved_vips() {
    let (spec, notes) = import(Import::default(), &[INSTALL, AGENT]);
    let expected = r#"apiVersion: csr-approver/v1
nodes:
  "007":
    names: ["007"]
    ips: []
  master-0:
    names: [master-0]
    ips: [10.0.0.10, "2001:db8::10"]
  worker-0:
    names: [worker-0]
    ips: [10.0.0.20]
reserved:
  ips: [10.0.0.5, 10.0.0.6]
"#;
    assert_eq!(spec, expected);
    assert!(notes.contains("007 has no address") && notes.contains("02:00:00:00:00:03"), "{notes}");
}

#[test]
fn what_would_let_one_node_pose_as_another_is_left_out_aloud() {
    let nodes = json!({"items": [
        node("b", "True", &["b", "10.0.0.2", "172.17.0.1", "10.0.0.5", "a"]),
        node("a", "True", &["A.", "10.0.0.1", "172.17.0.1", "127.0.0.1", "localhost", "*.lab", "x\n- y"]),
    ]});
    let (spec, notes) = import(Import::default(), &[&nodes.to_string(), INSTALL]);
    assert!(
        spec.contains(
            "  a:\n    names: [a]\n    ips: [10.0.0.1]\n  b:\n    names: [b]\n    ips: [10.0.0.2]\n"
        ),
        "{spec}"
    );
    assert_eq!(notes.matches("is left out").count(), 8, "{notes}");
    assert_eq!(notes.matches("serving requests will be rejected for as long").count(), 2, "{notes}");
    assert!(notes.contains("if it is a NAT's address"));
    assert!(notes.starts_with("nodes report these addresses themselves"));
}

#[test]
fn an_inventory_gives_its_nodes_group_unless_told_otherwise() {
    let (spec, notes) = import(Import::default(), &[INVENTORY]);
    assert!(
        spec.ends_with("node-1.lab:\n  names: [n1.pub, node-1.lab]\n  ips: [10.0.0.5, 192.0.2.5]\n"),
        "{spec}"
    );
    assert!(
        spec.starts_with("m01.lab:")
            && !spec.contains("lb.lab")
            && notes.contains("n2.lab: ansible_host is left out")
    );
    let (spec, _) = import(Import::default().with_groups(["lb"]), &[INVENTORY]);
    assert_eq!(spec, "lb.lab:\n  names: [lb.lab]\n  ips: [10.0.0.3]\n");
    let error = Import::default().with_groups(["workers"]).add(INVENTORY).unwrap_err();
    assert!(error.to_string().contains("no group workers; its groups are all, lb, masters"), "{error}");
}

#[test]
fn a_platform_lets_its_new_workers_join() {
    let token =
        Csr { groups: vec!["system:bootstrappers:node:worker-0"], ..Csr::bootstrap("worker-0").by("t") };
    for (platform, csr) in [(Platform::OpenShift, Csr::bootstrap("worker-0")), (Platform::Kubeadm, token)] {
        let (spec, _) = import(Import::default().with_platform(platform), &[INSTALL]);
        assert_eq!(codes(&judge(&policy(&spec), &csr, &cluster(&[("other", Ready::True)]))), "");
    }
}

#[test]
fn on_kubeadm_a_token_fits_one_machine_even_where_first_labels_are_alike() {
    let inventory =
        json!({"_meta": {"hostvars": {}}, "workers": {"hosts": ["a.east", "a.west", "a", "b.east"]}});
    let (spec, notes) = import(Import::default().with_platform(Platform::Kubeadm), &[&inventory.to_string()]);
    assert!(notes.contains("a.west shares its first label") && notes.contains("a plain token"), "{notes}");
    for (group, its_own) in [
        ("system:bootstrappers:kubeadm:default-node-token", None),
        ("system:bootstrappers:node:a", Some("a")),
        ("system:bootstrappers:node:a:west", Some("a.west")),
        ("system:bootstrappers:node:b", Some("b.east")),
    ] {
        for node in ["a.east", "a.west", "a", "b.east"] {
            let token = Csr { groups: vec![group], ..Csr::bootstrap(node).by("t") };
            let expected = if its_own == Some(node) { "" } else { "wrong-requester" };
            assert_eq!(codes(&judge(&policy(&spec), &token, &cluster(&[]))), expected, "{group} {node}");
        }
    }
}

#[test]
fn other_files_are_named_for_what_they_are_without_being_quoted() {
    for (text, expected) in [
        (include_str!("../import/inventory.ini"), "ansible-inventory -i FILE --list"),
        ("all:\n  hosts: {a: {pass: not-to-be-echoed}}", "if it is an inventory"),
        ("platform: {}\npullSecret: !not-to-be-echoed x", "not usable JSON or YAML"),
        (r#"{"items": [{"status": {"addresses": "InternalIP"}}]}"#, "it is not a Node: invalid type"),
        ("", "it is empty"),
        ("NAME   STATUS   ROLES\nw1     Ready    <none>\n", "add -o json"),
        ("apiVersion: csr-approver/v1\nnodes: {a: {}}", "in the full form already"),
    ] {
        let error = Import::default().add(text).unwrap_err().to_string();
        assert!(error.contains(expected) && !error.contains("not-to-be-echoed"), "{error}");
    }
    assert!(Import::default().finish().is_err());
}

#[test]
fn an_installers_inventory_gives_its_nodes_and_their_own_addresses() {
    let hostvars = json!({
        "w1": {"ansible_host": "203.0.113.1", "ip": "10.0.0.1", "ip6": "2001:db8::1", "access_ip": "10.1.0.1"},
        "w2": {"ansible_ssh_host": "10.0.0.2"},
    });
    let inventory = |group: &str| {
        json!({"_meta": {"hostvars": hostvars}, "all": {"children": [group, "etcd", "nodes"]}, group: {"hosts": ["w1", "w2"]}, "etcd": {"hosts": ["etcd1"]}}).to_string()
    };
    let talos = || Import::default().with_platform(Platform::Talos);
    let token = Csr { groups: vec!["system:bootstrappers:nodes"], ..Csr::bootstrap("w1").by("t") };
    let joins = |spec: &str| codes(&judge(&policy(spec), &token, &cluster(&[])));
    for group in ["k8s_cluster", "kube-node", "kube_control_plane", "k3s_cluster", "workers", "new_nodes"] {
        let (spec, notes) = import(talos(), &[&inventory(group)]);
        assert!(
            spec.contains("[10.0.0.1, 10.1.0.1, \"2001:db8::1\"]")
                && spec.contains("[10.0.0.2]")
                && !spec.contains("etcd1"),
            "{spec}"
        );
        assert_eq!(
            (notes, joins(&spec)),
            (
                format!(
                    "groups taken: {group}; not taken from etcd: etcd1; if any of those is a node, name all the groups of nodes with --group"
                ),
                String::new()
            )
        );
    }
    let (spec, notes) = import(talos(), &[&inventory("ours")]);
    assert!(
        spec.contains("etcd1")
            && notes.contains("every host is taken, and none may join; choose with --group"),
        "{notes}"
    );
    assert_eq!(joins(&spec), "join-closed");
    assert_eq!(joins(&import(talos().with_groups(["ours"]), &[&inventory("ours")]).0), "");
}

#[test]
fn an_installer_file_without_names_leads_somewhere_and_what_is_off_grants_nothing() {
    for (platform, expected) in [
        ("none: {}", "lists no hosts"),
        ("vsphere: {hosts: [{networkDevice: {ipAddrs: [10.0.0.9/24]}}]}", "addresses 10.0.0.9"),
    ] {
        let mut import = Import::default();
        import.add(&format!("platform: {{{platform}}}")).unwrap();
        let error = import.finish().unwrap_err().to_string();
        assert!(error.contains(expected) && error.contains("write a pattern"), "{error}");
    }
    for off in ["ipv4: {enabled: no,", "ipv4: {enabled: 'Off',", "state: absent, ipv4: {"] {
        let file = format!(
            "hosts: [{{hostname: a, networkConfig: {{interfaces: [{{{off} address: [{{ip: 10.0.0.1}}]}}}}]}}}}]"
        );
        assert!(import(Import::default(), &[&file]).0.contains("ips: []"), "{off}");
    }
}

#[test]
fn a_talconfig_gives_each_named_machine_its_own_addresses() {
    let talconfig = r#"clusterName: lab
endpoint: https://[2001:db8::9]:6443
patches: [kubelet-preferred-address-types=InternalIP]
controlPlane:
  networkInterfaces: [{dhcp: true, vip: {ip: 10.0.0.10}}]
nodes:
  - {hostname: cp1, controlPlane: true, ipAddress: 10.0.0.11}
  - hostname: w1
    ipAddress: 203.0.113.21
    networkInterfaces: [{addresses: [10.0.0.21/24], vlans: [{addresses: ["2001:db8::21/64"]}]}]
  - {hostname: by-dhcp, ignoreHostname: True, ipAddress: 10.0.0.30}
  - {hostname: pool, ipAddress: "10.0.0.31, 10.0.0.32"}
"#;
    let (spec, notes) = import(Import::default(), &[talconfig]);
    let expected = r#"  cp1:
    names: [cp1]
    ips: [10.0.0.11]
  w1:
    names: [w1]
    ips: [10.0.0.21, "2001:db8::21"]
reserved:
  ips: [10.0.0.10, "2001:db8::9"]
"#;
    assert_eq!(spec.split_once("nodes:\n").unwrap().1, expected);
    assert!(notes.contains("by-dhcp is left out") && notes.contains("pool is left out"), "{notes}");
    let own_endpoint = import(Import::default(), &[&talconfig.replace("[2001:db8::9]", "10.0.0.11")]).0;
    assert!(
        own_endpoint.contains("[10.0.0.11]") && own_endpoint.ends_with("ips: [10.0.0.10]\n"),
        "{own_endpoint}"
    );
}

#[test]
fn kubesprays_override_is_the_nodes_name() {
    let hostvars = json!({
        "a": {"ip": "10.0.0.1", "kube_override_hostname": "rack1.lab"},
        "b": {"ip": "10.0.0.2", "kube_override_hostname": "{{ inventory_hostname }}"},
        "c": {"ip": "10.0.0.3", "kube_override_hostname": ""},
    });
    let inventory = json!({"_meta": {"hostvars": hostvars}, "kube_node": {"hosts": ["a", "b", "c"]}});
    let (spec, notes) = import(Import::default(), &[&inventory.to_string()]);
    assert!(
        spec.starts_with("b:") && spec.ends_with("rack1.lab:\n  names: [rack1.lab]\n  ips: [10.0.0.1]\n"),
        "{spec}"
    );
    assert_eq!(notes.matches("kube_override_hostname is left out").count(), 1, "{notes}");
}

#[test]
fn a_node_that_has_joined_cannot_join_again_with_the_shared_credential() {
    let joined = node("worker-0", "True", &["10.0.0.20"]).to_string();
    let (spec, _) = import(Import::default().with_platform(Platform::OpenShift), &[&joined, INSTALL, AGENT]);
    let joins = |name| codes(&judge(&policy(&spec), &Csr::bootstrap(name), &cluster(&[])));
    assert_eq!([joins("worker-0"), joins("master-0")], ["join-closed", ""]);
}
