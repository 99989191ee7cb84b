//! Reads the spec in a file, whether it stands alone or is text inside something else.
//!
//! There is one rule: the file has exactly one spec, and nothing that could override it.

use std::borrow::Cow;

use super::holders::{self, Found, NOT_TEXT};
use super::{Spec, SpecError, hidden, read};
use crate::formats::yaml::{self, Lines, Source, Yaml};
use crate::text::{Shown, listed, without_bom};

const RENDER: &str = "give the spec's own file, or render the chart and give that: helm template RELEASE CHART -f VALUES > rendered.yaml";

/// Also returns the spec's own text, if that is only a part of the file.
pub(crate) fn load(file: &str) -> Result<(Spec, Option<String>), SpecError> {
    // Helm and kubectl end a file's last line before they parse it.
    let ended = if file.ends_with('\n') { Cow::Borrowed(file) } else { Cow::Owned(format!("{file}\n")) };
    let loaded = with_documents(&ended, 0, &mut |documents, lines| {
        let found = holders::in_file(&documents);
        if found.is_empty() {
            return Ok((read_only(documents, lines)?, None));
        }
        let (text, skipped_lines) = only_one(candidates(&file.lines().collect::<Vec<_>>(), found, lines)?)?;
        Ok((with_documents(&text, skipped_lines, &mut read_only)?, Some(text)))
    });
    let (mut spec, embedded) = loaded.map_err(|mut error| {
        if error.cause.contains("${") && !error.cause.contains("envsubst") {
            error.cause += "; fill in each ${VARIABLE} first, as `flux envsubst` does";
        }
        error
    })?;
    let hidden = hidden::behind_comments(file).or_else(|| hidden::behind_comments(embedded.as_ref()?));
    spec.warnings.extend(hidden);
    Ok((spec, embedded))
}

/// What was found. If it is a spec, also its text and the number of lines before it in the file.
type Candidate = (String, Option<(String, usize)>);

fn candidates(file: &[&str], found: Vec<Found>, lines: &Lines) -> Result<Vec<Candidate>, SpecError> {
    // A literal block keeps its lines, so they can be counted from the top of the file.
    let is_block = |line: &usize| file.get(line - 1).is_some_and(|line| line.contains(": |"));
    let lines_before = |key| lines.of(key).filter(is_block).unwrap_or(0);
    let mut all = Vec::new();
    for found in found {
        match found {
            Found::Unreadable(what) => all.push((what, None)),
            Found::Spec { key, text, place } => all.push((place, Some((text.into(), lines_before(key))))),
            Found::Values { key, text, otherwise } => {
                let inner = with_documents(text, lines_before(key), &mut |values, lines| {
                    candidates(file, values.iter().flat_map(holders::in_values).collect(), lines)
                })?;
                if inner.is_empty() {
                    all.extend(otherwise.map(|what| (what, None)));
                }
                all.extend(inner);
            }
        }
    }
    Ok(all)
}

fn only_one(mut candidates: Vec<Candidate>) -> Result<(String, usize), SpecError> {
    if let [(_, spec)] = &mut candidates[..]
        && let Some(spec) = spec.take()
    {
        return Ok(spec);
    }
    let found = match &candidates[..] {
        [] => "no value `spec`".into(),
        _ => listed(candidates.iter().map(|(what, _)| what)),
    };
    Err(SpecError::whole(&format!(
        "it is not clear which spec would be installed: the file has {found}; {RENDER}"
    )))
}

type Reader<'f, T> = dyn FnMut(Vec<Yaml>, &Lines) -> Result<T, SpecError> + 'f;

fn with_documents<T>(text: &str, skipped_lines: usize, read: &mut Reader<T>) -> Result<T, SpecError> {
    let text = without_bom(text);
    let fault = |error| SpecError::yaml(quote_line(error, text), skipped_lines);
    let source = Source::spec(text).map_err(fault)?;
    read(source.documents().map_err(fault)?, &Lines::new(&source.text, skipped_lines))
}

/// The escaped line shows a tab or a no-break space, which the parser's own words do not.
fn quote_line(mut error: yaml::Error, text: &str) -> yaml::Error {
    if let Some(line) = error.line.and_then(|number| text.lines().nth(number.checked_sub(1)?)) {
        error.cause += &format!("; the line is \"{}\"", Shown(line));
        let may_need_quotes = ["*", "{node}", "{host}"].iter().any(|start| line.contains(start));
        if may_need_quotes && error.cause.contains("not usable YAML") {
            error.cause += "; a value that starts with * or { needs quotes";
        }
    }
    error
}

fn read_only(mut documents: Vec<Yaml>, lines: &Lines) -> Result<Spec, SpecError> {
    let mut document = documents.pop().unwrap_or(Yaml::Null);
    if !documents.is_empty() {
        return Err(SpecError::whole("there are several YAML documents; a spec is one, with no --- inside"));
    }
    document.merge().map_err(|error| SpecError::yaml(error, 0))?;
    let is_values =
        document.get("spec").is_some_and(|spec| !spec.pairs().is_empty() && !holders::is_an_entry(spec));
    read::spec(&document, lines).map_err(|error| {
        if is_values { SpecError::whole(&format!("the file has {NOT_TEXT}")) } else { error }
    })
}
