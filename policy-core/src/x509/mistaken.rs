//! What people paste in place of a request. None of it is ever quoted, since it may be a key.

/// The cause completes "the request is not usable: ".
pub(crate) fn what_it_is(text: &[u8]) -> Option<&'static str> {
    let has = |words: &str| memchr::memmem::find(text, words.as_bytes()).is_some();
    Some(if has("PRIVATE KEY-----") {
        "it holds a private key; give only the CERTIFICATE REQUEST block, and keep the key secret"
    } else if has("-----BEGIN CERTIFICATE-----") {
        "it is a certificate, and not a request for one"
    } else if text.trim_ascii_start().starts_with(b"Certificate Request:") {
        "it is the output of `openssl req -text`; give only the PEM block, by leaving out -text and -noout"
    } else if text.trim_ascii_start().starts_with(b"Name:") && has("Requesting User:") {
        "it is the output of `describe csr`, which leaves the request out; use `get csr -o yaml`"
    } else if text.trim_ascii_start().starts_with(b"LS0tLS1CRUdJTi") {
        "it is PEM in base64, as in spec.request; pipe it through `base64 -d`"
    } else {
        return None;
    })
}
