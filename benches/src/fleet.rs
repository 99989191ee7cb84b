//! Numbered nodes, their spec, and their requests.

use testkit::{BOOTSTRAPPER, Csr};

pub fn name(number: usize) -> String {
    format!("node-{number}")
}

pub fn ip(number: usize) -> String {
    format!("10.{}.{}.{}", number >> 16, number >> 8 & 255, number & 255)
}

/// Two names and one address each.
pub fn spec(nodes: usize) -> String {
    let entry = |n| format!("{0}:\n  names: [{0}, {0}.os.example.com]\n  ips: [{1}]\n", name(n), ip(n));
    (0..nodes).map(entry).collect()
}

/// The same in the full form, where OpenShift's shared credential may bootstrap.
pub fn spec_with_joins(nodes: usize) -> String {
    let entries = spec(nodes).replace('\n', "\n  ");
    let client = format!("client: {{bootstrap: {{users: '{BOOTSTRAPPER}'}}}}");
    format!("apiVersion: csr-approver/v1\nnodes:\n  {entries}\n{client}")
}

/// What a kubelet sends: P-256, its host name and its address.
pub fn serving(number: usize) -> Csr {
    Csr::serving(&name(number), &[&name(number), &ip(number)]).named(name(number))
}
