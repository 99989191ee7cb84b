//! Do the kubelets ask for serving certificates, and what do they serve?

use anyhow::Result;
use k8s_openapi::api::core::v1::ConfigMap;
use policy_core::tools::inspect;

use super::Report;
use super::expiry::ExpiryCheck;
use super::probe::Probed;
use crate::shared::errors::describe;

const TURN_ON: &str = "set serverTLSBootstrap: true for the kubelets, and restart them; see docs/install.md";

/// Call this only if no serving CSR is to be seen. Takes kubeadm's `kubelet-config`, if there is one.
pub fn serving_bootstrap(found: &Result<Vec<ConfigMap>>, report: &mut Report) {
    let text = found.iter().flatten().find_map(|config_map| config_map.data.as_ref()?.get("kubelet"));
    let config = text.and_then(|text| serde_yaml::from_str::<serde_yaml::Value>(text).ok());
    match config.map(|config| config.get("serverTLSBootstrap").and_then(serde_yaml::Value::as_bool)) {
        Some(Some(true)) => {}
        Some(_) => report.find(
            "serving-bootstrap-off",
            "configmap/kubelet-config",
            "it lacks serverTLSBootstrap: true, so kubelets serve self-signed certificates, unless their own file or the flag --rotate-server-certificates sets it",
            TURN_ON,
        ),
        None => report.note(
            "no serving CSR is to be seen; kubelets file one only with serverTLSBootstrap: true, and `doctor --probe` shows what they serve",
        ),
    }
}

pub fn served(probes: &[(String, Probed)], expiry: ExpiryCheck, report: &mut Report) {
    for (node, probed) in probes {
        let (code, message, remedy) = match probed {
            Probed::Serves(certificate) => {
                report.note(format!("{node}: the certificate that it serves {}", expiry.life(certificate)));
                expiry.node_certificate(node, "serving", certificate, report);
                if inspect::is_for_node(certificate, node) {
                    continue;
                }
                let message = format!(
                    "it serves a certificate for {}, not one that the cluster issued to system:node:{node}",
                    certificate.subject()
                );
                ("kubelet-self-signed", message, TURN_ON)
            }
            Probed::HasNoCertificate => (
                "not-examined",
                "its kubelet answers `tls: internal error`, which means that it has no serving certificate yet".into(),
                "get its serving CSR approved; `doctor --node` says why that waits",
            ),
            Probed::NotDialled(why) => (
                "not-examined",
                format!("its kubelet was not dialled, because {why}"),
                "if the address is this node's, add it to the node's entry",
            ),
            Probed::NoAnswer(error) => (
                "not-examined",
                format!("its kubelet could not be probed: {}", describe(error)),
                "check that the node is up, and run doctor from a machine that can reach this port",
            ),
        };
        report.find_for(Some(node), code, &format!("node/{node} kubelet"), &message, remedy);
    }
}
