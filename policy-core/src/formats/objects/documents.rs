//! Splits a file into objects: JSON or YAML, single, in Lists, or in several documents.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::InputError;
use crate::formats::yaml;
use crate::text::without_bom;

const RUN_TOGETHER: &str = "several lists or objects are run together here; put a line of --- between them";

type Visit<'f> = dyn FnMut(Result<&str, InputError>) + 'f;

/// The objects that a file should hold.
#[derive(Clone, Copy)]
pub(super) struct Wanted {
    pub kind: &'static str,
    /// Whether an object's absence will be relied on, so that part of a list will not do.
    pub all: bool,
}

/// Visits each object as JSON, and as an error each document that cannot be read, or that is not
/// the list that is wanted.
pub(super) fn each_object(text: &str, wanted: Wanted, visit: &mut Visit) -> Result<(), InputError> {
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
        values.into_iter().for_each(|value| each_item(value, wanted, visit));
        skipped_lines += json.matches('\n').count();

        match yaml::parse_objects(rest) {
            Ok(documents) => {
                any |= !documents.is_empty();
                for document in &documents {
                    if is_several_run_together(document) {
                        visit(Err(InputError::new(RUN_TOGETHER)));
                    } else {
                        each_item(&document.to_json(), wanted, visit);
                    }
                }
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

/// What `cat a.yaml b.yaml` makes of two files.
fn is_several_run_together(document: &yaml::Yaml) -> bool {
    let count = |wanted| document.pairs().iter().filter(|(key, _)| key == wanted).count();
    count("kind") > 1 || count("items") > 1
}

/// Cuts before each `---` line, so that a syntax error spoils only its own document.
fn split(text: &str) -> impl Iterator<Item = &str> {
    let is_marker = |at: &usize| text.as_bytes().get(at + 3).is_none_or(u8::is_ascii_whitespace);
    let cuts = memchr::memmem::find_iter(text.as_bytes(), "\n---").map(|at| at + 1).filter(is_marker);
    let mut start = 0;
    cuts.chain([text.len()]).filter_map(move |end| text.get(std::mem::replace(&mut start, end)..end))
}

#[derive(Default, Deserialize)]
struct List<'a> {
    kind: Option<String>,
    #[serde(borrow)]
    metadata: Option<&'a RawValue>,
    items: Option<Vec<&'a RawValue>>,
}

impl List<'_> {
    /// Why it may lack some of the cluster's objects.
    fn gap(&self) -> Option<&'static str> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Paging<'a> {
            r#continue: Option<String>,
            #[serde(borrow)]
            remaining_item_count: Option<&'a RawValue>,
        }
        let is_whole = |paging: Paging| {
            paging.r#continue.unwrap_or_default().is_empty()
                && paging.remaining_item_count.is_none_or(|count| count.get().trim_matches('"') == "0")
        };
        if self.items.is_none() {
            Some("this list has no items; a cluster with none says `items: []`")
        } else if self.metadata.is_some_and(|paging| !serde_json::from_str(paging.get()).is_ok_and(is_whole))
        {
            Some(
                "this is one page of a longer list, as its metadata.continue or remainingItemCount says; give the items of all its pages in one list",
            )
        } else {
            None
        }
    }
}

fn each_item(json: &str, wanted: Wanted, visit: &mut Visit) {
    let items = if json.starts_with('[') {
        serde_json::from_str(json).ok()
    } else {
        let list: List = serde_json::from_str(json).unwrap_or_default();
        let is_list = match list.kind.as_deref().and_then(|kind| kind.strip_suffix("List")) {
            Some(of) => of.is_empty() || of == wanted.kind,
            None => list.items.is_some(),
        };
        if is_list
            && wanted.all
            && let Some(gap) = list.gap()
        {
            return visit(Err(InputError::new(gap)));
        }
        is_list.then(|| list.items.unwrap_or_default())
    };
    match items {
        Some(items) => items.into_iter().for_each(|item: &RawValue| visit(Ok(item.get()))),
        None => visit(Ok(json)),
    }
}
