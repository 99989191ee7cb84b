//! The kubelet's clients, which are the API server and the real metrics-server, and an impostor for them.

use std::net::TcpListener;

use serde_json::{Value, json};
use testbed::{Api, ControlPlane, Guest, Outcome, Process, finish};

use crate::{on_the_node, slowly};

const MANIFEST: &str = "/etc/kubernetes/manifests/kube-apiserver.yaml";
const MIRROR_POD: &str = "/api/v1/namespaces/kube-system/pods/kube-apiserver-worker-1";
const CA_FLAG: &str = "--kubelet-certificate-authority=";
const DEPLOYMENT: &str = "/apis/apps/v1/namespaces/kube-system/deployments/metrics-server";

const IMPOSTOR: &str = r#"import http.server, ssl, sys
class Kubelet(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nforged")
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("impostor.crt", "impostor.key")
server = http.server.HTTPServer(("127.0.0.1", 0), Kubelet)
server.socket = tls.wrap_socket(server.socket, server_side=True)
print("listening on %s:%d" % server.server_address, file=sys.stderr, flush=True)
server.serve_forever()"#;

/// `kubectl logs`, while a server with a self-signed certificate for the node's address has that address.
pub fn logs_from_an_impostor(plane: &ControlPlane, guest: &Guest) -> Outcome {
    let args = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=system:node:worker-1 -keyout impostor.key -out impostor.crt -addext subjectAltName=IP:{}",
        Guest::ADDRESS
    );
    finish(&mut plane.command("openssl", &args), "").success();
    let impostor = Process::start(plane.command("python3", "-c").arg(IMPOSTOR));
    let port = impostor.address().rsplit_once(':').unwrap().1.parse().unwrap();
    guest.relay.with_an_impostor(port, || {
        plane.kubectl("logs -n csr-approver deployment/openshift-csr-approver", "")
    })
}

/// kubeadm writes its stock manifest, and the kubelet shows that as a pod. The guest has no such image, so it never runs.
pub fn give_the_api_server_a_mirror_pod(plane: &ControlPlane, guest: &Guest) {
    guest.write("/etc/kubernetes/pki/ca.key", &plane.read("ca.key"));
    guest.sh(&format!(
        "cp /admin.conf /etc/kubernetes/admin.conf
        kubeadm init phase control-plane all --kubernetes-version $(kubeadm version -o short) --apiserver-advertise-address {}
        mkdir /etc/kubernetes/others && mv /etc/kubernetes/manifests/kube-[cs]* /etc/kubernetes/others",
        Guest::ADDRESS
    ));
    assert!(!guest.sh(&format!("cat {MANIFEST}")).contains(CA_FLAG));
    slowly("the mirror pod", || (plane.api.call("GET", MIRROR_POD, &[]).0 == 200).then_some(()));
}

pub fn remove_the_mirror_pod(plane: &ControlPlane, guest: &Guest) {
    guest.sh(&format!("rm {MANIFEST}"));
    slowly("no mirror pod", || (plane.api.call("GET", MIRROR_POD, &[]).0 == 404).then_some(()));
}

/// Runs kubeadm's command as a dry run, since it would wait for the pod. Our API server then gets that manifest's flag.
pub fn render_and_restart_the_api_server(plane: &ControlPlane, guest: &Guest, command: &str) {
    let printed = on_the_node(guest, &format!("{} --dry-run", command.trim()));
    let lines = printed
        .lines()
        .skip_while(|line| !line.contains(&format!("Would write file \"{MANIFEST}\"")))
        .skip(1);
    let manifest: String =
        lines.take_while(|line| !line.starts_with("[dryrun]")).map(|line| format!("{line}\n")).collect();
    let pod: Value = serde_yaml::from_str(&manifest).unwrap();
    let container = &pod["spec"]["containers"][0];
    let mut flags = container["command"].as_array().expect(&printed).iter();
    let ca = flags.find_map(|flag| flag.as_str()?.strip_prefix(CA_FLAG));

    let mut args = plane.read("kube-apiserver.args").replace(&format!("{CA_FLAG}kubelet-ca.crt\0"), "");
    if let Some(ca) = ca {
        let mut mounts = container["volumeMounts"].as_array().unwrap().iter();
        assert!(mounts.any(|mount| ca.starts_with(mount["mountPath"].as_str().unwrap())), "{manifest}");
        plane.write("kubelet-ca.crt", &guest.sh(&format!("cat {ca}")));
        args += &format!("{CA_FLAG}kubelet-ca.crt\0");
    }
    plane.write("kube-apiserver.args", &args);
    plane.restart_api_server();
    guest.write(MANIFEST, &manifest);
    slowly("the new mirror pod", || {
        let (status, pod) = plane.api.call("GET", MIRROR_POD, &[]);
        (status == 200 && String::from_utf8_lossy(&pod).contains(CA_FLAG) == ca.is_some()).then_some(())
    });
}

