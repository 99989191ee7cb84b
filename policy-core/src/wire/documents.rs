//! Splits a file into objects: JSON or YAML, single, in Lists, or in several documents.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::InputError;
use crate::text::without_bom;
use crate::yaml;

type Visit<'f> = dyn FnMut(Result<&str, InputError>) + 'f;

/// Visits each object as JSON, and as an error each document that cannot be read, or that is a
/// list of something other than `kind`.
pub(super) fn each_object(text: &str, kind: &str, visit: &mut Visit) -> Result<(), InputError> {
    let (mut any, mut skipped_lines) = (false, 0);
    for document in split(without_bom(text)) {
        let json = serde_json::Deserializer::from_str(document).into_iter::<&RawValue>();
        let values: Vec<_> = json.map_while(Result::ok).map(RawValue::get).collect();
        // Whatever is not JSON is YAML, as is the rest of a stream of JSON values that breaks off.
        let values = if document.trim_start().starts_with(['{', '[']) { values } else { Vec::new() };
        let read =
            values.last().map_or(0, |last| last.as_ptr().addr() - document.as_ptr().addr() + last.len());
        let (json, rest) = document.split_at(read);
        any |= !values.is_empty();
        values.into_iter().for_each(|value| each_item(value, kind, visit));
        skipped_lines += json.matches('\n').count();

        match yaml::parse_objects(rest) {
            Ok(documents) => {
                any |= !documents.is_empty();
                documents.iter().for_each(|yaml| each_item(&yaml.to_json(), kind, visit));
            }
            Err(mut error) => {
                any = true;
                error.line = error.line.map(|line| line + skipped_lines);
                visit(Err(InputError::new(error.to_string())));
            }
        }
        skipped_lines += rest.matches('\n').count();
    }
    if any { Ok(()) } else { Err(InputError::new("it is empty")) }
}

/// Cuts before each `---` line, so that a syntax error spoils only its own document.
fn split(text: &str) -> impl Iterator<Item = &str> {
    let is_marker = |at: &usize| text.as_bytes().get(at + 3).is_none_or(u8::is_ascii_whitespace);
    let cuts = memchr::memmem::find_iter(text.as_bytes(), "\n---").map(|at| at + 1).filter(is_marker);
    let mut start = 0;
    cuts.chain([text.len()]).filter_map(move |end| text.get(std::mem::replace(&mut start, end)..end))
}

fn each_item(json: &str, kind: &str, visit: &mut Visit) {
    #[derive(Default, Deserialize)]
    struct List<'a> {
        kind: Option<String>,
        #[serde(borrow)]
        items: Option<Vec<&'a RawValue>>,
    }
    let items = if json.starts_with('[') {
        serde_json::from_str(json).ok()
    } else {
        let list: List = serde_json::from_str(json).unwrap_or_default();
        match list.kind.as_deref().and_then(|kind| kind.strip_suffix("List")) {
            Some(of) if of.is_empty() || of == kind => Some(list.items.unwrap_or_default()),
            Some(_) => None,
            None => list.items,
        }
    };
    match items {
        Some(items) => items.into_iter().for_each(|item: &RawValue| visit(Ok(item.get()))),
        None => visit(Ok(json)),
    }
}
