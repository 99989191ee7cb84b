//! Reads the spec in a file, whether it stands alone or is text inside something else.

use super::holders::{self, Inner};
use super::{Spec, SpecError, hidden, read};
use crate::common::text::{Shown, without_bom};
use crate::formats::yaml::{self, Lines, Source, Yaml};

/// Also returns the spec's own text, if that is only a part of the file.
pub(crate) fn load(file: &str) -> Result<(Spec, Option<String>), SpecError> {
    let (mut spec, embedded) = with_documents(file, 0, &mut |documents, lines| {
        let Some(inner) = holders::find(documents)? else {
            return Ok((read_only(documents, lines)?, None));
        };
        let (text, skipped_lines) = unwrap(file, &inner, lines)?;
        Ok((with_documents(&text, skipped_lines, &mut read_only)?, Some(text)))
    })?;
    let hidden = hidden::behind_comments(file).or_else(|| hidden::behind_comments(embedded.as_ref()?));
    spec.warnings.extend(hidden);
    Ok((spec, embedded))
}

/// The spec's text, and the number of lines before it in the file.
fn unwrap(file: &str, inner: &Inner, lines: &Lines) -> Result<(String, usize), SpecError> {
    // A literal block keeps its lines, so they can be counted from the top of the file.
    let is_block = |line: &usize| file.lines().nth(line - 1).is_some_and(|line| line.contains(": |"));
    let skipped_lines = lines.of(inner.key).filter(is_block).unwrap_or(0);
    if !inner.is_values {
        return Ok((inner.text.into(), skipped_lines));
    }
    with_documents(inner.text, skipped_lines, &mut |values, lines| {
        let spec = values.first().map(holders::in_values).transpose()?.flatten();
        unwrap(file, &spec.ok_or_else(|| SpecError::whole("the Application's values have no `spec`"))?, lines)
    })
}

type Reader<'f, T> = dyn FnMut(&[Yaml], &Lines) -> Result<T, SpecError> + 'f;

fn with_documents<T>(text: &str, skipped_lines: usize, read: &mut Reader<T>) -> Result<T, SpecError> {
    let text = without_bom(text);
    let fault = |error| SpecError::yaml(quote_line(error, text), skipped_lines);
    let source = Source::spec(text).map_err(fault)?;
    read(&source.documents().map_err(fault)?, &Lines::new(&source.text, skipped_lines))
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

fn read_only(documents: &[Yaml], lines: &Lines) -> Result<Spec, SpecError> {
    match documents {
        [] => read::spec(&Yaml::Null, lines),
        [document] => read::spec(document, lines),
        _ => Err(SpecError::whole("there are several YAML documents; a spec is one, with no --- inside")),
    }
}
