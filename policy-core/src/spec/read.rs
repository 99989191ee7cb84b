//! The two forms of the spec.

use std::fmt::Display;
use std::sync::Arc;

use super::entry::list_hint;
use super::fields::Field;
use super::{Bootstrap, Credentials, Entry, Grants, Names, Silence, Spec, SpecError, Window};
use crate::collections::sorted_set;
use crate::formats::yaml::{Lines, Yaml};
use crate::identity::{AGENTS, KUBELET, is_a_broad_group, is_shared_by_a_platform};
use crate::name::{is_node_name, normalise};
use crate::spec::Finding;
use crate::text::{Shown, listed};

pub(crate) const API_VERSION: &str = "csr-approver/v1";

const FULL_FORM_KEYS: [&str; 4] = ["agents", "join", "joinUntil", "bootstrap"];
const NOT_A_NODE_NAME: &str =
    "this is not a node name or pattern (letters, digits, - and . only, with * as the wildcard)";

pub(crate) const OTHER_APPROVERS: &str = "these are kubelet-csr-approver's values; in a spec, write providerRegex as a key such as node-*, and providerIpPrefixes as that entry's ips";
const NO_REGEX: &str = "write * for one or more characters other than a dot, as in node-*.example.com";

type Result<T> = std::result::Result<T, SpecError>;

pub(super) fn spec(yaml: &Yaml, lines: &Lines) -> Result<Spec> {
    let root = Field::root(yaml, lines);
    if yaml.get("providerRegex").and_then(Yaml::text).is_some() {
        return Err(SpecError::whole(OTHER_APPROVERS));
    }
    // A plain spec may have a node called `apiversion`, whose value is a mapping.
    let has_version = yaml
        .pairs()
        .iter()
        .any(|(key, value)| key.eq_ignore_ascii_case("apiVersion") && !matches!(value, Yaml::Map(_)));
    let mut spec = Spec { full_form: has_version, ..Spec::default() };
    if spec.full_form {
        full_form(&root, &mut spec)?;
    } else {
        entries(&root, &mut spec)?;
    }
    if !spec.entries.iter().any(|entry| is_node_key(&entry.key)) {
        let why = spec.warnings.first().map(|warning| format!(" ({warning})")).unwrap_or_default();
        return Err(SpecError::whole(&format!("the spec is empty: it lists no node{why}")));
    }
    // The plain form takes any key, so it would also take any other program's file.
    if let Some(unknown) = spec.warnings.iter().find(|warning| warning.code == "unknown-key")
        && spec.entries.iter().all(|entry| entry.grants.is_empty())
    {
        return Err(SpecError::whole(&format!("it is not a spec: it grants nothing ({unknown})")));
    }
    if spec.unlisted_warnings > 0 {
        let message = format!("{} more keys have no effect", spec.unlisted_warnings);
        spec.warnings.push(Finding::new("unknown-key", "...", message, "fix the keys above first"));
    }
    spec.warnings.extend(super::ignored::warnings(&spec));
    spec.index();
    Ok(spec)
}

fn refuse_unknown(field: Field, suggestion: &dyn Display) -> Result<()> {
    Err(field.error(format_args!("unknown key; {suggestion}")))
}

