//! Patterns, which match node names, and templates, which make DNS names from them.

use std::fmt;

use super::{filled, is_template};
use crate::name::is_dns_name;
use crate::text::Shown;

pub(crate) const NODE: &str = "{node}";
pub(crate) const HOST: &str = "{host}";

/// Whether `pattern`, in which `*` is one or more characters other than a dot, matches `name`.
pub(crate) fn matches(pattern: &str, name: &str) -> bool {
    label_by_label(pattern, name, |pattern, label| {
        let mut pieces = pattern.split('*');
        let Some(mut rest) = label.strip_prefix(pieces.next().unwrap_or_default()) else {
            return false;
        };
        let Some(last) = pieces.next_back() else {
            return rest.is_empty();
        };
        // The leftmost match of each piece leaves the most for the others, so nothing backtracks.
        for piece in pieces {
            match rest.get(1..).and_then(|rest| rest.split_once(piece)) {
                Some((_, after)) => rest = after,
                None => return false,
            }
        }
        rest.len() > last.len() && rest.ends_with(last)
    })
}

/// Whether some name matches both patterns.
pub(crate) fn globs_overlap(a: &str, b: &str) -> bool {
    label_by_label(a, b, |a, b| match (ends(a), ends(b)) {
        // With a star on each side, a long enough name holds both middles.
        (Some((a_start, a_end)), Some((b_start, b_end))) => {
            (a_start.starts_with(b_start) || b_start.starts_with(a_start))
                && (a_end.ends_with(b_end) || b_end.ends_with(a_end))
        }
        (Some(_), None) => matches(a, b),
        (None, _) => matches(b, a),
    })
}

/// What comes before the first star and after the last.
fn ends(label: &str) -> Option<(&str, &str)> {
    Some((label.split_once('*')?.0, label.rsplit_once('*')?.1))
}

fn label_by_label(a: &str, b: &str, agree: impl Fn(&str, &str) -> bool) -> bool {
    let (mut a, mut b) = (a.split('.'), b.split('.'));
    loop {
        match (a.next(), b.next()) {
            (None, None) => return true,
            (Some(a), Some(b)) if agree(a, b) => {}
            _ => return false,
        }
    }
}

/// A normalised DNS name with `{node}` or `{host}` in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Template(Box<str>);

impl Template {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let template = Self(text.into());
        let sample = template.expand("x");
        if sample.contains(['{', '}']) {
            Err(format!("{} has an unknown placeholder; there are {NODE} and {HOST}", Shown(text)))
        } else if is_dns_name(&sample) {
            Ok(template)
        } else {
            Err(format!("{} does not make a DNS name", Shown(text)))
        }
    }

    /// The name for `node`. Given a pattern, this is the pattern of all its nodes' names.
    pub fn expand(&self, node: &str) -> String {
        filled(&self.0, node)
    }

    pub fn gives(&self, node: &str, name: &str) -> bool {
        self.expand(node) == name
    }

    /// Whether the whole of the node's name goes in, so that no two nodes get the same result.
    pub fn keeps_whole_name(&self) -> bool {
        self.0.contains(NODE)
    }

    /// A node of `pattern` that would be given `name`, if the first placeholder shows one.
    pub fn source(&self, pattern: &str, name: &str) -> Option<String> {
        source(&self.0, pattern, name)
    }
}

/// A node of `pattern` for which `template` gives `name`, if the first placeholder shows one.
pub(crate) fn source(template: &str, pattern: &str, name: &str) -> Option<String> {
    let start = [NODE, HOST].iter().filter_map(|placeholder| template.find(placeholder)).min()?;
    let (before, from_placeholder) = template.split_at_checked(start)?;
    let rest = name.strip_prefix(before)?;
    // Where only the host goes in, any domain that the pattern allows will do.
    let domain = match pattern.split_once('.') {
        Some((_, domain)) if from_placeholder.starts_with(HOST) => format!(".{}", domain.replace('*', "x")),
        _ => String::new(),
    };
    let after = from_placeholder.split_once('}')?.1;
    let lengths = if is_template(after) { 1 } else { rest.len().checked_sub(after.len())? }..=rest.len();
    lengths
        .filter_map(|length| Some(format!("{}{domain}", rest.get(..length)?)))
        .find(|node| matches(pattern, node) && filled(template, node) == name)
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
