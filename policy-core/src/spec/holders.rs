//! Files that hold a spec as text: a ConfigMap, the chart's values, a HelmRelease and an Application.
//!
//! This lists each thing in a file that could be the spec, or could change it. Nothing here knows
//! which of two would win, since each tool has its own order.

use crate::formats::yaml::Yaml;
use crate::text::Shown;

/// The ConfigMap that the approver reads.
const INSTALLED: &str = "openshift-csr-approver";
/// These can install or patch anything.
const INSTALLERS: [&str; 5] =
    ["ApplicationSet", "Kustomization", "ResourceSet", "HelmChart", "HelmChartConfig"];

pub(super) const NOT_TEXT: &str =
    "a value `spec` that is not text (write `spec: |`, and indent the spec below it)";

pub(super) enum Found<'a> {
    /// A spec's text, and the key that it stands at.
    Spec { key: &'a str, text: &'a str, place: String },
    /// The chart's values as text, as Argo CD takes them, and what sets the spec if they do not.
    Values { key: &'a str, text: &'a str, otherwise: Option<String> },
    /// What may set the spec, and cannot be read here.
    Unreadable(String),
}

/// In a plain spec, `kind` could only be a node, whose value is no text.
pub(crate) fn are_objects(documents: &[Yaml]) -> bool {
    documents.iter().any(|document| text(document, "kind").is_some() && document.get("nodes").is_none())
}

/// Whether this item of a HelmRelease's `valuesFrom` sets the spec to a ConfigMap's, and nothing else.
pub(crate) fn gives_the_spec(reference: &Yaml) -> bool {
    let wanted =
        [("kind", "ConfigMap"), ("valuesKey", "spec.yaml"), ("targetPath", "spec"), ("literal", "true")];
    wanted.iter().all(|(key, value)| text(reference, key) == Some(value))
}

/// Empty if the documents can only be the spec itself.
pub(super) fn in_file<'a>(documents: &'a [Yaml]) -> Vec<Found<'a>> {
    if are_objects(documents) {
        let objects: Vec<_> = documents.iter().flat_map(|it| it.get("items").unwrap_or(it).items()).collect();
        let found = in_objects(&objects);
        let none = "Kubernetes objects, of which none is a ConfigMap with a spec.yaml, or a HelmRelease or Application with the value `spec`";
        return if found.is_empty() { vec![Found::Unreadable(none.into())] } else { found };
    }
    if documents.iter().any(|document| matches!(document.get("releases"), Some(Yaml::List(_)))) {
        return vec![Found::Unreadable("a helmfile's releases".into())];
    }
    let mut found: Vec<_> = documents.iter().flat_map(in_values).collect();
    // Otherwise `spec` is a node's name.
    if !documents.iter().any(holds_text) {
        found.clear();
    } else if let Some((node, _)) =
        documents.iter().flat_map(Yaml::pairs).find(|(_, value)| is_an_entry(value))
    {
        found.push(Found::Unreadable(format!("the entry {} beside it", Shown(node))));
    }
    found
}

pub(super) fn in_values<'a>(values: &'a Yaml) -> Vec<Found<'a>> {
    let own = values.each("spec").into_iter().map(|(key, value)| match value.text() {
        Some(text) => Found::Spec { key, text, place: "a value `spec`".into() },
        None => Found::Unreadable(NOT_TEXT.into()),
    });
    let nested = in_subchart(values).map(|name| format!("a value `spec` under {}", Shown(name)));
    own.chain(nested.map(Found::Unreadable)).collect()
}

pub(super) fn is_an_entry(value: &Yaml) -> bool {
    value.pairs().iter().any(|(key, _)| key.eq_ignore_ascii_case("names") || key.eq_ignore_ascii_case("ips"))
}

fn holds_text(values: &Yaml) -> bool {
    text(values, "spec").is_some() || in_subchart(values).is_some()
}

/// The key under which a parent chart passes on a spec. A label called `spec` has no colon.
fn in_subchart<'a>(values: &'a Yaml) -> Option<&'a str> {
    fn has_spec(yaml: &Yaml) -> bool {
        match yaml {
            Yaml::List(items) => items.iter().any(has_spec),
            _ => yaml.pairs().iter().any(|(key, value)| {
                (key == "spec" && value.text().is_some_and(|text| text.contains(':'))) || has_spec(value)
            }),
        }
    }
    values.pairs().iter().find_map(|(key, value)| match &**key {
        "<<" => value.items().iter().find_map(in_subchart),
        key => has_spec(value).then_some(key),
    })
}

fn in_objects<'a>(objects: &[&'a Yaml]) -> Vec<Found<'a>> {
    let is_a_config_map = |object: &&Yaml| text(object, "kind").is_none_or(|kind| kind == "ConfigMap");
    let mut config_maps: Vec<_> = objects.iter().copied().filter(is_a_config_map).collect();
    if config_maps.iter().any(|it| metadata(it, "name") == Some(INSTALLED)) {
        config_maps.retain(|it| metadata(it, "name") == Some(INSTALLED));
    }
    let mut found: Vec<_> = config_maps.iter().flat_map(|it| in_config_map(it)).collect();
    config_maps.retain(|it| !in_config_map(it).is_empty());
    for object in objects {
        match text(object, "kind").unwrap_or_default() {
            "HelmRelease" => found.extend(in_helm_release(object, config_maps.first().copied())),
            "Application" => {
                let sources = [at(object, &["spec", "source"]), at(object, &["spec", "sources"])].concat();
                let helms = sources.into_iter().flat_map(|source| at(source, &["helm"]));
                found.extend(helms.flat_map(|helm| in_argo(object, helm)));
            }
            kind if INSTALLERS.contains(&kind) => found.push(Found::Unreadable(named(object))),
            _ => {}
        }
    }
    found
}

