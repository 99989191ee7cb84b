//! The command, with no cluster.
#![allow(clippy::unwrap_used, clippy::indexing_slicing, reason = "helpers fail as their tests do")]

mod chart;
mod check;
mod docs;
mod helm_agrees;
mod layers;
mod links;
mod manifests;
mod pasting;
mod spec_tools;
mod start_up;
mod version;

use std::fs;
use std::process::Command;

use tempfile::TempDir;
use testbed::{Outcome, finish};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// A directory to run in.
struct Dir(TempDir);

impl Dir {
    fn with(files: &[(&str, &str)]) -> Self {
        let dir = Self(TempDir::new().unwrap());
        for (name, text) in files {
            dir.write(name, text.as_bytes());
        }
        dir
    }

    fn write(&self, name: &str, bytes: &[u8]) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    /// With no environment, so that it cannot find the developer's own cluster.
    fn command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_csr-approver"));
        command
            .args(args.split_whitespace())
            .current_dir(self.0.path())
            .env_clear()
            .env("HOME", self.0.path());
        command
    }

    fn run(&self, args: &str, stdin: &str) -> Outcome {
        finish(&mut self.command(args), stdin)
    }
}

fn read(path: &str) -> String {
    fs::read_to_string(format!("{ROOT}/{path}")).unwrap()
}

fn json(outcome: &Outcome) -> Vec<serde_json::Value> {
    serde_json::from_str(&outcome.stdout).unwrap()
}
