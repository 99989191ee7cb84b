//! The command against a real etcd, kube-apiserver and signer. Each test has its own.
#![allow(
    clippy::expect_used,
    clippy::unwrap_used,
    clippy::indexing_slicing,
    reason = "helpers fail as their tests do"
)]

mod alarms;
mod certificates;
mod clients;
mod connecting;
mod controller;
mod day_two;
mod doctor;
mod fresh_facts;
mod gate;
mod health;
mod history;
mod install;
mod joins;
mod kubelets;
mod lifecycle;
mod log;
mod lost_answers;
mod opa;
mod pass;
mod placement;
mod platforms;
mod record;
mod resilience;
mod signer;
mod silence;
mod spec_config_map;
mod takeover;
mod token;
mod webhook;

use testbed::{ControlPlane, Outcome, Process, finish};
use testkit::Csr;
use x509_parser::prelude::*;

const BIN: &str = env!("CARGO_BIN_EXE_csr-approver");
const NAME: &str = "openshift-csr-approver";
/// The API server puts Events of its own into this namespace, such as when it repairs its Service's address.
const EVENTS: &str =
    "/api/v1/namespaces/default/events?fieldSelector=involvedObject.kind=CertificateSigningRequest";
const PLAIN: &str = "m1: {names: [m1, m1.lab], ips: [10.0.0.1, '2001:db8::1']}\n";

fn joining(nodes: &str) -> String {
    format!(
        "apiVersion: csr-approver/v1\nnodes: {nodes}\nclient: {{bootstrap: {{users: '{}'}}}}\n",
        testkit::BOOTSTRAPPER
    )
}

fn good(name: &str) -> Csr {
    Csr::serving("m1", &["m1", "10.0.0.1"]).named(name)
}

fn bad(name: &str) -> Csr {
    Csr::serving("m1", &["m1", "10.9.9.9"]).named(name)
}

fn many(count: usize, prefix: &str, make: fn(&str) -> Csr) -> Vec<Csr> {
    (0..count).map(|number| make(&format!("{prefix}{number}"))).collect()
}

/// The lines of a JSON log that have this message.
fn lines_of(log: &str, message: &str) -> Vec<serde_json::Value> {
    let lines = log.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
    lines.filter(|line| line["message"] == message).collect()
}

/// Runs to its end, as the admin unless `args` say otherwise.
fn run(plane: &ControlPlane, args: &str) -> Outcome {
    finish(&mut plane.command(BIN, args), "")
}

fn manifests(plane: &ControlPlane, spec: &str, flags: &str) -> String {
    finish(&mut plane.command(BIN, &format!("manifests --spec - --image example/image {flags}")), spec)
        .success()
        .stdout
}

/// Applies our manifests, mounts their ConfigMap at `config`, and signs their account in at `account`.
fn install(plane: &ControlPlane, spec: &str) {
    plane.apply(&manifests(plane, spec, ""));
    let config_map = plane.api.get(&format!("/api/v1/namespaces/csr-approver/configmaps/{NAME}"));
    set_spec(plane, config_map["data"]["spec.yaml"].as_str().unwrap());
    plane.sign_in("account", "csr-approver", NAME);
}

/// No pod runs here, so this says in the Deployment's status that its newest one does.
fn report_rolled_out(plane: &ControlPlane, namespace: &str) {
    let path = format!("/apis/apps/v1/namespaces/{namespace}/deployments/{NAME}");
    let condition = |kind, reason| serde_json::json!({"type": kind, "status": "True", "reason": reason});
    let status = serde_json::json!({"status": {
        "observedGeneration": plane.api.get(&path)["metadata"]["generation"],
        "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1,
        "conditions": [condition("Available", "MinimumReplicasAvailable"), condition("Progressing", "NewReplicaSetAvailable")],
    }});
    plane.api.ok("PATCH", &format!("{path}/status"), &status);
}

fn set_spec(plane: &ControlPlane, spec: &str) {
    plane.mount("config", &[("spec.yaml", spec)]);
}

/// The controller, with the kubeconfig in this directory.
fn start(plane: &ControlPlane, dir: &str, flags: &str) -> Process {
    let args = format!(
        "run --watch --spec config/spec.yaml --kubeconfig {dir}/kubeconfig --metrics-listen 127.0.0.1:0 {flags}"
    );
    Process::start(&mut plane.command(BIN, &args))
}

/// What the installed Deployment or CronJob runs, as its account.
fn installed_command(plane: &ControlPlane) -> std::process::Command {
    plane.command(BIN, &installed_args(plane))
}

fn installed_args(plane: &ControlPlane) -> String {
    plane.sign_in("account", "csr-approver", NAME);
    let found = plane.kubectl(
        &format!(
            "get deployment,cronjob {NAME} -n csr-approver --ignore-not-found -o jsonpath={{..args[*]}}"
        ),
        "",
    );
    let args = found.success().stdout.replace("$(POD_IP):8080", "127.0.0.1:0");
    format!("{args} --kubeconfig account/kubeconfig")
}

/// No pod runs here, so this runs the Deployment's arguments.
fn start_the_pod(plane: &ControlPlane) -> Process {
    let pod = Process::start(&mut installed_command(plane));
    pod.wait_until_ready();
    report_rolled_out(plane, "csr-approver");
    pod
}

fn ready_controller(plane: &ControlPlane) -> Process {
    let controller = start(plane, "account", "");
    controller.wait_until_ready();
    controller
}

/// The subject and the sorted SANs of an issued certificate.
fn contents(pem: &str) -> (String, Vec<String>) {
    let der = parse_x509_pem(pem.as_bytes()).unwrap().1;
    let certificate = der.parse_x509().unwrap();
    let names = certificate.subject_alternative_name().unwrap().map(|sans| sans.value.general_names.clone());
    let show = |name: GeneralName| match name {
        GeneralName::DNSName(name) => format!("DNS name {name}"),
        GeneralName::IPAddress(&[a, b, c, d]) => format!("IP {a}.{b}.{c}.{d}"),
        GeneralName::IPAddress(bytes) => {
            format!("IP {}", std::net::Ipv6Addr::from(<[u8; 16]>::try_from(bytes).unwrap()))
        }
        other => other.to_string(),
    };
    let mut sans: Vec<_> = names.into_iter().flatten().map(show).collect();
    sans.sort();
    (certificate.subject().to_string(), sans)
}
