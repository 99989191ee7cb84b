//! A request is read as the signer reads it, or refused.

use std::fs;

use policy_core::{Facts, Request};
use testkit::der::*;
use testkit::{Csr, Forge, Key, pem};

use crate::{codes, outcome, policy};

const MALFORMED: &str = "malformed-request";

fn sound() -> Forge {
    Forge::kubelet("m1", &["m1"])
}

fn of_pem(pem: &str) -> String {
    outcome(&policy("m1: {names: m1}"), &Csr::serving("m1", &[]).with_pem(pem))
}

fn of_der(der: &[u8]) -> String {
    of_pem(&pem("CERTIFICATE REQUEST", der))
}

fn verified(pem: &str) -> String {
    codes(&policy("m1: {names: m1}").evaluate(&Request::from_pem(pem), &Facts::default()))
}

#[test]
fn pem_is_one_block_with_only_blank_lines_around_it() {
    let p = sound().pem();
    for fine in
        [p.replace('\n', "\r\n"), format!("\n \t\n{p}\n\n"), p.trim_end().into(), p.replace('\n', " \n")]
    {
        assert_eq!(of_pem(&fine), "", "{fine}");
    }
    for bad in [
        format!(" {p}"),
        format!("text\n{p}"),
        format!("{p}text"),
        format!("{p}{p}"),
        p.replacen('\n', "", 1),
        p.replace("\n-----END", "-----END"),
        p.replacen('\n', "\nKey: value\n\n", 1),
        p.replace("CERTIFICATE REQUEST", "NEW CERTIFICATE REQUEST"),
        p.replace("END CERTIFICATE REQUEST", "END CERTIFICATE"),
        p.replacen("\nM", "\n!", 1),
        String::new(),
    ] {
        assert_eq!(of_pem(&bad), MALFORMED, "{bad}");
    }
}

#[test]
fn limits_are_exact() {
    let p = sound().pem();
    let padded = |size: usize| p.clone() + &"\n".repeat(size - p.len());
    assert_eq!([of_pem(&padded(256 << 10)), of_pem(&padded((256 << 10) + 1))], ["", MALFORMED]);
    assert_eq!(verified(&padded((256 << 10) + 1)), MALFORMED);
    let with_sans = |count| of_der(&Forge::kubelet("m1", &vec!["m1"; count]).der());
    assert_eq!([with_sans(1000), with_sans(1001)], ["", MALFORMED]);
}

/// Writes a tag and its content wrongly, if this way applies to them.
type Spoil = fn(u8, &[u8]) -> Option<Vec<u8>>;

/// Every way of spoiling one value in `der`, at any depth.
fn spoiled(der: &[u8], spoil: Spoil) -> Vec<Vec<u8>> {
    let (mut variants, mut at) = (Vec::new(), 0);
    while at < der.len() {
        let (tag, extra) = (der[at], usize::from(der[at + 1]).saturating_sub(0x80));
        let digits = if extra == 0 { &der[at + 1..at + 2] } else { &der[at + 2..at + 2 + extra] };
        let end = at + 2 + extra + digits.iter().fold(0, |length, &b| length << 8 | usize::from(b));
        let content = &der[at + 2 + extra..end];
        let inner = if tag & 0x20 != 0 || tag == 4 { spoiled(content, spoil) } else { Vec::new() };
        let replacements = inner.into_iter().map(|inner| tlv(tag, &inner)).chain(spoil(tag, content));
        variants.extend(replacements.map(|value| [&der[..at], &value, &der[end..]].concat()));
        at = end;
    }
    variants
}

