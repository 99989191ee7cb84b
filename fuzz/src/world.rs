//! A spec and a cluster, in the core's form and in the oracle's.

use arbitrary::{Result, Unstructured};
use policy_core::{Facts, Lease, Node, Policy, Ready};
use serde_json::{Value, json};
use testkit::der::{bits, oid, seq, tlv};
use testkit::{BOOTSTRAPPER, Csr, KUBELET_CLIENT, odd};

pub const NOW: &str = "2027-01-15T12:00:00Z";

/// Every Node's last heartbeat, two hours before [`NOW`].
pub const HEARTBEAT: &str = "2027-01-15T10:00:00Z";
pub const SILENT_MINUTES: u64 = 120;

/// When a Lease was renewed or a request filed, and how many seconds before [`NOW`] that is.
pub const MOMENTS: [(&str, u64); 6] = [
    ("2027-01-15T11:59:21Z", 39),
    ("2027-01-15T11:59:20Z", 40),
    ("2027-01-15T11:59:00Z", 60),
    ("2027-01-15T11:40:00Z", 1200),
    ("2027-01-15T11:39:59Z", 1201),
    ("2027-01-15T09:00:00Z", 10_800),
];

/// Stands for a Lease that cannot be read.
pub const UNREADABLE: &str = "not a time";

fn moment(u: &mut Unstructured) -> Result<Option<&'static str>> {
    let time = u.choose(&MOMENTS)?.0;
    Ok(u.ratio(1, 2)?.then_some(time))
}

/// The request's object, perhaps with a creation time, and perhaps marked as stale.
pub fn filed(u: &mut Unstructured, csr: &Csr) -> Result<Value> {
    let mut object = csr.object();
    object["metadata"]["creationTimestamp"] = json!(moment(u)?);
    if u.ratio(1, 16)? {
        object["metadata"]["annotations"] = json!({"csr-approver/stale": ""});
    }
    Ok(object)
}

pub fn node(name: &str, ready: Ready) -> Node {
    let mut node = testkit::node(name, &format!("{ready:?}"), &[]);
    node["status"]["conditions"][0]["lastHeartbeatTime"] = HEARTBEAT.into();
    Node::from_json(node.to_string().as_bytes()).unwrap()
}

pub struct World {
    pub spec: Value,
    pub now: Option<&'static str>,
    pub nodes: Option<Vec<(&'static str, Ready)>>,
    /// When every node's Lease was renewed.
    pub lease: Option<&'static str>,
    pub policy: Policy,
    pub facts: Facts,
}

impl World {
    pub fn new(spec: Value, now: Option<&'static str>, nodes: Option<Vec<(&'static str, Ready)>>) -> Self {
        let mut facts = Facts::default();
        if let Some(now) = now {
            facts = facts.with_rfc3339_time(now).unwrap();
        }
        if let Some(nodes) = &nodes {
            facts = facts.with_nodes(nodes.iter().map(|&(name, ready)| node(name, ready)));
        }
        Self { policy: Policy::from_yaml(&spec.to_string()).unwrap(), spec, now, nodes, lease: None, facts }
    }

    /// [`odd::SPEC`] with some changes.
    pub fn arbitrary(u: &mut Unstructured) -> Result<Self> {
        let mut spec: Value = serde_json::from_str(odd::SPEC).unwrap();
        for _ in 0..u.int_in_range(0..=4)? {
            change(u, &mut spec)?;
        }
        let mut nodes = Vec::new();
        for (name, _) in odd::NODES {
            let ready =
                u.choose(&[None, None, Some(Ready::True), Some(Ready::False), Some(Ready::Unknown)])?;
            nodes.extend(ready.map(|ready| (name, ready)));
        }
        let mut world = Self::new(spec, u.ratio(7, 8)?.then_some(NOW), u.ratio(7, 8)?.then_some(nodes));
        world.lease = match u.int_in_range(0..=15)? {
            14 => Some(UNREADABLE),
            15 => Some(u.choose(&["2027-01-15T12:00:01Z", "2099-01-01T00:00:00Z"])?),
            _ => moment(u)?,
        };
        for (name, _) in odd::NODES {
            let lease = json!({"metadata": {"name": name}, "spec": {"renewTime": world.lease}});
            world.facts.set_lease(name, Lease::from_json(lease.to_string().as_bytes()).unwrap());
        }
        Ok(world)
    }
}

