//! One control plane, which lasts until it is dropped.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;

use crate::{Api, Outcome, eventually, finish};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/control-plane");
const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
const FAST_SIGNER: (&str, &str) = ("CP_CONTROLLER_ARGS", "--kube-api-qps=500 --kube-api-burst=500");

pub struct ControlPlane {
    dir: TempDir,
    pub url: String,
    /// The admin's client.
    pub api: Api,
}

impl ControlPlane {
    pub fn start() -> Self {
        Self::start_with(&[FAST_SIGNER])
    }

    /// Takes the variables that the `control-plane` script documents.
    pub fn start_with(variables: &[(&str, &str)]) -> Self {
        let dir = TempDir::new().unwrap();
        finish(Command::new(SCRIPT).arg("up").arg(dir.path()).envs(variables.iter().copied()), "").success();
        let read = |file| fs::read_to_string(dir.path().join(file)).unwrap();
        let url = read("kubeconfig").split('"').nth(1).unwrap().to_owned();
        let api = Api::new(&url, &read("ca.crt"), Some(&(read("admin.crt") + &read("admin.key"))));
        let plane = Self { dir, url, api };
        // On real clusters each kind of requester has its own binding for this.
        let rule = json!({"apiGroups": ["certificates.k8s.io"], "resources": ["certificatesigningrequests"], "verbs": ["create"]});
        plane.api.ok(
            "POST",
            &format!("{RBAC}/clusterroles"),
            &json!({"metadata": {"name": "requester"}, "rules": [rule]}),
        );
        plane.bind("all", "requester", "system:authenticated");
        plane
    }

    /// With kubeadm's two bindings, by which Kubernetes' own approver lets any token join and any node renew.
    pub fn kubeadm() -> Self {
        Self::start().with_blind_bindings()
    }

    /// The same, on the oldest Kubernetes that the gate runs on.
    pub fn oldest_kubeadm() -> Self {
        let servers = std::env::var("OLDEST_KUBERNETES").expect("run .ci/test");
        let plane = Self::start_with(&[FAST_SIGNER, ("CP_SERVERS", &servers)]);
        assert_eq!(plane.api.get("/version")["minor"], "30");
        plane.with_blind_bindings()
    }

    fn with_blind_bindings(self) -> Self {
        for (name, role, group) in [
            ("bootstrap", "nodeclient", "system:bootstrappers:kubeadm:default-node-token"),
            ("certificate-rotation", "selfnodeclient", "system:nodes"),
        ] {
            let role = format!("system:certificates.k8s.io:certificatesigningrequests:{role}");
            self.bind(&format!("kubeadm:node-autoapprove-{name}"), &role, group);
        }
        self
    }

