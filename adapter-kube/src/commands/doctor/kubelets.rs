//! Do the kubelets ask for serving certificates, and what do they serve?

use anyhow::Result;
use k8s_openapi::api::core::v1::ConfigMap;
use policy_core::text::timestamp;
use policy_core::tools::expiry::{self, Expiry};
use policy_core::tools::history::Purpose;
use policy_core::tools::inspect;
use policy_core::watch::Certificate;
use serde_json::json;

use super::Report;
use super::clients::Readiness;
use super::expiry::ExpiryCheck;
use super::probe::{Probed, Trust};
use super::reading::Kubelet;
use crate::local_io::errors::describe;

const TURN_ON: &str = "set serverTLSBootstrap: true for the kubelets, and restart them; see docs/getting-started.md or docs/talos.md";
const ASK_AGAIN: &str = "remove /var/lib/kubelet/pki/kubelet-server-current.pem on that node and restart its kubelet, so that it asks again; if another CA is right, give --kubelet-ca";

/// Call this only if no serving CSR is to be seen. kubeadm's `kubelet-config` is only a hint, since
/// kubespray and others put the setting in each kubelet's own file.
pub fn serving_bootstrap(found: &Result<Vec<ConfigMap>>, probes: &[(String, Probed)], report: &mut Report) {
    let text = found.iter().flatten().find_map(|config_map| config_map.data.as_ref()?.get("kubelet"));
    let config = text.and_then(|text| serde_yaml::from_str::<serde_yaml::Value>(text).ok());
    let is_on = config
        .map(|config| config.get("serverTLSBootstrap").and_then(serde_yaml::Value::as_bool) == Some(true));
    let is_self_signed = |(node, probed): &(String, Probed)| match probed {
        Probed::Serves(certificate, _) => Some(!inspect::is_for_node(certificate, node)),
        _ => None,
    };
    let any_is_self_signed = probes.iter().filter_map(is_self_signed).max();
    match (is_on, any_is_self_signed) {
        (Some(false), Some(true)) => report.find(
            "serving-bootstrap-off",
            "configmap/kubelet-config",
            "it lacks serverTLSBootstrap: true, and kubelets serve self-signed certificates",
            TURN_ON,
        ),
        (Some(true), _) | (_, Some(_)) => {}
        (Some(false), None) => report.note(
            "kubeadm's kubelet-config lacks serverTLSBootstrap: true, though each kubelet's own file may have it; `doctor --probe` shows what they serve",
        ),
        (None, None) => report.note(
            "no serving CSR is to be seen; kubelets file one only with serverTLSBootstrap: true, and `doctor --probe` shows what they serve",
        ),
    }
}

/// Whether every one of the cluster's kubelets would pass a client that verifies.
pub fn readiness(probes: &[(String, Probed)], kubelets: usize, has_own_ca: bool) -> Readiness {
    let is_verified = |(node, probed): &&(String, Probed)| matches!(probed, Probed::Serves(certificate, Trust::Trusted) if inspect::is_for_node(certificate, node));
    match probes.iter().filter(is_verified).count() {
        _ if probes.is_empty() => Readiness::NotProbed,
        verified if verified < kubelets => Readiness::Lacking(kubelets - verified),
        _ if has_own_ca => Readiness::ByAnotherCa,
        _ => Readiness::Ready,
    }
}

pub fn without_an_address(kubelet: &Kubelet, report: &mut Report) {
    let remedy = if kubelet.is_uninitialized {
        "look at the cloud controller manager, since the Node is still tainted as uninitialized"
    } else {
        "set its kubelet's --node-ip, and restart the kubelet"
    };
    let message = "its Node reports no IP address, so its kubelet will not ask for a serving certificate";
    report.find_for(
        Some(&kubelet.node),
        "node-has-no-address",
        &format!("node/{}", kubelet.node),
        message,
        remedy,
    );
}

/// Each kubelet gets only its most specific finding. `is_waiting` tells whether a node has a serving CSR that is pending.
pub fn served(
    probes: &[(String, Probed)],
    is_waiting: impl Fn(&str) -> bool,
    expiry: ExpiryCheck,
    report: &mut Report,
) {
    for (node, probed) in probes {
        let (code, message, remedy) = match probed {
            Probed::Serves(certificate, trust) => match of_a_certificate(node, certificate, trust, expiry, report) {
                Some(finding) => finding,
                None => continue,
            },
            Probed::HasNoCertificate if is_waiting(node) => (
                "no-serving-certificate",
                "its kubelet has no serving certificate yet, so it answers `tls: internal error`".into(),
                "get its pending serving CSR approved; this report has the reason why that waits",
            ),
            Probed::HasNoCertificate => (
                "no-serving-certificate",
                "its kubelet has no serving certificate yet, and has filed no request, so it answers `tls: internal error`".into(),
                "read the kubelet's log on that node, and look for certificate_manager",
            ),
            Probed::NotDialled(why) => (
                "not-examined",
                format!("its kubelet was not dialled, because {why}"),
                "if the Node reports a right address, add that to the node's entry; otherwise set the kubelet's --node-ip",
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

/// Returns a code, a message and a remedy, unless all is well or it is only a matter of expiry.
fn of_a_certificate(
    node: &str,
    certificate: &Certificate,
    trust: &Trust,
    check: ExpiryCheck,
    report: &mut Report,
) -> Option<(&'static str, String, &'static str)> {
    let (issuer, not_after) = (certificate.issuer(), timestamp(certificate.not_after()));
    report.note_one_of(
        "served",
        format!("{node}: the certificate that it serves {}, and is from {issuer}", check.life(certificate)),
    );
    let served =
        json!({"node": node, "serial": certificate.serial(), "issuer": issuer, "not_after": not_after});
    report.served.get_or_insert_default().push(served);

    if !inspect::is_for_node(certificate, node) {
        let message = format!(
            "it serves a certificate for {}, not one that the cluster issued to system:node:{node}",
            certificate.subject()
        );
        return Some(("kubelet-self-signed", message, TURN_ON));
    }
    let has_expired =
        matches!(expiry::of_kubelet(certificate, check.now, check.warn_within), Some(Expiry::Expired));
    match trust {
        Trust::Untrusted(why) if !has_expired => Some((
            "certificate-untrusted",
            format!("a client that verifies would refuse its certificate from {issuer}, because {why}"),
            ASK_AGAIN,
        )),
        Trust::Unknown(why) if !has_expired => Some((
            "not-examined",
            format!("its certificate was not verified, because {why}"),
            "give the CA with --kubelet-ca, or use `openssl verify`",
        )),
        _ => {
            check.node_certificate(node, Purpose::Serving, certificate, report);
            None
        }
    }
}
