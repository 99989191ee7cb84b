//! A real kubelet and containerd, in the emulated guest of `node/vm`.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::{ControlPlane, Process, Relay};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/node/vm");

pub struct Guest<'a> {
    plane: &'a ControlPlane,
    /// The ports of its `serve` and its `dial`.
    ports: [u16; 2],
    qemu: Option<Process>,
    pub relay: Relay,
}

impl<'a> Guest<'a> {
    pub const ADDRESS: &'static str = "10.96.1.15";
    /// The API server, as the guest knows it.
    pub const SERVER: &'static str = "https://10.96.1.100:6443";

    pub const KUBELET_CONFIG: &'static str = include_str!("../node/kubelet.yaml");

    /// Where `.ci/node` has put the guest's files and our image.
    pub fn built(file: &str) -> PathBuf {
        PathBuf::from(std::env::var_os("NODE_BUILD").expect("run .ci/node")).join(file)
    }

    /// The plane must have been started with `CP_NODE=1`.
    pub fn start(plane: &'a ControlPlane) -> Self {
        let ports = [(); 2]
            .map(|()| TcpListener::bind("127.0.0.1:0").unwrap())
            .map(|free| free.local_addr().unwrap().port());
        let relay = Relay::start(&plane.path("relay.sock"), ports[1]);
        let mut guest = Self { plane, ports, qemu: None, relay };
        guest.power_on();
        guest
    }

    /// With the disk as it was left.
    pub fn power_on(&mut self) {
        let mut boot = Command::new(SCRIPT);
        boot.arg("boot").arg(Self::built("")).arg(self.plane.path("disk.img"));
        boot.arg(self.plane.url.rsplit_once(':').unwrap().1).args(self.ports.map(|port| port.to_string()));
        self.qemu.insert(Process::start(&mut boot)).logs(&["guest is up"]);
    }

    pub fn power_off(&mut self) {
        self.sh("sync");
        self.qemu = None;
    }

    /// Runs a command as root, and gives its output.
    #[track_caller]
    pub fn sh(&self, command: &str) -> String {
        self.feed(command, &[]).unwrap()
    }

    fn feed(&self, command: &str, input: &[u8]) -> io::Result<String> {
        let mut stream = TcpStream::connect(("127.0.0.1", self.ports[0]))?;
        stream.set_read_timeout(Some(Duration::from_secs(300)))?;
        stream.write_all(
            &[format!("{} {}\n", input.len(), STANDARD.encode(command)).as_bytes(), input].concat(),
        )?;
        let mut output = String::new();
        stream.read_to_string(&mut output)?;
        output
            .strip_suffix("\nexit 0")
            .map(String::from)
            .ok_or_else(|| io::Error::other(format!("{command}: {output}")))
    }

    pub fn write(&self, path: &str, text: &str) {
        self.feed(&format!("cat >{path}"), text.as_bytes()).unwrap();
    }

    pub fn set_hostname(&self, name: &str) {
        self.sh(&format!("echo {name} >/etc/hostname; hostname {name}"));
    }

    /// Starts the kubelet with this bootstrap kubeconfig, and without kubeadm.
    pub fn start_kubelet(&self, kubeconfig: &str) {
        self.sh("mkdir -p /etc/kubernetes/pki /var/lib/kubelet");
        self.write("/etc/kubernetes/bootstrap-kubelet.conf", kubeconfig);
        self.write("/etc/kubernetes/pki/ca.crt", &self.plane.read("ca.crt"));
        self.write("/var/lib/kubelet/config.yaml", Self::KUBELET_CONFIG);
    }

    /// Stops the kubelet, and leaves the machine as it was before it tried to join.
    pub fn reset(&self) {
        self.sh("rm /var/lib/kubelet/config.yaml; restart-kubelet; sleep 2; restart-kubelet; rm -rf /etc/kubernetes /var/lib/kubelet/pki");
    }

    pub fn import_images(&self) {
        let import =
            "until [ -S /run/containerd/containerd.sock ]; do sleep 1; done; ctr -n k8s.io images import -";
        for archive in ["vm/pause.tar", "image.tar"] {
            self.feed(import, &fs::read(Self::built(archive)).unwrap()).unwrap();
        }
    }

    /// Installs our command, and the admin's kubeconfig as `/admin.conf`.
    pub fn install_the_command(&self) {
        self.feed(
            "cat >/bin/csr-approver; chmod +x /bin/csr-approver",
            &fs::read(Self::built("csr-approver")).unwrap(),
        )
        .unwrap();
        self.write("/admin.conf", &self.plane.read("kubeconfig").replace(&self.plane.url, Self::SERVER));
    }

    /// Until then the Node is not Ready.
    pub fn add_pod_network(&self) {
        let network = r#"{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "ptp",
            "ipam": {"type": "host-local", "subnet": "10.96.2.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}"#;
        // Written in place: containerd 1.6 does not notice a file that is moved in.
        self.write("/etc/cni/net.d/pods.conflist", network);
    }
}

impl Drop for Guest<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            let logs = self.feed("tail -n 12 /var/log/kube*.log /var/log/pods/*/*/*.log; true", &[]);
            eprintln!(
                "{}\n{}",
                logs.unwrap_or_default(),
                self.plane.kubectl("get csr,nodes,pods -A", "").stdout
            );
        }
    }
}
