//! docs/getting-started.md on a fresh control plane: each command prints what the page shows.

use testbed::{ControlPlane, finish};
use testkit::Csr;

use crate::{BIN, report_rolled_out};

#[test]
fn each_step_prints_what_the_page_shows() {
    let plane = ControlPlane::kubeadm();
    // The page says that this one is a finding until the spec says who may join.
    plane.kubectl("delete clusterrolebinding kubeadm:node-autoapprove-bootstrap", "").success();
    // What step 2 has a kubelet do.
    plane.api.add_node("worker-01", "True", &["worker-01", "10.42.1.1"]);
    plane.api.submit(&Csr::serving("worker-01", &["worker-01", "10.42.1.1"]).named("csr-4wq8d"));

    let blocks: Vec<_> =
        include_str!("../../../docs/getting-started.md").split("```").skip(1).step_by(2).collect();
    let steps =
        blocks.windows(2).filter_map(|pair| pair[0].strip_prefix("sh\n").zip(pair[1].strip_prefix("text\n")));
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut count = 0;
    for (script, shown) in steps {
        if script.contains("rollout status") {
            report_rolled_out(&plane, "csr-approver");
        }
        let script = format!("exec 2>&1; csr-approver() {{ {BIN} \"$@\"; }}\n{script}");
        let printed =
            finish(plane.command("bash", "-euo pipefail -c").arg(script).env("IMAGE", "example/image"), "")
                .success()
                .stdout;
        for part in shown.split(['…', '\n']) {
            assert!(words(&printed).contains(&words(part)), "no {part:?} in:\n{printed}");
        }
        count += 1;
    }
    assert_eq!(count, 6);
}
