//! On OpenShift any user may request a project, and so own a namespace of nearly any name.

use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::api::rbac::v1::ClusterRoleBinding;
use kube::ResourceExt;

use super::Report;
use crate::net::cluster::names::NAME;

const MOVE: &str = "uninstall as docs/migrating.md#uninstall says, and install in the namespace openshift-csr-approver, which no user can request";

pub fn examine(
    all: &[Namespace],
    installed_in: Option<&str>,
    bindings: &[ClusterRoleBinding],
    report: &mut Report,
) {
    let find = |name: &str| {
        all.iter().find(|found| found.name_any() == name && found.metadata.deletion_timestamp.is_none())
    };
    let ours = bindings.iter().filter(|binding| binding.name_any().starts_with(NAME));
    let bound = ours
        .flat_map(|binding| binding.subjects.iter().flatten())
        .filter_map(|subject| subject.namespace.as_deref());
    let names: std::collections::BTreeSet<_> = bound.chain(installed_in).collect();
    for name in names {
        let message = match find(name).map(|found| found.annotations().get("openshift.io/requester")) {
            Some(Some(user)) => format!("{user} requested it as a project, and so can edit the spec and take the approver's token"),
            None if report.site.is_openshift && can_be_requested(name) => {
                "it is gone, but the approver's bindings still name it, so whoever requests that project can approve CSRs".into()
            }
            _ => continue,
        };
        report.find("namespace-unsafe", &format!("namespace/{name}"), &message, MOVE);
    }
}

fn can_be_requested(name: &str) -> bool {
    let is_reserved =
        |word| name.strip_prefix(word).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'));
    !["openshift", "kubernetes", "kube"].into_iter().any(is_reserved)
}
