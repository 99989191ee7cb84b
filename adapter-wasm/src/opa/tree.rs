//! JSON that can be changed at a path. Only the objects on that path are parsed.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

pub enum Tree {
    Text(Box<[u8]>),
    Object(BTreeMap<String, Tree>),
}

impl Tree {
    /// With `None`, removes what is there.
    pub fn set(&mut self, path: &[String], value: Option<&[u8]>) {
        let Some((key, rest)) = path.split_first() else {
            return *self = Self::Text(value.unwrap_or(b"{}").into());
        };
        self.open();
        let Self::Object(members) = self else { return };
        if value.is_none() && (rest.is_empty() || !members.contains_key(key)) {
            members.remove(key);
        } else {
            members.entry(key.clone()).or_insert(Self::Object(BTreeMap::new())).set(rest, value);
        }
    }

    /// OPA replaces an array whole, so only objects lie on a path. Anything else is overwritten.
    fn open(&mut self) {
        if let Self::Text(json) = self {
            let members: BTreeMap<String, &RawValue> = serde_json::from_slice(json).unwrap_or_default();
            let mut opened = BTreeMap::new();
            for (key, value) in members {
                opened.insert(key, Self::Text(value.get().as_bytes().into()));
            }
            *self = Self::Object(opened);
        }
    }

    /// What is at a path that `set` has just been given, or at a part of that path.
    pub fn get(&self, path: &[String]) -> Option<&Self> {
        path.iter().try_fold(self, |tree, key| match tree {
            Self::Object(members) => members.get(key),
            Self::Text(_) => None,
        })
    }

    pub fn write(&self, json: &mut Vec<u8>) {
        let members = match self {
            Self::Text(text) => return json.extend_from_slice(text),
            Self::Object(members) => members,
        };
        json.push(b'{');
        for (number, (key, value)) in members.iter().enumerate() {
            json.extend((number > 0).then_some(b','));
            // Writing a string to a Vec cannot fail.
            let _ = serde_json::to_writer(&mut *json, key);
            json.push(b':');
            value.write(json);
        }
        json.push(b'}');
    }
}
