//! What the caller knows about the world: the time, and the cluster's Nodes.

use std::time::{Duration, SystemTime};

use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use crate::InputError;
use crate::collections::Map;
use crate::text::Shown;

/// The time and the cluster's Nodes. By default both are unknown, which is not the same as empty:
/// a request that depends on an unknown fact is deferred.
///
/// ```
/// use policy_core::{Code, Decision, Facts, Node, Policy, Ready, Request};
///
/// let policy = Policy::from_yaml(
///     "apiVersion: csr-approver/v1\nnodes: {worker-07: {}}\nclient: {bootstrap: {users: joiner}}",
/// )?;
/// let join = Request::from_json(include_bytes!("../../examples/later-join.json"))?;
/// let facts = Facts::default().with_rfc3339_time("2027-01-15T11:16:00Z")?;
/// assert!(policy.evaluate(&join, &facts).has(Code::FactsUnknown));
///
/// let running = facts.clone().with_node("worker-07", Some(&Node::new("worker-07", Ready::True)));
/// assert!(policy.evaluate(&join, &running).has(Code::NodeExists));
///
/// let absent = facts.with_node("worker-07", None);
/// assert_eq!(policy.evaluate(&join, &absent).decision(), Decision::Approve);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub(crate) now: Option<SystemTime>,
    nodes: Map<String, NodeFact>,
    /// What is known of each name that `nodes` lacks.
    other_nodes: NodeFact,
    leases: Map<String, Lease>,
}

impl Facts {
    /// Sets the time.
    #[must_use]
    pub fn with_time(mut self, now: SystemTime) -> Self {
        self.set_time(now);
        self
    }

    /// Sets the time from RFC 3339 text, such as `2027-01-15T12:00:00Z`.
    pub fn with_rfc3339_time(self, now: &str) -> Result<Self, InputError> {
        Ok(self.with_time(parse_time(now).map_err(InputError::new)?))
    }

    /// Declares that these are all of the cluster's Nodes. Any other name is then free to join.
    #[must_use]
    pub fn with_nodes(mut self, nodes: impl IntoIterator<Item = Node>) -> Self {
        self.nodes.clear();
        self.other_nodes = NodeFact::Absent;
        for node in nodes {
            let mut state = node.state();
            // Of a Node that is listed twice, take the state that allows the least.
            if let NodeFact::Exists(other) = self.node(&node.name) {
                state = state.liveliest(other);
            }
            if let Some(lease) = node.lease {
                self.set_lease(&node.name, lease);
            }
            self.nodes.insert(node.name, NodeFact::Exists(state));
        }
        self
    }

    /// Gives the result of reading one Node by its name: `None` if there is no such Node. This says
    /// nothing about other Nodes.
    #[must_use]
    pub fn with_node(mut self, name: &str, found: Option<&Node>) -> Self {
        self.set_node(name, found);
        self
    }

    /// Gives the result of reading this node's Lease in the namespace `kube-node-lease`.
    #[must_use]
    pub fn with_lease(mut self, node: &str, lease: Lease) -> Self {
        self.set_lease(node, lease);
        self
    }

    /// Does what [`Facts::with_lease`] does, in place.
    pub fn set_lease(&mut self, node: &str, lease: Lease) {
        if lease == Lease::Absent {
            self.leases.remove(node);
        } else {
            self.leases.insert(node.to_owned(), lease);
        }
    }

    pub(crate) fn lease(&self, node: &str) -> Lease {
        self.leases.get(node).copied().unwrap_or(Lease::Absent)
    }

    /// Moves the time on.
    pub fn set_time(&mut self, now: SystemTime) {
        self.now = Some(now);
    }

    /// Does what [`Facts::with_node`] does, in place. Returns whether any verdict can have changed.
    pub fn set_node(&mut self, name: &str, found: Option<&Node>) -> bool {
        let before = self.node(name);
        if let Some(lease) = found.and_then(|node| node.lease) {
            self.set_lease(name, lease);
        }
        let after = found.map_or(NodeFact::Absent, |node| NodeFact::Exists(node.state()));
        if after == self.other_nodes {
            self.nodes.remove(name);
        } else {
            self.nodes.insert(name.to_owned(), after);
        }
        before != after
    }

    /// Whether these facts say that there is no such Node.
    #[doc(hidden)]
    pub fn is_absent(&self, name: &str) -> bool {
        self.node(name) == NodeFact::Absent
    }

