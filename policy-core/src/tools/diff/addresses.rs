//! The addresses that nodes gain. Each CIDR is walked from one place to the next at which an
//! answer could change, and the verdicts' own rule is asked there.

use std::net::IpAddr;

use ipnet::{IpAdd, IpNet};

use super::{Comparison, Pair};
use crate::collections::sorted_set;
use crate::spec::Spec;
use crate::text::MAX_LISTED;

/// Where each thing starts that the old spec kept from CIDRs, and the new one may not. In order.
pub(super) fn freed(old: &Spec, new: &Spec) -> Vec<IpAddr> {
    let literal = sorted_set(new.entries.iter().flat_map(|entry| &entry.grants.ips).collect());
    let singles = old.pinned_ips().chain(old.reserved.ips.iter().copied());
    let singles = singles.filter(|ip| !new.reserves(*ip) && literal.binary_search(&ip).is_err());
    let is_kept = |net: &&IpNet| new.reserved.net_with(net.addr()).is_some_and(|kept| kept.contains(*net));
    sorted_set(singles.chain(old.reserved.nets.iter().filter(|net| !is_kept(net)).map(IpNet::addr)).collect())
}

impl Comparison<'_> {
    pub(super) fn addresses(&self, pair: Pair) -> Vec<String> {
        let literal = pair.new.grants.ips.iter().filter(|&&ip| !self.had(pair, ip));
        let mut gained: Vec<_> = literal.map(ToString::to_string).collect();
        pair.new.grants.nets.iter().for_each(|net| self.walk(net, pair, &mut gained));
        gained
    }

    fn had(&self, pair: Pair, ip: IpAddr) -> bool {
        pair.old.is_some_and(|old| self.old.grant_ip(old, ip).is_ok())
    }

    fn walk(&self, net: &IpNet, pair: Pair, gained: &mut Vec<String>) {
        let mut place = Some(net.addr());
        while let Some(ip) =
            place.filter(|ip| net.contains(ip) && gained.len() <= MAX_LISTED && self.budget.spend(1))
        {
            let (old_net, old_reserve) =
                (pair.old.and_then(|old| old.grants.net_with(ip)), self.old.reserved.net_with(ip));
            let one = IpNet::from(ip);
            place = if self.new.grant_ip(pair.new, ip).is_err() {
                let loopback = if ip.is_ipv4() && ip.is_loopback() { IpNet::new(ip, 8).ok() } else { None };
                after(self.new.reserved.net_with(ip).or(loopback).unwrap_or(one))
            } else if pair.new.grants.has_ip(ip) && !self.had(pair, ip) {
                after(one)
            } else if !self.had(pair, ip) {
                if old_net.is_none() {
                    return gained.push(net.to_string());
                }
                gained.push(old_reserve.map_or_else(|| ip.to_string(), |reserve| reserve.to_string()));
                after(old_reserve.unwrap_or(one))
            } else if let (Some(old_net), None, false) = (old_net, old_reserve, ip.is_loopback()) {
                let next_freed =
                    self.freed_addresses.get(self.freed_addresses.partition_point(|&freed| freed <= ip));
                after(old_net).into_iter().chain(next_freed.copied()).min()
            } else {
                after(one)
            };
        }
    }
}

fn after(net: IpNet) -> Option<IpAddr> {
    let next = match net.broadcast() {
        IpAddr::V4(last) => last.saturating_add(1u32).into(),
        IpAddr::V6(last) => last.saturating_add(1u128).into(),
    };
    Some(next).filter(|next| *next != net.broadcast())
}
