//! Cluster API's Machines.

use std::collections::BTreeSet;

use super::{Host, Import};
use crate::InputError;
use crate::formats::objects::Machine;
use crate::text::{Shown, listed};

pub(super) fn add_to(import: &mut Import, machines: &[Machine]) -> Result<(), InputError> {
    let clusters: BTreeSet<_> = machines.iter().filter_map(|machine| machine.cluster.as_deref()).collect();
    if clusters.len() > 1 {
        return Err(InputError::new(format!(
            "these Machines belong to the clusters {}; list one cluster's, with -l cluster.x-k8s.io/cluster-name=NAME",
            listed(clusters.into_iter().map(Shown))
        )));
    }
    for machine in machines {
        let Some(node) = &machine.node else {
            import.note(format!(
                "Machine {} is left out: it has no Node yet; import again once it has joined, or write a pattern",
                Shown(&machine.name)
            ));
            continue;
        };
        let mut host = Host { has_joined: true, ..Host::default() };
        machine.addresses.iter().chain([node]).for_each(|value| host.add(value));
        import.add_host(node, host);
    }
    Ok(())
}
