//! From each source, an imported spec approves the request that such a node would send.

use policy_core::tools::{Import, Platform};
use serde_json::{Value, json};
use testkit::{Csr, node};

use crate::{cluster, codes, judge, outcome, policy};

/// The spec and the notes, which are the same however the file was saved.
pub fn import(file: &str) -> (String, String) {
    let clean = crate::import::import(Import::default(), &[file]);
    let comment = if file.starts_with('{') { "" } else { "# ours\n---\n" };
    for saved in [format!("\u{feff}{file}"), file.replace('\n', "\r\n"), format!("\n{comment}{file}\n\n")] {
        assert_eq!(crate::import::import(Import::default(), &[&saved]), clean, "{saved}");
    }
    clean
}

/// The codes of the verdict on a kubelet that reports its name and these.
pub fn asks(spec: &str, node: &str, more: &[&str]) -> String {
    outcome(&policy(spec), &Csr::serving(node, &[&[node], more].concat()))
}

pub fn kubespray(hostvars: &Value) -> String {
    let hosts: Vec<_> = hostvars.as_object().unwrap().keys().collect();
    format!("{:#}", json!({"_meta": {"hostvars": hostvars}, "kube_node": {"hosts": hosts}}))
}

#[test]
fn kubespray_chooses_each_familys_address_by_itself() {
    let (spec, notes) = import(&kubespray(&json!({
        "w1": {"ansible_host": "192.0.2.1", "ip6": "2001:db8::1", "ipv6_stack": "true"},
        "w2": {"ansible_host": "203.0.113.2", "ip": "192.0.2.2", "enable_dual_stack_networks": true},
        "w3": {"ansible_host": "192.0.2.3", "access_ip": "203.0.113.3"},
        "w4": {"ansible_host": "w4.lab", "ip6": "2001:db8::4"},
        "w5": {"ansible_host": "2001:db8::5", "ipv4_stack": false, "ipv6_stack": true},
    })));
    assert_eq!(asks(&spec, "w1", &["192.0.2.1", "2001:db8::1"]), "");
    assert_eq!(asks(&spec, "w2", &["192.0.2.2"]), "");
    assert_eq!(asks(&spec, "w2", &["203.0.113.2"]), "ip-not-allowed");
    assert_eq!(asks(&spec, "w3", &["192.0.2.3"]), "");
    assert_eq!(asks(&spec, "w5", &["2001:db8::5"]), "");
    let lacking: Vec<_> =
        notes.lines().filter_map(|note| note.split_once(" address; add")).map(|it| it.0).collect();
    assert_eq!(lacking, ["w2 has no IPv6", "w4 has no IPv4"]);
}

#[test]
fn no_node_gets_the_apis_vip() {
    let reported = node("w1", "True", &["192.0.2.1", "192.0.2.100"]).to_string();
    for mut variables in [
        json!({"kube_vip_address": "192.0.2.100"}),
        json!({"loadbalancer_apiserver": {"address": "192.0.2.100"}}),
        json!({"kube_vip_address": "192.0.2.100", "loadbalancer_apiserver": {"address": "{{ kube_vip_address }}"}}),
    ] {
        variables["ip"] = "192.0.2.1".into();
        let (spec, _) =
            crate::import::import(Import::default(), &[&reported, &kubespray(&json!({"w1": variables}))]);
        assert_eq!(
            [asks(&spec, "w1", &["192.0.2.1"]), asks(&spec, "w1", &["192.0.2.100"])],
            ["", "ip-not-allowed"]
        );
        assert!(spec.ends_with("reserved:\n  ips: [192.0.2.100]\n"), "{spec}");
    }
    let own = json!({"w1": {"ip": "192.0.2.1", "loadbalancer_apiserver": {"address": "192.0.2.1"}}});
    assert_eq!(asks(&import(&kubespray(&own)).0, "w1", &["192.0.2.1"]), "");
}

