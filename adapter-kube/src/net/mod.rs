//! The client for the Kubernetes API, and our HTTP server.

pub mod cluster;
pub mod server;
