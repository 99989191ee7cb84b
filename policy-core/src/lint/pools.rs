//! `overlapping-patterns` and `shared-template`.

use crate::Finding;
use crate::spec::{Entry, Spec, Template, globs_overlap};
use crate::text::Shown;

pub(super) fn overlapping_patterns(spec: &Spec, findings: &mut Vec<Finding>) {
    let pools: Vec<_> = spec.patterns().collect();
    let globs: Vec<_> = pools.iter().map(|pool| &*pool.key).collect();
    for (winner, loser) in overlaps(&globs, &pools, |_, _| true) {
        findings.push(Finding::new(
            "overlapping-patterns",
            spec.path(loser, ""),
            format!("some nodes match both this and {}, which wins for them", Shown(&winner.key)),
            "rename a pool so that each node matches one pattern",
        ));
    }
}

pub(super) fn colliding_templates(spec: &Spec, findings: &mut Vec<Finding>) {
    let mut report = |pool, message| {
        let remedy = "use {node}, with a prefix or domain that no other template can produce";
        findings.push(Finding::new("shared-template", spec.path(pool, ".names"), message, remedy));
    };
    let templates: Vec<(&Entry, &Template)> =
        spec.patterns().flat_map(|pool| pool.grants.templates.iter().map(move |t| (pool, t))).collect();
    for &(pool, template) in &templates {
        if !template.keeps_whole_name() && domain(pool).contains('*') {
            report(
                pool,
                format!("{template} gives nodes that differ only after their first dot the same name"),
            );
        }
    }

    let globs: Vec<_> = templates.iter().map(|(pool, template)| template.expand(&pool.key)).collect();
    let globs: Vec<_> = globs.iter().map(String::as_str).collect();
    // Two spellings of one function of the node give a name only to the one node that it is made from.
    let differ = |(a, s): (&Entry, &Template), (b, t): (&Entry, &Template)| {
        let alike = |pool: &Entry| s.expand(&pool.key) == t.expand(&pool.key);
        !(alike(a) && alike(b) && (s.keeps_whole_name() || domain(a) == domain(b)))
    };
    for ((other, theirs), (pool, template)) in overlaps(&globs, &templates, differ) {
        report(
            pool,
            format!(
                "{template} can give a node the name that {theirs} gives a node of {}",
                Shown(&other.key)
            ),
        );
    }
}

fn domain(pool: &Entry) -> &str {
    pool.key.split_once('.').map_or("", |(_, domain)| domain)
}

/// For each item whose glob overlaps an earlier one's, one such pair: the earlier, then the item.
fn overlaps<T: Copy>(globs: &[&str], items: &[T], counts: impl Fn(T, T) -> bool) -> Vec<(T, T)> {
    // Overlapping globs agree as far as both are literal, from the front and from the back.
    // Sorted by either, those that agree with one follow it; the end that tells more apart is used.
    let sorted_by = |literal: &dyn Fn(&str) -> Vec<u8>| {
        let mut keys: Vec<_> = globs.iter().map(|glob| literal(glob)).zip(0..).collect();
        keys.sort_unstable();
        keys
    };
    let front: Vec<(Vec<u8>, usize)> = sorted_by(&|glob| glob.bytes().take_while(|&b| b != b'*').collect());
    let back = sorted_by(&|glob| glob.bytes().rev().take_while(|&b| b != b'*').collect());
    let distinct = |keys: &[(Vec<u8>, usize)]| keys.chunk_by(|a, b| a.0 == b.0).count();
    let keys = if distinct(&front) >= distinct(&back) { front } else { back };

    let mut found = vec![None; items.len()];
    let mut rest = keys.as_slice();
    while let [(literal, one), later @ ..] = rest {
        for (_, other) in later.iter().take_while(|(longer, _)| longer.starts_with(literal)) {
            let (i, j) = (*one.min(other), *one.max(other));
            if let Some(slot @ None) = found.get_mut(j)
                && let (Some(a), Some(b), Some(&x), Some(&y)) =
                    (globs.get(i), globs.get(j), items.get(i), items.get(j))
                && globs_overlap(a, b)
                && counts(x, y)
            {
                *slot = Some((x, y));
            }
        }
        rest = later;
    }
    found.into_iter().flatten().collect()
}
