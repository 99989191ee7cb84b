//! Files that hold a spec as text: a ConfigMap, the chart's values, a HelmRelease and an Application.

use std::borrow::Cow;

use super::SpecError;
use crate::formats::yaml::Yaml;

const NOT_TEXT: &str =
    "the chart's value `spec` must be text, not a mapping; write `spec: |` and indent the spec below it";

/// A text inside a file, and the key that it stands at.
pub(super) struct Inner<'a> {
    pub key: &'a str,
    pub text: &'a str,
    /// It is the chart's values, which in turn hold the spec. Argo CD takes them so.
    pub is_values: bool,
}

type Found<'a> = Result<Option<Inner<'a>>, SpecError>;

/// `None` if the documents are the spec itself.
pub(super) fn find<'a>(documents: &'a [Yaml]) -> Found<'a> {
    // In a plain spec, `kind` could only be a node, whose value is no text.
    if !documents.iter().any(|document| kind(document).is_some() && document.get("nodes").is_none()) {
        return match documents {
            [only] if only.get("apiVersion").is_none() && !has_a_node_called_spec(only) => in_values(only),
            _ => Ok(None),
        };
    }
    let objects = || documents.iter().flat_map(|document| document.get("items").unwrap_or(document).items());
    if let Some(found) = in_config_map(objects())? {
        return Ok(Some(found));
    }
    // Other charts' releases may stand beside ours, so a fault counts only if no spec is found.
    let (mut specs, mut fault) = (Vec::new(), None);
    for found in objects().flat_map(in_release) {
        match found {
            Ok(found) => specs.extend(found),
            Err(error) => fault = fault.or(Some(error)),
        }
    }
    if specs.len() > 1 {
        return Err(SpecError::whole(
            "several releases have a value `spec`; give a file with only csr-approver's",
        ));
    }
    let none = "these are Kubernetes objects, and none is a ConfigMap with a spec.yaml, or a HelmRelease or Application with the value `spec`";
    specs.pop().map(Some).ok_or_else(|| fault.unwrap_or_else(|| SpecError::whole(none)))
}

pub(super) fn in_values<'a>(values: &'a Yaml) -> Found<'a> {
    let mut specs = values.pairs().iter().filter(|(key, _)| key == "spec");
    match (specs.next(), specs.next()) {
        (Some(_), Some(_)) => Err(SpecError::whole("the chart's values have `spec` twice; keep one")),
        (Some((key, Yaml::Text(text))), _) => Ok(Some(Inner { key, text, is_values: false })),
        (Some((_, Yaml::Map(_))), _) => Err(SpecError::whole(NOT_TEXT)),
        _ => Ok(None),
    }
}

/// An entry has `names` or `ips`, or else holds no mapping. A spec does the opposite.
fn has_a_node_called_spec(document: &Yaml) -> bool {
    let Some(Yaml::Map(fields)) = document.get("spec") else { return false };
    let is_an_entrys =
        |(key, _): &(Cow<str>, _)| key.eq_ignore_ascii_case("names") || key.eq_ignore_ascii_case("ips");
    let is_a_specs = |(key, value): &(_, Yaml)| {
        key == "apiVersion" || (matches!(value, Yaml::Map(_)) && key != "bootstrap")
    };
    fields.iter().any(is_an_entrys) || !fields.iter().any(is_a_specs)
}

fn kind<'a>(object: &'a Yaml) -> Option<&'a str> {
    object.get("kind")?.text()
}

fn in_config_map<'a>(objects: impl Iterator<Item = &'a Yaml<'a>>) -> Found<'a> {
    let mut specs = objects
        .filter(|object| kind(object).is_none_or(|kind| kind == "ConfigMap"))
        .filter_map(|config_map| config_map.get("data"))
        .flat_map(Yaml::pairs)
        .filter(|(key, _)| key == "spec.yaml");
    match (specs.next(), specs.next()) {
        (Some((key, Yaml::Text(text))), None) => Ok(Some(Inner { key, text, is_values: false })),
        (Some(_), None) => {
            Err(SpecError::whole("the ConfigMap's spec.yaml is not text; write `spec.yaml: |`"))
        }
        (Some(_), Some(_)) => {
            Err(SpecError::whole("there are several ConfigMaps with a spec.yaml; give one"))
        }
        (None, _) => Ok(None),
    }
}

fn in_release<'a>(object: &'a Yaml) -> Vec<Found<'a>> {
    let list = |key| object.at(&["spec", key]).into_iter().flat_map(Yaml::items);
    match kind(object) {
        Some("HelmRelease") if sets_spec(list("valuesFrom"), "targetPath") => {
            vec![Err(set_elsewhere("valuesFrom"))]
        }
        Some("HelmRelease") => list("values").map(in_values).collect(),
        Some("Application") => list("source")
            .chain(list("sources"))
            .filter_map(|source| source.get("helm"))
            .map(in_argo)
            .collect(),
        _ => Vec::new(),
    }
}

/// In Argo CD's order of precedence.
fn in_argo<'a>(helm: &'a Yaml) -> Found<'a> {
    for key in ["parameters", "fileParameters"] {
        if sets_spec(helm.get(key).into_iter().flat_map(Yaml::items), "name") {
            return Err(set_elsewhere(key));
        }
    }
    if let Some(values @ Yaml::Map(_)) = helm.get("valuesObject") {
        return in_values(values);
    }
    Ok(helm.pairs().iter().find_map(|(key, value)| {
        let text = value.text().filter(|text| key == "values" && text.contains("spec"))?;
        Some(Inner { key, text, is_values: true })
    }))
}

fn sets_spec<'a>(mut references: impl Iterator<Item = &'a Yaml<'a>>, key: &str) -> bool {
    references.any(|reference| reference.get(key).and_then(Yaml::text) == Some("spec"))
}

/// That overrides any spec in the object, which a reviewer must then not take for the real one.
fn set_elsewhere(key: &str) -> SpecError {
    SpecError::whole(&format!("this release gets its spec from {key}; give the file that holds that spec"))
}
