//! docs/getting-started.md and parts 1 and 2 of docs/kubeadm.md, by their own commands.

use testbed::{Api, ControlPlane, Guest, blocks, documented_block, finish};
use testkit::SERVING;

use crate::{BIN, IMAGE, NODE, issued, joining, on_the_node, probe};

const KUBEADM: &str = include_str!("../../../docs/kubeadm.md");
/// These stand for the admin in `kubectl edit`.
const ADD_THE_LINE: &str = r"sed -i '/^    kind: KubeletConfiguration/a\    serverTLSBootstrap: true'";
const REMOVE_THE_LINE: &str = "sed -i /serverTLSBootstrap/d";

/// Runs a block where its page says, and gives what it printed.
fn run(plane: &ControlPlane, guest: &Guest, script: &str, editor: &str) -> String {
    if script.contains("systemctl") {
        return on_the_node(guest, script);
    }
    let mut bash = plane.script(BIN, &format!("exec 2>&1\n{script}"));
    finish(bash.env("IMAGE", IMAGE).env("KUBE_EDITOR", editor), "").success().stdout
}

pub fn getting_started_prints_what_it_shows(plane: &ControlPlane, guest: &Guest) {
    let page = include_str!("../../../docs/getting-started.md").replace("10.42.1.1", Guest::ADDRESS);
    let fenced: Vec<_> = page.split("```").skip(1).step_by(2).collect();
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut compared = 0;
    for pair in fenced.windows(2) {
        let Some(script) = pair[0].strip_prefix("sh\n") else { continue };
        if script.contains("get csr") {
            issued(plane, 1, SERVING, NODE);
        }
        if script.contains(" logs ") {
            probe::finds(guest, "no findings");
        }
        let printed = run(plane, guest, script, ADD_THE_LINE);
        let Some(shown) = pair[1].strip_prefix("text\n") else { continue };
        for part in shown.split(['…', '\n']) {
            assert!(words(&printed).contains(&words(part)), "no {part:?} in:\n{printed}");
        }
        compared += 1;
    }
    assert_eq!(compared, 4);
}

pub fn part_1_can_be_undone_and_followed(plane: &ControlPlane, guest: &Guest) {
    let steps: Vec<_> = blocks(KUBEADM, "sh").take_while(|block| !block.contains("doctor")).collect();
    for (editor, finding) in [(REMOVE_THE_LINE, "kubelet-self-signed"), (ADD_THE_LINE, "no findings")] {
        for script in &steps {
            run(plane, guest, script, editor);
        }
        probe::finds(guest, finding);
    }
}

/// worker-1 becomes worker-2. Its pod runs on meanwhile, as one on another node would.
pub fn a_renamed_machine_joins_only_with_its_own_token(plane: &ControlPlane, guest: &Guest) {
    let entry = blocks(KUBEADM, "yaml").next().unwrap().replace("10.42.1.2", Guest::ADDRESS);
    let spec = plane.read("spec.yaml");
    plane.write(
        "spec.yaml",
        &format!(
            "apiVersion: csr-approver/v1\nnodes:\n  {entry}client:{}",
            spec.split_once("client:").unwrap().1
        ),
    );
    run(plane, guest, &documented_block("day-two.md", "csr-approver manifests"), "");

    let token_of = |node| {
        joining::join_command(plane, &format!("NODE={node}\n{}", documented_block("kubeadm.md", "--ttl 2h")))
    };
    let refused = joining::cannot_join_as("worker-2", plane, guest, &token_of("worker-3"));
    joining::joins_as("worker-2", plane, guest, &token_of("worker-2"));
    // This control plane does not collect a deleted Node's pods.
    plane.kubectl("delete node worker-1", "").success();
    plane.kubectl("delete pods --all -n csr-approver --force", "").success();
    probe::finds(guest, "csr-pending");
    plane.api.delete(&Api::csr_path(&refused));
    probe::finds(guest, "no findings");
    let check = format!("NODE=worker-2\n{}", documented_block("kubeadm.md", "doctor --node"));
    assert!(run(plane, guest, &check, "").contains("the gate is in force"));
}