/// It runs on this machine with its Deployment's arguments and account, and reaches the guest through the relay.
pub struct MetricsServer {
    process: Process,
    api: Api,
}

fn built(file: &str) -> String {
    format!("{}/{file}", std::env::var("METRICS_SERVER").expect("run .ci/node"))
}

impl MetricsServer {
    /// Its own manifests, with no pod, and without the APIService, which nothing would answer.
    pub fn install(plane: &ControlPlane) {
        let filter =
            r#"select(.kind != "APIService") | if .kind == "Deployment" then .spec.replicas = 0 else . end"#;
        let script = format!(
            "kubectl create --dry-run=client -o json -k {} | jq '{filter}' | kubectl create -f -",
            built("")
        );
        finish(plane.command("bash", "-eo pipefail -c").arg(script), "").success();
        plane.sign_in("metrics", "kube-system", "metrics-server");
    }

    /// The usual answer to the README's error.
    pub fn make_insecure(plane: &ControlPlane) {
        let patch = json!([{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "--kubelet-insecure-tls"}]);
        plane
            .kubectl(&format!("patch deployment metrics-server -n kube-system --type json -p {patch}"), "")
            .success();
    }

    pub fn start(plane: &ControlPlane, guest: &Guest) -> Self {
        let args = plane.api.get(DEPLOYMENT)["spec"]["template"]["spec"]["containers"][0]["args"].take();
        let args = serde_json::from_value::<Vec<String>>(args).unwrap().join(" ");
        assert!(!args.contains("insecure"), "{args}");
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let account = ["", "authentication-", "authorization-"]
            .map(|what| format!("--{what}kubeconfig metrics/kubeconfig"))
            .join(" ");
        let serving = format!(
            "--bind-address 127.0.0.1 --secure-port {port} --tls-cert-file server.crt --tls-private-key-file server.key"
        );
        let args = format!("{args} {account} {serving} --client-ca-file ca.crt --authentication-skip-lookup");
        let mut command = plane.command(&built("metrics-server"), &args);
        command.env("HTTPS_PROXY", &guest.relay.url).env("NO_PROXY", "127.0.0.1");
        let admin = plane.read("admin.crt") + &plane.read("admin.key");
        let api = Api::new(&format!("https://127.0.0.1:{port}"), &plane.read("ca.crt"), Some(&admin));
        Self { process: Process::start(&mut command), api }
    }

    pub fn fails_as_the_readme_says(self) {
        let error =
            include_str!("../../../README.md").lines().find(|line| line.starts_with("x509: ")).unwrap();
        self.process.logs(&["Failed to scrape node", &error.replace("10.42.0.10", Guest::ADDRESS)]);
    }

    pub fn scrapes(self, node: &str) {
        let path = format!("/apis/metrics.k8s.io/v1beta1/nodes/{node}");
        slowly("the node's metrics", || {
            self.api.send("GET", &path, &[]).ok().filter(|answer| answer.status() == 200)
        });
        assert!(self.api.get(&path)["usage"]["memory"].is_string());
        assert_eq!(self.process.lines(&["Failed to scrape"]), [""; 0]);
    }
}
