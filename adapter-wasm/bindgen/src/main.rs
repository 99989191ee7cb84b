//! `bindgen MODULE DIR` writes `DIR/core.js`, its types and `DIR/core_bg.wasm`. It is wasm-bindgen's own
//! generator, at the version in the lock file, so nobody has to install a matching command.

use anyhow::{Result, bail};

fn main() -> Result<()> {
    let [_, module, dir] = &std::env::args().collect::<Vec<_>>()[..] else {
        bail!("usage: bindgen MODULE DIR");
    };
    let mut bindgen = wasm_bindgen_cli_support::Bindgen::new();
    bindgen.input_path(module).out_name("core").typescript(true).web(true)?.generate(dir)
}