fn full_form(root: &Field, spec: &mut Spec) -> Result<()> {
    // Before any other key, which a later version may have brought.
    for version in
        root.children(format_args!("a mapping"))?.filter(|field| field.key.eq_ignore_ascii_case("apiVersion"))
    {
        let text = version.value.text().unwrap_or_default().trim();
        if !text.eq_ignore_ascii_case(API_VERSION) {
            return Err(
                version.error(format_args!("{} is unknown; this release reads {API_VERSION}", Shown(text)))
            );
        }
    }
    let keys = ["apiVersion", "nodes", "banned", "reserved", "client", "ignore", "maxExpirationSeconds"];
    let [_, nodes, banned, reserved, client, ignore, max_expiration] =
        root.named(keys, &mut |field, suggestion| match super::holders::is_an_entry(field.value) {
            true => refuse_unknown(field, &"if it is a node, indent it and the other entries under `nodes:`"),
            false => refuse_unknown(field, suggestion),
        })?;
    spec.banned = sorted_set(list(banned, banned_name)?);
    if let Some(nodes) = nodes {
        entries(&nodes, spec)?;
    }
    if let Some(reserved) = reserved {
        let [names, ips] = reserved.named(["names", "ips"], &mut refuse_unknown)?;
        spec.reserved = grants(names, ips)?;
        if let (Some(names), Some(template)) = (names, spec.reserved.templates.first()) {
            return Err(names.error(format_args!("{template} has a placeholder, which needs a node")));
        }
    }
    if let Some(client) = client {
        let [renew, bootstrap] = client.named(["renew", "bootstrap"], &mut refuse_unknown)?;
        spec.renew = renew.map_or(Ok(false), |renew| renew.boolean())?;
        spec.bootstrap = bootstrap.as_ref().map(self::bootstrap).transpose()?;
    }
    spec.index_joiners();
    if let Some(ignore) = ignore {
        let [users, groups] = ignore.named(["users", "groups"], &mut refuse_unknown)?;
        let names = |field, joiners| list(field, |name| ignorable(name, joiners)).map(Names::literal);
        spec.ignore = Credentials {
            users: names(users, &spec.joiners.users)?,
            groups: names(groups, &spec.joiners.groups)?,
        };
    }
    if let Some(limit) = max_expiration {
        let text = limit.text()?;
        let seconds = text.parse().ok().filter(|seconds| *seconds > 0);
        let bad = || limit.error(format_args!("{} is not a whole number of seconds above 0", Shown(text)));
        spec.max_expiration_seconds = Some(seconds.ok_or_else(bad)?);
    }
    Ok(())
}

fn banned_name(text: &str) -> std::result::Result<String, String> {
    let name = normalise(text);
    if is_node_name(&name) {
        Ok(name.into())
    } else if name.contains('*') {
        Err(format!("{} is a pattern; list each banned node by its name", Shown(text)))
    } else {
        Err(format!("{} is not a node's name{}", Shown(text), list_hint(text)))
    }
}

fn bootstrap(field: &Field) -> Result<Bootstrap> {
    let [users, groups, until, after] =
        field.named(["users", "groups", "rejoinUntil", "rejoinAfter"], &mut refuse_unknown)?;
    let names = |field| list(field, identity).map(Names::with_placeholders);
    let credentials = Credentials { users: names(users)?, groups: names(groups)? };
    Ok(Bootstrap {
        credentials: users.or(groups).map(|_| credentials),
        rejoin_after: after
            .map(|after| Silence::parse(after.text()?).map_err(|cause| after.error(cause)))
            .transpose()?,
        rejoin: until.map(|until| until.deadline().map(Window::Until)).transpose()?,
    })
}

/// The admission rule passes what is ignored, so that must not be a credential that nodes hold.
fn ignorable(name: &str, joiners: &Names) -> std::result::Result<String, String> {
    let what = match name {
        _ if KUBELET.node(name).is_some() => "is a node",
        _ if is_a_broad_group(name) => "covers every node, or everybody",
        _ if is_shared_by_a_platform(name) => "is a credential that all machines share",
        _ if joiners.could_be(name) => "may bootstrap",
        _ => return identity(name),
    };
    Err(format!("{} {what}, and cannot be ignored; list the other software's own user or group", Shown(name)))
}

fn identity(text: &str) -> std::result::Result<String, String> {
    if text.is_empty() { Err("an empty name is nobody's".into()) } else { Ok(text.into()) }
}

pub(crate) fn is_node_key(key: &str) -> bool {
    is_node_name(key) || is_node_name(&key.replace('*', "x"))
}

fn entries(nodes: &Field, spec: &mut Spec) -> Result<()> {
    spec.entries.reserve(nodes.value.pairs().len());
    spec.keys.reserve(nodes.value.pairs().len());
    for field in nodes.children(format_args!("a mapping of node names to their names and ips"))? {
        let key = normalise(field.key.trim());
        let is_a_regex = key.contains(['^', '$', '[', '(', '\\', '+', '|']) || key.contains(".*");
        if is_node_key(&key) {
            if is_a_regex && key.matches('*').count() == key.matches(".*").count() {
                warn(
                    spec,
                    "regex-key",
                    &field,
                    "a key is no regular expression, so .* is a dot and then one label",
                    &NO_REGEX,
                );
            }
        } else {
            let remedy = if is_a_regex { NO_REGEX } else { "use the name of the Node object" };
            if spec.full_form {
                return Err(field.error(format_args!("{NOT_A_NODE_NAME}; {remedy}")));
            }
            // The plain form takes any key. What such an entry lists stays pinned.
            warn(spec, "unusable-key", &field, NOT_A_NODE_NAME, &remedy);
            if !matches!(field.value, Yaml::Map(_)) {
                continue;
            }
        }
        let id = spec.entries.len();
        let key = Arc::<str>::from(key);
        if spec.keys.insert(key.clone(), id).is_some() {
            return Err(field.error(format_args!("duplicate key: {} has an entry already", Shown(&key))));
        }
        let mut entry = Entry { id, key, ..Entry::default() };
        if spec.full_form {
            full_entry(&field, &mut entry)?;
        } else {
            plain_entry(&field, &mut entry, spec)?;
        }
        spec.entries.push(entry);
    }
    Ok(())
}

