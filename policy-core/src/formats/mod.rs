//! Readers for what comes in as bytes: Kubernetes objects, PEM and DER, and YAML.

pub(crate) mod objects;
pub(crate) mod x509;
pub(crate) mod yaml;
