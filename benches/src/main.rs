//! Prints one Markdown table. Run it through `benches/run`, which builds what it measures.

mod cluster;
mod commands;
mod fleet;
mod gate;
mod history;
mod idle;
mod install;
mod joins;
mod limits;
mod measure;
mod opa;
mod playground;
mod probe;
mod record;
mod scale;
mod trouble;
mod verdict;
mod wasm;

fn main() {
    println!("| Measure | csr-approver | Baseline, same run | Result | Target |\n|---|---|---|---|---|");
    for section in std::env::args().skip(1) {
        match section.as_str() {
            "verdict" => verdict::run(),
            "scale" => scale::run(),
            "joins" => joins::run(),
            "limits" => limits::run(),
            "wasm" => wasm::run(),
            "cluster" => cluster::run(),
            "commands" => commands::run(),
            "history" => history::run(),
            "gate" => gate::run(),
            "idle" => idle::run(),
            "record" => record::run(),
            "opa" => opa::run(),
            "playground" => playground::run(),
            "probe" => probe::run(),
            "trouble" => trouble::run(),
            other => panic!("{other} is not a section; benches/run lists them"),
        }
    }
}