#[test]
fn no_value_at_any_depth_may_be_loosely_encoded() {
    let extensions = vec![extension(BASIC_CONSTRAINTS, &seq(&[])), extension(KEY_USAGE, &bits(&[0x80]))];
    let der = Forge { extensions, ..sound() }.der();
    assert_eq!(of_der(&der), "");
    let spoilers: [(&str, Spoil); 7] = [
        ("a padded length", |tag, c| {
            Some([&[tag, 0x83, 0], &(c.len() as u16).to_be_bytes()[..], c].concat())
        }),
        ("a long length", |tag, c| (c.len() < 0x80).then(|| [&[tag, 0x81, c.len() as u8], c].concat())),
        ("an indefinite length", |tag, c| Some([&[tag, 0x80], c, &[0, 0]].concat())),
        ("a long tag", |tag, c| Some([&[tag | 0x1f], &tlv(tag & 0x1f, c)[..]].concat())),
        ("another class", |tag, c| Some(tlv(tag ^ 0x40, c))),
        ("a stray byte after it", |tag, c| Some([tlv(tag, c), vec![0]].concat())),
        ("a value after it", |tag, c| (tag != 6).then(|| [tlv(tag, c), tlv(5, &[])].concat())),
    ];
    for (what, spoil) in spoilers {
        let variants = spoiled(&der, spoil);
        assert!(variants.len() > 20, "{what}");
        for variant in variants {
            assert_ne!(of_der(&variant), "", "{what}: {variant:02x?}");
        }
    }
    for length in 0..der.len() {
        assert_eq!(of_der(&der[..length]), MALFORMED);
    }
}

#[test]
fn attributes_and_extensions_are_read_one_way_only() {
    let more = || seq(&[san_extension(&["evil"])]);
    let attributes = |attribute| Forge { attributes: vec![attribute], ..sound() };
    let extensions = |extensions: &[Vec<u8>]| Forge { extensions: extensions.into(), ..sound() };
    let with_san = |odd| Forge { sans: vec![san("m1"), odd], ..sound() };
    let constraints = |parts: &[Vec<u8>]| extensions(&[extension(BASIC_CONSTRAINTS, &seq(parts))]);
    let usage = |content: &[u8]| extensions(&[extension(KEY_USAGE, &tlv(3, content))]);
    let critical = |flag| extensions(&[seq(&[oid(SUBJECT_KEY_ID), tlv(1, &[flag]), tlv(4, &[])])]);
    let id = extension(SUBJECT_KEY_ID, &[]);
    let two_values = attribute(EXTENSION_REQUEST, &[seq(&[san_extension(&["m1"])]), more()]);
    for (forge, expected) in [
        (Forge { version: 1, ..sound() }, MALFORMED),
        (attributes(attribute(EXTENSION_REQUEST, &[seq(&[])])), MALFORMED),
        (attributes(attribute(MICROSOFT_EXTENSIONS, &[more()])), MALFORMED),
        (attributes(attribute(CHALLENGE_PASSWORD, &[tlv(UTF8, b"x")])), MALFORMED),
        (Forge { sans: vec![], ..attributes(two_values) }, MALFORMED),
        (extensions(&[id.clone(), san_extension(&["m1"])]), MALFORMED),
        (extensions(&[id.clone(), id.clone()]), MALFORMED),
        (extensions(&[extension(&[0x55, 0x80, 29, 17], &seq(&[san("evil")]))]), MALFORMED),
        (extensions(&[extension(&[0x80, 0x55], &[])]), MALFORMED),
        (extensions(&[extension(&[0x55, 0x9d], &[])]), MALFORMED),
        (extensions(&[extension(&[0x55, 0x81, 0x80], &[])]), MALFORMED),
        (extensions(&[extension(&[], &[])]), MALFORMED),
        (extensions(&[extension(&[0x55, 0x81, 0x80, 0], &[])]), ""),
        (critical(0xff), ""),
        (critical(1), MALFORMED),
        (constraints(&[tlv(1, &[0])]), ""),
        (constraints(&[tlv(1, &[0xff]), tlv(2, &[0])]), "extension-not-allowed"),
        (usage(&[0]), ""),
        (usage(&[5, 0xa0]), ""),
        (usage(&[2, 0x04]), "extension-not-allowed"),
        (usage(&[1, 0x82]), "extension-not-allowed"),
        (usage(&[8, 0]), MALFORMED),
        (with_san(tlv(0x87, &[10; 8])), MALFORMED),
        (with_san(tlv(0x82, "é".as_bytes())), MALFORMED),
        (with_san(tlv(0x86, b"spiffe://x")), "san-not-allowed"),
        (with_san(tlv(0xa2, &tlv(IA5, b"m1"))), "san-not-allowed"),
    ] {
        assert_eq!(of_der(&forge.der()), expected, "{forge:02x?}");
    }
}