fn full_entry(field: &Field, entry: &mut Entry) -> Result<()> {
    let [agents, join, join_until, bootstrap] = FULL_FORM_KEYS;
    let [names, ips, agents, join, join_until, bootstrap] =
        field.named(["names", "ips", agents, join, join_until, bootstrap], &mut refuse_unknown)?;
    entry.grants = grants(names, ips)?;
    entry.agents = list(agents, |text| {
        AGENTS.iter().find(|agent| agent.name.eq_ignore_ascii_case(text)).ok_or_else(|| {
            format!("{} is not an agent; there are {}", Shown(text), listed(AGENTS.iter().map(|a| a.name)))
        })
    })?;
    entry.join = match (join, join_until) {
        (Some(join), Some(_)) => return Err(join.error("it contradicts joinUntil; keep one of the two")),
        (Some(join), None) => Some(if join.boolean()? { Window::Open } else { Window::Closed }),
        (None, until) => until.map(|until| until.deadline().map(Window::Until)).transpose()?,
    };
    entry.bootstrap = bootstrap.as_ref().map(self::bootstrap).transpose()?.map(Box::new);
    Ok(())
}

fn plain_entry(field: &Field, entry: &mut Entry, spec: &mut Spec) -> Result<()> {
    // A plain spec has no bans, and here the key would be a node's name.
    if &*entry.key == "banned" && matches!(field.value, Yaml::List(_) | Yaml::Text(_)) {
        return Err(field
            .error(format_args!("a ban needs the full form: start with `apiVersion: {API_VERSION}`, and indent the entries under `nodes:`")));
    }
    let needs_full_form =
        || format!("it belongs to the full form, which starts with apiVersion: {API_VERSION}");
    let [names, ips] = field.named(["names", "ips"], &mut |unknown, suggestion| {
        // Read as a plain spec, a full one that lacks its first line would approve nothing, silently.
        if &*entry.key == "nodes" && matches!(unknown.value, Yaml::Map(_)) {
            return Err(field.error(needs_full_form()));
        }
        let full_form = matches!(&*entry.key, "client" | "ignore")
            || FULL_FORM_KEYS.iter().any(|key| key.eq_ignore_ascii_case(unknown.key));
        let remedy: &dyn Display = if full_form { &needs_full_form() } else { suggestion };
        warn(spec, "unknown-key", &unknown, "this key is unknown, and has no effect", remedy);
        Ok(())
    })?;
    entry.grants = grants(names, ips)?;
    Ok(())
}

fn warn(spec: &mut Spec, code: &'static str, field: &Field, message: &str, remedy: &dyn Display) {
    const MAX: usize = 100;
    if spec.warnings.len() == MAX {
        spec.unlisted_warnings += 1;
        return;
    }
    let line = field.line().map(|line| format!(" (line {line})")).unwrap_or_default();
    spec.warnings.push(Finding::new(code, field, format!("{message}{line}"), remedy.to_string()));
}

fn grants(names: Option<Field>, ips: Option<Field>) -> Result<Grants> {
    let mut grants = Grants::default();
    list(names, |text| grants.add_name(text))?;
    list(ips, |text| grants.add_address(text))?;
    grants.finish();
    Ok(grants)
}

fn list<T>(
    field: Option<Field>,
    mut read: impl FnMut(&str) -> std::result::Result<T, String>,
) -> Result<Vec<T>> {
    let mut items = Vec::new();
    if let Some(field) = field {
        field.each(&mut |text| read(text).map(|item| items.push(item)))?;
    }
    Ok(items)
}
