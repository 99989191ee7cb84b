//! The API's VIP, which the control-plane host that holds it may report as its own.

use std::net::IpAddr;

use super::{Host, Import};
use crate::name::IF_IT_FLOATS;
use crate::text::listed;

fn of_family(host: &Host, is_ipv4: bool) -> Vec<&IpAddr> {
    host.ips.iter().filter(|ip| ip.is_ipv4() == is_ipv4).collect()
}

/// An endpoint is a VIP, unless it is the one address of a host.
pub(super) fn reserve_endpoints(import: &mut Import) {
    let is_a_hosts_own =
        |ip: &IpAddr| import.hosts.values().any(|host| of_family(host, ip.is_ipv4()) == [ip]);
    import.reserved.extend(import.endpoints.iter().filter(|ip| !is_a_hosts_own(ip)));
}

/// A lone control-plane host is compared with the workers, and a lone host with one that has one address.
pub(super) fn warn_of_extra_addresses(import: &mut Import) {
    let control_plane: Vec<_> = import.hosts.iter().filter(|(_, host)| host.is_control_plane).collect();
    for is_ipv4 in [true, false] {
        let peers = import.hosts.values().filter(|host| host.is_control_plane == (control_plane.len() > 1));
        let fewest = peers.map(|host| of_family(host, is_ipv4).len()).min().unwrap_or(1);
        for (name, host) in &control_plane {
            let ips = of_family(host, is_ipv4);
            if ips.len() > fewest {
                import.notes.push(format!(
                    "{name} has more addresses than its peers, so one of {} may be the API's VIP; {IF_IT_FLOATS}; on Cluster API, import the Cluster too",
                    listed(ips)
                ));
            }
        }
    }
}
