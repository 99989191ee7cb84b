//! Kubernetes' JSON shapes, in and out, mapped once for every adapter.

mod csr;
mod documents;
mod lease;
mod machine;
mod node;

use std::time::SystemTime;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

pub(crate) use csr::{KIND as CSR_KIND, Outline};
pub(crate) use machine::ClusterApi;

use crate::InputError;
use crate::decide::facts::parse_time;
use crate::text::Shown;

/// A value of another type counts as missing, and is no reason to refuse an object.
#[derive(Deserialize)]
struct Lenient(Box<RawValue>);

impl Lenient {
    fn get<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_str(self.0.get()).ok()
    }

    fn time(&self) -> Option<SystemTime> {
        parse_time(self.0.get().trim_matches('"')).ok()
    }
}

/// Reads a JSON object. `what` is its name, with an article.
pub(crate) fn object<'a, T: Deserialize<'a>>(json: &'a [u8], what: &str) -> Result<T, InputError> {
    // serde would also fill a struct from an array.
    if !json.trim_ascii_start().starts_with(b"{") {
        return Err(InputError::new(format!("it is not {what}: expected an object")));
    }
    serde_json::from_slice(json).map_err(|error| {
        // The place would be in one item of a List, or in JSON that we made from YAML.
        let error = error.to_string();
        let cause = error.rsplit_once(" at line ").map_or(error.as_str(), |(cause, _)| cause);
        InputError::new(format!("it is not {what}: {}", Shown(cause)))
    })
}

/// Items of a List often have no `kind`, but one that is given must be right.
fn expect_kind(kind: Option<&str>, expected: &str) -> Result<(), InputError> {
    match kind {
        Some("Node" | "NodeList") if expected != "Node" => Err(InputError::new(format!(
            "it is a Node, not a {expected}; give the CSRs here, and the Nodes separately"
        ))),
        Some(kind) if kind != expected => {
            Err(InputError::new(format!("it is a {}, not a {expected}", Shown(kind))))
        }
        _ => Ok(()),
    }
}
