//! A value together with its place in the spec, so that every complaint can say where.

use std::fmt::{self, Display};

use super::{Deadline, SpecError};
use crate::decide::facts::parse_time;
use crate::formats::yaml::{Lines, Yaml};
use crate::text::{Shown, listed};

#[derive(Clone, Copy)]
pub(super) struct Field<'a> {
    pub value: &'a Yaml<'a>,
    /// As written. A list's item has its list's key.
    pub key: &'a str,
    index: Option<usize>,
    parent: Option<&'a Field<'a>>,
    lines: &'a Lines<'a>,
}

/// Is told of a key that is not known, and what was probably meant.
pub(super) type OnUnknown<'f> = dyn FnMut(Field, &dyn Display) -> Result<(), SpecError> + 'f;

impl<'a> Field<'a> {
    pub fn root(value: &'a Yaml<'a>, lines: &'a Lines<'a>) -> Self {
        Self { value, key: "", index: None, parent: None, lines }
    }

    pub fn line(&self) -> Option<usize> {
        let item = self.index.and(self.value.text());
        item.and_then(|text| self.lines.of(text)).or_else(|| self.parent.and(self.lines.of(self.key)))
    }

    pub fn error(&self, cause: impl Display) -> SpecError {
        SpecError { path: self.to_string(), line: self.line(), cause: cause.to_string() }
    }

    /// The fields of a mapping. Null is an empty one.
    pub fn children(
        &self,
        expected: fmt::Arguments,
    ) -> Result<impl Iterator<Item = Field<'_>> + use<'_, 'a>, SpecError> {
        match self.value {
            Yaml::Text(text) => {
                return Err(self.error(format_args!("expected {expected}, not \"{}\"", Shown(text))));
            }
            Yaml::List(_) => return Err(self.error(format_args!("expected {expected}, not a list"))),
            Yaml::Null | Yaml::Map(_) => {}
        }
        let child = |(key, value): &'a (_, _)| Field {
            value,
            key: AsRef::<str>::as_ref(key),
            index: None,
            parent: Some(self),
            lines: self.lines,
        };
        Ok(self.value.pairs().iter().map(child))
    }

    /// The fields with these keys, in any letter case. One that is null counts as absent.
    pub fn named<const N: usize>(
        &self,
        keys: [&str; N],
        on_unknown: &mut OnUnknown,
    ) -> Result<[Option<Field<'_>>; N], SpecError> {
        let mut found = [None; N];
        let names = fmt::from_fn(|f| f.write_str(&listed(keys)));
        for field in self.children(format_args!("a mapping with the keys {names}"))? {
            match keys.iter().zip(&mut found).find(|(key, _)| key.eq_ignore_ascii_case(field.key)) {
                Some((_, Some(_))) => return Err(field.error("duplicate key")),
                Some((_, slot)) => *slot = Some(field),
                None => on_unknown(field, &fmt::from_fn(|f| f.write_str(&suggestion(field.key, &keys))))?,
            }
        }
        Ok(found.map(|field| field.filter(|field| !matches!(field.value, Yaml::Null))))
    }

    pub fn text(&self) -> Result<&'a str, SpecError> {
        match self.value {
            Yaml::Text(text) => Ok(text.trim()),
            Yaml::Map(_) => {
                Err(self.error("expected text, not a mapping; put quotes around a value with {braces}"))
            }
            _ => Err(self.error("expected text, not a list")),
        }
    }

    /// Visits a list's texts. A lone text is a list of one, and a list that an alias has put
    /// inside another is part of it.
    pub fn each(&self, visit: &mut dyn FnMut(&str) -> Result<(), String>) -> Result<(), SpecError> {
        match self.value {
            Yaml::Null => Ok(()),
            Yaml::List(items) => items.iter().enumerate().try_for_each(|(index, value)| {
                Field { value, index: Some(index), parent: Some(self), ..*self }.each(visit)
            }),
            _ => visit(self.text()?).map_err(|cause| self.error(cause)),
        }
    }

    pub fn boolean(&self) -> Result<bool, SpecError> {
        match self.text()?.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => Ok(true),
            "false" | "no" | "off" => Ok(false),
            other => Err(self.error(format_args!("{} is neither true nor false", Shown(other)))),
        }
    }

    pub fn deadline(&self) -> Result<Deadline, SpecError> {
        let text = self.text()?;
        Ok(Deadline { time: parse_time(text).map_err(|cause| self.error(cause))?, text: text.into() })
    }
}

/// The path, such as `nodes.worker-01.ips[0]`.
impl Display for Field<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.parent, self.index) {
            (None, _) => Ok(()),
            (Some(list), Some(index)) => write!(f, "{list}[{index}]"),
            (Some(Field { parent: None, .. }), None) => Shown(self.key).fmt(f),
            (Some(parent), None) => write!(f, "{parent}.{}", Shown(self.key)),
        }
    }
}

fn suggestion(typed: &str, keys: &[&str]) -> String {
    // Only the start counts, which also bounds the cost.
    let typed: String = typed.chars().take(40).map(|c| c.to_ascii_lowercase()).collect();
    let synonym = match typed.as_str() {
        "dns" | "dnsnames" | "fqdn" | "hostname" | "hostnames" => "names",
        "address" | "addresses" | "cidr" | "cidrs" | "ipaddresses" => "ips",
        "hosts" => "nodes",
        other => other,
    };
    let distances = keys.iter().map(|key| (strsim::osa_distance(synonym, &key.to_ascii_lowercase()), key));
    match distances.min().filter(|(distance, key)| *distance <= key.len().div_ceil(3)) {
        Some((_, key)) => format!("did you mean {key}?"),
        None => format!("the keys here are {}", listed(keys)),
    }
}
