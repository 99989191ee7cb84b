//! Cluster API's Machines, and their Cluster.

use super::{Host, Import};
use crate::InputError;
use crate::formats::objects::ClusterApi;
use crate::name::address;
use crate::text::{Shown, listed};

pub(super) fn add_to(import: &mut Import, objects: &[ClusterApi]) -> Result<(), InputError> {
    import.clusters.extend(objects.iter().filter_map(|object| match object {
        ClusterApi::Machine(machine) => machine.cluster.clone(),
        ClusterApi::Cluster { name, .. } => Some(name.clone()),
    }));
    if import.clusters.len() > 1 {
        return Err(InputError::new(format!(
            "these Machines belong to the clusters {}; list one cluster's, with -l cluster.x-k8s.io/cluster-name=NAME",
            listed(import.clusters.iter().map(|name| Shown(name)))
        )));
    }
    for object in objects {
        let machine = match object {
            ClusterApi::Machine(machine) => machine,
            ClusterApi::Cluster { endpoint, .. } => {
                add_endpoint(import, endpoint.as_deref());
                continue;
            }
        };
        let Some(node) = &machine.node else {
            import.note(format!(
                "Machine {} is left out: it has no Node yet; import again once it has joined, or write a pattern",
                Shown(&machine.name)
            ));
            continue;
        };
        let mut host =
            Host { has_joined: true, is_control_plane: machine.is_control_plane, ..Host::default() };
        machine.addresses.iter().chain([node]).for_each(|value| host.add(value));
        host.ips.extend(import.addresses(node, machine.other_addresses.iter().map(String::as_str)));
        import.add_host(node, host);
    }
    Ok(())
}

fn add_endpoint(import: &mut Import, host: Option<&str>) {
    match host.and_then(|host| address(host.trim().trim_matches(['[', ']']))) {
        Some(ip) => drop(import.endpoints.insert(ip)),
        None => import.note(format!(
            "the Cluster's endpoint is {}, and no address; if the API has a VIP, put it under reserved.ips and in no entry",
            Shown(host.unwrap_or("not set"))
        )),
    }
}
