//! Every link in the manual, and every page that a message or an alert names, leads somewhere.

use std::fs;
use std::path::Path;

use crate::{ROOT, texts};

fn without_code_blocks(page: &str) -> String {
    page.split("```").step_by(2).collect()
}

/// As GitHub makes it from a heading.
fn anchor(heading: &str) -> String {
    let kept =
        heading.trim_start_matches(['#', ' ']).chars().filter(|&c| c.is_alphanumeric() || " -_".contains(c));
    kept.collect::<String>().replace(' ', "-").to_lowercase()
}

fn leads_somewhere(from: &Path, link: &str) -> bool {
    let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() { from.into() } else { from.with_file_name("").join(file) };
    let has_the_anchor = |page: String| {
        without_code_blocks(&page).lines().any(|line| line.starts_with('#') && anchor(line) == wanted)
    };
    target.exists() && (wanted.is_empty() || fs::read_to_string(target).is_ok_and(has_the_anchor))
}

#[test]
fn every_link_and_anchor_in_the_manual_exists_and_the_readme_lists_every_page() {
    let mut checked = 0;
    for (file, text) in texts(&["README.md", "docs", ".github"])
        .filter(|(file, _)| file.extension().is_some_and(|it| it == "md"))
    {
        for link in without_code_blocks(&text).split("](").skip(1).map(|rest| rest.split(')').next().unwrap())
        {
            assert!(leads_somewhere(&file, link), "{}: {link}", file.display());
            checked += 1;
        }
        let name = file.file_name().unwrap().display();
        assert!(
            !file.with_file_name("").ends_with("docs")
                || crate::read("README.md").contains(&format!("(docs/{name})")),
            "{name}"
        );
    }
    assert!(checked > 100);
}

#[test]
fn every_page_that_the_product_names_exists() {
    let mut checked = 0;
    for (file, text) in
        texts(&["policy-core/src", "adapter-kube/src", "adapter-kube/templates", "adapter-kube/deploy/chart"])
    {
        for word in text
            .split(|c: char| !c.is_ascii_alphanumeric() && !"/.#-".contains(c))
            .filter(|word| word.starts_with("docs/"))
        {
            assert!(
                leads_somewhere(&Path::new(ROOT).join("README.md"), word.trim_end_matches('.')),
                "{}: {word}",
                file.display()
            );
            checked += 1;
        }
    }
    assert!(checked > 10);
}
