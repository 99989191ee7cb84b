//! The Kubernetes API.

mod batch;
mod calls;
mod clock;
mod connection;
mod credentials;
mod feed;
mod gate;
pub mod install;
mod lists;
pub mod names;
mod objects;
pub mod permissions;
mod records;
mod retry;
mod spec_config_map;
mod writes;

pub use batch::Batch;
pub use calls::{CALL_TIMEOUT, CONCURRENCY};
pub use connection::Cluster;
pub use credentials::{Connect, Credentials};
pub use feed::Change;
pub use gate::StoredParameters;
pub use lists::Query;
pub use objects::{Csr, Object};
pub use records::{NodeRecord, RecordWrite};
pub use retry::{ErrorLog, RETRY_FOR, may_have_landed, pause, retry, retry_after, retry_limit};
pub use spec_config_map::{ConfigMapName, InstalledSpec, SpecConfigMap};
pub use writes::{MAX_CONFLICTS, Written};
