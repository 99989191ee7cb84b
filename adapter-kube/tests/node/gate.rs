//! The chart's gate, against a real kubelet. Kubernetes' own approver has both of its bindings.

use serde_json::json;
use testbed::{ControlPlane, Guest};
use testkit::KUBELET_CLIENT;

use crate::{NODE, count_issued, issued, joining, slowly};

fn install_spec(plane: &ControlPlane, spec: &str) {
    let installed = "/api/v1/namespaces/csr-approver/configmaps/openshift-csr-approver";
    plane.api.ok("PATCH", installed, &json!({"data": {"spec.yaml": spec}}));
}

#[track_caller]
fn kubelet_is_refused(guest: &Guest, what: &str) {
    slowly(what, || {
        guest.sh("grep 'has banned this node' /var/log/kubelet.log; true").contains(what).then_some(())
    });
}

pub fn a_banned_kubelet_can_neither_register_nor_renew_until_the_ban_is_lifted(
    plane: &ControlPlane,
    guest: &Guest,
) {
    // Start with a new certificate, so that it does not expire during the ban.
    issued(plane, count_issued(plane, KUBELET_CLIENT, NODE) + 1, KUBELET_CLIENT, NODE);
    let (spec, renewals) = (plane.read("spec.yaml"), count_issued(plane, KUBELET_CLIENT, NODE));
    install_spec(plane, &format!("{spec}banned: [worker-1]"));
    kubelet_is_refused(guest, "leases");
    plane.kubectl("delete node worker-1", "").success();
    guest.sh("restart-kubelet");
    // After a refusal, a kubelet looks for an existing Node, and logs only that there is none.
    let attempts =
        "grep 'Unable to register node' /var/log/kubelet.log | grep -E 'not found|has banned'; true";
    slowly("it to try to register", || (!guest.sh(attempts).is_empty()).then_some(()));
    kubelet_is_refused(guest, "certificatesigningrequests");
    plane.kubectl("get node worker-1", "").exits(1);
    assert_eq!(count_issued(plane, KUBELET_CLIENT, NODE), renewals);

    install_spec(plane, &spec);
    slowly("its Node", || (plane.kubectl("get node worker-1", "").code == Some(0)).then_some(()));
    issued(plane, renewals + 1, KUBELET_CLIENT, NODE);
}

/// This ends the guest's life as worker-1.
pub fn a_plain_token_cannot_join_as_another_machine(plane: &ControlPlane, guest: &Guest) {
    let joins = "get namespace csr-approver -o jsonpath={..csr-approver/joins}";
    slowly("the gate's parameters", || (plane.kubectl(joins, "").stdout == "gated").then_some(()));
    joining::cannot_join_as("worker-2", plane, guest, &joining::with_a_plain_token(plane));
}
