//! The README's and the manual's examples are true.

use std::fs;

use testbed::{blocks, finish};

use crate::{Dir, ROOT, read};

fn pages() -> Vec<String> {
    let docs = fs::read_dir(format!("{ROOT}/docs")).unwrap().map(|entry| entry.unwrap().path());
    let docs = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    docs.map(|path| fs::read_to_string(path).unwrap()).chain([read("README.md")]).collect()
}

#[test]
fn the_readme_shows_what_its_commands_print() {
    let readme = read("README.md");
    let command = readme.lines().find_map(|line| line.strip_prefix("cargo run -q -- ")).unwrap();
    let run = |args: &str| finish(Dir::with(&[]).command(args).current_dir(ROOT), "");
    assert!(readme.contains(&run(command).success().stdout));
    assert!(readme.contains(&run(&command.replace("csrs.yaml", "bad-csrs.yaml")).exits(1).stdout));
}

#[test]
fn every_spec_in_the_manual_passes_lint() {
    let pages = pages();
    let specs: Vec<_> =
        pages.iter().flat_map(|page| blocks(page, "yaml")).filter(|block| block.contains("ips:")).collect();
    assert!(specs.len() >= 3);
    for spec in specs {
        Dir::with(&[]).run("lint --spec - --now 2027-01-15T12:00:00Z", &spec).success();
    }
}

#[test]
fn every_command_in_the_manual_has_the_flags_that_it_is_given() {
    let mut checked = 0;
    for script in pages().iter().flat_map(|page| blocks(page, "sh")).map(|block| block.replace("\\\n", "")) {
        for command in script.split(['\n', '|']).filter_map(|line| line.trim().strip_prefix("csr-approver "))
        {
            let subcommand = command.split(' ').next().unwrap();
            let help = Dir::with(&[]).run(&format!("{subcommand} --help"), "").success().stdout;
            for flag in command.split(' ').filter(|word| word.starts_with("--")) {
                assert!(help.split([' ', '\n']).any(|word| word == flag), "{command}");
                checked += 1;
            }
        }
    }
    assert!(checked > 20);
}

#[test]
fn every_reason_code_is_in_the_manual_and_in_the_typescript_types() {
    let codes = policy_core::Code::ALL;
    let (manual, types) = (read("docs/reasons.md"), read("adapter-wasm/js/index.d.ts"));
    assert_eq!(codes.len(), types.matches("\n  | \"").count());
    for code in codes {
        assert!(
            manual.contains(&format!("| `{code}` |")) && types.contains(&format!("| \"{code}\"")),
            "{code}"
        );
    }
}

#[test]
fn the_migration_example_approves_the_node_that_it_names() {
    let (page, node) = (read("docs/migrating.md"), "node-1.int.example.com");
    let csr = testkit::Csr::serving(node, &[node, "192.168.1.1"]).object().to_string();
    Dir::with(&[("spec.yaml", &blocks(&page, "yaml").next().unwrap())])
        .run("check --spec spec.yaml -", &csr)
        .success();
}
