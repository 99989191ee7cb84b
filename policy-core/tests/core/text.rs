//! What the log and the record make of a request's text.

use policy_core::escape;
use policy_core::text::sans;

#[test]
fn what_could_move_the_cursor_is_escaped_and_any_script_stays() {
    assert_eq!(escape("zoë 名 a\\b"), "zoë 名 a\\b");
    assert_eq!(escape("\n\x1b\u{9b}\u{202e}\u{2028}\u{2066}"), r"\n\u{1b}\u{9b}\u{202e}\u{2028}\u{2066}");
    assert_eq!(sans(&["a".into(), "b\n".into()], &["::1".parse().unwrap()]), r"a,b\n,::1");
}
