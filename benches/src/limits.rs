//! Input past each limit, with the address space capped at 256 MiB.

use std::process::Command;

use testkit::Forge;

use crate::fleet;
use crate::measure::{Cost, Scratch, approver, cost, row, time};

pub fn run() {
    let scratch = Scratch::new();
    let capped = |args: &[&str], spec: &str, csr: Option<&str>| {
        let mut capped = Command::new("sh");
        capped.args(["-c", "ulimit -v 262144 && exec \"$@\"", "sh", &approver()]).args(args).arg("--spec");
        cost(capped.arg(scratch.write("spec.yaml", spec)).args(csr.map(|csr| scratch.write("csr", csr))))
    };
    let check = |spec: &str, csr: &str| capped(&["check"], spec, Some(csr));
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
        (
            "100 KB of `[` after a sloppy line",
            &format!("z: {{names: [\"z\"]}}# note\na: {}", "[".repeat(100_000)),
            &pem,
            2,
        ),
        ("30 MiB of `a,`", &format!("a: {{names: [{}]}}", "a,".repeat(15 << 20)), &pem, 2),
        ("30 MiB of `{a: `", &"{a: ".repeat(30 << 18), &pem, 2),
        ("30 MiB of `- `", &"- ".repeat(30 << 19), &pem, 2),
        ("1 MiB of `[` as the CSR", &spec, &"[".repeat(1 << 20), 2),
        ("a 2 MiB PEM", &spec, &(pem.clone() + &"\n".repeat(2 << 20)), 1),
        ("1,001 SANs", &spec, &Forge::kubelet("node-0", &["node-0"; 1001]).pem(), 1),
    ] {
        report(what, &check(spec, csr), code, &sound);
    }
    report(
        "30 MiB of nodes in `manifests`",
        &capped(&["manifests", "--image", "i"], &fleet::spec(400_000), None),
        2,
        &sound,
    );
}

fn report(what: &str, refusal: &Cost, code: i32, sound: &Cost) {
    assert_eq!(refusal.code, code, "{what}: {}", refusal.log);
    let (measure, baseline) = (format!("Refuse {what}"), format!("sound input: {}", time(sound.seconds)));
    row(
        &measure,
        &time(refusal.seconds),
        &baseline,
        &format!("exit {code}"),
        "1 s, 256 MiB",
        refusal.seconds < 1.0,
    );
}
