//! A block that changes a machine destroys nothing when it is pasted without what it needs.

use std::fs;
use std::process::Command;

use testbed::{blocks, finish};

use crate::{Dir, texts};

/// The programs that would change a machine only say so. Like the real one, `kubeadm` fails without its file.
const STAND_INS: &str = r#"systemctl() { echo CHANGED; }
talosctl() { echo CHANGED; }
kubeadm() { case $* in *kubeadm.yaml*) cat kubeadm.yaml ;; "certs renew"*) echo CHANGED ;; *) false ;; esac; }
"#;
const FILES: [&str; 4] = [
    "etc/kubernetes/kubelet.conf",
    "etc/kubernetes/csr-approver/kubeconfig",
    "etc/kubernetes/manifests/csr-approver.yaml",
    "var/lib/kubelet/pki/kubelet-client-current.pem",
];

/// Pastes it into an interactive shell, which goes on after an error.
fn changes_the_machine(block: &str, preparation: &str) -> bool {
    let dir = Dir::with(&[]);
    let root = dir.0.path();
    for file in FILES {
        fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
        fs::write(root.join(file), "as before").unwrap();
    }
    let block = block.replace(" /etc/", " ./etc/").replace(" /var/", " ./var/");
    let mut shell = Command::new("setsid");
    shell.args(["--wait", "bash", "--norc", "-i"]).current_dir(root).env("HISTFILE", "").env_remove("NODE");
    let printed = finish(&mut shell, &format!("{STAND_INS}{preparation}\n{block}")).stdout;
    let is_intact = |file: &&str| fs::read_to_string(root.join(file)).is_ok_and(|text| text == "as before");
    printed.contains("CHANGED") || !FILES.iter().all(is_intact)
}

#[test]
fn with_a_variable_unset_or_a_file_missing_it_stops() {
    let pages: Vec<_> = texts(&["docs"]).map(|(_, page)| page).collect();
    let is_for_a_machine =
        |block: &String| ["systemctl", "mv ", "talosctl patch"].iter().any(|word| block.contains(word));
    let found: Vec<_> = pages.iter().flat_map(|page| blocks(page, "sh")).filter(is_for_a_machine).collect();
    assert!(found.len() >= 7);
    for block in &found {
        for preparation in
            ["", "NODE=m1 ADDRESS=m1", "echo x | tee kubeadm.yaml approver.conf static-pod.json"]
        {
            assert!(!changes_the_machine(block, preparation), "{preparation}\n{block}");
        }
    }
    let recovery = found.iter().find(|block| block.contains("certs renew")).unwrap();
    assert!(changes_the_machine(recovery, "NODE=m1; echo x > kubeadm.yaml"));
}
