//! Facts as both kinds of host give them.

use std::borrow::Cow;

use policy_core::{Facts, Node};
use serde_json::value::RawValue;

/// `now` is RFC 3339, and `nodes` a List or an array of Node objects, or that as text. What is absent is unknown.
pub fn read(now: Option<&str>, nodes: Option<&RawValue>) -> Result<Facts, String> {
    let mut facts = Facts::default();
    if let Some(now) = now {
        facts = facts.with_rfc3339_time(now).map_err(|error| format!("now: {error}"))?;
    }
    if let Some(nodes) = nodes {
        facts =
            facts.with_nodes(Node::from_documents(&yaml(nodes)).map_err(|error| format!("nodes: {error}"))?);
    }
    Ok(facts)
}

/// A host gives a document as text or as a value, which is JSON, and so YAML already.
pub fn yaml(given: &RawValue) -> Cow<'_, str> {
    serde_json::from_str(given.get()).map_or(Cow::Borrowed(given.get()), Cow::Owned)
}
