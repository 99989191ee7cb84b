//! A real kubelet, and our image as a pod on it. Run these with `.ci/node`.
#![allow(
    clippy::expect_used,
    clippy::unwrap_used,
    clippy::indexing_slicing,
    reason = "helpers fail as their tests do"
)]

mod chart;
mod clients;
mod gate;
mod getting_started;
mod image;
mod joining;
mod kubeadm_page;
mod probe;
mod record;
mod recovery;
mod rotate_ca;

use serde_json::Value;
use testbed::{Api, CSRS, ControlPlane, Guest, eventually, finish};

const BIN: &str = env!("CARGO_BIN_EXE_csr-approver");
const IMAGE: &str = concat!("localhost/csr-approver:", env!("CARGO_PKG_VERSION"));
const NODE: &str = "system:node:worker-1";
const TOKEN: &str = "system:bootstrap:";

/// One guest serves many stages, since it is slow to boot. Each stage needs the one before.
#[test]
fn a_stock_cluster_follows_the_manual() {
    let stock = Guest::KUBELET_CONFIG.replace("serverTLSBootstrap: true\n", "");
    let plane = joining::kubeadm_control_plane(&[], &stock);
    let guest = Guest::start(&plane);
    guest.import_images();
    guest.install_the_command();
    guest.add_pod_network();
    joining::joins_as("worker-1", &plane, &guest, &joining::with_a_plain_token(&plane));

    getting_started::it_ends_with_clients_that_verify_and_can_be_undone(&plane, &guest);
    kubeadm_page::a_renamed_machine_joins_only_with_its_own_token(&plane, &guest);
    rotate_ca::the_node_moves_to_a_new_ca(&plane, &guest);
}

#[test]
fn a_node_joins_runs_the_chart_rotates_and_recovers() {
    // The signer backdates by five minutes, so a kubelet renews such a certificate after one or two.
    let flags = [
        ("CP_CONTROLLER_ARGS", "--cluster-signing-duration=3m"),
        ("CP_APISERVER_ARGS", "--kubelet-certificate-authority=ca.crt"),
    ];
    let plane = joining::kubeadm_control_plane(&flags, Guest::KUBELET_CONFIG);
    let mut guest = Guest::start(&plane);
    guest.import_images();
    joining::only_its_own_service_account_lets_a_machine_join(&plane, &guest);
    joining::joins_as("worker-1", &plane, &guest, &joining::with_a_plain_token(&plane));

    chart::it_runs_with_no_pod_network(&plane);
    probe::it_sees_no_certificate_and_a_self_signed_one(&plane, &guest);
    chart::an_edit_reaches_the_pod_which_approves(&plane);
    probe::it_sees_the_expiry_as_the_kubelets_own_metrics_do(&plane, &guest);
    chart::an_upgrade_with_a_broken_spec_changes_nothing(&plane);
    chart::with_a_network_it_runs_restricted_and_guards(&plane, &guest);
    record::it_has_the_serial_that_the_kubelet_serves(&plane, &guest);
    chart::both_certificates_rotate(&plane);

    recovery::install_the_static_pod(&plane, &guest);
    recovery::before_rejoin_after_it_waits_for_a_workstation(&plane, &mut guest);
    recovery::after_rejoin_after_it_recovers_by_itself(&plane, &mut guest);

    gate::a_banned_kubelet_can_neither_register_nor_renew_until_the_ban_is_lifted(&plane, &guest);
    record::it_outlives_an_uninstall(&plane, &guest);
    gate::a_plain_token_cannot_join_as_another_machine(&plane, &guest);
}

fn write_spec(plane: &ControlPlane, ips: &str, rejoin_after: &str) {
    let spec = format!(
        "apiVersion: csr-approver/v1
nodes: {{worker-1: {{names: worker-1, ips: [{ips}]}}, worker-2: {{}}}}
client: {{renew: true, bootstrap: {{groups: 'system:bootstrappers:node:{{host}}', rejoinAfter: {rejoin_after}}}}}\n"
    );
    plane.write("spec.yaml", &spec);
}

/// Runs a block of a platform's page.
fn for_node(plane: &ControlPlane, block: (&str, &str), node: &str) -> String {
    let mut steps = plane.documented(BIN, &[block]);
    finish(steps.env("NODE", node).env("SERVER", Guest::SERVER).env("IMAGE", IMAGE), "").success().stdout
}

fn bootstrap_kubeconfig(plane: &ControlPlane, block: (&str, &str), node: &str) -> String {
    for_node(plane, block, node);
    plane.read(&format!("{node}.conf"))
}

/// Runs a block of the manual on the node, which has no systemd.
fn on_the_node(guest: &Guest, script: &str) -> String {
    let systemctl = r#"systemctl() { test "$*" = "restart kubelet" && restart-kubelet; }"#;
    guest.sh(&format!("{systemctl}; export KUBECONFIG=/admin.conf\n{script}"))
}

/// The CSRs that somebody whose name starts so has sent to this signer.
fn filed(plane: &ControlPlane, signer: &str, user: &str) -> Vec<Value> {
    let is_one = |csr: &Value| {
        csr["spec"]["signerName"] == signer && csr["spec"]["username"].as_str().unwrap().starts_with(user)
    };
    plane.api.items(CSRS).into_iter().filter(is_one).collect()
}

fn count_issued(plane: &ControlPlane, signer: &str, user: &str) -> usize {
    let is_issued =
        |csr: &&Value| Api::state_of(csr) == "Approved" && csr["status"]["certificate"].is_string();
    filed(plane, signer, user).iter().filter(is_issued).count()
}

/// Waits until so many of them have been issued.
#[track_caller]
fn issued(plane: &ControlPlane, count: usize, signer: &str, user: &str) {
    slowly(&format!("certificate {count} from {signer} for {user}"), || {
        (count_issued(plane, signer, user) >= count).then_some(())
    });
}

/// Polls once a second, to leave the processors to the guest.
#[track_caller]
fn slowly<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    eventually(what, || {
        std::thread::sleep(std::time::Duration::from_secs(1));
        probe()
    })
}
