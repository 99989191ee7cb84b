//! The rules once more, as plainly as possible: no index, no shared code with the core, and
//! x509-parser's own reader for whole requests.

use std::net::IpAddr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use policy_core::Ready;
use serde_json::Value;
use testkit::{BOOTSTRAPPER, CLIENT, KUBELET_CLIENT, SERVING, WICD_ACCOUNT};
use x509_parser::prelude::*;
use x509_parser::public_key::PublicKey;

use crate::world::{MOMENTS, SILENT_MINUTES, UNREADABLE};

/// The rule that is broken.
type Outcome<T = ()> = Result<T, &'static str>;

fn need(holds: bool, rule: &'static str) -> Outcome {
    if holds { Ok(()) } else { Err(rule) }
}

/// Whether this CSR object may be approved. Times are UTC and compare as text.
pub fn allows(
    spec: &Value,
    object: &Value,
    now: Option<&str>,
    nodes: Option<&[(&str, Ready)]>,
    lease: Option<&str>,
) -> Outcome {
    let asked = read(object["spec"]["request"].as_str().ok_or("there is a request")?)?;
    let strings =
        |key: &str| object["spec"][key].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    let (groups, mut usages): (Vec<&str>, Vec<&str>) = (strings("groups"), strings("usages"));
    let user = object["spec"]["username"].as_str().unwrap_or("");
    let seconds = object["spec"]["expirationSeconds"].as_i64();
    let signer = object["spec"]["signerName"].as_str().unwrap_or("");
    let serving = [SERVING, "", "kubernetes.io/legacy-unknown"].contains(&signer);

    let (prefix, node) = asked.common_name.rsplit_once(':').ok_or("the CN names a node")?;
    let all = entries(spec);
    let (key, entry) = entry_for(&all, node).ok_or("the node is listed")?;
    let by_the_node = user == format!("system:node:{node}")
        && groups.contains(&"system:nodes")
        && groups.contains(&"system:authenticated");
    let ready = nodes.map(|nodes| nodes.iter().find(|(name, _)| *name == node).map(|(_, ready)| *ready));
    let open = |until: &Value| until.as_str().zip(now).is_some_and(|(until, now)| now <= until);
    let full = if is_full(spec) { spec } else { &Value::Null };
    let has = |list: &Value, name: &str| list.as_array().is_some_and(|list| list.contains(&name.into()));
    let ignored =
        has(&full["ignore"]["users"], user) || groups.iter().any(|g| has(&full["ignore"]["groups"], g));
    need(!(serving && ignored), "it is not ignored")?;
    let bans = |name: &String| {
        name == node || (node.split('.').next() == Some(name) && entry_for(&all, name).is_none())
    };
    need(!texts(get(full, "banned")).iter().any(bans), "the node is not banned")?;

    usages.retain(|usage| *usage != "key encipherment");
    usages.sort_unstable();
    usages.dedup();
    need(
        usages == ["digital signature", "server auth"] && serving
            || usages == ["client auth", "digital signature"] && !serving,
        "usages",
    )?;
    need(
        seconds.zip(get(full, "maxExpirationSeconds").as_i64()).is_none_or(|(s, most)| s <= most),
        "lifetime",
    )?;
    need(serving || asked.names.len() + asked.ips.len() == 0, "a client has no SANs")?;

    let identity = (prefix, asked.organization.as_str());
    if signer == CLIENT {
        let agent = match identity {
            ("system:wicd-node", "system:wicd-nodes") => "wicd",
            ("system:ovn-node", "system:ovn-nodes") => "ovn",
            ("system:multus", "system:multus") => "multus",
            _ => return Err("the subject is an agent's"),
        };
        need(is_full(spec) && texts(get(entry, "agents")).contains(&agent.into()), "the agent is listed")?;
        need(seconds.is_some_and(|seconds| seconds <= 86_400), "an agent's lifetime")?;
        let shared = agent == "wicd" && user == WICD_ACCOUNT && ready.flatten().is_some();
        return need(by_the_node || user == asked.common_name || shared, "the agent's requester");
    }
    need(identity == ("system:node", "system:nodes"), "the subject is a node's")?;
    if serving {
        need(by_the_node, "the node asks")?;
        let names: Vec<_> = asked.names.iter().filter(|name| !name.is_empty()).collect();
        need(names.len() + asked.ips.len() > 0, "there is a SAN")?;
        let others: Vec<_> = all.iter().filter(|(other, _)| other != key).collect();
        let reserved = get(full, "reserved");
        need(names.iter().all(|name| grants_name(entry, &others, reserved, node, &tidy(name))), "names")?;
        return need(asked.ips.iter().all(|&ip| grants_ip(entry, &others, reserved, ip)), "addresses");
    }
    need(signer == KUBELET_CLIENT, "the signer")?;
    if user.starts_with("system:node:") {
        let renew = texts(get(get(full, "client"), "renew"));
        return need(
            by_the_node && renew.iter().any(|on| ["true", "yes", "on"].contains(&on.as_str())),
            "renewal",
        );
    }
    let (own, clusters) = (&entry["bootstrap"], &full["client"]["bootstrap"]);
    let bootstrap = if own["users"].is_null() && own["groups"].is_null() { clusters } else { own };
    let lists = |key: &str, name: &str| {
        bootstrap[key]
            .as_array()
            .into_iter()
            .flatten()
            .any(|listed| fill(listed.as_str().unwrap(), node) == name)
    };
    need(lists("users", user) || groups.iter().any(|group| lists("groups", group)), "the bootstrapper")?;
    let mut names = groups.iter().map(|group| ("groups", *group)).chain([("users", user)]);
    need(names.all(|(key, name)| fits_if_bound(full, key, name, node)), "a bound credential's node")?;
    need(
        object["metadata"]["annotations"].get("csr-approver/superseded-by").is_none_or(Value::is_null),
        "it is not marked",
    )?;
    need(now.is_some(), "the time is known")?;
    let age =
        |time: Option<&str>| MOMENTS.iter().find(|(moment, _)| Some(*moment) == time).map(|(_, age)| *age);
    let filed = object["metadata"]["creationTimestamp"].as_str();
    need(
        object["metadata"]["annotations"].get("csr-approver/stale").is_none_or(Value::is_null),
        "it is not marked as stale",
    )?;
    need(age(filed).is_none_or(|age| age <= 1200), "it is not old")?;
    need(lease != Some(UNREADABLE), "its Lease can be read")?;
    let is_in_the_future = lease > now;
    let was_running = filed.zip(lease).is_some_and(|(filed, renewed)| filed < renewed);
    need(is_in_the_future || !was_running, "its node was not running")?;
    let silent_seconds =
        if is_in_the_future { 0 } else { age(lease).unwrap_or(u64::MAX).min(SILENT_MINUTES * 60) };
    match ready.ok_or("the Nodes are known")? {
        None => {
            let by_default = entry["joinUntil"].is_null() && !key.contains('*');
            need(entry["join"].as_bool().unwrap_or(by_default || open(&entry["joinUntil"])), "joining")
        }
        Some(ready) => {
            let until = if own["rejoinUntil"].is_null() { clusters } else { own };
            let after = own["rejoinAfter"].as_str().or(clusters["rejoinAfter"].as_str());
            let is_long_enough = after.is_some_and(|after| {
                let (number, unit) = after.split_at(after.len() - 1);
                let minutes =
                    [("m", 1), ("h", 60), ("d", 1440)].into_iter().find(|(name, _)| *name == unit).unwrap().1;
                number.parse::<u64>().unwrap() * minutes * 60 <= silent_seconds
            });
            need(silent_seconds >= 40, "its Lease has lapsed")?;
            need(ready == Ready::Unknown && (open(&until["rejoinUntil"]) || is_long_enough), "rejoining")
        }
    }
}

