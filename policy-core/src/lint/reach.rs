//! Grants and windows that reach further than a node needs.

use std::time::{Duration, SystemTime};

use ipnet::IpNet;

use super::Report;
use crate::Finding;
use crate::identity::{AUTHENTICATED, KUBELET};
use crate::name::{is_control_plane_name, is_local};
use crate::spec::{Rejoin, Spec};

const DAY: u64 = 24 * 60 * 60;
const LONGEST_WINDOW: Duration = Duration::from_secs(60 * DAY);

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
                report.add("reserved-granted", entry, ".ips", format_args!("{ip} {RESERVED}"), CHOOSE);
            } else if is_local(ip) {
                let message = format_args!("{ip} lets this node pose as any client's own machine");
                report.add("loopback-address", entry, ".ips", message, "remove it");
            }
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

pub(super) fn bootstrap(spec: &Spec, findings: &mut Vec<Finding>) {
    let Some(bootstrap) = &spec.bootstrap else {
        return;
    };
    let crowds = [
        AUTHENTICATED,
        "system:unauthenticated",
        "system:anonymous",
        "system:serviceaccounts",
        KUBELET.group,
    ];
    for (key, names) in [("users", &bootstrap.users), ("groups", &bootstrap.groups)] {
        findings.extend(names.iter().filter(|name| crowds.contains(&name.as_str())).map(|name| {
            Finding::new(
                "open-bootstrap",
                format_args!("client.bootstrap.{key}"),
                format!("{name} takes in far more than joining machines, and each could become a node"),
                "name the platform's bootstrap user or group instead",
            )
        }));
    }
}

pub(super) fn windows(spec: &Spec, now: SystemTime, findings: &mut Vec<Finding>) {
    let joins = (spec.entries.iter()).filter_map(|entry| Some((entry.join_until.as_ref()?, Some(entry))));
    let rejoin = spec.bootstrap.as_ref().and_then(|bootstrap| match &bootstrap.rejoin {
        Rejoin::Until(until) => Some((until, None)),
        _ => None,
    });
    for (until, entry) in joins.chain(rejoin) {
        let (code, message, remedy) = match until.time.duration_since(now) {
            Ok(left) if left <= LONGEST_WINDOW => continue,
            Ok(left) => (
                "window-too-long",
                format!("the window stays open for {} more days, until {until}", left.as_secs() / DAY),
                "end it when the work is done, within 60 days",
            ),
            Err(_) => (
                "window-passed",
                format!("the window closed at {until}"),
                if entry.is_some_and(|entry| !entry.is_pattern()) {
                    "move it on if this node must still join; removing it opens the entry for good"
                } else {
                    "move it on if nodes must still come in, or remove it"
                },
            ),
        };
        let path =
            entry.map_or("client.bootstrap.rejoinUntil".into(), |entry| spec.path(entry, ".joinUntil"));
        findings.push(Finding::new(code, path, message, remedy));
    }
}