#[test]
fn a_template_that_names_a_known_variable_is_filled_in() {
    let default = "{%- if cloud_provider is defined and cloud_provider in ['aws'] -%} {%- else -%} {{ inventory_hostname }} {%- endif -%}";
    let (spec, notes) = import(&kubespray(&json!({
        "w1": {"ansible_host": "192.0.2.1", "ip": "{{ ansible_host }}", "kube_override_hostname": default},
        "w2.lab": {"ip": "192.0.2.2", "access_ip": "{{ip}}", "kube_override_hostname": "{{ inventory_hostname_short }}.example"},
    })));
    assert_eq!([asks(&spec, "w1", &["192.0.2.1"]), asks(&spec, "w2.example", &["192.0.2.2"])], ["", ""]);
    assert_eq!(notes, "groups taken: kube_node");
    for ip in ["{{ ip }}", "{{ ansible_password }}", "{{ ansible_host | ipaddr }}"] {
        let (_, notes) =
            import(&kubespray(&json!({"w1": {"ip": ip, "ansible_password": "not-to-be-echoed"}})));
        assert!(notes.contains("w1: ip is left out") && notes.contains("w1 has no address"), "{notes}");
    }
}

#[test]
fn an_inventory_warns_of_bare_addresses_and_of_the_groups_that_it_leaves_out() {
    let inventory =
        json!({"_meta": {}, "masters": {"hosts": ["m1"], "vars": {}}, "nodes": {"hosts": ["192.0.2.21"]}});
    let (_, notes) = import(&inventory.to_string());
    for expected in
        ["not taken from masters: m1", "--group", "192.0.2.21 is listed only by its address", "--export"]
    {
        assert!(notes.contains(expected), "{notes}");
    }
}

#[test]
fn talos_names_a_node_by_its_first_label_unless_a_patch_says_otherwise() {
    let talconfig = |top: &str, own: &str| {
        format!(
            "clusterName: lab\n{top}\nnodes:\n- hostname: W_1.lab.example\n  ipAddress: 192.0.2.1\n  {own}\n"
        )
    };
    let merge = "patches: ['machine: {kubelet: {registerWithFQDN: true}}']";
    let json_patch = "patches: ['[{op: add, path: /machine/kubelet/registerWithFQDN, value: true}]']";
    for (file, name) in [
        (talconfig("", ""), "w-1"),
        (talconfig("patches: ['@./kubelet.yaml', '# registerWithFQDN: true']", ""), "w-1"),
        (talconfig(&merge.replace("true", "false"), ""), "w-1"),
        (talconfig(&format!("controlPlane: {{{merge}}}"), ""), "w-1"),
        (talconfig(&format!("worker: {{{merge}}}"), "overridePatches: true"), "w-1"),
        (talconfig(merge, ""), "w-1.lab.example"),
        (talconfig(&format!("worker: {{{merge}}}"), ""), "w-1.lab.example"),
        (talconfig("", json_patch), "w-1.lab.example"),
    ] {
        let (spec, notes) = import(&file);
        assert_eq!(asks(&spec, name, &["192.0.2.1"]), "", "{file}");
        assert!(notes.contains("W_1.lab.example is taken") && notes.contains("registerWithFQDN"), "{notes}");
    }
    let links = "networkInterfaces: [{dhcp: true}, {addresses: [10.0.0.1/24]}]";
    assert_eq!(asks(&import(&talconfig("", links)).0, "w-1", &["192.0.2.1", "10.0.0.1"]), "");
    assert!(
        import(&talconfig("", &links.replace("true", "false"))).1.contains("ipAddress 192.0.2.1 is left out")
    );
}

#[test]
fn topf_gives_each_host_and_says_what_it_cannot_know() {
    let topf = "clusterName: lab\nclusterEndpoint: https://192.0.2.10:6443\nnodesProvider: ./more\nnodes:
- {host: cp1, ip: 192.0.2.11, role: control-plane}\n- {host: w1.lab, ip: 192.0.2.21}\n- {host: w2}\n- {host: 192.0.2.23}\n";
    let (spec, notes) = import(topf);
    assert_eq!([asks(&spec, "cp1", &["192.0.2.11"]), asks(&spec, "w1", &["192.0.2.21"])], ["", ""]);
    assert!(spec.ends_with("reserved:\n  ips: [192.0.2.10]\n"), "{spec}");
    for expected in
        ["patches", "nodesProvider", "w1.lab is taken", "w2 has no address", "192.0.2.23 is left out"]
    {
        assert!(notes.contains(expected), "{notes}");
    }
}

