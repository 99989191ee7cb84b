//! The guards hold on all that the parser accepts, however sloppy.

use policy_core::Policy;
use testkit::Csr;

use crate::{outcome, policy, problems};

/// Lines that YAML forbids, or that other parsers read otherwise, and that serde_yaml takes.
const SLOPPY: [&str; 8] = [
    "",
    "z: {names: [\"z\"]}# note\n",
    "z: {names: [z], x: [-]}\n",
    "z: {names: 'z'#note\n}\n",
    "z:\n  names: [\nz]\n",
    "z: {x: \"a\n\"}\n",
    "# note\u{2028}z: {}\n",
    "z: {ips: [::1, fd00::]}# note\n",
];

fn error(spec: &str) -> String {
    Policy::from_yaml(spec).unwrap_err().to_string()
}

#[test]
fn a_sloppy_line_loads_and_turns_no_guard_off() {
    let nested = |depth: usize| format!("a: {{x: {}{}}}", "[".repeat(depth - 2), "]".repeat(depth - 2));
    let level = |n: usize, copies| format!("  x{0}: &a{0} [{1}]\n", n + 1, format!("*a{n},").repeat(copies));
    let chain = |copies| (0..40).fold("a:\n  x0: &a0 [x]\n".to_owned(), |spec, n| spec + &level(n, copies));
    let faults = [
        (
            "a: &x {ips: [10.0.0.1]}\nb: &x {}\nc: *x\nd: &y {ips: [10.0.0.3]}".into(),
            "the anchor &x is defined twice",
        ),
        (nested(33), "32 deep"),
        (format!("a: {}", "[".repeat(1 << 17)), "32 deep"),
        (format!("a: {}", "{a: ".repeat(1 << 17)), "32 deep"),
        (format!("a:\n{}", "- ".repeat(1 << 17)), "32 deep"),
        (chain(1), "32 deep"),
        (chain(9), "aliases expand past the limit"),
        ("a: &a {x: *a}".into(), "aliases expand past the limit"),
    ];
    for sloppy in SLOPPY {
        let sound = policy(&format!("{sloppy}{}\nw: {{ips: [::ffff:10.0.0.1]}}", nested(32)));
        assert_eq!(outcome(&sound, &Csr::serving("w", &["10.0.0.1"])), "", "{sloppy}");
        for (fault, expected) in &faults {
            let error = error(&format!("{sloppy}{fault}"));
            assert!(error.contains(expected), "{sloppy}{fault:.30} gave: {error}");
        }
    }
}

#[test]
fn input_past_a_limit_is_refused_by_name() {
    let long = "x".repeat(1 << 20);
    let copies = |text: &str, count| format!("a: {{names: a, x: &a {text}, y: [{}]}}", "*a,".repeat(count));
    assert!(Policy::from_yaml(&copies(&long, 30)).is_ok());
    for (spec, expected) in [
        (copies(&long, 31), "aliases expand past the limit"),
        (copies(&format!("[[{long}], x]"), 31), "aliases expand past the limit"),
        (copies(&format!("\"\\0{long}\""), 60), "aliases expand past the limit"),
        (format!("%TAG ! {long}\n---\na: [{}]", "!t x,".repeat(40)), "aliases expand past the limit"),
        ("%TAG ! t\n".repeat(101), "limit of 100 %TAG directives"),
        (format!("a: {{}}\n#{}", " ".repeat(32 << 20)), "over the limit of 32 MiB"),
        (format!("a: {{names: [{}]}}", "a,".repeat(8_000_000)), "limit of 8 million values"),
        ("- a\n".repeat(8_000_001), "limit of 8 million values"),
    ] {
        assert!(error(&spec).contains(expected), "{:.30} gave: {}", spec, error(&spec));
    }
}