    pub(crate) fn node(&self, name: &str) -> NodeFact {
        self.nodes.get(name).copied().unwrap_or(self.other_nodes)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum NodeFact {
    #[default]
    Unknown,
    Absent,
    Exists(NodeState),
}

/// What a verdict needs to know of a Node, and two times that only an audit needs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NodeState {
    pub ready: Ready,
    /// The last heartbeat, kept only while Ready is `Unknown`.
    pub silent_since: Option<SystemTime>,
    pub created: Option<SystemTime>,
    /// Since when it has been there and Ready.
    pub ready_since: Option<SystemTime>,
}

/// Equal states give equal verdicts.
impl PartialEq for NodeState {
    fn eq(&self, other: &Self) -> bool {
        (self.ready, self.silent_since) == (other.ready, other.silent_since)
    }
}

impl NodeState {
    fn liveliest(self, other: Self) -> Self {
        let rank = |state: Self| {
            (
                state.ready == Ready::True,
                state.ready == Ready::False,
                state.silent_since.is_none(),
                state.silent_since,
            )
        };
        if rank(self) > rank(other) { self } else { other }
    }
}

/// The status of a Node's Ready condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ready {
    /// The kubelet reports, and is healthy.
    True,
    /// The kubelet reports trouble, or the Node has no Ready condition yet.
    False,
    /// The kubelet has stopped reporting.
    Unknown,
}

/// What a node's Lease says. Its kubelet renews it every ten seconds, and no other machine can. A
/// Node's status is weaker proof, since many network plugins may write any Node's.
/// Source: Kubernetes' `plugin/pkg/admission/noderestriction/admission.go`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Lease {
    /// There is none, or you have no cluster to ask. The Node's heartbeat then counts alone.
    Absent,
    /// It was last renewed at this time, by the API server's clock.
    RenewedAt(SystemTime),
    /// The read failed, so no machine may join or rejoin under this name.
    Unreadable,
}

impl Lease {
    pub(crate) fn renewed(self) -> Option<SystemTime> {
        match self {
            Self::RenewedAt(time) => Some(time),
            Self::Absent | Self::Unreadable => None,
        }
    }

    /// When the node is known to have run. A node can date its own Lease in the future, which
    /// would make every request for its name stale.
    pub(crate) fn last_ran(self, now: SystemTime) -> Option<SystemTime> {
        self.renewed().filter(|&renewed| renewed <= now)
    }
}

/// One of the cluster's Nodes.
#[derive(Clone, Debug)]
pub struct Node {
    pub(crate) name: String,
    pub(crate) ready: Ready,
    pub(crate) heartbeat: Option<SystemTime>,
    pub(crate) created: Option<SystemTime>,
    /// When its Ready status last changed.
    pub(crate) transition: Option<SystemTime>,
    /// Its Lease, if that came in the same list.
    pub(crate) lease: Option<Lease>,
    /// The names and addresses that it reports. No verdict trusts them.
    pub(crate) addresses: Vec<String>,
    /// Those that its kubelet would not ask for as they are written.
    pub(crate) other_addresses: Vec<String>,
    pub(crate) is_control_plane: bool,
}

impl Node {
    /// A Node of this name and status.
    pub fn new(name: impl Into<String>, ready: Ready) -> Self {
        Self {
            name: name.into(),
            ready,
            heartbeat: None,
            created: None,
            transition: None,
            lease: None,
            addresses: Vec::new(),
            other_addresses: Vec::new(),
            is_control_plane: false,
        }
    }

    /// Sets its Ready condition's `lastHeartbeatTime`, from which `rejoinAfter` counts.
    #[must_use]
    pub fn with_heartbeat(mut self, time: SystemTime) -> Self {
        self.heartbeat = Some(time);
        self
    }

    fn state(&self) -> NodeState {
        let silent_since = if self.ready == Ready::Unknown { self.heartbeat } else { None };
        let ready_since = if self.ready == Ready::True { self.created.max(self.transition) } else { None };
        NodeState { ready: self.ready, silent_since, created: self.created, ready_since }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its Ready status.
    pub fn ready(&self) -> Ready {
        self.ready
    }
}

pub(crate) fn parse_time(text: &str) -> Result<SystemTime, String> {
    let parse = |text: &str| OffsetDateTime::parse(text, &Rfc3339).ok().and_then(from_calendar);
    parse(text).ok_or_else(|| {
        // `date +%z` writes a zone this way.
        let mended =
            text.split_at_checked(text.len().saturating_sub(2)).map(|(start, end)| format!("{start}:{end}"));
        match mended.filter(|mended| parse(mended).is_some()) {
            Some(mended) => format!("{} needs a colon in its zone: {}", Shown(text), Shown(&mended)),
            None => format!("{} is not a time with a zone, such as 2027-01-31T00:00:00Z", Shown(text)),
        }
    })
}

/// Times before 1970 become 1970, because `SystemTime` cannot hold them on every target.
pub(crate) fn from_calendar(time: OffsetDateTime) -> Option<SystemTime> {
    let seconds = u64::try_from(time.unix_timestamp()).unwrap_or(0);
    SystemTime::UNIX_EPOCH.checked_add(Duration::new(seconds, time.nanosecond()))
}
