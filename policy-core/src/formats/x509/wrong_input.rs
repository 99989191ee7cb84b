//! What people paste in place of a request. None of it is ever quoted, since it may be a key.

/// The cause completes "the request is not usable: ".
pub(crate) fn what_it_is(text: &[u8]) -> Option<&'static str> {
    let has = |words: &str| memchr::memmem::find(text, words.as_bytes()).is_some();
    Some(if has("PRIVATE KEY-----") {
        "it holds a private key; give only the CERTIFICATE REQUEST block, and keep the key secret"
    } else if has("-----BEGIN CERTIFICATE-----") {
        "it is a certificate, and not a request for one"
    } else if memchr::memmem::find_iter(text, b"-----BEGIN CERTIFICATE REQUEST-----").nth(1).is_some() {
        "it holds several requests; give one PEM block at a time, or the output of `get csr -o yaml`"
    } else if text.trim_ascii_start().starts_with(b"Certificate Request:") {
        "it is the output of `openssl req -text`; give only the PEM block, by leaving out -text and -noout"
    } else if text.trim_ascii_start().starts_with(b"Name:") && has("Requesting User:") {
        "it is the output of `describe csr`, which leaves the request out; use `get csr -o yaml`"
    } else if text.trim_ascii_start().starts_with(b"LS0tLS1CRUdJTi") {
        "it is PEM in base64, as in spec.request; pipe it through `base64 -d`"
    } else if is_the_table(text) {
        "it is the table that `get csr` prints, which leaves the requests out; use `get csr -o yaml`"
    } else if is_der(text) {
        "it is binary DER; convert it with `openssl req -inform der -in FILE`"
    } else if is_indented(text) {
        "its PEM is indented; remove the spaces at the start of each line"
    } else {
        return None;
    })
}

/// The command that printed it may have been copied too, or only its rows.
fn is_the_table(text: &[u8]) -> bool {
    text.trim_ascii_start().split(|&byte| byte == b'\n').take(2).any(|line| {
        let has = |words: &str| memchr::memmem::find(line, words.as_bytes()).is_some();
        (line.starts_with(b"NAME ") && has(" REQUESTOR "))
            || (line.starts_with(b"csr-") && has("  kubernetes.io/"))
    })
}

/// A SEQUENCE with a long length, as bytes or after lossy decoding as text, and then the version 0.
fn is_der(text: &[u8]) -> bool {
    matches!(text, [0x30, 0x81 | 0x82 | 0xef, ..])
        && memchr::memmem::find(text, &[2, 1, 0]).is_some_and(|at| at < 20)
}

fn is_indented(text: &[u8]) -> bool {
    let is_a_marker = |line: &[u8]| {
        line.trim_ascii_start().starts_with(b"-----") && line.trim_ascii_end().ends_with(b" REQUEST-----")
    };
    text.split(|&byte| byte == b'\n')
        .any(|line| matches!(line.first(), Some(b' ' | b'\t')) && is_a_marker(line))
        && text.trim_ascii_start().starts_with(b"-----BEGIN")
}
