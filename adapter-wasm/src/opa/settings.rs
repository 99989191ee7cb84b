//! The data and the parameters, compiled once.

use std::cell::RefCell;
use std::collections::BTreeMap;

use policy_core::{Facts, Node, Policy};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::tree::Tree;
use crate::facts::yaml;

/// A bad spec or bad facts are errors only for whoever needs them, which exempt users do not.
pub struct Settings {
    pub policy: Option<Result<Policy, String>>,
    facts: Result<Facts, String>,
    /// A copy, for inputs that bring their own time.
    timed: RefCell<Option<Facts>>,
    /// The Nodes are those under `kubernetes.nodes`.
    has_replicated_nodes: bool,
    pub warn_only: Option<bool>,
    pub exempt: Option<Vec<String>>,
    pub also_exempt: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Given<'a> {
    #[serde(borrow)]
    spec: Option<&'a RawValue>,
    nodes: Option<&'a RawValue>,
    inventory: Option<&'a RawValue>,
    kubernetes: Option<&'a RawValue>,
    now: Option<&'a RawValue>,
    warn_only: Option<bool>,
    exempt: Option<Vec<String>>,
    also_exempt: Option<Vec<String>>,
}

impl Settings {
    pub fn compile(json: &[u8]) -> Result<Self, String> {
        let given: Given =
            serde_json::from_slice::<Option<_>>(json).map_err(|error| error.to_string())?.unwrap_or_default();
        let policy =
            given.spec.map(|spec| Policy::from_yaml(&yaml(spec)).map_err(|error| format!("spec: {error}")));
        let mut has_replicated_nodes = false;
        let facts = crate::facts::read(given.now.map(text), given.nodes).and_then(|facts| {
            if given.nodes.is_some() {
                return Ok(facts);
            }
            // Gatekeeper's convention, which Kubewarden follows.
            let inventory = nodes_at(given.inventory, &["cluster", "v1", "Node"], false);
            if let Some(nodes) = inventory.map_err(|error| format!("inventory: {error}"))? {
                return Ok(facts.with_nodes(nodes));
            }
            let replicated = nodes_at(given.kubernetes, &["nodes"], true);
            let Some(nodes) = replicated.map_err(|error| format!("kubernetes.nodes: {error}"))? else {
                return Ok(facts);
            };
            has_replicated_nodes = true;
            Ok(facts.with_nodes(nodes))
        });
        let (warn_only, exempt, also_exempt) =
            (given.warn_only, given.exempt, given.also_exempt.unwrap_or_default());
        Ok(Self {
            policy,
            facts,
            timed: RefCell::new(None),
            has_replicated_nodes,
            warn_only,
            exempt,
            also_exempt,
        })
    }

    /// Takes a change of one Node under `kubernetes.nodes`, since kube-mgmt makes those all day.
    /// After any other change it returns false, and must be compiled again.
    pub fn follow(&mut self, path: &[String], data: &Tree) -> bool {
        let Some(path @ [root, kind, name]) = path.first_chunk() else { return false };
        if !self.has_replicated_nodes || root != "kubernetes" || kind != "nodes" {
            return false;
        }
        let mut found = None;
        if let Some(object) = data.get(path) {
            let mut json = Vec::new();
            object.write(&mut json);
            match Node::from_json(&json) {
                Ok(node) if node.name() == name => found = Some(node),
                _ => return false,
            }
        }
        for facts in self.facts.iter_mut().chain(self.timed.get_mut()) {
            facts.set_node(name, found.as_ref());
        }
        true
    }
    pub fn policy(&self) -> Result<&Policy, String> {
        let policy = self.policy.as_ref().ok_or("there is no spec in the data or the parameters")?;
        policy.as_ref().map_err(String::clone)
    }

    /// An input's own time wins, since the data's stands still.
    pub fn with_facts<T>(
        &self,
        now: Option<&RawValue>,
        judge: impl FnOnce(&Facts) -> T,
    ) -> Result<T, String> {
        let facts = self.facts.as_ref()?;
        let Some(now) = now else { return Ok(judge(facts)) };
        let timed = self.timed.take().unwrap_or_else(|| facts.clone());
        let timed = timed.with_rfc3339_time(text(now)).map_err(|error| format!("now: {error}"))?;
        let judged = judge(&timed);
        self.timed.replace(Some(timed));
        Ok(judged)
    }
}

fn text(time: &RawValue) -> &str {
    time.get().trim_matches('"')
}

/// A map of Nodes by name. If there is none, the Nodes are unknown, not none.
fn nodes_at(
    mut json: Option<&RawValue>,
    path: &[&str],
    check_names: bool,
) -> Result<Option<Vec<Node>>, String> {
    fn fields(json: &RawValue) -> Result<BTreeMap<String, Option<&RawValue>>, String> {
        serde_json::from_str(json.get()).map_err(|error| error.to_string())
    }
    for &key in path {
        json = json.map(fields).transpose()?.and_then(|fields| *fields.get(key)?);
    }
    let read = |(key, node): (String, Option<&RawValue>)| {
        let node = Node::from_json(node.map_or("null", RawValue::get).as_bytes())
            .map_err(|error| error.to_string())?;
        // Otherwise, to remove one key could remove another's Node.
        if check_names && node.name() != key { Err("a Node's key is not its name".into()) } else { Ok(node) }
    };
    json.map(|nodes| fields(nodes)?.into_iter().map(read).collect()).transpose()
}
