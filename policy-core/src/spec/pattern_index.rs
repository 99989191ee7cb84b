//! Tells whether any of many patterns matches a name, without trying each.

use super::pattern::matches;
use crate::collections::{Map, sorted_set};

/// A name that matches a pattern holds each piece between its stars. So a pattern is filed under
/// its rarest piece, and only the names that hold that piece try it.
pub(crate) struct PatternIndex<'a> {
    by_piece: Map<&'a str, Vec<&'a str>>,
    /// The lengths that those pieces have.
    lengths: Vec<usize>,
}

impl<'a> PatternIndex<'a> {
    pub fn new(patterns: impl Iterator<Item = &'a str>) -> Self {
        let patterns = sorted_set(patterns.collect());
        let mut uses: Map<&str, usize> = Map::default();
        for piece in patterns.iter().flat_map(|pattern| pattern.split('*')) {
            *uses.entry(piece).or_default() += 1;
        }
        let mut by_piece: Map<_, Vec<_>> = Map::default();
        for pattern in patterns {
            let rarest = pattern.split('*').min_by_key(|piece| (piece.is_empty(), uses.get(piece)));
            by_piece.entry(rarest.unwrap_or_default()).or_default().push(pattern);
        }
        let lengths = sorted_set(by_piece.keys().map(|piece| piece.len()).collect());
        Self { by_piece, lengths }
    }

    pub fn matches(&self, name: &str) -> bool {
        let of_length = |&length: &usize| (0..).map_while(move |start| name.get(start..start + length));
        let pieces = self.lengths.iter().flat_map(of_length);
        pieces.filter_map(|piece| self.by_piece.get(piece)).flatten().any(|pattern| matches(pattern, name))
    }
}