fn in_config_map<'a>(object: &'a Yaml) -> Vec<Found<'a>> {
    let specs = at(object, &["data"]).into_iter().flat_map(|data| data.each("spec.yaml"));
    let found = |(key, value): (_, &'a Yaml)| match value.text() {
        Some(text) => Found::Spec { key, text, place: named(object) },
        None => Found::Unreadable("a spec.yaml that is not text (write `spec.yaml: |`)".into()),
    };
    specs.map(found).collect()
}

fn in_helm_release<'a>(release: &'a Yaml, config_map: Option<&Yaml>) -> Vec<Found<'a>> {
    let unreadable = |what| Found::Unreadable(format!("{what} in {}", named(release)));
    let mut found: Vec<_> = at(release, &["spec", "values"]).into_iter().flat_map(in_values).collect();
    if found.iter().any(|found| matches!(found, Found::Spec { text, .. } if text.contains("${"))) {
        found.push(unreadable("a ${VARIABLE} for `flux envsubst`"));
    }
    let (beside, elsewhere): (Vec<_>, Vec<_>) =
        at(release, &["spec", "valuesFrom"]).into_iter().partition(|reference| {
            let namespaces =
                config_map.and_then(|it| metadata(it, "namespace")).zip(metadata(release, "namespace"));
            gives_the_spec(reference)
                && config_map.is_some_and(|it| metadata(it, "name") == text(reference, "name"))
                && namespaces.is_none_or(|(one, other)| one == other)
        });
    let has_spec = !found.is_empty() || !beside.is_empty();
    // Flux lets the release's own values win over all but a targetPath. A later valuesFrom wins over an earlier.
    let has_its_own = !found.is_empty();
    let has_files =
        !elsewhere.is_empty() || !at(release, &["spec", "chart", "spec", "valuesFiles"]).is_empty();
    if (has_files && !has_its_own) || elsewhere.iter().any(|reference| names_spec(reference, &["targetPath"]))
    {
        found.push(unreadable("valuesFrom or valuesFiles"));
    }
    if has_spec && !at(release, &["spec", "postRenderers"]).is_empty() {
        found.push(unreadable("postRenderers"));
    }
    found
}

fn in_argo<'a>(application: &Yaml, helm: &'a Yaml) -> Vec<Found<'a>> {
    let place = |what| format!("{what} in {}", named(application));
    let files = (!at(helm, &["valueFiles"]).is_empty()).then(|| place("valueFiles"));
    let objects = at(helm, &["valuesObject"]);
    let mut found: Vec<_> = objects.iter().flat_map(|values| in_values(values)).collect();
    // Argo CD reads `values` only where there is no `valuesObject`.
    if objects.is_empty() {
        for (key, value) in helm.each("values") {
            found.extend(value.text().map(|text| Found::Values { key, text, otherwise: files.clone() }));
        }
    }
    for key in ["parameters", "fileParameters"] {
        if at(helm, &[key]).iter().any(|parameter| names_spec(parameter, &["name", "value"])) {
            found.push(Found::Unreadable(place(key)));
        }
    }
    if found.is_empty() {
        found.extend(files.map(Found::Unreadable));
    }
    found
}

/// These fields go to `helm --set`, which drops backslashes and takes several settings at once.
fn names_spec(setting: &Yaml, keys: &[&str]) -> bool {
    let mut texts = keys.iter().flat_map(|key| at(setting, &[key])).filter_map(Yaml::text);
    texts.any(|text| text.replace('\\', "").split([',', '=', '.', '[']).any(|word| word.trim() == "spec"))
}

/// Everything that these keys lead to, with each list taken apart.
pub(crate) fn at<'a>(yaml: &'a Yaml, keys: &[&str]) -> Vec<&'a Yaml<'a>> {
    keys.iter().fold(vec![yaml], |parents, key| {
        parents.into_iter().flat_map(|parent| parent.each(key)).flat_map(|(_, value)| value.items()).collect()
    })
}

fn text<'a>(yaml: &'a Yaml, key: &str) -> Option<&'a str> {
    yaml.each(key).into_iter().rev().find_map(|(_, value)| value.text())
}

fn metadata<'a>(object: &'a Yaml, key: &str) -> Option<&'a str> {
    text(at(object, &["metadata"]).pop()?, key)
}

fn named(object: &Yaml) -> String {
    let kind = Shown(text(object, "kind").unwrap_or("ConfigMap"));
    metadata(object, "name")
        .map_or_else(|| format!("the {kind}"), |name| format!("the {kind} {}", Shown(name)))
}