/// `key` is `users` or `groups`. In these specs a placeholder is the end of its template.
fn fits_if_bound(spec: &Value, key: &str, name: &str, node: &str) -> bool {
    let places = entries(spec).into_iter().chain([("*".into(), &spec["client"])]);
    let mut listed = Vec::new();
    for (place, settings) in places {
        let mut names: Vec<_> = settings["bootstrap"][key].as_array().into_iter().flatten().collect();
        names.sort_by_key(|name| name.as_str());
        names.dedup();
        listed.extend(names.into_iter().map(|name| (place.clone(), name.as_str().unwrap())));
    }
    let (templates, literals): (Vec<_>, Vec<_>) = listed.iter().partition(|(_, text)| text.contains('{'));
    let makes_it = |node: &str| templates.iter().any(|(_, template)| fill(template, node) == name);
    let owners: Vec<_> = literals.iter().filter(|(_, text)| *text == name).map(|(place, _)| place).collect();
    match owners[..] {
        [] => makes_it(node) || !name.split_once(':').is_some_and(|(_, end)| is_a_name(end) && makes_it(end)),
        [owner] if key == "users" && !owner.contains('*') && name != BOOTSTRAPPER => {
            owner == node || makes_it(node)
        }
        _ => true,
    }
}

fn fill(template: &str, node: &str) -> String {
    template.replace("{node}", node).replace("{host}", node.split('.').next().unwrap())
}

