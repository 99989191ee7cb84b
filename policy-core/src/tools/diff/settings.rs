//! All that a file says beside its spec: the chart's values, and Kubernetes objects.

use std::collections::BTreeMap;

use crate::formats::yaml::{Source, Yaml};
use crate::spec::{SpecError, holders};
use crate::text::{Shown, without_bom};

/// Each setting by the keys that lead to it. A list is one setting, unless its items have settings of their own.
pub(super) type Settings = BTreeMap<Vec<String>, String>;

#[derive(Default)]
pub(super) struct Install {
    pub values: Settings,
    /// By kind and name.
    pub objects: BTreeMap<(String, String), Settings>,
}

/// The lists whose items have settings of their own.
const WALKED_LISTS: [&str; 2] = ["containers", "sources"];

impl Install {
    /// Takes a file that holds a spec, and is more than that spec.
    pub fn read(file: &str) -> Result<Self, SpecError> {
        let mut install = Self::default();
        with_documents(file, |documents| {
            if !holders::are_objects(documents) {
                documents.iter().for_each(|values| install.add_values(values));
                return Ok(());
            }
            documents
                .iter()
                .flat_map(|it| it.get("items").unwrap_or(it).items())
                .try_for_each(|object| install.add_object(object))
        })?;
        Ok(install)
    }

    pub fn is_only_a_config_map(&self) -> bool {
        self.values.is_empty()
            && self.objects.len() == 1
            && self.objects.keys().all(|(kind, _)| kind == "ConfigMap" || kind.is_empty())
    }

    fn add_values(&mut self, values: &Yaml) {
        flatten(values, &mut Vec::new(), &mut self.values);
        self.values.retain(|keys, value| keys != &["spec"] && value != "{}");
    }

    fn add_object(&mut self, object: &Yaml) -> Result<(), SpecError> {
        let text = |keys: &[&str]| object.at(keys).and_then(Yaml::text).unwrap_or_default().to_owned();
        let (kind, name) = (text(&["kind"]), text(&["metadata", "name"]));
        let mut settings = Settings::new();
        flatten(object, &mut Vec::new(), &mut settings);
        let is_under =
            |keys: &[String], start: &[&str]| keys.get(..start.len()).is_some_and(|first| first == start);
        let helms =
            || ["source", "sources"].into_iter().flat_map(|key| holders::at(object, &["spec", key, "helm"]));
        let (values, is_unseen): (Vec<_>, _) = match &*kind {
            "HelmRelease" => (
                holders::at(object, &["spec", "values"]),
                holders::at(object, &["spec", "valuesFrom"])
                    .iter()
                    .any(|from| !holders::gives_the_spec(from))
                    || ["valuesFiles", "valuesFile"]
                        .iter()
                        .any(|key| !holders::at(object, &["spec", "chart", "spec", key]).is_empty()),
            ),
            "Application" => (
                // Argo CD reads `values` only where there is no `valuesObject`.
                helms().flat_map(|helm| helm.get("valuesObject").or(helm.get("values"))).collect(),
                helms().any(|helm| {
                    ["valueFiles", "fileParameters"].iter().any(|key| !holders::at(helm, &[key]).is_empty())
                }),
            ),
            _ => (Vec::new(), false),
        };
        // Another chart's values mean something else, so they stay that object's settings.
        let has_spec = |values: &&Yaml| {
            values.get("spec").is_some() || values.text().is_some_and(|text| text.contains("spec"))
        };
        let is_ours = values.iter().any(has_spec) || !holders::at(object, &["spec", "valuesFrom"]).is_empty();
        let values = if is_ours { values } else { Vec::new() };
        if is_unseen && is_ours {
            return Err(SpecError::whole(&format!(
                "the {kind} {} takes values from another file or object, which could turn the gate off; render the chart with all of its values, before and after the change, and give those two files: helm template RELEASE CHART -f VALUES > rendered.yaml",
                Shown(&name)
            )));
        }
        for values in values {
            match values.text() {
                Some(text) => with_documents(text, |documents| {
                    documents.iter().for_each(|values| self.add_values(values));
                    Ok(())
                })?,
                None => self.add_values(values),
            }
        }
        settings.retain(|keys, _| match &*kind {
            "ConfigMap" | "" => keys != &["data", "spec.yaml"],
            _ if !is_ours => true,
            "HelmRelease" => !is_under(keys, &["spec", "values"]),
            "Application" => {
                !keys.windows(2).any(|pair| pair == ["helm", "values"] || pair == ["helm", "valuesObject"])
            }
            _ => true,
        });
        let known = self.objects.entry((kind, name)).or_default();
        settings.into_iter().for_each(|(keys, value)| add(known, keys, &value));
        Ok(())
    }
}

fn with_documents(text: &str, read: impl FnOnce(&[Yaml]) -> Result<(), SpecError>) -> Result<(), SpecError> {
    let fault = |error| SpecError::yaml(error, 0);
    let source = Source::spec(without_bom(text)).map_err(fault)?;
    let mut documents = source.documents().map_err(fault)?;
    documents.iter_mut().try_for_each(Yaml::merge).map_err(fault)?;
    read(&documents)
}

fn flatten(yaml: &Yaml, keys: &mut Vec<String>, settings: &mut Settings) {
    match yaml {
        Yaml::Null => {}
        Yaml::Text(text) => add(settings, keys.clone(), text),
        Yaml::Map(pairs) if !pairs.is_empty() => {
            for (key, value) in pairs {
                keys.push(key.to_string());
                flatten(value, keys, settings);
                keys.pop();
            }
        }
        Yaml::List(items) if keys.last().is_some_and(|key| WALKED_LISTS.contains(&&**key)) => {
            for (place, item) in items.iter().enumerate() {
                keys.push(place.to_string());
                flatten(item, keys, settings);
                keys.pop();
            }
        }
        _ => add(settings, keys.clone(), &yaml.to_json()),
    }
}

/// Which of two values for one key wins is not guessed: the setting has both.
fn add(settings: &mut Settings, keys: Vec<String>, value: &str) {
    settings.entry(keys).and_modify(|known| known.extend([" and ", value])).or_insert_with(|| value.into());
}
