//! docs/getting-started.md, by its own commands.

use testbed::{ControlPlane, Guest, finish};
use testkit::SERVING;

use crate::clients::{self, MetricsServer};
use crate::{BIN, IMAGE, NODE, issued, on_the_node, probe, slowly};

/// These stand for the admin in `kubectl edit`.
const EDITS: &str = r"sed -i -e '/^    kind: KubeletConfiguration/a\    serverTLSBootstrap: true' \
    -e '/^ *- --kubelet-insecure-tls/d' \
    -e 's|^    apiServer: {}|    apiServer:\n      extraArgs:\n      - {name: kubelet-certificate-authority, value: /etc/kubernetes/pki/ca.crt}|'";
const UNDO: &str = "sed -i -e /serverTLSBootstrap/d -e /kubelet-certificate-authority/d";

/// Runs a block where its page says, and gives what it printed.
fn run(plane: &ControlPlane, guest: &Guest, script: &str, editor: &str) -> String {
    if script.contains("phase control-plane") {
        clients::render_and_restart_the_api_server(plane, guest, script);
        return String::new();
    }
    let on_the_workstation = |script: &str| {
        let mut bash = plane.script(BIN, &format!("exec 2>&1\n{script}"));
        finish(bash.env("IMAGE", IMAGE).env("KUBE_EDITOR", editor), "").success().stdout
    };
    let needs_the_node = |line: &str| line.contains("systemctl") || line.contains("--probe");
    script
        .lines()
        .map(|line| if needs_the_node(line) { on_the_node(guest, line) } else { on_the_workstation(line) })
        .collect()
}

pub fn it_ends_with_clients_that_verify_and_can_be_undone(plane: &ControlPlane, guest: &Guest) {
    clients::give_the_api_server_a_mirror_pod(plane, guest);
    MetricsServer::install(plane);
    MetricsServer::start(plane, guest).fails_as_the_readme_says();
    MetricsServer::make_insecure(plane);

    let page = include_str!("../../../docs/getting-started.md").replace("10.42.1.1", Guest::ADDRESS);
    let fenced: Vec<_> = page.split("```").skip(1).step_by(2).collect();
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut compared = 0;
    for pair in fenced.windows(2) {
        let Some(script) = pair[0].strip_prefix("sh\n") else { continue };
        if script.contains("get csr") {
            issued(plane, 1, SERVING, NODE);
            probe::finds(guest, "remove --kubelet-insecure-tls");
            assert_eq!(clients::logs_from_an_impostor(plane, guest).success().stdout, "forged");
        }
        if script.contains(" logs ") {
            clients::logs_from_an_impostor(plane, guest)
                .exits(1)
                .logs("certificate signed by unknown authority");
            probe::finds(guest, "no findings");
        }
        let printed = run(plane, guest, script, EDITS);
        let Some(shown) = pair[1].strip_prefix("text\n") else { continue };
        for part in shown.split(['…', '\n']) {
            assert!(words(&printed).contains(&words(part)), "no {part:?} in:\n{printed}");
        }
        compared += 1;
    }
    assert_eq!(compared, 5);
    MetricsServer::start(plane, guest).scrapes("worker-1");

    let step = |marker: &str, editor| {
        run(plane, guest, &testbed::documented_block("getting-started.md", marker), editor);
    };
    let steps =
        [["configmap kubeadm-config", "phase control-plane"], ["configmap kubelet-config", "systemctl"]];
    steps.iter().flatten().for_each(|marker| step(marker, UNDO));
    probe::finds(guest, "kubelet-self-signed");
    // A kubelet that has just started serves before it knows its pods.
    slowly("the log", || {
        let log = plane.kubectl("logs -n csr-approver deployment/openshift-csr-approver", "");
        (log.code == Some(0)).then_some(())
    });
    steps[1].iter().for_each(|marker| step(marker, EDITS));
    clients::remove_the_mirror_pod(plane, guest);
    probe::finds(guest, "no findings");
}
