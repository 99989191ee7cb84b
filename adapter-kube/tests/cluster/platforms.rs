//! The commands of docs/openshift.md and docs/talos.md, as far as a plain control plane can run them.

use serde_json::{Value, json};
use testbed::{Api, CSRS, ControlPlane, Process, blocks, documented_block, finish};
use testkit::Csr;

use crate::{BIN, NAME, report_rolled_out};

/// Patches go to a file, and the real `talosctl` validates the result.
const TALOSCTL: &str = r#"talosctl() {
  if [[ $1 == reboot ]]; then return; fi
  if [[ $1 != patch ]]; then command talosctl "$@"; return; fi
  command talosctl machineconfig patch controlplane.yaml -p "$6" -o controlplane.yaml
  command talosctl validate -c controlplane.yaml -m metal
}
"#;

struct Page<'a> {
    plane: &'a ControlPlane,
    name: &'static str,
    text: &'static str,
    namespace: &'static str,
}

impl Page<'_> {
    fn run(&self, script: &str) -> String {
        let mut bash = self.plane.script(BIN, &[TALOSCTL, script].concat());
        bash.envs([("IMAGE", "example/image"), ("NODE", "worker-2"), ("SERVER", &self.plane.url)]);
        finish(bash.envs([("ADDRESS", "unused"), ("ADDRESSES", "unused"), ("CONTROL_PLANE", "unused")]), "")
            .success()
            .stdout
    }

    fn step(&self, marker: &str) -> String {
        self.run(&documented_block(self.name, marker))
    }

    /// Part 1, with the entry of part 2 and the key of part 3 added to the spec.
    fn install(&self) {
        self.plane.api.add_node("m1", "True", &["m1", "10.0.0.1"]);
        self.step("csr-approver import");
        let entry: String =
            blocks(self.text, "yaml").next().unwrap().lines().map(|line| format!("  {line}\n")).collect();
        let rejoin = self.text.split('`').find(|code| code.starts_with("rejoinAfter: ")).unwrap();
        let spec = self.plane.read("spec.yaml").replace("client:", &format!("{entry}client:"));
        self.plane.write("spec.yaml", &format!("{spec}    {rejoin}\n"));
        self.run("csr-approver lint --spec spec.yaml");
        let block = documented_block(self.name, "rollout status");
        let (apply, wait) = block.split_once('\n').unwrap();
        self.run(apply);
        report_rolled_out(self.plane, self.namespace);
        self.run(wait);
    }

    /// No pod runs here, so this runs the static pod's arguments with its kubeconfig.
    fn start(&self, pod: &Value, kubeconfig: &str) -> Process {
        let args = pod["spec"]["containers"][0]["args"].as_array().unwrap().iter();
        let args = args.map(|arg| arg.as_str().unwrap()).collect::<Vec<_>>().join(" ");
        self.plane.write("static/kubeconfig", kubeconfig);
        let args = args.replace("/etc/kubernetes/csr-approver", "static").replace(":19574", ":0");
        let pod = Process::start(&mut self.plane.command(BIN, &args));
        pod.logs(&["watching"]);
        pod
    }

    fn only_worker_2_joins_with(&self, token: &str, pod: &Process) {
        let machine: Api = self.plane.client(None).with_header("authorization", &format!("Bearer {token}"));
        for node in ["m1", "worker-2"] {
            let mut request = Csr::bootstrap(node).named(node).object();
            request["metadata"] = json!({"name": node});
            machine.ok("POST", CSRS, &request);
        }
        self.plane.api.certificate("worker-2");
        pod.logs(&["left pending", "m1", "wrong-requester"]);
        self.plane.api.delete(&Api::csr_path("m1"));
        self.plane.api.add_node("worker-2", "True", &["10.42.1.2"]);
        for flags in ["--node worker-2", ""] {
            let report = self.run(&format!("csr-approver doctor {flags}"));
            assert!(report.contains("the gate is in force") && report.ends_with("no findings\n"), "{report}");
        }
    }
}

fn yaml(text: &str) -> Value {
    serde_yaml::from_str(text).unwrap()
}

#[test]
fn openshifts_page_gives_a_machine_and_the_static_pod_credentials_that_work() {
    let plane = ControlPlane::kubeadm();
    plane.kubectl("delete clusterrolebinding all", "").success();
    plane.kubectl("create namespace openshift-cluster-machine-approver", "").success();
    let page = Page {
        plane: &plane,
        name: "openshift.md",
        text: include_str!("../../../docs/openshift.md"),
        namespace: NAME,
    };
    page.install();
    page.step("machine-approver-config");
    page.step("$NODE.ign");
    let config =
        yaml(&page.run(&documented_block(page.name, "MachineConfig").replace("| oc apply -f -", "| cat")));

    let decoded = |file: &Value| {
        let encoded = file["contents"]["source"].as_str().unwrap().strip_prefix("data:;base64,").unwrap();
        finish(&mut plane.command("base64", "-d"), encoded).success().stdout
    };
    let files = &config["spec"]["config"]["storage"]["files"];
    let pod = page.start(&yaml(&decoded(&files[0])), &decoded(&files[1]));
    let kubeconfig = yaml(&decoded(&yaml(&plane.read("worker-2.ign"))["storage"]["files"][0]));
    page.only_worker_2_joins_with(kubeconfig["users"][0]["user"]["token"].as_str().unwrap(), &pod);
}

#[test]
fn the_talos_page_gives_valid_patches_with_credentials_that_work() {
    let plane = ControlPlane::kubeadm();
    plane.kubectl("delete clusterrolebinding all", "").success();
    let page = Page {
        plane: &plane,
        name: "talos.md",
        text: include_str!("../../../docs/talos.md"),
        namespace: "csr-approver",
    };
    page.run("talosctl gen config test https://127.0.0.1:6443 --with-docs=false --with-examples=false");
    page.install();
    for marker in [
        "serverTLSBootstrap",
        "kubelet-certificate-authority",
        "-o token",
        "> static-pod.json",
        "@static-pod.json",
    ] {
        page.step(marker);
    }
    page.run("talosctl validate -c worker-2.yaml -m metal");

    let first_document = |file| yaml(plane.read(file).split("\n---").next().unwrap());
    let machine = first_document("controlplane.yaml")["machine"].take();
    assert_eq!(machine["kubelet"]["extraConfig"]["serverTLSBootstrap"], true);
    let arguments = first_document("controlplane.yaml")["cluster"]["apiServer"]["extraArgs"].take();
    let ca = arguments["kubelet-certificate-authority"].as_str().unwrap();
    crate::clients::set_api_server(&plane, &["--kubelet-certificate-authority", ca]);
    let (pod, file) = (&machine["pods"][0], &machine["files"][0]);
    assert_eq!(
        file["path"],
        format!("{}/kubeconfig", pod["spec"]["volumes"][0]["hostPath"]["path"].as_str().unwrap())
    );
    let pod = page.start(pod, file["content"].as_str().unwrap());
    page.only_worker_2_joins_with(
        first_document("worker-2.yaml")["cluster"]["token"].as_str().unwrap(),
        &pod,
    );
}
