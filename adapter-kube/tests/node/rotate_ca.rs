//! The steps of docs/rotate-ca.md, for worker-2.

use testbed::{CSRS, ControlPlane, Guest, documented_block, finish};

use crate::{BIN, IMAGE, bootstrap_kubeconfig, on_the_node, probe, slowly};

fn sh(plane: &ControlPlane, script: &str) -> String {
    finish(plane.script(BIN, script).env("IMAGE", IMAGE), "").success().stdout
}

pub fn the_node_moves_to_a_new_ca(plane: &ControlPlane, guest: &Guest) {
    // Kubernetes does this an hour after the join. Until then a second key contests that join.
    plane.api.delete(CSRS);
    trust_both_and_sign_with_the_new_one(plane, guest);
    assert_eq!(progress(plane, guest), (0, true));

    let until = sh(plane, "date -u -d '3 hours' +%FT%TZ");
    plane.write("spec.yaml", &format!("{}    rejoinUntil: {until}", plane.read("spec.yaml")));
    sh(plane, &documented_block("day-two.md", "csr-approver manifests"));
    on_the_node(guest, &documented_block("rotate-ca.md", "systemctl"));
    slowly("both new certificates", || (progress(plane, guest) == (2, false)).then_some(()));

    retire_the_old_one(plane, guest);
    let renewed = || sh(plane, "kubectl -n kube-node-lease get lease worker-2 -o jsonpath={.spec.renewTime}");
    let before = renewed();
    slowly("the kubelet to renew its Lease", || (renewed() != before).then_some(()));
    guest.install_the_command();
    probe::finds(guest, "no findings");
}

/// How many of the node's rows have the new CA, and whether `doctor` distrusts what it serves.
fn progress(plane: &ControlPlane, guest: &Guest) -> (usize, bool) {
    let block = documented_block("rotate-ca.md", "subjectKeyIdentifier");
    let (listing, doctor) = block.trim_end().rsplit_once('\n').unwrap();
    let printed = sh(plane, listing);
    let key_id = printed.lines().next().unwrap().trim();
    assert_eq!(key_id.len(), 8, "{printed}");
    let rows: Vec<_> = printed.lines().filter(|line| line.starts_with("worker-2")).collect();
    assert_eq!(rows.len(), 2, "{printed}");
    let report = on_the_node(guest, &format!("{doctor}; true"));
    (rows.iter().filter(|row| row.contains(key_id)).count(), report.contains("node/worker-2 kubelet"))
}

fn trust_both_and_sign_with_the_new_one(plane: &ControlPlane, guest: &Guest) {
    plane.issue("new-ca", None, 365);
    plane.write("ca.crt", &(plane.read("ca.crt") + &plane.read("new-ca.crt")));
    guest.write("/etc/kubernetes/pki/ca.crt", &plane.read("ca.crt"));
    guest.write("new-ca.crt", &plane.read("new-ca.crt"));
    plane.restart_api_server();

    plane.stop("kube-controller-manager");
    sh(plane, "sed -i -z '/^--cluster-signing-.*-file$/{n;s/^/new-/}' kube-controller-manager.args");
    plane.resume("kube-controller-manager");
    slowly("both CAs to be published", || {
        let published = sh(plane, "kubectl -n default get configmap kube-root-ca.crt -o yaml");
        (published.matches("BEGIN CERTIFICATE").count() == 2).then_some(())
    });
    let lasting = bootstrap_kubeconfig(plane, ("kubeadm.md", "--ttl 0"), "worker-2");
    guest.write("/etc/kubernetes/bootstrap-kubelet.conf", &lasting);
}

/// The API server reads its own certificate and its clients' CA again by itself.
fn retire_the_old_one(plane: &ControlPlane, guest: &Guest) {
    plane.stop("kube-controller-manager");
    sh(
        plane,
        "for name in server admin controller; do
          openssl x509 -x509toreq -in $name.crt -key $name.key -copy_extensions copy |
            openssl x509 -req -CA new-ca.crt -CAkey new-ca.key -days 365 -copy_extensions copy -out $name.new
          mv $name.new $name.crt
        done
        cp new-ca.crt ca.crt
        for user in admin controller; do
          export KUBECONFIG=$(test $user = admin || echo $user.)kubeconfig
          kubectl config set-cluster test --certificate-authority ca.crt --embed-certs
          kubectl config set-credentials $user --client-certificate $user.crt --client-key $user.key --embed-certs
        done",
    );
    guest.write("/etc/kubernetes/pki/ca.crt", &plane.read("ca.crt"));
    slowly("the new CA to be in force", || (plane.kubectl("get nodes", "").code == Some(0)).then_some(()));
    slowly("the old CA to be refused", || {
        let as_before = plane.api.send("GET", "/api/v1/nodes", &[]);
        (!as_before.is_ok_and(|answer| answer.status() == 200)).then_some(())
    });
    plane.resume("kube-controller-manager");
}