/// One edit of a spec in the full form.
pub fn change(u: &mut Unstructured, spec: &mut Value) -> Result<()> {
    let names = ["m1", "w-1", "w-2.lab", "api", "{node}", "{host}", "{host}.lab", "{node}.lab"];
    let ips = [
        "10.0.0.1",
        "10.0.1.1",
        "10.0.1.2",
        "10.0.1.2/32",
        "10.0.1.0/30",
        "10.0.0.0/16",
        "0.0.0.0/0",
        "::/0",
        "127.0.0.1",
    ];
    let times = [None, Some("2027-01-15T11:59:59Z"), Some(NOW), Some("2027-02-01T00:00:00Z")];
    let key = *u.choose(&["m1", "w-1", "w-1.lab", "*", "*-*", "w*", "*-1", "*.lab", "w-*", "10.0.1.2"])?;
    let bootstrap = json!({
        "users": maybe(u, &[BOOTSTRAPPER, "alice", "join:m1", "join:{node}", "join:{host}"])?,
        "groups": maybe(u, &["system:authenticated", "system:nodes", "node:{host}", "node:m1"])?,
        "rejoinUntil": u.choose(&times)?,
        "rejoinAfter": u.choose(&[None, None, Some("1m"), Some("2h"), Some("121m"), Some("7d")])?,
    });
    match u.int_in_range(0..=9)? {
        9 => spec["banned"] = json!(some(u, &["m1", "w-1", "W-2.", "x-1", "x"])?),
        0..=3 => {
            let until = u.choose(&times)?;
            let join = if until.is_none() { *u.choose(&[None, Some(true), Some(false)])? } else { None };
            spec["nodes"][key] = json!({
                "names": some(u, &names)?,
                "ips": some(u, &ips)?,
                "agents": some(u, &["ovn", "wicd", "multus"])?,
                "joinUntil": until,
                "join": join,
                "bootstrap": u.arbitrary::<bool>()?.then_some(bootstrap),
            });
        }
        4 => spec["reserved"] = json!({"names": some(u, &names[..4])?, "ips": some(u, &ips)?}),
        5 => spec["maxExpirationSeconds"] = json!(u.choose(&[600, 3600, 1 << 20])?),
        6 => spec["client"] = json!({"renew": u.arbitrary::<bool>()?}),
        7 => spec["ignore"] = json!({"users": some(u, &["operator"])?, "groups": some(u, &["operators"])?}),
        _ => spec["client"]["bootstrap"] = bootstrap,
    }
    Ok(())
}

fn maybe(u: &mut Unstructured, all: &[&'static str]) -> Result<Option<Vec<&'static str>>> {
    let some = some(u, all)?;
    Ok(u.ratio(3, 4)?.then_some(some))
}

/// The request as it is, or by one of the credentials that these specs name.
pub fn requester(u: &mut Unstructured, mut csr: Csr) -> Result<Csr> {
    match u.int_in_range(0..=11)? {
        0 | 1 if csr.signer == KUBELET_CLIENT => {
            csr = csr.by(u.choose(&["join:m1", "join:w-1", "join:w-1.lab", "join:{node}"])?)
        }
        2 => csr.groups.push(u.choose(&["node:m1", "node:w-1", "operators"])?),
        3 => csr = csr.by("operator"),
        _ => {}
    }
    Ok(csr)
}

fn some(u: &mut Unstructured, all: &[&'static str]) -> Result<Vec<&'static str>> {
    (0..u.int_in_range(0..=3)?).map(|_| u.choose(all).copied()).collect()
}

/// An RSA key whose size is near the limit.
pub fn rsa_key(u: &mut Unstructured) -> Result<Vec<u8>> {
    let modulus =
        [*u.choose(&[&[][..], &[0x7f], &[0, 0x80]])?, &vec![0x55; *u.choose(&[127, 255, 256])?]].concat();
    let rsa = [0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 1, 1];
    Ok(seq(&[seq(&[oid(&rsa), tlv(5, &[])]), bits(&seq(&[tlv(2, &modulus), tlv(2, &[1, 0, 1])]))]))
}
