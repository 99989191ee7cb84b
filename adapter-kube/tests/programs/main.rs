//! The command and the chart beside other programs, such as helm, promtool and bash. Run these with `.ci/test`.
#![allow(clippy::unwrap_used, clippy::indexing_slicing, reason = "helpers fail as their tests do")]

mod ansible;
mod chart;
mod helm_agrees;
mod pasting;
mod shell;
#[allow(dead_code, reason = "the target cli uses the rest")]
#[path = "../support/mod.rs"]
mod support;

use support::{Dir, ROOT, objects, of_kind, parse, read, texts};
