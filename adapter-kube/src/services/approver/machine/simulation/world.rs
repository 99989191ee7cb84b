//! A cluster in memory, and what is right in it by rules that owe nothing to the core.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fastrand::Rng;
use policy_core::record::Record;
use policy_core::{Lease, Node, Policy};
use serde_json::{Value, json};
use testkit::{BOOTSTRAPPER, Forge, Key};

use crate::net::cluster::{Csr, Object};

pub const NODES: [&str; 4] = ["n0", "n1", "n2", "n3"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SpecModel {
    /// For each node that is listed, the last number of its address.
    pub listed: [Option<usize>; 4],
    pub bootstrap: bool,
    /// Whether it has `rejoinAfter: 1m`.
    pub rejoins: bool,
    pub banned: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum NodeIs {
    #[default]
    Absent,
    Running,
    SilentSince(Duration),
    /// It runs, and somebody else has given its Node the status of a long silence.
    ForgedSilent,
}

impl SpecModel {
    pub fn random(rng: &mut Rng) -> Self {
        let listed = std::array::from_fn(|node| (node == 0 || rng.u8(..4) > 0).then(|| rng.usize(..2)));
        Self {
            listed,
            bootstrap: rng.u8(..4) > 0,
            rejoins: rng.bool(),
            banned: (rng.u8(..3) == 0).then(|| rng.usize(..4)),
        }
    }

    pub fn loaded(self) -> Arc<crate::local_io::spec::LoadedSpec> {
        Arc::new(self.load())
    }

    pub fn load(self) -> crate::local_io::spec::LoadedSpec {
        crate::local_io::spec::LoadedSpec::new(Policy::from_yaml(&self.text()).unwrap(), self.digest())
    }

    pub fn digest(self) -> String {
        policy_core::text::sha256(self.text().as_bytes())
    }

    fn text(self) -> String {
        let entry =
            |n: usize| Some((NODES[n].to_owned(), json!({"ips": format!("10.0.{n}.{}", self.listed[n]?)})));
        let client = json!({"bootstrap": self.bootstrap.then(|| json!({"users": BOOTSTRAPPER, "rejoinAfter": self.rejoins.then_some("1m")}))});
        let nodes: Value = (0..NODES.len()).filter_map(entry).collect();
        json!({"apiVersion": "csr-approver/v1", "nodes": nodes, "client": client, "banned": self.banned.map(|node| NODES[node])}).to_string()
    }

    pub fn allows(self, filed: &Filed, (node, lease): (NodeIs, Option<Duration>), now: Duration) -> bool {
        let is_long_ago =
            |time: Duration| now >= time.max(lease.unwrap_or_default()) + Duration::from_secs(60);
        let name_is_free = match node {
            NodeIs::Absent => true,
            NodeIs::Running => false,
            NodeIs::SilentSince(time) => self.rejoins && is_long_ago(time),
            NodeIs::ForgedSilent => self.rejoins && is_long_ago(Duration::ZERO),
        };
        let created = Duration::from_secs(filed.created.as_secs());
        let is_stale =
            (lease > Some(created) && lease <= Some(now)) || now > created + Duration::from_secs(1200);
        match filed.asks {
            _ if self.banned == Some(filed.node) => false,
            Asks::Address(last) => self.listed[filed.node] == Some(last),
            Asks::ToJoin => self.listed[filed.node].is_some() && self.bootstrap && name_is_free && !is_stale,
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
pub struct Condition {
    pub sort: &'static str,
    pub reason: &'static str,
    pub message: String,
    pub time: Duration,
}

/// One version of a CSR. Each has a key of its own, as a kubelet's requests have.
#[derive(Clone, Debug)]
pub struct Filed {
    pub uid: String,
    pub node: usize,
    pub asks: Asks,
    pub version: u32,
    pub created: Duration,
    pub condition: Option<Condition>,
    pub is_marked: bool,
    pub is_issued: bool,
    pub explained: Option<Duration>,
    /// Its `spec`, and the certificate that it would get.
    parts: Rc<[String; 2]>,
}

pub fn rfc3339(time: Duration) -> String {
    policy_core::text::timestamp(UNIX_EPOCH + time)
}

impl Filed {
    pub fn signer(&self) -> &'static str {
        if matches!(self.asks, Asks::Address(_)) { testkit::SERVING } else { testkit::KUBELET_CLIENT }
    }

    pub fn is_pending(&self) -> bool {
        self.condition.is_none()
    }

    pub fn approved(&self) -> Option<Duration> {
        self.condition
            .as_ref()
            .filter(|condition| condition.sort == "Approved")
            .map(|condition| condition.time)
    }

    /// Whether this is a later request to join as the same node, that is pending or approved.
    pub fn supersedes(&self, other: &Self) -> bool {
        [self.asks, other.asks] == [Asks::ToJoin; 2]
            && self.node == other.node
            && (self.is_pending() || self.approved().is_some())
            && !self.is_marked
            && self.created.as_secs() > other.created.as_secs()
    }

    pub fn csr(&self) -> Csr {
        let Self { uid, version, .. } = self;
        let (created, [spec, certificate]) = (rfc3339(self.created), &*self.parts);
        let mark = if self.is_marked { r#""csr-approver/superseded-by": "later""# } else { "" };
        let certificate = if self.is_issued { certificate } else { "" };
        let condition = self.condition.as_ref().map_or(String::new(), |condition| {
            let Condition { sort, reason, message, time } = condition;
            json!({"type": sort, "reason": reason, "message": message, "lastUpdateTime": rfc3339(*time)})
                .to_string()
        });
        // A requester can nest this deeper than a parser goes.
        let nested = if uid.ends_with('0') { "[".repeat(130) + &"]".repeat(130) } else { "{}".into() };
        let object = format!(
            r#"{{"metadata": {{"name": "{uid}", "uid": "{uid}", "resourceVersion": "{version}", "creationTimestamp": "{created}",
                "managedFields": [{{"fieldsV1": {nested}}}],
                "annotations": {{{mark}}}}}, "spec": {spec}, "status": {{"conditions": [{condition}], "certificate": "{certificate}"}}}}"#
        );
        serde_json::from_str::<Object<_>>(&object).unwrap().try_into().unwrap()
    }
}

#[derive(Default)]
pub struct World {
    pub csrs: BTreeMap<String, Filed>,
    /// The last version of each CSR that was deleted.
    pub deleted: BTreeMap<String, Filed>,
    pub nodes: [NodeIs; 4],
    /// When each Node last changed.
    pub changed: [Duration; 4],
    pub records: BTreeMap<String, Record>,
    /// When each node's Lease was last renewed.
    pub leases: [Option<Duration>; 4],
}

impl World {
    pub fn file(&mut self, node: usize, asks: Asks, created: Duration) -> Filed {
        let (number, name) = (self.csrs.len() + self.deleted.len(), NODES[node]);
        // Nothing verifies a signature here, so any bytes will do as a key.
        let mut key = Key::Ed25519.public_info();
        *key.last_chunk_mut().unwrap() = number.to_be_bytes();
        let address = if let Asks::Address(last) = asks { Some(format!("10.0.{node}.{last}")) } else { None };
        let forge = Forge { key: Key::Unsigned(key), ..Forge::kubelet(name, address.as_deref().as_slice()) };
        let (signer, user, usage) = match asks {
            Asks::Address(_) => (testkit::SERVING, format!("system:node:{name}"), "server auth"),
            Asks::ToJoin => (testkit::KUBELET_CLIENT, BOOTSTRAPPER.into(), "client auth"),
            Asks::ToJoinAsAStranger => (testkit::KUBELET_CLIENT, "stranger".into(), "client auth"),
        };
        let spec = json!({
            "request": STANDARD.encode(forge.pem()), "signerName": signer, "username": user,
            "groups": ["system:nodes", "system:authenticated"], "usages": ["digital signature", usage],
        });
        let certificate = STANDARD.encode(forge.certificate(
            &[&[1], &number.to_be_bytes()[..]].concat(),
            "700101000000Z",
            "490101000000Z",
        ));
        let filed = Filed {
            uid: format!("csr-{number}"),
            node,
            asks,
            version: 1,
            created,
            condition: None,
            is_marked: false,
            is_issued: false,
            explained: None,
            parts: Rc::new([spec.to_string(), certificate]),
        };
        self.csrs.insert(filed.uid.clone(), filed.clone());
        filed
    }

    pub fn last_version(&self, uid: &str) -> &Filed {
        self.csrs.get(uid).unwrap_or_else(|| &self.deleted[uid])
    }

    pub fn superseding(&self, filed: &Filed) -> impl Iterator<Item = &Filed> {
        self.csrs.values().filter(|other| other.supersedes(filed))
    }

    pub fn record(&mut self, record: Record) {
        self.records.entry(record.node().into()).or_insert_with(|| record.clone()).merge(record);
    }

    /// Whether its certificate is in its node's record, or is counted there.
    pub fn is_recorded(&self, filed: &Filed) -> bool {
        let (Some(stored), Some(own)) =
            (self.records.get(NODES[filed.node]), Record::of(&filed.csr().request))
        else {
            return false;
        };
        let mut merged = stored.clone();
        merged.merge(own);
        merged == *stored
    }

    pub fn lease(&self, node: usize) -> Lease {
        self.leases[node].map_or(Lease::Absent, |time| Lease::RenewedAt(UNIX_EPOCH + time))
    }

    pub fn state(&self, node: usize) -> (NodeIs, Option<Duration>) {
        (self.nodes[node], self.leases[node])
    }

    pub fn node(&self, node: usize) -> Option<Node> {
        let (ready, heartbeat) = match self.nodes[node] {
            NodeIs::Absent => return None,
            NodeIs::Running => ("True", None),
            NodeIs::SilentSince(time) => ("Unknown", Some(time)),
            NodeIs::ForgedSilent => ("Unknown", Some(Duration::ZERO)),
        };
        let condition =
            json!({"type": "Ready", "status": ready, "lastTransitionTime": rfc3339(self.changed[node])});
        let object = json!({"metadata": {"name": NODES[node]}, "status": {"conditions": [condition]}});
        let found = Node::from_json(object.to_string().as_bytes()).unwrap();
        Some(heartbeat.map_or(found.clone(), |time| found.with_heartbeat(UNIX_EPOCH + time)))
    }
}
