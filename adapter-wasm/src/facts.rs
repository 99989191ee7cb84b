//! Facts as both kinds of host give them.

use policy_core::{Facts, Node};
use serde_json::value::RawValue;

/// `now` is RFC 3339, and `nodes` a List or an array of Node objects, or that as text. What is absent is unknown.
pub fn read(now: Option<&str>, nodes: Option<&RawValue>) -> Result<Facts, String> {
    let mut facts = Facts::default();
    if let Some(now) = now {
        facts = facts.with_rfc3339_time(now).map_err(|error| format!("now: {error}"))?;
    }
    if let Some(nodes) = nodes {
        let text = serde_json::from_str::<String>(nodes.get());
        facts = facts.with_nodes(
            Node::from_documents(text.as_deref().unwrap_or(nodes.get()))
                .map_err(|error| format!("nodes: {error}"))?,
        );
    }
    Ok(facts)
}
