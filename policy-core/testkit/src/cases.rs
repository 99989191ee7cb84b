//! The case directory, which runs through the core, the command and each wasm build.
#![allow(clippy::disallowed_methods, reason = "the ban on IO is for the core")]

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

pub struct Case {
    pub dir: PathBuf,
    pub spec: String,
    pub csrs: Vec<Value>,
    /// The text of `nodes.json`; without one the Nodes are unknown.
    pub nodes: Option<String>,
    pub now: String,
    expected: Value,
}

pub fn all() -> Vec<Case> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../cases");
    let dirs = fs::read_dir(root).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir());
    let cases: Vec<_> = dirs.map(read).collect();
    assert!(!cases.is_empty(), "the case directory is empty");
    cases
}

fn read(dir: PathBuf) -> Case {
    let text = |file| fs::read_to_string(dir.join(file));
    let json = |file| serde_json::from_str::<Value>(&text(file).unwrap()).unwrap();
    Case {
        spec: text("spec.yaml").unwrap(),
        csrs: json("csrs.json")["items"].as_array().unwrap().clone(),
        nodes: text("nodes.json").ok(),
        now: json("expected.json")["now"].as_str().unwrap().into(),
        expected: json("expected.json")["verdicts"].clone(),
        dir,
    }
}

impl Case {
    /// Asserts that these are the expected verdicts, in the order of the CSRs.
    pub fn assert_verdicts(&self, verdicts: &[Value]) {
        assert_eq!(verdicts.len(), self.expected.as_object().unwrap().len(), "{:?}", self.dir);
        for (csr, verdict) in self.csrs.iter().zip(verdicts) {
            assert_eq!(verdict["name"], csr["metadata"]["name"]);
            let expected = &self.expected[verdict["name"].as_str().unwrap()];
            let reasons = verdict["reasons"].as_array().unwrap();
            assert_eq!(verdict["decision"], expected["decision"], "{verdict}");
            assert_eq!(reasons.is_empty(), verdict["decision"] == "approve", "{verdict}");
            for code in expected["codes"].as_array().unwrap() {
                assert!(reasons.iter().any(|reason| reason["code"] == *code), "no {code} in {verdict}");
            }
        }
    }
}
