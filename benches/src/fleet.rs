//! Numbered nodes, their spec, and their requests.

use testkit::Csr;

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

/// What a kubelet sends: P-256, its host name and its address.
pub fn serving(number: usize) -> Csr {
    Csr::serving(&name(number), &[&name(number), &ip(number)]).named(name(number))
}