    fn bind(&self, name: &str, role: &str, group: &str) {
        let binding = json!({
            "metadata": {"name": name},
            "roleRef": {"kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "Group", "name": group}],
        });
        self.api.ok("POST", &format!("{RBAC}/clusterrolebindings"), &binding);
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.dir.path().join(file)
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap()
    }

    pub fn write(&self, file: &str, text: &str) -> PathBuf {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), text).unwrap();
        self.path(file)
    }

    /// Changes `dir` as the kubelet changes a mounted ConfigMap or Secret: by one swap of a symlink.
    pub fn mount(&self, dir: &str, files: &[(&str, &str)]) {
        fs::create_dir_all(self.path(dir)).unwrap();
        let version = tempfile::tempdir_in(self.path(dir)).unwrap().keep();
        let link = |target: &Path, name: &str| std::os::unix::fs::symlink(target, self.path(dir).join(name));
        for (name, text) in files {
            fs::write(version.join(name), text).unwrap();
            let _exists = link(&Path::new("..data").join(name), name);
        }
        link(&version, "..data_tmp").unwrap();
        fs::rename(self.path(dir).join("..data_tmp"), self.path(dir).join("..data")).unwrap();
    }

    /// A program that runs in this plane's directory as its admin. `args` are split at spaces.
    pub fn command(&self, program: &str, args: &str) -> Command {
        let mut command = Command::new(program);
        command.args(args.split_whitespace()).current_dir(self.dir.path());
        command.env("KUBECONFIG", self.path("kubeconfig")).env("KUBECACHEDIR", self.path("cache"));
        command
    }

    pub fn kubectl(&self, args: &str, stdin: &str) -> Outcome {
        finish(&mut self.command("kubectl", args), stdin)
    }

    /// Installs or upgrades our chart, with this directory's `spec.yaml`.
    pub fn helm(&self, verb: &str, flags: &str) -> Outcome {
        let chart = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/chart");
        let args = format!("{verb} csr-approver -n csr-approver --set-file spec=spec.yaml {flags}");
        finish(self.command("helm", &args).arg(chart), "")
    }

    /// Runs `sh` blocks of the manual, each given by its page and by some text in it.
    pub fn documented(&self, binary: &str, blocks: &[(&str, &str)]) -> Command {
        let steps: String =
            blocks.iter().map(|(page, marker)| crate::documented_block(page, marker)).collect();
        self.script(binary, &steps)
    }

    /// Runs commands as the manual writes them.
    pub fn script(&self, binary: &str, steps: &str) -> Command {
        // The last command takes the shell's place, so that a signal reaches it.
        let steps = steps.replace("csr-approver run --watch", &format!("exec {binary} run --watch"));
        let mut bash = self.command("bash", "-euo pipefail -c");
        bash.arg(format!("oc() {{ kubectl \"$@\"; }}; csr-approver() {{ {binary} \"$@\"; }}\n{steps}"));
        bash
    }

    pub fn apply(&self, manifests: &str) {
        self.kubectl("apply -f -", manifests).success();
    }

    /// Writes `NAME/kubeconfig`, and beside it the `token` and `ca.crt` that it points at.
    pub fn sign_in(&self, dir: &str, namespace: &str, account: &str) {
        let request = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
        let token = self.api.ok("POST", &request, &json!({"spec": {}}))["status"]["token"].take();
        self.mount(
            dir,
            &[("token", &format!("{}\n", token.as_str().unwrap())), ("ca.crt", &self.read("ca.crt"))],
        );
        self.write_kubeconfig(
            dir,
            json!({"server": self.url, "certificate-authority": "ca.crt"}),
            json!({"tokenFile": "token"}),
        );
    }

    pub fn write_kubeconfig(&self, dir: &str, cluster: serde_json::Value, user: serde_json::Value) {
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "it",
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "clusters": [{"name": "it", "cluster": cluster}],
            "users": [{"name": "it", "user": user}],
        });
        self.write(&format!("{dir}/kubeconfig"), &kubeconfig.to_string());
    }

    /// A client that trusts this plane, and has this certificate and key or none.
    pub fn client(&self, identity: Option<&str>) -> Api {
        Api::new(&self.url, &self.read("ca.crt"), identity)
    }

    /// Makes `NAME.crt` and `NAME.key`: a CA or, with an issuer, a certificate for 127.0.0.1.
    pub fn issue(&self, name: &str, issuer: Option<&str>, days: u32) {
        let leaf = issuer.map(|ca| {
            format!("-CA {ca}.crt -CAkey {ca}.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE")
        });
        let args = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days {days} -subj /CN={name} -keyout {name}.key -out {name}.crt {}",
            leaf.unwrap_or_default()
        );
        finish(&mut self.command("openssl", &args), "").success();
    }

    /// Makes `NAME.crt` for `admin.key`, signed by the cluster's CA. `end` are flags of `openssl ca`.
    pub fn issue_since_2020(&self, name: &str, subject: &str, end: &str) {
        self.write("index", "");
        self.write("ca.cnf", "[ca]\ndefault_ca=it\n[it]\ndatabase=index\nrand_serial=yes\npolicy=any\nx509_extensions=v3\n[any]\nO=optional\nCN=supplied\n[v3]\nbasicConstraints=CA:FALSE\n");
        let script = format!(
            "openssl req -new -key admin.key -subj {subject} -out {name}.csr
            openssl ca -batch -config ca.cnf -md sha256 -notext -outdir . -cert ca.crt -keyfile ca.key -in {name}.csr -out {name}.crt -startdate 20200101000000Z {end}"
        );
        finish(self.command("sh", "-ec").arg(script), "").success();
    }

    /// Kills one of the servers, such as `etcd`.
    pub fn stop(&self, server: &str) {
        self.manage("stop", Some(server)).success();
    }

    /// Starts it again. For the API server, this waits until `self.api` is served.
    pub fn resume(&self, server: &str) {
        self.manage("start", Some(server)).success();
        let is_ready = || self.api.send("GET", "/readyz", &[]).is_ok_and(|answer| answer.status() == 200);
        eventually(server, || (server != "kube-apiserver" || is_ready()).then_some(()));
    }

    pub fn restart_api_server(&self) {
        self.stop("kube-apiserver");
        self.resume("kube-apiserver");
    }

    /// Runs a script in this plane's directory while etcd and the API server are down.
    pub fn offline(&self, script: &str) {
        ["kube-apiserver", "etcd"].into_iter().for_each(|server| self.stop(server));
        finish(self.command("sh", "-c").arg(script), "").success();
        ["etcd", "kube-apiserver"].into_iter().for_each(|server| self.resume(server));
    }

    pub fn signal(&self, server: &str, signal: &str) {
        finish(Command::new("kill").args(["-s", signal, self.read(&format!("{server}.pid")).trim()]), "")
            .success();
    }

    fn manage(&self, verb: &str, server: Option<&str>) -> Outcome {
        finish(Command::new(SCRIPT).arg(verb).arg(self.dir.path()).args(server), "")
    }
}

impl Drop for ControlPlane {
    fn drop(&mut self) {
        self.manage("down", None);
        if std::thread::panicking() {
            let end = finish(&mut self.command("tail", "-n 5 etcd.log kube-apiserver.log"), "");
            eprintln!("{}", end.stdout);
        }
    }
}