fn is_a_name(name: &str) -> bool {
    name.split('.').all(|label| {
        !label.is_empty()
            && label.trim_matches('-') == label
            && label.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
    })
}

#[derive(Default)]
struct Asked {
    common_name: String,
    organization: String,
    names: Vec<String>,
    ips: Vec<IpAddr>,
}

fn read(base64: &str) -> Outcome<Asked> {
    let pem = STANDARD.decode(base64.replace(['\r', '\n'], "")).map_err(|_| "base64")?;
    let pem = String::from_utf8(pem).map_err(|_| "PEM is text")?;
    let lines: Vec<_> = pem.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let ["-----BEGIN CERTIFICATE REQUEST-----", body @ .., "-----END CERTIFICATE REQUEST-----"] = &lines[..]
    else {
        return Err("one PEM block");
    };
    let der = STANDARD.decode(body.concat()).map_err(|_| "one PEM block")?;
    let Ok(([], request)) = X509CertificationRequest::from_der(&der) else { return Err("DER") };
    let info = &request.certification_request_info;

    let mut asked = Asked::default();
    need(info.subject.iter_attributes().count() == 2 && info.subject.iter_rdn().count() == 2, "two RDNs")?;
    asked.common_name = info.subject.iter_common_name().find_map(|cn| cn.as_str().ok()).ok_or("a CN")?.into();
    asked.organization = info.subject.iter_organization().find_map(|o| o.as_str().ok()).ok_or("an O")?.into();
    if let Ok(PublicKey::RSA(key)) = info.subject_pki.parsed() {
        need(x509_parser::num_bigint::BigUint::from_bytes_be(key.modulus).bits() >= 2048, "the key's size")?;
    }
    for attribute in info.iter_attributes() {
        let ParsedCriAttribute::ExtensionRequest(requested) = attribute.parsed_attribute() else {
            return Err("only extensions");
        };
        for extension in &requested.extensions {
            match extension.parsed_extension() {
                ParsedExtension::BasicConstraints(constraints) => need(!constraints.ca, "no CA")?,
                ParsedExtension::KeyUsage(usage) => need(!usage.key_cert_sign(), "no CA")?,
                ParsedExtension::SubjectAlternativeName(sans) => {
                    for san in &sans.general_names {
                        match *san {
                            GeneralName::DNSName(name) => asked.names.push(name.into()),
                            GeneralName::IPAddress(&[a, b, c, d]) => asked.ips.push([a, b, c, d].into()),
                            GeneralName::IPAddress(bytes) => {
                                let bytes = <[u8; 16]>::try_from(bytes).map_err(|_| "an address's length")?;
                                asked.ips.push(IpAddr::from(bytes).to_canonical());
                            }
                            _ => return Err("only names and addresses"),
                        }
                    }
                }
                _ => need(extension.oid.to_id_string() != "2.5.29.17", "readable SANs")?,
            }
        }
    }
    Ok(asked)
}

