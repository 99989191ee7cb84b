//! A module that OPA's wasm hosts load as they load compiled Rego.

mod abi;
mod document;
mod heap;
mod rego;
mod results;
mod rules;
mod settings;
mod tree;
