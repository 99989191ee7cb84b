import init from "./core.js";

await init({ module_or_path: new URL("core_bg.wasm", import.meta.url) });

export { Policy } from "./policy.js";
