//! Builds the tree from serde_yaml's values.
//!
//! serde_yaml hands over a scalar's spelling only when asked for a string, and tells a value's
//! shape only by parsing numbers and booleans away. So a text that has any is read twice: once
//! for its shape, and then with that shape as the guide.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::limits::{DEPTH_LIMIT, EXPANDS, TOO_DEEP, VALUE_OVERHEAD};
use super::{Error, Yaml, ipv6};
use crate::collections::Set;
use crate::text::Shown;

/// The documents that are not empty. With its aliases expanded, the text may be `limit` bytes long.
pub(super) fn build(text: &str, limit: usize, masked: bool) -> Result<Vec<Yaml<'_>>, Error> {
    let (mut documents, lossy) = pass(text, limit, &[])?;
    if lossy {
        documents = pass(text, limit, &documents)?.0;
    }
    documents.retain(|document| !matches!(document, Yaml::Null));
    if masked {
        documents.iter_mut().for_each(unmask);
    }
    Ok(documents)
}

/// The documents, and whether any scalar lost its spelling.
fn pass<'a>(text: &'a str, limit: usize, guides: &[Yaml]) -> Result<(Vec<Yaml<'a>>, bool), Error> {
    // Values written out in full are charged too, at up to this much for each of their bytes.
    let budget = Cell::new(limit.saturating_add(text.len().saturating_mul(2 * VALUE_OVERHEAD)));
    let lossy = Cell::new(false);
    let mut documents = Vec::new();
    for document in serde_yaml::Deserializer::from_str(text) {
        let seed = Seed { guide: guides.get(documents.len()), depth: 0, budget: &budget, lossy: &lossy };
        documents.push(seed.deserialize(document).map_err(|error| {
            let message = error.to_string();
            // The line is given apart, where it can count from the top of an enclosing file.
            let cause = message.split_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
            let cause = format!("it is not usable YAML: {}", Shown(cause));
            match error.location() {
                Some(location) => Error::at(text, location.index(), cause),
                None => Error::whole(&cause),
            }
        })?);
    }
    Ok((documents, lossy.get()))
}

fn unmask(yaml: &mut Yaml) {
    let restore = |text: &mut Cow<str>| *text = ipv6::unmask(std::mem::take(text));
    match yaml {
        Yaml::Null => {}
        Yaml::Text(text) => restore(text),
        Yaml::List(items) => items.iter_mut().for_each(unmask),
        Yaml::Map(pairs) => pairs.iter_mut().for_each(|(key, value)| {
            restore(key);
            unmask(value);
        }),
    }
}

/// Replaces each `<<` by the pairs that it brings. A key written in place wins, then the first.
pub(super) fn merge(yaml: &mut Yaml) -> Result<(), Error> {
    let pairs = match yaml {
        Yaml::List(items) => return items.iter_mut().try_for_each(merge),
        Yaml::Map(pairs) => pairs,
        _ => return Ok(()),
    };
    pairs.iter_mut().try_for_each(|(_, value)| merge(value))?;
    let merges: Vec<_> = pairs.extract_if(.., |(key, _)| key == "<<").collect();
    if merges.is_empty() {
        return Ok(());
    }
    let mut keys: Set<_> = pairs.iter().map(|(key, _)| key.to_ascii_lowercase()).collect();
    for (_, value) in merges {
        for source in if let Yaml::List(sources) = value { sources } else { vec![value] } {
            let Yaml::Map(brought) = source else {
                return Err(Error::whole("a merge key (<<) takes only mappings"));
            };
            let first_new = pairs.len();
            pairs.extend(brought.into_iter().filter(|(key, _)| !keys.contains(&key.to_ascii_lowercase())));
            keys.extend(pairs.iter().skip(first_new).map(|(key, _)| key.to_ascii_lowercase()));
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct Seed<'s, 'g> {
    guide: Option<&'s Yaml<'g>>,
    depth: usize,
    budget: &'s Cell<usize>,
    lossy: &'s Cell<bool>,
}

impl<'s, 'g> Seed<'s, 'g> {
    fn child(self, guide: Option<&'s Yaml<'g>>) -> Self {
        Self { guide, depth: self.depth + 1, ..self }
    }

    fn charge<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        let left = self.budget.get().checked_sub(bytes + VALUE_OVERHEAD);
        self.budget.set(left.ok_or_else(|| E::custom(EXPANDS))?);
        Ok(())
    }

    fn open<E: de::Error>(self) -> Result<(), E> {
        if self.depth == DEPTH_LIMIT { Err(E::custom(TOO_DEEP)) } else { self.charge(0) }
    }

    fn respell<'de, E: de::Error>(self) -> Result<Yaml<'de>, E> {
        self.lossy.set(true);
        self.charge(0).map(|()| Yaml::Text(Cow::Borrowed("")))
    }
}

impl<'de> DeserializeSeed<'de> for Seed<'_, '_> {
    type Value = Yaml<'de>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Yaml<'de>, D::Error> {
        match self.guide {
            Some(Yaml::Text(_)) => deserializer.deserialize_str(self),
            _ => deserializer.deserialize_any(self),
        }
    }
}

macro_rules! respell {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E: de::Error>(self, _: $type) -> Result<Yaml<'de>, E> {
            self.respell()
        }
    )*};
}

impl<'de> Visitor<'de> for Seed<'_, '_> {
    type Value = Yaml<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("plain text (quote a {placeholder}, and use no !tag)")
    }

    respell!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64);

    fn visit_unit<E: de::Error>(self) -> Result<Yaml<'de>, E> {
        self.charge(0).map(|()| Yaml::Null)
    }

    fn visit_none<E: de::Error>(self) -> Result<Yaml<'de>, E> {
        self.visit_unit()
    }

    fn visit_borrowed_str<E: de::Error>(self, text: &'de str) -> Result<Yaml<'de>, E> {
        self.charge(text.len()).map(|()| Yaml::Text(text.into()))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Yaml<'de>, E> {
        self.charge(text.len()).map(|()| Yaml::Text(text.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Yaml<'de>, A::Error> {
        self.open()?;
        let guides = self.guide.map_or(&[][..], Yaml::items);
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(self.child(guides.get(items.len())))? {
            items.push(item);
        }
        Ok(Yaml::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Yaml<'de>, A::Error> {
        self.open()?;
        let guides = self.guide.map_or(&[][..], Yaml::pairs);
        let as_text = Yaml::Text(Cow::Borrowed(""));
        let mut pairs = Vec::new();
        while let Some(Yaml::Text(key)) = map.next_key_seed(self.child(Some(&as_text)))? {
            let guide = guides.get(pairs.len()).map(|(_, value)| value);
            pairs.push((key, map.next_value_seed(self.child(guide))?));
        }
        Ok(Yaml::Map(pairs))
    }
}
