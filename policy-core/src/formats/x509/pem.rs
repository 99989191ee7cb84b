//! Exactly one PEM block. The signer skips a block that it dislikes and takes the next one, so
//! anything that could be a second block is refused.
//! Source: Kubernetes' `pkg/apis/certificates/helpers.go`, and Go's `encoding/pem/pem.go`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::der::Result;

const LIMIT: usize = 256 * 1024;
const BEGIN: &[u8] = b"-----BEGIN CERTIFICATE REQUEST-----";
const END: &[u8] = b"\n-----END CERTIFICATE REQUEST-----";
const NOT_ONE_BLOCK: &str =
    "it is not exactly one CERTIFICATE REQUEST PEM block with only blank lines around it";

pub(crate) fn within_limit(pem: &[u8]) -> Result<&[u8]> {
    if pem.len() > LIMIT { Err("its PEM is over the limit of 256 KiB") } else { Ok(pem) }
}

pub(crate) fn decode(pem: &[u8]) -> Result<Vec<u8>> {
    one_block(pem).map_err(|cause| super::wrong_input::what_it_is(pem).unwrap_or(cause))
}

fn one_block(pem: &[u8]) -> Result<Vec<u8>> {
    let body = body(pem).ok_or(NOT_ONE_BLOCK)?;
    let mut base64 = Vec::with_capacity(body.len());
    let mut start = 0;
    for end in memchr::memchr_iter(b'\n', body).chain([body.len()]) {
        let line = body.get(start..end).unwrap_or_default().trim_ascii();
        // The rest of the BEGIN line must be blank.
        if start == 0 && !line.is_empty() {
            return Err(NOT_ONE_BLOCK);
        }
        base64.extend_from_slice(line);
        start = end + 1;
    }
    // Headers, and the markers of a second block, are not base64.
    STANDARD
        .decode(&base64)
        .map_err(|_| if base64.contains(&b'-') { NOT_ONE_BLOCK } else { "its PEM body is not base64" })
}

fn body(pem: &[u8]) -> Option<&[u8]> {
    let block = pem.trim_ascii_start();
    let blank = pem.get(..pem.len() - block.len())?;
    // The signer does not see an indented block.
    if !matches!(blank.last(), None | Some(b'\n')) {
        return None;
    }
    block.trim_ascii_end().strip_prefix(BEGIN)?.strip_suffix(END)
}