#[test]
fn the_subject_is_two_plain_strings() {
    let (o, cn) = (|kind| pair(O, kind, "system:nodes"), |kind| pair(CN, kind, "system:node:m1"));
    let each = |pairs: &[Vec<u8>]| pairs.iter().map(|pair| tlv(0x31, pair)).collect::<Vec<_>>();
    for (subject, expected) in [
        (each(&[cn(UTF8), o(UTF8)]), ""),
        (each(&[o(IA5), cn(UTF8)]), "wrong-subject"),
        (each(&[o(UTF8), cn(BMP)]), "wrong-subject"),
        (each(&[o(UTF8), cn(VISIBLE)]), "wrong-subject"),
        (each(&[o(UTF8), cn(UTF8), cn(UTF8)]), "wrong-subject"),
        (each(&[o(UTF8), cn(UTF8), pair(OU, UTF8, "x")]), "wrong-subject"),
        (each(&[cn(UTF8), cn(UTF8)]), "wrong-subject"),
        (each(&[pair(OU, UTF8, "system:nodes"), cn(UTF8)]), "wrong-subject"),
        (each(&[o(UTF8), pair(OU, UTF8, "system:node:m1")]), "wrong-subject"),
        (each(&[pair(O, UTF8, "system:masters"), cn(UTF8)]), "wrong-subject"),
        (each(&[o(UTF8), pair(CN, UTF8, "system:node:M1")]), "wrong-subject"),
        (vec![set(&[o(UTF8), cn(UTF8)])], "wrong-subject"),
        (vec![], "wrong-subject"),
        (each(&[o(UTF8), cn(UTF8), vec![]]), MALFORMED),
        (each(&[o(UTF8), pair(CN, PRINTABLE, "system:node:m_1")]), MALFORMED),
    ] {
        assert_eq!(of_der(&Forge { subject: subject.clone(), ..sound() }.der()), expected, "{subject:02x?}");
    }
}

#[test]
fn every_accepted_algorithm_verifies_and_notices_a_change() {
    let dir = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/keys")).unwrap();
    let files: Vec<_> =
        dir.map(|entry| entry.unwrap().path()).filter(|p| p.extension().unwrap() == "pem").collect();
    assert_eq!(files.len(), 17);
    for file in files {
        let text = fs::read_to_string(&file).unwrap();
        if file.file_name().unwrap().to_string_lossy().starts_with("weak-") {
            assert_eq!(verified(&text), "weak-key", "{file:?}");
            let verdict = policy("m1: {names: m1}").evaluate(&Request::from_pem(&*text), &Facts::default());
            let is_unknown =
                verdict.reasons().iter().any(|reason| reason.to_string().contains("does not know"));
            assert_eq!(is_unknown, !file.to_string_lossy().contains("weak-rsa"), "{verdict:?}");
            continue;
        }
        assert_eq!(verified(&text), "", "{file:?}");
        // The SAN becomes `M1`, which the spec allows as well.
        let mut der = x509_parser::pem::parse_x509_pem(text.as_bytes()).unwrap().1.contents;
        let at = der.windows(4).position(|bytes| bytes == b"\x82\x02m1").unwrap();
        der[at + 2] = b'M';
        assert_eq!(verified(&pem("CERTIFICATE REQUEST", &der)), "bad-signature", "{file:?}");
        assert_eq!(of_der(&der), "", "an API server's object is not verified again");

        // The last byte of the signature algorithm's OID now names one that is unknown.
        der[at + 2] = b'm';
        let oid_length = at + 4 + 3;
        let last = oid_length + usize::from(der[oid_length]);
        der[last] = 0x7f;
        assert_eq!(verified(&pem("CERTIFICATE REQUEST", &der)), "bad-signature", "{file:?}");
    }
}

