//! What the targets `cli` and `programs` share: a directory to run the command in, and the project's files.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;
use testbed::{Outcome, finish};

pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// A directory to run in.
pub struct Dir(pub TempDir);

impl Dir {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let dir = Self(TempDir::new().unwrap());
        for (name, text) in files {
            dir.write(name, text.as_bytes());
        }
        dir
    }

    pub fn write(&self, name: &str, bytes: &[u8]) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    /// With no environment, so that it cannot find the developer's own cluster.
    pub fn command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_csr-approver"));
        command
            .args(args.split_whitespace())
            .current_dir(self.0.path())
            .env_clear()
            .env("HOME", self.0.path());
        command
    }

    pub fn run(&self, args: &str, stdin: &str) -> Outcome {
        finish(&mut self.command(args), stdin)
    }
}

pub fn read(path: &str) -> String {
    fs::read_to_string(format!("{ROOT}/{path}")).unwrap()
}

pub fn json(outcome: &Outcome) -> Vec<Value> {
    serde_json::from_str(&outcome.stdout).unwrap()
}

pub fn objects(spec: &str, flags: &str) -> Vec<Value> {
    let text = Dir::with(&[])
        .run(&format!("manifests --spec - --image example/image:1 {flags}"), spec)
        .success()
        .stdout;
    parse(&text)
}

pub fn parse(text: &str) -> Vec<Value> {
    serde_yaml::Deserializer::from_str(text).map(|document| Value::deserialize(document).unwrap()).collect()
}

pub fn of_kind<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    objects.iter().find(|object| object["kind"] == kind).unwrap()
}

fn files_under(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.into()],
    }
}

pub fn texts(places: &[&str]) -> impl Iterator<Item = (PathBuf, String)> + use<> {
    let files: Vec<_> = places.iter().flat_map(|place| files_under(&Path::new(ROOT).join(place))).collect();
    files.into_iter().filter_map(|file| fs::read_to_string(&file).ok().map(|text| (file, text)))
}
