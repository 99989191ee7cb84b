//! Grants that reach further than a node needs.

use ipnet::IpNet;

use super::Report;
use crate::name::{API_SERVICES, IF_IT_FLOATS, is_control_plane_name, is_local};
use crate::spec::Spec;

pub(super) fn grants(spec: &Spec, report: &mut Report) {
    const RESERVED: &str = "is reserved, but a literal grant overrides that";
    const CHOOSE: &str = "remove it from one of the two";
    for entry in &spec.entries {
        for name in &entry.grants.names {
            if spec.reserved.has_name(name) {
                report.add("reserved-granted", entry, ".names", format_args!("{name} {RESERVED}"), CHOOSE);
            } else if is_control_plane_name(name) {
                let message = format_args!("{name} lets this node pose as the API server, or as localhost");
                report.add("api-server-name", entry, ".names", message, "remove it");
            }
        }
        for &ip in &entry.grants.ips {
            if spec.reserves(ip) {
                report.add("reserved-granted", entry, ".ips", format_args!("{ip} {RESERVED}"), IF_IT_FLOATS);
            } else if is_local(ip) {
                let message = format_args!("{ip} lets this node pose as any client's own machine");
                report.add("loopback-address", entry, ".ips", message, "remove it");
            }
        }
        for ip in API_SERVICES.into_iter().filter(|&ip| spec.grant_ip(entry, ip).is_ok()) {
            let message = format_args!(
                "{ip} is the API Service's usual address, so this node could pose as it to pods"
            );
            report.add(
                "api-server-address",
                entry,
                ".ips",
                message,
                "remove it, or keep it from a CIDR with reserved.ips",
            );
        }
        for net in &entry.grants.nets {
            let widest = if matches!(net, IpNet::V4(_)) { 16 } else { 48 };
            if net.prefix_len() < widest {
                let message =
                    format_args!("{net} is wider than /{widest}, and a node may claim any address in it");
                report.add("wide-cidr", entry, ".ips", message, "narrow it to the nodes' own subnet");
            }
        }
    }
}
