//! A cluster in memory, and what is right in it by rules that owe nothing to the core.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use fastrand::Rng;
use policy_core::{Node, Policy, Ready};
use serde_json::{Value, json};
use testkit::BOOTSTRAPPER;

use crate::cluster::{Csr, Object};

pub const NODES: [&str; 4] = ["n0", "n1", "n2", "n3"];

#[derive(Clone, Copy, Debug)]
pub struct Spec {
    /// For each node that is listed, the last number of its address.
    pub listed: [Option<usize>; 4],
    pub bootstrap: bool,
}

impl Spec {
    pub fn random(rng: &mut Rng) -> Self {
        let listed = std::array::from_fn(|node| (node == 0 || rng.u8(..4) > 0).then(|| rng.usize(..2)));
        Self { listed, bootstrap: rng.u8(..4) > 0 }
    }

    pub fn loaded(self) -> Arc<crate::spec::Spec> {
        let entry =
            |n: usize| Some((NODES[n].to_owned(), json!({"ips": format!("10.0.{n}.{}", self.listed[n]?)})));
        let client = json!({"bootstrap": self.bootstrap.then(|| json!({"users": BOOTSTRAPPER}))});
        let nodes: Value = (0..NODES.len()).filter_map(entry).collect();
        let text = json!({"apiVersion": "csr-approver/v1", "nodes": nodes, "client": client}).to_string();
        Arc::new(crate::spec::Spec {
            policy: Policy::from_yaml(&text).unwrap(),
            sha256: if self.bootstrap { "1" } else { "2" }.into(),
        })
    }

    pub fn allows(self, filed: &Filed, node_exists: bool) -> bool {
        match filed.asks {
            Asks::Address(last) => self.listed[filed.node] == Some(last),
            Asks::ToJoin => self.listed[filed.node].is_some() && self.bootstrap && !node_exists,
            Asks::ToJoinAsAStranger => false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Asks {
    Address(usize),
    ToJoin,
    ToJoinAsAStranger,
}

#[derive(Clone, Debug)]
pub struct Filed {
    pub uid: String,
    pub node: usize,
    pub asks: Asks,
    pub version: u32,
    pub created: Duration,
    /// The type of its condition.
    pub ended: Option<&'static str>,
    pub by_another: bool,
    pub explained: Option<Duration>,
}

impl Filed {
    pub fn signer(&self) -> &'static str {
        if matches!(self.asks, Asks::Address(_)) { testkit::SERVING } else { testkit::KUBELET_CLIENT }
    }

    pub fn csr(&self) -> Csr {
        static OBJECTS: LazyLock<Vec<[Value; 4]>> = LazyLock::new(|| {
            let of_node = |(n, node): (usize, &str)| {
                let serving = |last| testkit::Csr::serving(node, &[&format!("10.0.{n}.{last}")]);
                let joining = testkit::Csr::bootstrap(node);
                [serving(0), serving(1), joining.clone(), joining.by("stranger")].map(|csr| csr.object())
            };
            NODES.into_iter().enumerate().map(of_node).collect()
        });
        let mut object = OBJECTS[self.node][match self.asks {
            Asks::Address(last) => last,
            Asks::ToJoin => 2,
            Asks::ToJoinAsAStranger => 3,
        }]
        .clone();
        let created =
            k8s_openapi::jiff::Timestamp::from_second(self.created.as_secs().cast_signed()).unwrap();
        object["metadata"] = json!({"name": self.uid, "uid": self.uid, "resourceVersion": self.version.to_string(), "creationTimestamp": created.to_string()});
        let reason = if self.by_another { "KubectlApprove" } else { "CSRApproverApprove" };
        object["status"] = json!({"conditions": self.ended.map(|ended| [json!({"type": ended, "status": "True", "reason": reason, "message": "spec 1"})])});
        serde_json::from_str::<Object<_>>(&object.to_string()).unwrap().try_into().unwrap()
    }
}

#[derive(Default)]
pub struct World {
    pub csrs: BTreeMap<String, Filed>,
    pub exists: [bool; 4],
    /// For each node, when the newest request to join that was ever approved was filed.
    pub joined: [Option<u64>; 4],
    filed: u32,
}

impl World {
    pub fn file(&mut self, node: usize, asks: Asks, created: Duration) -> Filed {
        self.filed += 1;
        let uid = format!("csr-{}", self.filed);
        let filed = Filed {
            uid: uid.clone(),
            node,
            asks,
            version: 1,
            created,
            ended: None,
            by_another: false,
            explained: None,
        };
        self.csrs.entry(uid).or_insert(filed).clone()
    }

    /// The later requests to join as the same node that are pending or approved.
    pub fn later(&self, filed: &Filed) -> impl Iterator<Item = &Filed> {
        self.csrs.values().filter(|other| {
            [filed.asks, other.asks] == [Asks::ToJoin; 2]
                && other.node == filed.node
                && other.ended != Some("Denied")
                && other.created.as_secs() > filed.created.as_secs()
        })
    }

    pub fn node(&self, node: usize) -> Option<Node> {
        self.exists[node].then(|| Node::new(NODES[node], Ready::True))
    }
}
