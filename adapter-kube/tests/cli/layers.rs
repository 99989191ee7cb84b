//! Imports go only downwards through the layers of docs/architecture.md.

use crate::links::texts;

#[test]
fn no_layer_imports_one_above_it() {
    let layers = ["commands", "services", "net", "shared"];
    for (depth, layer) in layers.iter().enumerate() {
        let files: Vec<_> = texts(&[&format!("adapter-kube/src/{layer}")]).collect();
        assert!(!files.is_empty());
        for (file, text) in files {
            assert!(
                !layers[..depth].iter().any(|above| text.contains(&format!("crate::{above}"))),
                "{}",
                file.display()
            );
        }
    }
}

/// An embedder has neither the manual nor the command. `tools` is only for the command.
#[test]
fn the_cores_messages_name_no_page_command_or_flag_of_ours() {
    let files: Vec<_> = texts(&["policy-core/src"]).collect();
    assert!(files.len() > 50);
    for (file, text) in files.iter().filter(|(file, _)| !file.iter().any(|part| part == "tools")) {
        // --node-ip is the kubelet's.
        let text = text.replace("--node-ip", "");
        for word in ["docs/", ".md", "`oc ", "kubectl", " --", "`--", "`csr-approver "] {
            let mut messages = text.lines().filter(|line| !line.trim_start().starts_with("//"));
            assert_eq!(messages.find(|line| line.contains(word)), None, "{}", file.display());
        }
    }
}
