//! Node names, DNS names and addresses, in the one spelling in which they are compared.

use std::borrow::Cow;
use std::net::{IpAddr, Ipv4Addr};

/// Lower case, without one trailing dot.
pub(crate) fn normalise(name: &str) -> Cow<'_, str> {
    let name = name.strip_suffix('.').unwrap_or(name);
    if name.bytes().any(|b| b.is_ascii_uppercase()) {
        Cow::Owned(name.to_ascii_lowercase())
    } else {
        Cow::Borrowed(name)
    }
}

/// Whether Kubernetes accepts this as a Node's name: a lower-case DNS subdomain.
pub(crate) fn is_node_name(name: &str) -> bool {
    let letter_or_digit = |b: &u8| b.is_ascii_lowercase() || b.is_ascii_digit();
    name.len() <= 253
        && name.as_bytes().split(|&b| b == b'.').all(|label| {
            label.first().is_some_and(letter_or_digit)
                && label.last().is_some_and(letter_or_digit)
                && label.iter().all(|b| letter_or_digit(b) || *b == b'-')
        })
}

/// Whether a normalised name may stand in a spec. Real host names do hold underscores.
pub(crate) fn is_dns_name(name: &str) -> bool {
    let allowed = |b: &u8| b.is_ascii_lowercase() || b.is_ascii_digit() || matches!(b, b'-' | b'_');
    name.len() <= 253
        && name.as_bytes().split(|&b| b == b'.').all(|label| !label.is_empty() && label.iter().all(allowed))
}

/// The name up to its first dot.
pub(crate) fn host(name: &str) -> &str {
    name.split_once('.').map_or(name, |(host, _)| host)
}

/// The name after its first dot.
pub(crate) fn domain(name: &str) -> &str {
    name.split_once('.').map_or("", |(_, domain)| domain)
}

/// Whether clients would take this name's holder for the API server, or for themselves.
pub(crate) fn is_control_plane_name(name: &str) -> bool {
    matches!(host(name), "kubernetes" | "openshift" | "api" | "api-int" | "localhost")
}

/// The `kubernetes` Service's usual address, on Kubernetes or on OpenShift.
pub(crate) const API_SERVICES: [IpAddr; 2] =
    [IpAddr::V4(Ipv4Addr::new(10, 96, 0, 1)), IpAddr::V4(Ipv4Addr::new(172, 30, 0, 1))];

/// The one answer of `import`, `lint` and `doctor` to an address that several nodes have.
pub(crate) const IF_IT_FLOATS: &str = "if it is a floating address, put it under reserved.ips and in no entry, and set each kubelet's --node-ip so that no Node reports it";

pub(crate) const IF_IT_IS_A_NATS: &str = "if it is a NAT's address, stop the nodes from reporting it, or list it in each of their entries and lint with shared-address ignored; each of them can then pose as the others at that address";

/// Reads an address. An IPv4-mapped one is its IPv4 address, which is what the signer issues.
pub(crate) fn address(text: &str) -> Option<IpAddr> {
    text.parse().ok().map(|ip: IpAddr| ip.to_canonical())
}

/// Whether a connection to this address reaches the caller's own machine.
pub(crate) fn is_local(ip: IpAddr) -> bool {
    ip.is_loopback() || ip.is_unspecified()
}
