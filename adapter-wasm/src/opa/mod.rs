//! A module that OPA's wasm hosts load as they load compiled Rego.

mod abi;
mod rules;
mod settings;
