//! Finds the spec in a file: by itself, or as `spec.yaml` in a ConfigMap among other objects.

use super::{Spec, SpecError, hidden, read};
use crate::text::{Shown, without_bom};
use crate::yaml::{self, Lines, Source, Yaml};

const KEY: &str = "spec.yaml";

pub(crate) fn load(file: &str) -> Result<Spec, SpecError> {
    let (mut spec, hidden_inside) = with_documents(without_bom(file), 0, &mut |documents, lines| {
        let Some((key, text)) = in_config_map(documents)? else {
            return Ok((read_only(documents, lines)?, None));
        };
        // A literal block keeps its lines, so they can be counted from the top of the file.
        let is_block = |line: &usize| file.lines().nth(line - 1).is_some_and(|line| line.contains(": |"));
        let spec =
            with_documents(without_bom(text), lines.of(key).filter(is_block).unwrap_or(0), &mut read_only)?;
        Ok((spec, hidden::behind_comments(text)))
    })?;
    spec.warnings.extend(hidden::behind_comments(file).or(hidden_inside));
    Ok(spec)
}

pub(crate) fn bare_text(file: &str) -> Result<String, SpecError> {
    let file = without_bom(file);
    with_documents(file, 0, &mut |documents, _| {
        Ok(in_config_map(documents)?.map_or(file, |(_, text)| text).into())
    })
}

type Reader<'f, T> = dyn FnMut(&[Yaml], &Lines) -> Result<T, SpecError> + 'f;

fn with_documents<T>(text: &str, skipped_lines: usize, read: &mut Reader<T>) -> Result<T, SpecError> {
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

/// The key and the text of the spec, if the documents are Kubernetes objects.
fn in_config_map<'a>(documents: &'a [Yaml]) -> Result<Option<(&'a str, &'a str)>, SpecError> {
    // In a plain spec, `kind` could only be a node, whose value is no text.
    let kind = |object: &'a Yaml| object.get("kind").and_then(Yaml::text);
    let is_object = |d: &'a Yaml| kind(d).is_some() && d.get("nodes").is_none();
    if !documents.iter().any(is_object) {
        return Ok(None);
    }
    let mut specs = documents
        .iter()
        .flat_map(|document| document.get("items").unwrap_or(document).items())
        .filter(|object| kind(object).is_none_or(|kind| kind == "ConfigMap"))
        .filter_map(|config_map| config_map.get("data"))
        .flat_map(Yaml::pairs)
        .filter(|(key, _)| key == KEY);
    match (specs.next(), specs.next()) {
        (Some((key, Yaml::Text(text))), None) => Ok(Some((key, text))),
        (Some(_), None) => {
            Err(SpecError::whole("the ConfigMap's spec.yaml is not text; write `spec.yaml: |`"))
        }
        (Some(_), Some(_)) => {
            Err(SpecError::whole("there are several ConfigMaps with a spec.yaml; give one"))
        }
        (None, _) => {
            Err(SpecError::whole("these are Kubernetes objects, and none is a ConfigMap with a spec.yaml"))
        }
    }
}
