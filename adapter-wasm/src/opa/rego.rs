//! Where the text of a Rego value differs from JSON.

/// Rewrites the escapes that Go has and JSON lacks. Sets stay as they are, and so are refused later.
pub fn to_json(mut rest: &[u8]) -> Vec<u8> {
    let mut json = Vec::with_capacity(rest.len() + super::document::TRAILER);
    while let Some((plain, escape)) = memchr::memchr(b'\\', rest).and_then(|at| rest.split_at_checked(at)) {
        json.extend_from_slice(plain);
        let hex = |end| u32::from_str_radix(str::from_utf8(escape.get(2..end)?).ok()?, 16).ok();
        let (length, code) = match escape.get(1) {
            Some(b'a') => (2, Some(7)),
            Some(b'v') => (2, Some(11)),
            Some(b'x') => (4, hex(4)),
            Some(b'U') => (10, hex(10)),
            _ => (2, None),
        };
        let (escape, after) = escape.split_at(length.min(escape.len()));
        match code.and_then(char::from_u32) {
            Some(character) => {
                for unit in character.encode_utf16(&mut [0; 2]) {
                    json.extend_from_slice(format!("\\u{unit:04x}").as_bytes());
                }
            }
            None => json.extend_from_slice(escape),
        }
        rest = after;
    }
    json.extend_from_slice(rest);
    json
}

/// A result set is an array in JSON, and a set in Rego. Rego's parser also refuses a raw byte order mark.
pub fn result_set(json: &str) -> String {
    match json.strip_prefix('[').and_then(|json| json.strip_suffix(']')) {
        None | Some("") => "set()".into(),
        Some(result) if result.is_ascii() => ["{", result, "}"].concat(),
        Some(result) => ["{", &result.replace('\u{feff}', "\\ufeff"), "}"].concat(),
    }
}
