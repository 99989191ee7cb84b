//! What goes into the machine, and what comes out.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use policy_core::audit::{Audit, Evidence};
use policy_core::gate::Ban;
use policy_core::record::Record;
use policy_core::watch::{Contest, Issued, Mark};
use policy_core::{Lease, Node, Request, Verdict};

use super::{GateAnswer, GateCall};
use crate::local_io::log::csrs::AuditEntry;
use crate::local_io::spec::LoadedSpec;
use crate::net::cluster::permissions::Permission;
use crate::net::cluster::{Change, Csr, RecordWrite, Written};

/// A CSR's `metadata.uid`. Unlike its name, that tells it from a later CSR of the same name.
pub type Uid = Arc<str>;

#[derive(Clone, Copy)]
pub struct Now {
    /// The API server's time, by which verdicts go.
    pub clock: SystemTime,
    /// For pauses, which a clock that is set back must not stretch.
    pub uptime: Duration,
    /// This machine's own clock. Unlike the uptime, it goes on while the machine is suspended.
    pub wall: SystemTime,
}

impl Now {
    /// By whichever of this machine's clocks has moved further.
    pub fn since(self, earlier: Self) -> Duration {
        let by_the_wall = self.wall.duration_since(earlier.wall).unwrap_or_default();
        self.uptime.saturating_sub(earlier.uptime).max(by_the_wall)
    }
}

/// Where the spec comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum SpecSource {
    File,
    ConfigMap,
    /// The ConfigMap of an install, whose gate this process keeps.
    Install,
}

#[derive(Clone)]
pub struct Failure {
    pub line: String,
    pub forbidden: bool,
    /// For a write: whether it may have been carried out all the same.
    pub may_have_landed: bool,
    /// For how long a pass tries again. The controller never gives up.
    pub retry_limit: Duration,
    /// For how long the API server has asked us to wait. It is zero if it has not.
    pub retry_after: Duration,
}

#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "one exists at a time")]
pub enum Input {
    /// From the feed of this signer's CSRs.
    Csrs(&'static str, Change<Csr, Failure>),
    Nodes(Change<Node, Failure>),
    Spec(Arc<LoadedSpec>),
    /// The installed spec, or else the one that the read was given.
    SpecRead(Result<Arc<LoadedSpec>, Failure>),
    CsrRead(Uid, Result<Option<Csr>, Failure>),
    NodeRead {
        uid: Uid,
        name: String,
        found: Result<Option<Node>, Failure>,
        lease: Option<Result<Lease, Failure>>,
    },
    LeaseRead(String, Result<Lease, Failure>),
    Written(AuditEntry, Result<Written, Failure>),
    Marked(Uid, Result<(), Failure>),
    /// For the node with this name.
    RecordWritten(String, Result<RecordWrite, Failure>),
    /// The names of all NodeRecords.
    RecordsListed(Result<HashSet<String>, Failure>),
    Gate(Result<GateAnswer, Failure>),
    LiftedReported,
    /// What an audit needs, and the spec that was installed when that was read.
    Evidence(Result<(Arc<LoadedSpec>, Evidence), Failure>),
    Explained(Result<(), Failure>),
    /// The permissions that are missing.
    PermissionsChecked(Result<Vec<Permission>, Failure>),
    /// Several times a second.
    Tick,
    /// Start no more writes.
    Stop,
}

impl Input {
    /// How it ended, if this answers a write or the read before one.
    pub fn outcome_of_a_write(&self) -> Option<Result<(), &Failure>> {
        match self {
            Self::Written(_, outcome) => Some(outcome.as_ref().map(drop)),
            Self::Marked(_, outcome) | Self::Explained(outcome) => Some(outcome.as_ref().map(drop)),
            Self::RecordWritten(_, outcome) => Some(outcome.as_ref().map(drop)),
            Self::Gate(Err(failure))
            | Self::CsrRead(_, Err(failure))
            | Self::NodeRead { found: Err(failure), .. }
            | Self::NodeRead { lease: Some(Err(failure)), .. } => Some(Err(failure)),
            _ => None,
        }
    }
}

/// Each of the calls is answered by exactly one input.
#[allow(clippy::large_enum_variant, reason = "few exist at a time")]
pub enum Action {
    WatchNodes,
    StopWatchingNodes,
    /// To confirm this one, which is in force.
    ReadSpec(Arc<LoadedSpec>),
    ReadCsr {
        uid: Uid,
        name: String,
    },
    /// For the verdict on the CSR with this uid.
    ReadNode {
        uid: Uid,
        name: String,
        with_lease: bool,
    },
    /// The Lease of the node with this name.
    ReadLease(String),
    Write(Csr, AuditEntry),
    Mark(Mark),
    /// Merge this into its NodeRecord.
    WriteRecord(Record),
    ListRecords,
    Gate(GateCall),
    /// Look these up in the record, and log them.
    ReportLifted(Vec<Ban>),
    Explain {
        uid: Uid,
        verdict: Verdict,
    },
    /// For the audit of these approvals. `spec` is the one in force.
    GatherEvidence {
        spec: Arc<LoadedSpec>,
        approvals: Vec<Request>,
    },
    CheckPermissions(Vec<Permission>),
    /// Create the Event for a contested join. This call has no answer.
    Announce(Box<Contest>),
    /// This spec is now in force.
    ShowSpec(Arc<LoadedSpec>),
    /// A verdict that is new for its CSR, and is no approval about to be written.
    Report {
        verdict: Verdict,
        decides: bool,
    },
    /// An approval or a denial that has been written.
    LogOurs {
        entry: AuditEntry,
        waited: Duration,
    },
    /// Somebody else's approval.
    LogAnothers {
        entry: AuditEntry,
        audit: Audit,
    },
    /// A write whose answer was lost, and of which no more can be learnt.
    LogUnconfirmed(AuditEntry),
    LogIssued(Request, Issued),
    LogContest(Box<Contest>),
    Info(String),
    Warn(String),
    /// What a pass has given up on.
    Error(String),
    NotReady(String),
    Recovered,
}
