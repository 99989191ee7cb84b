//! Certificate requests for tests, fuzzing and benchmarks. It shares no code with `policy-core`,
//! and signs with another library than the one that verifies.

pub mod cases;
pub mod der;
mod forge;
mod key;
mod object;
pub mod odd;

pub use forge::{Forge, pem};
pub use key::Key;
pub use object::{BOOTSTRAPPER, CLIENT, Csr, KUBELET_CLIENT, SERVING, WICD_ACCOUNT, node};
