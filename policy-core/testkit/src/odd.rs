//! Nearly valid requests: an ordinary one, and then up to a few twists.

use arbitrary::{Result, Unstructured};

use crate::der::*;
use crate::{BOOTSTRAPPER, CLIENT, Csr, Forge, KUBELET_CLIENT, Key, SERVING, WICD_ACCOUNT, pem};

/// A spec under which many of these requests are approved.
pub const SPEC: &str = r#"{"apiVersion": "csr-approver/v1", "nodes": {
  "m1": {"names": ["m1", "m1.lab", "w-3.lab"], "ips": ["10.0.0.1", "10.0.1.3", "2001:db8::1"], "agents": ["ovn", "multus"]},
  "m2": {"names": ["m2", "m2.lab"], "ips": ["10.0.0.2"], "agents": ["wicd"]},
  "w-*": {"names": ["{node}", "{host}.lab"], "ips": ["10.0.1.0/24"], "joinUntil": "2100-01-01T00:00:00Z"}},
  "reserved": {"ips": ["10.0.1.250"]},
  "client": {"renew": true, "bootstrap": {"users": ["system:serviceaccount:openshift-machine-config-operator:node-bootstrapper"]}}}"#;

/// Node names, each with what it would ordinarily ask for.
pub const NODES: [(&str, [&str; 3]); 8] = [
    ("m1", ["m1", "10.0.0.1", "2001:db8::1"]),
    ("m2", ["m2", "10.0.0.2", "m2.lab"]),
    ("w-1", ["w-1", "10.0.1.1", "w-1.lab"]),
    ("w-2", ["w-2", "10.0.1.2", "W-2.Lab."]),
    ("w-3", ["w-3", "::ffff:10.0.1.4", "w-3.lab"]),
    ("w-1.lab", ["w-1.lab", "10.0.1.1", "w-1"]),
    ("api", ["api", "127.0.0.1", "api.lab"]),
    ("M1", ["m1", "10.0.0.1", "m1.lab"]),
];

const SANS: [&str; 18] = [
    "m1",
    "M1.",
    "m1..",
    "m2",
    "w-1",
    "w-3.lab",
    "",
    ".",
    "*.lab",
    "m1\0.evil",
    "kubernetes.default",
    "10.0.0.1",
    "10.0.0.2",
    "10.0.1.3",
    "10.0.1.250",
    "::ffff:10.0.0.1",
    "::10.0.0.1",
    "127.0.0.1",
];
const STRING_TYPES: [u8; 7] = [PRINTABLE, UTF8, IA5, T61, BMP, VISIBLE, UNIVERSAL];

pub struct Odd {
    pub csr: Csr,
    /// Its PEM and DER are as a kubelet would write them, whatever it asks for.
    pub plainly_encoded: bool,
}

/// Bytes that drive [`request`] the same way in every run.
pub fn seeded(seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; 256];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

pub fn request(u: &mut Unstructured, key: Key) -> Result<Odd> {
    let among = if u.ratio(1, 2)? { 4 } else { NODES.len() };
    let (node, own) = *u.choose(&NODES[..among])?;
    let (mut organization, mut common_name) = ("system:nodes".to_owned(), format!("system:node:{node}"));
    let mut sans = &own[..0];
    let mut csr = Csr { username: common_name.clone(), ..TEMPLATE.clone() };
    match u.int_in_range(0..=7)? {
        0..=4 => {
            (csr.signer, csr.usages[1]) = (SERVING, "server auth");
            sans = &own[..u.int_in_range(1..=3)?];
        }
        5 => {}
        6 => csr = csr.by(BOOTSTRAPPER),
        _ => {
            let (o, prefix) =
                *u.choose(&[("ovn-nodes", "ovn-node"), ("multus", "multus"), ("wicd-nodes", "wicd-node")])?;
            (organization, common_name) = (format!("system:{o}"), format!("system:{prefix}:{node}"));
            (csr.signer, csr.expiration_seconds) = (CLIENT, Some(3600));
            csr = match u.int_in_range(0..=2)? {
                0 => csr,
                1 => csr.by(&common_name),
                _ => csr.by(WICD_ACCOUNT),
            };
        }
    }

    let mut forge = Forge { key, ..Forge::new(&organization, &common_name, sans) };
    let mut plainly_encoded = true;
    let mut pem_twists = 0;
    for _ in 0..*u.choose(&[0, 1, 1, 1, 1, 2, 3])? {
        match u.int_in_range(0..=8)? {
            0 => twist_object(u, &mut csr)?,
            1 => forge.sans.push(san(u.choose(&SANS)?)),
            2 | 3 => {
                twist_subject(u, &mut forge, &organization, &common_name).map(|()| plainly_encoded = false)?
            }
            4..=7 => twist_extensions(u, &mut forge).map(|()| plainly_encoded = false)?,
            _ => pem_twists += 1,
        }
    }
    csr.pem = forge.pem();
    for _ in 0..pem_twists {
        csr.pem = twist_pem(u, &csr.pem, &forge)?;
    }
    Ok(Odd { csr, plainly_encoded: plainly_encoded && pem_twists == 0 })
}

static TEMPLATE: std::sync::LazyLock<Csr> = std::sync::LazyLock::new(|| Csr::renewal(""));

