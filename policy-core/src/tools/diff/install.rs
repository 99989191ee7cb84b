//! What a change beside the spec allows. A setting counts as allowing more, unless it is listed here.

use std::collections::BTreeSet;

use super::settings::{Install, Settings};
use super::{Change, Direction};
use crate::text::Shown;

/// The chart's values that cannot weaken what is enforced, with all that is under them.
pub const HARMLESS_VALUES: [&str; 14] = [
    "image.tag",
    "image.pullPolicy",
    "imagePullSecrets",
    "labels",
    "metrics",
    "podAnnotations",
    "podDisruptionBudget",
    "podLabels",
    "priorityClassName",
    "replicas",
    "resources",
    "specCheck",
    "topologySpreadConstraints",
    "webhook.replicas",
];

/// The same in objects. `pod` stands for a workload's template, and `*` for any one key.
const HARMLESS_FIELDS: [&str; 24] = [
    "metadata.labels",
    "pod.metadata",
    "pod.spec.containers.*.imagePullPolicy",
    "pod.spec.containers.*.resources",
    "pod.spec.imagePullSecrets",
    "pod.spec.priorityClassName",
    "pod.spec.topologySpreadConstraints",
    "spec.replicas",
    // A new version of the chart is like a new tag.
    "spec.chart.spec.version",
    "spec.source.targetRevision",
    "spec.sources.*.targetRevision",
    "spec.chart.spec.interval",
    "spec.interval",
    "spec.timeout",
    // The API server and kubectl write these.
    "metadata.annotations.deployment.kubernetes.io/revision",
    "metadata.annotations.kubectl.kubernetes.io/last-applied-configuration",
    "metadata.creationTimestamp",
    "metadata.generation",
    "metadata.managedFields",
    "metadata.resourceVersion",
    "metadata.selfLink",
    "metadata.uid",
    "status",
    "spec.jobTemplate.metadata",
];
const HARMLESS_KINDS: [&str; 3] = ["PodDisruptionBudget", "PrometheusRule", "ServiceMonitor"];

/// The values that enforce more when they are true, whether they are by default, and what passes without them.
const SWITCHES: [(&str, bool, &str); 3] = [
    (
        "gate.enabled",
        true,
        "banned nodes' writes and renewals, and joins under any name, which the gate refuses",
    ),
    (
        "webhook.enabled",
        false,
        "other people's approvals of what the spec rejects, which the webhook refuses",
    ),
    ("webhook.failClosed", true, "other people's approvals while the webhook is down"),
];

pub(super) fn compare(old: &Install, new: &Install) -> Vec<Change> {
    let mut changes = Vec::new();
    let mut add =
        |change, path: &str, message| changes.push(Change { change, path: Shown(path).to_string(), message });
    for (path, before, after) in differences(&old.values, &new.values) {
        if let Some((direction, message)) = of_a_value(&path, before, after) {
            add(direction, &path, message);
        }
    }
    let all: BTreeSet<_> = old.objects.keys().chain(new.objects.keys()).collect();
    for object @ (kind, name) in all.into_iter().filter(|(kind, _)| !HARMLESS_KINDS.contains(&&**kind)) {
        let place = format!("{kind}/{name}");
        let Some((before, after)) = old.objects.get(object).zip(new.objects.get(object)) else {
            let message =
                match (new.objects.contains_key(object), kind.starts_with("ValidatingAdmissionPolicy")) {
                    (false, true) => "what this part of the gate refused: it is removed".into(),
                    (is_new, _) => {
                        format!("possibly more: this object is {}", if is_new { "new" } else { "removed" })
                    }
                };
            add(Direction::Allows, &place, message);
            continue;
        };
        for (path, before, after) in differences(before, after) {
            let field = path.replacen("spec.jobTemplate.spec.template.", "pod.", 1).replacen(
                "spec.template.",
                "pod.",
                1,
            );
            let is_a_new_tag = is_under(&field, "pod.spec.containers.*.image")
                && before.map(repository) == after.map(repository);
            if !is_a_new_tag && !is_harmless(&HARMLESS_FIELDS, &field, after) {
                add(
                    Direction::Allows,
                    &format!("{place} {path}"),
                    possibly_more(&format!("{kind}.{path}"), before, after),
                );
            }
        }
    }
    changes
}

fn differences<'a>(
    old: &'a Settings,
    new: &'a Settings,
) -> impl Iterator<Item = (String, Option<&'a str>, Option<&'a str>)> {
    let keys = old.keys().chain(new.keys().filter(|keys| !old.contains_key(*keys)));
    let both = keys.map(|keys| (keys, old.get(keys).map(String::as_str), new.get(keys).map(String::as_str)));
    both.filter(|(_, before, after)| before != after)
        .map(|(keys, before, after)| (keys.join("."), before, after))
}

fn of_a_value(path: &str, before: Option<&str>, after: Option<&str>) -> Option<(Direction, String)> {
    if let Some(&(_, default, passes)) = SWITCHES.iter().find(|(switch, ..)| *switch == path) {
        let is_on = |value: Option<&str>| value.map_or(default, |value| value.eq_ignore_ascii_case("true"));
        // Where a value is spelt in another way, only its being plainly off before shows that nothing is lost.
        let was_off = before.map_or(!default, |value| value.eq_ignore_ascii_case("false"));
        return match (was_off, is_on(after)) {
            (true, true) => Some((Direction::Withdraws, passes.into())),
            (false, false) => Some((Direction::Allows, passes.into())),
            _ => None,
        };
    }
    let items = |list: Option<&str>| serde_json::from_str::<Vec<String>>(list.unwrap_or("[]")).ok();
    match (path, items(before).zip(items(after))) {
        ("extraArgs" | "webhook.extraArgs", Some((before, after))) if before == after => None,
        ("webhook.alsoExempt", Some((before, after))) => {
            let gained: Vec<_> =
                after.iter().filter(|user| !before.contains(user)).map(|user| Shown(user)).collect();
            let message = format!("approvals past the gate by {}", crate::text::listed(&gained));
            (!gained.is_empty()).then_some((Direction::Allows, message))
        }
        _ if is_harmless(&HARMLESS_VALUES, path, after) => None,
        _ => Some((Direction::Allows, possibly_more(path, before, after))),
    }
}

/// With no replica a new ban is not enforced. A label can merge our role into one that people have.
fn is_harmless(list: &[&str], path: &str, after: Option<&str>) -> bool {
    let stops_it = path.ends_with("replicas")
        && after.is_some_and(|count| !count.parse::<u32>().is_ok_and(|count| count > 0));
    list.iter().any(|listed| is_under(path, listed)) && !stops_it && !path.contains("aggregate")
}

fn is_under(path: &str, start: &str) -> bool {
    let mut keys = path.split('.');
    start.split('.').all(|wanted| keys.next().is_some_and(|key| wanted == key || wanted == "*"))
}

/// An image's name without its tag and its digest.
fn repository(image: &str) -> &str {
    let name = image.split('@').next().unwrap_or(image);
    name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(name, |(repository, _)| repository)
}

/// The output goes into pull requests, so it quotes only what cannot be a secret.
fn possibly_more(path: &str, before: Option<&str>, after: Option<&str>) -> String {
    let is_public = ["args", "extraArgs", "exempt", "image", "repository", "replicas"]
        .iter()
        .any(|key| path.rsplit('.').next() == Some(key));
    let [before, after] = [before, after].map(|value| Shown(value.unwrap_or("unset")));
    if is_public && !path.starts_with("Secret.") {
        format!("possibly more: it changes from {before} to {after}")
    } else {
        "possibly more: it changes, and is not known to be harmless".into()
    }
}
