//! What would keep a cluster with `rejoinAfter` from recovering by itself. These are notes, since
//! an admin may have prepared in another way.

use std::collections::BTreeSet;

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use policy_core::Policy;
use policy_core::tools::inspect;

use super::Report;
use super::reading::Kubelet;
use crate::local_io::errors::describe;

pub fn tokens(
    policy: &Policy,
    lasting: &Result<Vec<Vec<String>>>,
    kubelets: &[Kubelet],
    report: &mut Report,
) {
    let tokens = match lasting {
        Ok(tokens) => tokens,
        Err(error) => {
            return report.note(format!(
                "bootstrap tokens that never expire: unknown, because of this error: {}",
                describe(error)
            ));
        }
    };
    match tokens.len() {
        0 => report.note("the spec has rejoinAfter, but every bootstrap token expires; see docs/recovery.md"),
        count => report.in_order(format!("bootstrap tokens that never expire: {count}")),
    }
    let identities: BTreeSet<_> = tokens.iter().flatten().map(String::as_str).collect();
    let names = kubelets.iter().map(|kubelet| kubelet.node.as_str());
    let stranded: Vec<_> =
        names.filter(|node| inspect::lacks_a_lasting_token(policy, node, &identities)).collect();
    for some in stranded.chunks(20) {
        report.note(format!(
            "these nodes have no token that lasts, so they would not come back after a long outage: {}",
            some.join(", ")
        ));
    }
}

pub fn static_pods(policy: &Policy, pods: &Result<Vec<Pod>>, kubelets: &[Kubelet], report: &mut Report) {
    if inspect::has_rejoin_after(policy) {
        report.note(match pods.as_ref().map(Vec::len) {
            Ok(0) => "the spec has rejoinAfter, but the approver has no static pod, so nothing would run it if all kubelets' certificates expired; see docs/recovery.md".into(),
            Ok(count) => format!("static pods of the approver: {count}"),
            Err(error) => format!("static pods of the approver: unknown, because of this error: {}", describe(error)),
        });
    }
    for pod in pods.iter().flatten() {
        let node = pod.spec.as_ref().and_then(|spec| spec.node_name.as_deref());
        if let Some(worker) =
            kubelets.iter().find(|kubelet| Some(&*kubelet.node) == node && !kubelet.is_control_plane)
        {
            report.note(format!(
                "the static pod {} is on {}, which is no control-plane node, though its token can approve any node; move it, and replace that token",
                pod.name_any(),
                worker.node
            ));
        }
    }
}
