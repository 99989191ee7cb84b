//! Is the approver there, working, and working from this spec?

use std::collections::BTreeSet;

use anyhow::Result;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::batch::v1::CronJob;
use k8s_openapi::api::core::v1::{Pod, PodSpec};
use kube::ResourceExt;
use policy_core::{Policy, tools};
use serde_json::json;

use super::Report;
use super::reading::{Installed, Kubelet};
use crate::net::cluster::names::NAME;

pub fn spec(policy: &Policy, installed: &Result<Option<Installed>>, report: &mut Report) {
    let Some(Some(Installed { namespace, policy: installed, .. })) = report.examined("configmaps", installed)
    else {
        return;
    };
    let message = match installed.as_ref().map(|installed| tools::diff(installed, policy)) {
        Err(error) => format!("the installed spec is broken: {error}"),
        Ok(changes) => match changes.first() {
            None => {
                return report.in_order(format!("the spec is the one installed in namespace {namespace}"));
            }
            Some(first) => format!(
                "--spec differs from the installed spec, first at {}: {}",
                first.path(),
                first.message()
            ),
        },
    };
    let remedy = &format!(
        "`csr-approver diff` shows all that differs; if --spec is the right one, {}",
        report.site.install()
    );
    report.find("spec-differs", &format!("configmap/{NAME}"), &message, remedy);
}

pub fn approver(
    (deployments, cron_jobs): &(Vec<Deployment>, Vec<CronJob>),
    has_a_spec: bool,
    report: &mut Report,
) {
    let path = format!("deployment/{NAME}");
    let ready = |deployment: &Deployment| deployment.status.as_ref()?.ready_replicas;
    let ready: i32 = deployments.iter().filter_map(ready).sum();
    let is_scheduled = |job: &CronJob| json!(job.spec).get("suspend") != Some(&true.into());
    let namespace = deployments
        .iter()
        .map(Deployment::namespace)
        .chain(cron_jobs.iter().map(CronJob::namespace))
        .flatten()
        .next();
    match namespace {
        _ if ready > 0 => report.in_order(format!("replicas of the approver that are ready: {ready}")),
        _ if cron_jobs.iter().any(is_scheduled) => report.in_order("the approver is a CronJob"),
        Some(namespace) => report.find(
            "approver-not-ready",
            &path,
            "no replica is ready, or the CronJob is suspended, so nothing is approved",
            &format!(
                "see `{} -n {namespace} describe pods` and their logs; meanwhile `{}` works from here",
                report.site.kubectl(),
                report.run_from_here()
            ),
        ),
        None if !has_a_spec => report.find(
            "approver-absent",
            &path,
            "csr-approver is not installed, so nothing approves serving CSRs unless another approver does",
            "follow docs/getting-started.md",
        ),
        None => report.find(
            "approver-absent",
            &path,
            "there is no such Deployment or CronJob, so nothing is approved unless it runs elsewhere",
            &format!("{}; meanwhile `{}` works from here", report.site.install(), report.run_from_here()),
        ),
    }
}

pub fn pods_on_workers(pods: &[Pod], kubelets: &[Kubelet], report: &mut Report) {
    let hosts: BTreeSet<_> = pods.iter().filter_map(|pod| pod.spec.as_ref()?.node_name.as_ref()).collect();
    for Kubelet { node, .. } in
        kubelets.iter().filter(|kubelet| !kubelet.is_control_plane && hosts.contains(&kubelet.node))
    {
        report.note_one_of("on a worker", format!("the approver runs on the worker {node}, so whoever takes that machine can approve; delete the pod once the control plane can run it"));
    }
}

/// Installs share their ClusterRole and the gate, so the last one takes those from the others.
pub fn others(namespaces: &[String], report: &mut Report) {
    for namespace in namespaces {
        report.find(
            "second-install",
            &format!("namespace/{namespace}"),
            "it has the approver's ConfigMap too, and a cluster can have only one install",
            &format!(
                "in the namespace that you do not want, run `{} delete deployment,cronjob,configmap,role {NAME} --ignore-not-found`, since an uninstall would remove the other's gate; then {}",
                report.site.kubectl(),
                report.site.install()
            ),
        );
    }
}

/// No upgrade replaces a static pod, and the gate lets its account through.
pub fn static_pods(deployments: &[Deployment], pods: &[Pod], report: &mut Report) {
    let image = |pod: Option<&PodSpec>| pod?.containers.first()?.image.clone();
    let Some(wanted) =
        deployments.iter().find_map(|found| image(found.spec.as_ref()?.template.spec.as_ref()))
    else {
        return;
    };
    for pod in pods {
        if let Some(other) = image(pod.spec.as_ref()).filter(|image| *image != wanted) {
            report.find(
                "static-pod-differs",
                &format!("pod/{}", pod.name_any()),
                &format!(
                    "its image is {other} and the Deployment's is {wanted}, so it may approve by other rules"
                ),
                "replace its file on that node with what `csr-approver manifests --mode static-pod` prints",
            );
        }
    }
}
