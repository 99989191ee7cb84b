//! What holds for every spec.

use std::net::Ipv4Addr;

use policy_core::{Code, Decision, Facts, Node, Ready};
use proptest::prelude::*;
use serde_json::{Value, json};
use testkit::{BOOTSTRAPPER, Csr};

use crate::{judge, now, outcome, policy};

#[derive(Clone, Debug)]
struct Host {
    node: String,
    names: Vec<String>,
    ips: Vec<Ipv4Addr>,
}

impl Host {
    fn sans(&self) -> Vec<String> {
        self.names.iter().cloned().chain(self.ips.iter().map(ToString::to_string)).collect()
    }
}

/// Hosts with nothing in common. Each name ends in `.lab`, and each address is in 10/8.
fn hosts() -> impl Strategy<Value = Vec<Host>> {
    let host = (
        "[a-z0-9]{1,8}",
        prop::collection::vec("[a-z]{1,6}", 1..4),
        prop::collection::vec(any::<[u8; 2]>(), 1..4),
    );
    prop::collection::vec(host, 2..6).prop_map(|hosts| {
        let host = |(n, (node, names, ips)): (u8, (_, Vec<_>, Vec<[u8; 2]>))| Host {
            node: format!("{node}-{n}"),
            names: names.iter().map(|name| format!("{name}{n}.lab")).collect(),
            ips: ips.iter().map(|&[c, d]| Ipv4Addr::new(10, n, c, d)).collect(),
        };
        (0..).zip(hosts).map(host).collect()
    })
}

fn spec(hosts: &[Host]) -> Value {
    hosts.iter().map(|host| (host.node.clone(), json!({"names": host.names, "ips": host.ips}))).collect()
}

fn serving(node: &str, sans: &[String]) -> Csr {
    Csr::serving(node, &sans.iter().map(String::as_str).collect::<Vec<_>>())
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_request_built_from_an_entry_is_approved(hosts in hosts(), keep in any::<prop::sample::Index>()) {
        let sans = hosts[0].sans();
        let csr = serving(&hosts[0].node, &sans[keep.index(sans.len())..]);
        prop_assert_eq!(outcome(&policy(&spec(&hosts).to_string()), &csr), "");
    }

    #[test]
    fn one_more_foreign_san_is_always_refused(
        hosts in hosts(),
        stranger in "[ -~]{1,12}\\.org|11\\.[1-9]\\.[1-9]\\.[1-9]",
        pick in any::<[prop::sample::Index; 2]>(),
    ) {
        let foreign = pick[0].get(&[hosts[1].sans(), vec![stranger]].concat()).clone();
        let mut sans = hosts[0].sans();
        sans.insert(pick[1].index(sans.len() + 1), foreign);
        let found = outcome(&policy(&spec(&hosts).to_string()), &serving(&hosts[0].node, &sans));
        prop_assert!(found == "name-not-allowed" || found == "ip-not-allowed", "{}", found);
    }

    #[test]
    fn order_case_and_address_spelling_change_nothing(hosts in hosts(), turn in 0..6usize, foreign in any::<bool>()) {
        let sans = [hosts[0].sans(), if foreign { hosts[1].sans() } else { vec![] }].concat();
        let respell = |san: &String| match san.parse::<Ipv4Addr>() {
            Ok(ip) => ip.to_ipv6_mapped().segments().map(|part| format!("{part:04X}")).join(":"),
            Err(_) => san.to_uppercase() + ".",
        };
        let line = |host: &Host| {
            let sans: Vec<_> = host.sans().iter().rev().map(respell).collect();
            let (ips, names) = sans.split_at(host.ips.len());
            format!("{}: {}\n", host.node.to_uppercase(), json!({"ips": ips, "names": names}))
        };
        let mut respelt: Vec<_> = sans.iter().map(respell).collect();
        respelt.rotate_left(turn % sans.len());

        let sorted = |spec: &str, sans: &[String]| {
            let mut codes: Vec<_> = outcome(&policy(spec), &serving(&hosts[0].node, sans)).split(' ').map(String::from).collect();
            codes.sort();
            codes
        };
        let (clean, typed) = (spec(&hosts).to_string(), hosts.iter().rev().map(line).collect::<String>());
        prop_assert_eq!(sorted(&clean, &sans), sorted(&typed, &sans));
        prop_assert_eq!(sorted(&clean, &sans), sorted(&clean, &respelt));
    }

    #[test]
    fn no_node_obtains_what_is_pinned_to_another(hosts in hosts()) {
        let mut spec = spec(&hosts);
        spec["*.pool"] = json!({"names": ["{host}", "{host}.lab"], "ips": ["10.0.0.0/8"]});
        let policy = policy(&spec.to_string());
        prop_assert_eq!(outcome(&policy, &Csr::serving("free.pool", &["free", "free.lab", "10.200.0.1"])), "");
        for san in hosts[0].sans().iter().chain([&hosts[0].node]) {
            // The thief chooses its own name, so that the template makes what it is after.
            let thief = format!("{}.pool", san.split('.').next().unwrap());
            let verdict = judge(&policy, &Csr::serving(&thief, &[san]), &now());
            prop_assert!(verdict.reasons().iter().any(|reason| reason.entry() == Some(&hosts[0].node)), "{:?}", verdict);
        }
    }

    #[test]
    fn unknown_facts_never_approve_a_bootstrap(hosts in hosts(), silent in any::<bool>(), known in 0..4) {
        let client = json!({"bootstrap": {"users": BOOTSTRAPPER, "rejoinUntil": "2100-01-01T00:00:00Z"}});
        let spec = json!({"apiVersion": "csr-approver/v1", "nodes": spec(&hosts), "client": client});
        let mut facts = if known & 1 == 0 { Facts::default() } else { now() };
        if known & 2 != 0 {
            facts = facts.with_nodes(silent.then(|| Node::new(&hosts[0].node, Ready::Unknown)));
        }
        let verdict = judge(&policy(&spec.to_string()), &Csr::bootstrap(&hosts[0].node), &facts);
        prop_assert_eq!(verdict.decision() == Decision::Approve, known == 3);
        prop_assert_eq!(verdict.has(Code::FactsUnknown), known != 3);
    }
}
