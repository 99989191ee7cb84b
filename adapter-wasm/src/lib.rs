//! `policy-core` for wasm hosts. Each feature is one module; `adapter-wasm/build` builds both.

#[cfg(any(feature = "js", feature = "opa"))]
mod facts;
#[cfg(feature = "js")]
mod js;
#[cfg(feature = "opa")]
mod opa;
