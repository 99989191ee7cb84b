//! The command, with no cluster and no other program.
#![allow(clippy::unwrap_used, clippy::indexing_slicing, reason = "helpers fail as their tests do")]

mod check;
mod docs;
mod layers;
mod links;
mod manifests;
mod spec_tools;
mod start_up;
#[path = "../support/mod.rs"]
mod support;
mod version;

use support::{Dir, ROOT, json, objects, of_kind, parse, read, texts};