fn twist_object(u: &mut Unstructured, csr: &mut Csr) -> Result<()> {
    let usages = ["key encipherment", "client auth", "server auth", "cert sign"];
    match u.int_in_range(0..=5)? {
        0 => csr.signer = u.choose(&[SERVING, KUBELET_CLIENT, CLIENT, "example.com/other"])?,
        1 => {
            csr.username =
                (*u.choose(&["system:node:m1", "system:ovn-node:m2", BOOTSTRAPPER, "alice"])?).into()
        }
        2 => csr.groups = vec!["system:authenticated"],
        3 => csr.usages.push(u.choose(&usages)?),
        4 => drop(csr.usages.drain(..1.min(csr.usages.len()))),
        _ => {
            csr.expiration_seconds =
                *u.choose(&[None, Some(600), Some(86_400), Some(86_401), Some(1 << 30)])?
        }
    }
    Ok(())
}

fn twist_subject(
    u: &mut Unstructured,
    forge: &mut Forge,
    organization: &str,
    common_name: &str,
) -> Result<()> {
    let string_type = *u.choose(&STRING_TYPES)?;
    let with_nul = format!("{common_name}\0");
    let (field, text) = *u.choose(&[
        (CN, common_name),
        (CN, "system:node:m2"),
        (CN, &with_nul),
        (O, organization),
        (O, "system:masters"),
        (OU, "rack-1"),
    ])?;
    let (odd, own) = (pair(field, string_type, text), pair(CN, UTF8, common_name));
    let last = forge.subject.len() - 1;
    match u.int_in_range(0..=7)? {
        0 => forge.subject.reverse(),
        1 => forge.subject[0] = rdn(O, string_type, organization),
        2 => forge.subject[last] = rdn(CN, string_type, common_name),
        3 => forge.subject.insert(u.choose_index(last + 2)?, set(&[odd])),
        4 => forge.subject[last] = set(&[own, odd]),
        5 => forge.subject = vec![set(&[pair(O, UTF8, organization), own])],
        6 => forge.subject[last] = set(&[seq(&[own[2..].to_vec(), tlv(UTF8, b"extra")])]),
        _ => forge.subject[last] = set(&[odd]),
    }
    Ok(())
}

fn twist_extensions(u: &mut Unstructured, forge: &mut Forge) -> Result<()> {
    let text = *u.choose(&SANS)?;
    let more = || seq(&[san_extension(&[text])]);
    let harmless = || extension(SUBJECT_KEY_ID, &tlv(4, b"id"));
    let own = seq(&forge.sans);
    let mut replace_sans = |extension| {
        forge.sans.clear();
        forge.extensions.insert(0, extension);
    };
    match u.int_in_range(0..=15)? {
        0 => replace_sans(seq(&[oid(SAN), tlv(1, &[0xff]), tlv(4, &own)])),
        1 => replace_sans(extension(SAN, &[own, san(text)].concat())),
        2 => replace_sans(seq(&[oid(SAN), tlv(4, &own), tlv(4, &seq(&[san(text)]))])),
        3 => forge
            .sans
            .push(tlv(*u.choose(&[0x81, 0x86, 0x88, 0xa0, 0xa2, 0xa7, 0x02, 0x82])?, text.as_bytes())),
        4 => forge.sans.push(tlv(0x87, &vec![10; *u.choose(&[0, 3, 4, 5, 8, 16, 32])?])),
        5 => forge.sans.extend(forge.sans.first().cloned().into_iter().cycle().take(u.int_in_range(1..=40)?)),
        6 => forge.extensions.push(san_extension(&[text])),
        7 => forge.extensions.push(harmless()),
        8 => forge.extensions.push(extension(BASIC_CONSTRAINTS, &seq(&[tlv(1, &[*u.choose(&[0, 0xff])?])]))),
        9 => forge.extensions.push(extension(KEY_USAGE, &bits(&[*u.choose(&[0x80, 0xa0, 0x84, 0x02])?]))),
        10 => forge.attributes.push(attribute(EXTENSION_REQUEST, &[more()])),
        11 => forge.attributes.push(attribute(MICROSOFT_EXTENSIONS, &[more()])),
        12 => forge.attributes.push(attribute(CHALLENGE_PASSWORD, &[tlv(UTF8, b"secret")])),
        13 => forge.attributes.push(seq(&[oid(EXTENSION_REQUEST)])),
        // The SANs move to a second attribute, or to a second value of the first.
        twist => {
            forge.sans.clear();
            let (first, second) = (seq(&[harmless()]), seq(&[extension(SAN, &own)]));
            forge.attributes.extend(match twist {
                14 => vec![attribute(EXTENSION_REQUEST, &[first]), attribute(EXTENSION_REQUEST, &[second])],
                _ => vec![attribute(EXTENSION_REQUEST, &[second, more()])],
            });
        }
    }
    Ok(())
}

fn twist_pem(u: &mut Unstructured, text: &str, forge: &Forge) -> Result<String> {
    let other = || Forge { key: forge.key.clone(), ..Forge::kubelet("m2", &["kubernetes.default"]) }.pem();
    Ok(match u.int_in_range(0..=10)? {
        0 => text.replace('\n', "\r\n"),
        1 => format!("\n \n{text}\n\n"),
        2 => text.trim_end().into(),
        3 => text.replace('\n', " \t\n"),
        4 => format!("Certificate Request:\n{text}"),
        5 => format!("{text}trailing words\n"),
        6 => format!("{text}{}", other()),
        7 => format!(" {text}{}", other()),
        8 => format!("{} junk\n{}", text.trim_end(), other()),
        9 => text.replacen('\n', "\nComment: text\n\n", 1),
        _ => pem("CERTIFICATE REQUEST", &[forge.der(), vec![0]].concat()),
    })
}