#[test]
fn a_fault_has_the_line_that_an_editor_shows() {
    let filler = "# comment\n".repeat(3000);
    for (spec, line, expected) in [
        (format!("a: {{}}\n{filler}b: {{}} # \x1b\n"), 3002, r"control character \u{1b}"),
        ("a: {}\n\n\0".into(), 3, r"control character \u{0}"),
        ("a: {}\nb: \u{ffff}".into(), 2, r"control character \u{ffff}"),
        ("a: {} #\u{2028}#\r#\u{85}\nb: ]\nc: {}".into(), 2, "not usable YAML"),
        (format!("a: &x {{}}\nb: &x\n{filler}  names: b\n"), 2, "defined twice"),
        (format!("a: {{}}\n\nb: {}\n{filler}", "[".repeat(2000)), 3, "32 deep"),
        ("a: {}\nb: *x".into(), 2, "unknown anchor"),
    ] {
        let error = Policy::from_yaml(&spec).unwrap_err();
        assert!(error.line() == Some(line) && error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn what_looks_like_an_address_keeps_its_spelling_wherever_it_stands() {
    let spec = "a: {ips: [::ffff:10.0.0.1]} # not ::1 or fd00::\n::2: {}\n";
    let config_map = format!("kind: ConfigMap\ndata:\n  spec.yaml: |\n    {}", spec.replace('\n', "\n    "));
    assert_eq!(Policy::from_yaml_with_text(&config_map).unwrap().1.unwrap(), spec);
    assert!(policy(spec).warnings()[0].to_string().starts_with("::2: "));
    assert!(error("a: {names: [\u{fdd0}], ips: ' ::1 '}").contains(r"\u{fdd0} is not a DNS name"));
    assert!(Policy::from_yaml("kind: Role\nx: &a 1\n---\ndata: &a {spec.yaml: 'a: {}'}").is_ok());
}

#[test]
fn an_entry_that_hides_behind_a_comment_is_warned_of() {
    let found = |spec: &str| {
        let findings = problems(&policy(spec), &crate::now());
        findings.iter().map(|f| format!("{} {}", f.code, f.path)).collect::<String>()
    };
    for odd in ["\r", "\u{85}", "\u{2028}", "\u{2029}"] {
        let spec = format!("a: {{}}\r\n# retired:{odd}# really{odd}evil: {{names: evil}}\r\n");
        assert_eq!(outcome(&policy(&spec), &Csr::serving("evil", &["evil"])), "");
        assert_eq!(found(&spec), "hidden-line line 2");
        assert_eq!(
            found(&format!("kind: ConfigMap\ndata:\n  spec.yaml: |\n    a: {{}} #{odd}    b: {{}}")),
            "hidden-line line 4"
        );
        let escaped = spec
            .escape_default()
            .to_string()
            .replace("u{85}", "N")
            .replace("u{2028}", "L")
            .replace("u{2029}", "P");
        assert_eq!(
            found(&format!("kind: ConfigMap\ndata: {{spec.yaml: \"{escaped}\"}}")),
            "hidden-line line 2"
        );
        assert_eq!(found(&format!("a: {{}}{odd}b: {{}} # one{odd} # two{odd} \r\nc: {{}}")), "");
    }
    let twice = policy("a: {} #\rb: {}\nc: {} #\rd: {}");
    assert!(twice.warnings()[0].to_string().contains("(and on 1 more lines);"));
}

#[test]
fn an_error_is_placed_in_the_whole_file_and_quotes_only_what_helps() {
    assert!(error("kind: ConfigMap\ndata:\n  spec.yaml: |\n    a: {}\n    b: ]").starts_with("line 5: "));
    assert!(error("a: ]").ends_with("the line is \"a: ]\""));
    assert!(error("a: !tag b").contains("use no !tag"));
    let listed = "apiVersion: csr-approver/v1\nnodes:\n  a: {<<: [{<<: {agents: sdn}}]}";
    assert!(error(listed).contains("sdn is not an agent"));

    let good = Csr::serving("a", &["a"]).object();
    let requests =
        policy_core::Request::from_documents(&format!("{good}\n{good}\n---\n# a\n---x: 1\n---\n\nb: ]"))
            .unwrap();
    assert_eq!(requests.len(), 4);
    assert!(requests[3].as_ref().unwrap_err().to_string().starts_with("line 8: "));
}
