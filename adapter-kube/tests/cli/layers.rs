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
