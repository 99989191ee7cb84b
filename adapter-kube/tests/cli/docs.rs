//! The README's and the manual's examples are true.

use std::fs;

use testbed::{blocks, finish};

use crate::{Dir, ROOT, json, read};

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
    let approved = run(command).success().stdout;
    let rejected = run(&command.replace("csrs.yaml", "bad-csrs.yaml")).exits(1).stdout;
    assert!(approved.contains("1 approve") && readme.contains(&approved), "{approved}");
    assert!(rejected.contains("1 reject") && readme.contains(&rejected), "{rejected}");
}

#[test]
fn every_rust_example_is_on_the_page_whose_examples_are_run() {
    let count = |page: &String| blocks(page, "rust").count();
    assert!(count(&read("docs/embedding.md")) > 0);
    assert_eq!(pages().iter().map(count).sum::<usize>(), count(&read("docs/embedding.md")));
}

#[test]
fn every_spec_in_the_manual_passes_lint() {
    let pages = pages();
    // An entry by itself is linted where its page's test adds it to a spec.
    let is_a_spec = |block: &String| block.contains("ips:") && !block.starts_with("worker-2:");
    let specs: Vec<_> = pages.iter().flat_map(|page| blocks(page, "yaml")).filter(is_a_spec).collect();
    assert!(specs.len() >= 3);
    for spec in specs {
        // The section on Cluster API says so.
        let ignore = if spec.contains("default-node-token") { "--ignore open-join" } else { "" };
        Dir::with(&[]).run(&format!("lint --spec - --now 2027-01-15T12:00:00Z {ignore}"), &spec).success();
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
    let dir = Dir::with(&[("spec.yaml", &blocks(&page, "yaml").next().unwrap())]);
    assert_eq!(json(&dir.run("check --spec spec.yaml -o json -", &csr))[0]["decision"], "approve");
}

#[test]
fn ignore_takes_exactly_the_codes_of_the_manual() {
    let page = read("docs/commands.md");
    for command in ["lint", "doctor"] {
        let section = page.split("\n## ").find(|section| section.starts_with(command)).unwrap();
        let rows = section
            .split("| Code | Finding |")
            .nth(1)
            .unwrap()
            .lines()
            .filter_map(|row| row.split('|').nth(1));
        let mut documented: Vec<_> = rows.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
        if command == "lint" {
            documented.extend(["no-address", "no-credential", "pooled-addresses", "window-passed"]);
        }
        documented.sort_unstable();
        let refusal = Dir::with(&[]).run(&format!("{command} --ignore typo --spec -"), "").exits(2);
        refusal.logs(&format!("[possible values: {}]", documented.join(", ")));
    }
}
