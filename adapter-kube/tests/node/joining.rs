//! The recipes of docs/joining.md: a machine's own credential joins, and another machine's does not.

use testbed::{Guest, Process, blocks, eventually, finish};
use testkit::KUBELET_CLIENT;

use crate::{BIN, bootstrap_kubeconfig, control_plane, issued};

#[test]
fn only_its_own_credential_lets_a_machine_join() {
    let plane = control_plane("24h");
    let page = include_str!("../../../docs/joining.md");
    plane.write("spec.yaml", blocks(page, "yaml").next().unwrap());
    finish(&mut plane.documented(BIN, &[("joining.md", "create namespace")]), "").success();
    let approver = Process::start(&mut plane.command(BIN, "run --watch --spec spec.yaml"));
    let guest = Guest::start(&plane);

    for (recipe, user, [own, other]) in [
        ("kubeadm token create", "system:bootstrap:", ["worker-1", "worker-2"]),
        ("create serviceaccount", "system:serviceaccount:node-join:", ["worker-3", "worker-4"]),
    ] {
        let credential_of = |node: &str| {
            // Each recipe sets TOKEN, from which the page's last block writes the kubeconfig.
            let mut steps =
                plane.documented(BIN, &[("joining.md", recipe), ("joining.md", "set-credentials")]);
            steps.env("NODE", node);
            bootstrap_kubeconfig(&plane, steps)
        };
        guest.join(own, &credential_of(other));
        approver.logs(&["left pending", own, "wrong-requester"]);
        guest.join(own, &credential_of(own));
        issued(&plane, 1, KUBELET_CLIENT, user);
        eventually("its Node", || {
            (plane.kubectl(&format!("get node {own}"), "").code == Some(0)).then_some(())
        });
        assert_eq!(approver.lines(&["approved", "bootstrap", own]).len(), 1);
        guest.sh("rm /etc/kubernetes/ca.crt; restart-kubelet; rm -r /etc/kubernetes/kubelet.conf /var/lib/kubelet/pki");
    }
}