#[test]
fn keys_are_encoded_as_their_type_requires() {
    let key = |algorithm: &[Vec<u8>], key: &[u8]| {
        of_der(&Forge { key: Key::Unsigned(seq(&[seq(algorithm), bits(key)])), ..sound() }.der())
    };
    let rsa = [oid(&[0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 1, 1]), tlv(5, &[])];
    let numbers = |first: &[u8], more: usize, exponent: &[u8]| {
        seq(&[tlv(2, &[first, &vec![0x55; more]].concat()), tlv(2, exponent)])
    };
    let p256 = [oid(&[0x2a, 0x86, 0x48, 0xce, 0x3d, 2, 1]), oid(&[0x2a, 0x86, 0x48, 0xce, 0x3d, 3, 1, 7])];
    let ed25519 = [oid(&[0x2b, 0x65, 0x70]), tlv(5, &[])];
    let sound_rsa = numbers(&[0, 0x80], 255, &[3]);
    for (index, (found, expected)) in [
        (key(&rsa, &sound_rsa), ""),
        (key(&rsa, &numbers(&[0x7f], 255, &[3])), "weak-key"),
        (key(&rsa, &numbers(&[0, 0x80], 255, &[1])), "weak-key"),
        (key(&rsa, &numbers(&[0; 200], 128, &[3])), MALFORMED),
        (key(&rsa, &numbers(&[0x80], 255, &[3])), MALFORMED),
        (key(&rsa[..1], &sound_rsa), MALFORMED),
        (key(&rsa, &seq(&[sound_rsa[4..].into(), tlv(2, &[1])])), MALFORMED),
        (key(&p256, &[4; 65]), ""),
        (key(&p256, &[4; 64]), MALFORMED),
        (key(&p256, &[2; 65]), MALFORMED),
        (key(&p256[..1], &[4; 65]), "weak-key"),
        (key(&ed25519[..1], &[1; 32]), ""),
        (key(&ed25519[..1], &[1; 31]), MALFORMED),
        (key(&ed25519, &[1; 32]), MALFORMED),
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(found, expected, "row {index}");
    }
}

#[test]
fn an_rsa_signature_that_cannot_be_verified_is_bad() {
    let rsa_with = |last| seq(&[oid(&[0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 1, last]), tlv(5, &[])]);
    for (modulus, exponent) in
        [(&[0x55; 100_000][..], &[3][..]), (&[0x55; 300], &[0x55; 100_000]), (&[0x54; 300], &[3])]
    {
        let key = Key::Unsigned(seq(&[rsa_with(1), bits(&seq(&[tlv(2, modulus), tlv(2, exponent)]))]));
        let der = seq(&[seq(&Forge { key, ..sound() }.info()), rsa_with(11), bits(&[1; 300])]);
        assert_eq!(verified(&pem("CERTIFICATE REQUEST", &der)), "bad-signature");
    }

    let pss = x509_parser::pem::parse_x509_pem(include_bytes!("../keys/rsa2048-pss-sha512.pem"));
    let mut der = pss.unwrap().1.contents;
    let sha512 = der.windows(4).position(|bytes| bytes == [3, 4, 2, 3]).unwrap();
    der[sha512 + 3] = 0x7f;
    assert_eq!(verified(&pem("CERTIFICATE REQUEST", &der)), "bad-signature");
}

#[test]
fn a_refusal_shows_what_was_asked_for() {
    let subject = vec![rdn(OU, UTF8, "x"), rdn(CN, BMP, "y")];
    let forge = Forge { subject, sans: vec![san("m1"), tlv(0x81, b"a@b")], ..sound() };
    let verdict = crate::judge(
        &policy("m1: {names: m1}"),
        &Csr::serving("m1", &[]).with_pem(forge.pem()),
        &crate::now(),
    );
    let found: Vec<_> = verdict.reasons().iter().flat_map(|r| r.found()).map(ToString::to_string).collect();
    assert_eq!(found, ["2.5.4.11=x", "CN=y", "a@b"]);
    assert!(verdict.reasons()[0].message().ends_with("in an RDN of its own"));
    assert_eq!(
        verdict.reasons()[1].message(),
        "m1: e-mail address a@b is not allowed; only DNS names and IPs are"
    );
}
