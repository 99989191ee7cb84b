;; Hosts read the ABI version from globals, which Rust cannot export.
(module
  (global (export "opa_wasm_abi_version") i32 (i32.const 1))
  (global (export "opa_wasm_abi_minor_version") i32 (i32.const 1)))
