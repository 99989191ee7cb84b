//! Input past each limit, with the address space capped at 256 MiB.

use std::process::Command;

use testkit::Forge;

use crate::fleet;
use crate::measure::{Scratch, approver, cost, row, time};

pub fn run() {
    let scratch = Scratch::new();
    let check = |spec: &str, csr: &str| {
        let mut capped = Command::new("sh");
        capped.args(["-c", "ulimit -v 262144 && exec \"$@\"", "sh", &approver(), "check", "--spec"]);
        cost(capped.arg(scratch.write("spec.yaml", spec)).arg(scratch.write("csr", csr)))
    };
    let (spec, pem) = (fleet::spec(1), fleet::serving(0).pem);
    let sound = check(&spec, &pem);
    assert_eq!(sound.code, 0, "{}", sound.log);

    let level = |n: usize| format!("  x{0}: &a{0} [{1}]\n", n + 1, format!("*a{n},").repeat(9));
    let bomb = (0..20).map(level).fold("a:\n  x0: &a0 [x]\n".to_owned(), |bomb, line| bomb + &line);
    let large = fleet::spec(10) + &format!("#{}\n", "x".repeat(1023)).repeat(33 << 10);
    for (what, spec, csr, code) in [
        ("a 33 MiB spec", &large, &pem, 2),
        ("a YAML alias bomb", &bomb, &pem, 2),
        ("1 MiB of `[`", &"[".repeat(1 << 20), &pem, 2),
        ("30 MiB of `{a: `", &"{a: ".repeat(30 << 18), &pem, 2),
        ("30 MiB of `- `", &"- ".repeat(30 << 19), &pem, 2),
        ("1 MiB of `[` as the CSR", &spec, &"[".repeat(1 << 20), 2),
        ("a 2 MiB PEM", &spec, &(pem.clone() + &"\n".repeat(2 << 20)), 1),
        ("1,001 SANs", &spec, &Forge::kubelet("node-0", &["node-0"; 1001]).pem(), 1),
    ] {
        let refusal = check(spec, csr);
        assert_eq!(refusal.code, code, "{what}: {}", refusal.log);
        let baseline = format!("sound input: {}", time(sound.seconds));
        row(
            &format!("Refuse {what}"),
            &time(refusal.seconds),
            &baseline,
            &format!("exit {code}"),
            "1 s, 256 MiB",
            refusal.seconds < 1.0,
        );
    }
}
