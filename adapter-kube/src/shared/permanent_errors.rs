//! Connection errors that no retry fixes, and a workaround for each. kubectl may well succeed.

use anyhow::Error;

/// Known by their words, since the libraries box and flatten their types on the way up.
const KNOWN: [(&str, &str); 7] = [
    (
        "UnsupportedCertVersion",
        "a certificate is X.509 v1, which only kubectl takes; issue it again with any extension, or go through `kubectl proxy`",
    ),
    (
        "UnknownIssuer",
        "the CA bundle must hold the issuer of the server's certificate, and not that certificate itself; or go through `kubectl proxy`",
    ),
    (
        "invalid peer certificate",
        "the server's certificate is not accepted; if kubectl takes it, go through `kubectl proxy`",
    ),
    ("failed OIDC", "the id-token has expired and could not be refreshed; any kubectl command renews it"),
    ("NO_PROXY", "NO_PROXY has an item that is empty, or is no host, address or CIDR; remove it"),
    (
        "tunnel error",
        "the proxy does not connect; to bypass it, put the server's whole host name in NO_PROXY",
    ),
    ("SOCKS error", "the SOCKS proxy does not connect"),
];

pub fn workaround(error: &Error) -> Option<&'static str> {
    // What an API server says may quote anybody.
    let from_the_server =
        error.chain().any(|cause| matches!(cause.downcast_ref(), Some(kube::Error::Api(_))));
    let text = error.chain().filter(|_| !from_the_server).map(ToString::to_string).collect::<String>();
    KNOWN.iter().find(|(words, _)| text.contains(words)).map(|(_, way)| *way)
}
