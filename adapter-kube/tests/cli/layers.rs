//! Imports go only downwards through the layers of docs/architecture.md.

use crate::texts;

/// Whether code has a path through this module, however the path begins: `crate::net`,
/// `crate::{net, ..}` or `super::super::net`.
fn uses(code: &str, module: &str) -> bool {
    let code: String = code.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let is_in_a_name = |c: char| c.is_alphanumeric() || c == '_';
    let in_a_group = |(_, rest): (&str, &str)| {
        rest.split(';').next().unwrap().split(|c| !is_in_a_name(c)).any(|name| name == module)
    };
    ["crate::", "super::"].iter().flat_map(|start| code.split(start).skip(1)).any(|path| {
        path.split(|c| !is_in_a_name(c)).next() == Some(module)
            || (path.starts_with('{') && path.split_once('{').is_some_and(in_a_group))
    })
}

#[test]
fn no_layer_imports_one_above_it() {
    for import in ["use crate::net::A;", "use crate::{\n  shared,\n  net,\n};", "super::super::net::a()"] {
        assert!(uses(import, "net"), "{import}");
    }
    let layers = ["commands", "services", "net", "local_io"];
    for (depth, layer) in layers.iter().enumerate() {
        let files: Vec<_> = texts(&[&format!("adapter-kube/src/{layer}")]).collect();
        assert!(!files.is_empty());
        for (file, text) in files {
            assert_eq!(layers[..depth].iter().find(|above| uses(&text, above)), None, "{}", file.display());
        }
    }
}

#[test]
fn the_controller_runs_on_none_of_the_cores_tools() {
    let files: Vec<_> = texts(&["adapter-kube/src/services", "adapter-kube/src/net"]).collect();
    assert!(files.len() > 50);
    for (file, text) in files {
        assert!(!text.contains("tools::"), "{}", file.display());
    }
}

/// An embedder has neither the manual nor the command. `tools` and `gate` are only for the command.
#[test]
fn the_cores_messages_name_no_page_command_or_flag_of_ours() {
    let files: Vec<_> = texts(&["policy-core/src"]).collect();
    assert!(files.len() > 50);
    for (file, text) in
        files.iter().filter(|(file, _)| !file.iter().any(|part| part == "tools" || part == "gate"))
    {
        // These are the kubelet's and YAML's.
        let text = text.replace("--node-ip", "").replace("---", "");
        for word in ["docs/", ".md", "`oc ", "kubectl", " --", "`--", "`csr-approver "] {
            let mut messages = text.lines().filter(|line| !line.trim_start().starts_with("//"));
            assert_eq!(messages.find(|line| line.contains(word)), None, "{}", file.display());
        }
    }
}
