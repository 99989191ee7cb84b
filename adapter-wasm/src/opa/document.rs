//! JSON from the host and, once it has been used as data or parameters, what it compiles to.

use std::cell::OnceCell;

use super::settings::Settings;
use super::tree::Tree;

/// The host's handle for the document, and then the length of the whole.
pub const TRAILER: usize = 8;

pub struct Document {
    /// The JSON and the trailer, which are all that a cloned instance needs.
    bytes: Vec<u8>,
    /// Made at the first change.
    tree: Option<Tree>,
    settings: OnceCell<Result<Settings, String>>,
}

impl Document {
    pub fn new(mut json: Vec<u8>, handle: usize) -> Self {
        add_trailer(&mut json, handle);
        Self::from_bytes(json)
    }

    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        Self { bytes, tree: None, settings: OnceCell::new() }
    }

    pub fn json(&self) -> &[u8] {
        self.bytes.get(..self.bytes.len().saturating_sub(TRAILER)).unwrap_or_default()
    }

    pub fn handle(&self) -> usize {
        let trailer = self.bytes.last_chunk::<TRAILER>().and_then(|trailer| trailer.first_chunk());
        trailer.map_or(0, |handle| u32::from_le_bytes(*handle) as usize)
    }

    /// The address just past its bytes.
    pub fn end(&self) -> usize {
        self.bytes.as_ptr_range().end.addr()
    }

    pub fn settings(&self) -> Result<&Settings, String> {
        self.settings.get_or_init(|| Settings::compile(self.json())).as_ref().map_err(String::clone)
    }

    /// With `None`, removes what is at the path.
    pub fn set(&mut self, path: &[String], value: Option<&[u8]>) {
        let handle = self.handle();
        let mut tree = self.tree.take().unwrap_or_else(|| Tree::Text(self.json().into()));
        tree.set(path, value);
        self.bytes.clear();
        tree.write(&mut self.bytes);
        add_trailer(&mut self.bytes, handle);
        if !self
            .settings
            .get_mut()
            .is_some_and(|settings| settings.as_mut().is_ok_and(|it| it.follow(path, &tree)))
        {
            self.settings.take();
        }
        self.tree = Some(tree);
    }
}

fn add_trailer(json: &mut Vec<u8>, handle: usize) {
    for field in [handle, json.len() + TRAILER] {
        json.extend_from_slice(&(field as u32).to_le_bytes());
    }
}
