//! The bottom layer: files, output and the log. It imports no other layer.

pub mod errors;
pub mod input;
pub mod log;
pub mod output;
pub mod signal;
pub mod spec;
pub mod watched_file;
