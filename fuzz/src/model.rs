//! A spec's text as JSON, for the oracle. It resolves aliases and merges by itself, from the
//! parser's bare events, so it shares neither serde_yaml's faults nor the core's guards against them.

use std::collections::HashMap;
use std::net::Ipv6Addr;

use libyaml::{Event, Parser, ScalarStyle};
use serde_json::{Map, Value};

/// Takes a spec that the core has accepted, and panics if it should not have. `None` means that
/// only the core knows how to read it: it has a tag, or unquoted IPv6 addresses in an odd place.
pub fn of(text: &str) -> Option<Value> {
    let events: Vec<_> = match Parser::new(padded(text).as_bytes()).unwrap().into_iter().collect() {
        Ok(events) => events,
        Err(_) if text.contains("::") => return None,
        Err(_) => panic!("what is not YAML is accepted"),
    };
    let mut reader = Reader { events: events.into_iter(), anchors: HashMap::new() };
    while let Some(event) = reader.events.next() {
        if matches!(event, Event::DocumentStart { .. }) {
            reader.anchors.clear();
            let first = reader.events.next()?;
            match reader.value(first, 0)? {
                Value::Null => {}
                document => return Some(document),
            }
        }
    }
    panic!("an empty spec is accepted")
}

/// `::1` as `0::1`, and `fd00::` as `fd00::0`.
fn padded(text: &str) -> String {
    let ends = [' ', '\t', '\r', '\n', '[', ']', ',', '}'];
    let pad = |piece: &str| {
        let (word, end) = piece.split_at(piece.trim_end_matches(ends).len());
        let zero = |needed| {
            if needed && word.split('/').next().unwrap().parse::<Ipv6Addr>().is_ok() { "0" } else { "" }
        };
        [zero(word.starts_with("::")), word, zero(word.ends_with("::")), end].concat()
    };
    text.split_inclusive(ends).map(pad).collect()
}

struct Reader {
    events: std::vec::IntoIter<Event>,
    anchors: HashMap<String, Value>,
}

impl Reader {
    fn value(&mut self, event: Event, depth: usize) -> Option<Value> {
        let (anchor, value) = match event {
            Event::Alias { anchor } => return Some(self.anchors[&anchor].clone()),
            Event::Scalar { anchor, tag: None, value, style, .. } => {
                let null =
                    style == Some(ScalarStyle::Plain) && ["", "~", "null", "Null", "NULL"].contains(&&*value);
                (anchor, if null { Value::Null } else { Some(value).filter(|text| !text.is_empty())?.into() })
            }
            Event::SequenceStart { anchor, tag: None, .. } => (anchor, self.items(depth)?.into()),
            Event::MappingStart { anchor, tag: None, .. } => (anchor, mapping(&self.items(depth)?)?),
            _ => return None,
        };
        // As YAML says, an alias means the latest definition.
        self.anchors.extend(anchor.map(|anchor| (anchor, value.clone())));
        Some(value)
    }

    fn items(&mut self, depth: usize) -> Option<Vec<Value>> {
        assert!(depth < 32, "nesting past the limit is accepted");
        let mut items = Vec::new();
        loop {
            match self.events.next()? {
                Event::SequenceEnd | Event::MappingEnd => return Some(items),
                event => items.push(self.value(event, depth + 1)?),
            }
        }
    }
}

fn mapping(keys_and_values: &[Value]) -> Option<Value> {
    let (mut map, mut merged) = (Map::new(), Vec::new());
    for [key, value] in keys_and_values.as_chunks().0 {
        match key.as_str()? {
            "<<" => merged.extend(value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)),
            key => drop(map.entry(key.to_ascii_lowercase()).or_insert(value.clone())),
        }
    }
    for source in merged {
        for (key, value) in source.as_object()? {
            map.entry(key).or_insert(value.clone());
        }
    }
    Some(map.into())
}
