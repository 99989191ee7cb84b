//! Entries that a reviewer takes for part of a comment.

use crate::spec::Finding;

/// YAML ends a line at each of these, where diffs and most editors do not.
const ODD_BREAKS: [char; 4] = ['\r', '\u{85}', '\u{2028}', '\u{2029}'];

/// Finds the lines on which such a break ends a comment and live text follows.
pub(super) fn behind_comments(text: &str) -> Option<Finding> {
    if text.is_ascii() && !text.contains('\r') {
        return None;
    }
    let mut found = (1..).zip(text.lines()).filter_map(|(number, line)| {
        let (_, comment) = line.split_once('#')?;
        let rest = comment.get(comment.find(ODD_BREAKS)?..)?;
        let is_live = |piece: &str| !piece.trim_start().is_empty() && !piece.trim_start().starts_with('#');
        rest.split(ODD_BREAKS).any(is_live).then_some((number, rest.chars().next()?))
    });
    let (line, character) = found.next()?;
    let others = match found.count() {
        0 => String::new(),
        count => format!(" (and on {count} more lines)"),
    };
    Some(Finding::new(
        "hidden-line",
        format_args!("line {line}"),
        format!(
            "{} ends a comment, so what looks like the rest of it is in force{others}",
            character.escape_unicode()
        ),
        "read what follows it, and replace it with an ordinary line break",
    ))
}