#[test]
fn each_machine_with_a_node_gets_an_entry() {
    let machine = |name: &str, cluster: &str, status: Value| json!({"kind": "Machine", "metadata": {"name": name}, "spec": {"clusterName": cluster}, "status": status});
    let addresses =
        json!([{"type": "InternalIP", "address": "192.0.2.1"}, {"type": "InternalDNS", "address": "w1.lab"}]);
    let joined = machine(
        "md-0-abc",
        "lab",
        json!({"nodeRef": {"kind": "Node", "name": "w1"}, "addresses": addresses}),
    );
    let list = |other| json!({"kind": "List", "items": [joined, machine("md-0-new", other, json!({}))]});
    let as_yaml = format!("kind: Machine\nmetadata: {{name: md-0-new}}\n---\n{joined}");
    for file in [format!("{:#}", list("lab")), as_yaml] {
        let (spec, notes) = import(&file);
        assert_eq!(asks(&spec, "w1", &["192.0.2.1", "w1.lab"]), "");
        assert!(notes.starts_with("Machine md-0-new is left out: it has no Node yet"), "{notes}");
    }
    let error = Import::default().add(&list("prod").to_string()).unwrap_err().to_string();
    assert!(error.contains("the clusters lab, prod"), "{error}");
    let mut owned = node("w1", "True", &["192.0.2.1"]);
    owned["metadata"]["ownerReferences"] = json!([{"kind": "Machine"}]);
    assert!(import(&owned.to_string()).0.contains("192.0.2.1"));
}

#[test]
fn a_renamed_machines_old_node_is_named() {
    let nodes =
        json!({"items": [node("old", "Unknown", &["192.0.2.1"]), node("new", "True", &["192.0.2.1"])]});
    let (_, notes) = import(&nodes.to_string());
    assert!(
        notes.contains("new: 192.0.2.1 is left out: two Nodes have it, and old is silent")
            && !notes.contains("NAT")
    );
}

#[test]
fn a_plain_spec_keeps_its_verdicts_in_the_full_form() {
    let plain = "# ours\n'w-*': {names: ['{node}', '{host}.lab'], ips: [10.0.0.0/24, 'fd00::/64'], rack: 1}
w-1: {names: [w-1, localhost], ips: [10.0.0.1, 10.0.0.9]}\n007: {names: '007', ips: 10.0.0.9}\nbanned: {names: banned}
no_node: {names: w-3.lab, ips: [10.0.0.3, 10.0.0.4/32]}\n'fd00::5': {}\n";
    let convert = |mut import: Import| {
        import.add(plain).unwrap();
        import.finish().unwrap()
    };
    let (full, notes) = convert(Import::default());
    assert!(
        full.starts_with("apiVersion: ") && notes.iter().any(|note| note.contains("comments are left out"))
    );
    let sans = [
        "w-1.lab",
        "w-2.lab",
        "w-3.lab",
        "localhost",
        "10.0.0.1",
        "10.0.0.2",
        "10.0.0.3",
        "10.0.0.4",
        "10.0.0.9",
        "fd00::5",
        "fd00::6",
    ];
    for node in ["w-1", "w-2", "w-3", "007", "banned", "other"] {
        for san in sans {
            assert_eq!(asks(&full, node, &[san]), asks(plain, node, &[san]), "{node} {san}");
        }
    }
    assert_eq!(asks(&format!("{full}banned: [w-2]"), "w-2", &[]), "node-banned");

    let (joining, _) = convert(Import::default().with_platform(Platform::OpenShift));
    assert_eq!(codes(&judge(&policy(&joining), &Csr::bootstrap("w-1"), &cluster(&[]))), "join-closed");
    let mut both = Import::default();
    [plain, &node("a", "True", &[]).to_string()].iter().for_each(|file| both.add(file).unwrap());
    assert!(both.finish().unwrap_err().to_string().contains("give no other file"));
}