fn get<'a>(map: &'a Value, key: &str) -> &'a Value {
    let mut pairs = map.as_object().into_iter().flatten();
    pairs.find(|(k, _)| k.eq_ignore_ascii_case(key)).map_or(&Value::Null, |(_, value)| value)
}

fn is_full(spec: &Value) -> bool {
    get(spec, "apiVersion").is_string()
}

fn tidy(name: &str) -> String {
    name.strip_suffix('.').unwrap_or(name).to_ascii_lowercase()
}

fn texts(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::String(text) => vec![tidy(text.trim())],
        Value::Null => Vec::new(),
        other => vec![other.to_string()],
    }
}

type Entry<'a> = (String, &'a Value);

fn entries(spec: &Value) -> Vec<Entry<'_>> {
    let nodes = if is_full(spec) { get(spec, "nodes") } else { spec };
    nodes.as_object().into_iter().flatten().map(|(key, entry)| (tidy(key.trim()), entry)).collect()
}

fn entry_for<'a>(entries: &'a [Entry], node: &str) -> Option<&'a Entry<'a>> {
    let rank = |key: &str| (key.contains('*'), usize::MAX - key.replace('*', "").len(), key.to_owned());
    let usable = |key: &str| is_a_name(&key.replace('*', "x")) && key.len() <= 253;
    let matching = entries.iter().filter(|(key, _)| usable(key) && glob(key.as_bytes(), node.as_bytes()));
    if is_a_name(node) { matching.min_by_key(|(key, _)| rank(key)) } else { None }
}

fn glob(pattern: &[u8], name: &[u8]) -> bool {
    match (pattern, name) {
        ([], []) => true,
        ([b'*', rest @ ..], [c, more @ ..]) => *c != b'.' && (glob(rest, more) || glob(pattern, more)),
        ([p, rest @ ..], [c, more @ ..]) => p == c && glob(rest, more),
        _ => false,
    }
}

fn grants_name(entry: &Value, others: &[&Entry], reserved: &Value, node: &str, name: &str) -> bool {
    let names = |entry| texts(get(entry, "names"));
    let literal = |entry| !name.contains('{') && names(entry).contains(&name.into());
    let first_label = |name: &str| name.split('.').next().unwrap().to_owned();
    let expand = |template: &String| fill(template, node);
    literal(entry)
        || names(entry).iter().map(expand).any(|granted| granted == name)
            && !literal(reserved)
            && !others.iter().any(|(key, other)| key == name || literal(other))
            && !["kubernetes", "openshift", "api", "api-int", "localhost"]
                .contains(&first_label(name).as_str())
}

fn grants_ip(entry: &Value, others: &[&Entry], reserved: &Value, ip: IpAddr) -> bool {
    let is = |text: &str| text.parse::<IpAddr>().is_ok_and(|parsed| parsed.to_canonical() == ip);
    let literal = |entry| texts(get(entry, "ips")).iter().any(|text| is(text));
    let in_range = |entry| texts(get(entry, "ips")).iter().any(|text| holds(text, ip) == Some(true));
    literal(entry)
        || in_range(entry)
            && !(literal(reserved) || in_range(reserved) || ip.is_loopback())
            && !others.iter().any(|(key, other)| {
                is(key) || literal(other) || texts(get(other, "ips")).contains(&format!("{ip}/32"))
            })
}

fn holds(cidr: &str, ip: IpAddr) -> Option<bool> {
    let binary = |ip| match ip {
        IpAddr::V4(ip) => format!("{:032b}", u32::from(ip)),
        IpAddr::V6(ip) => format!("{:0128b}", u128::from(ip)),
    };
    let (base, length) = cidr.split_once('/')?;
    let base: IpAddr = base.parse().ok()?;
    let ip = match ip {
        IpAddr::V4(ip) if base != base.to_canonical() => ip.to_ipv6_mapped().into(),
        ip => ip,
    };
    Some(base.is_ipv4() == ip.is_ipv4() && binary(ip).starts_with(binary(base).get(..length.parse().ok()?)?))
}
