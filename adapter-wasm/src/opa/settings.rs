//! The data and the parameters, compiled once.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;

use policy_core::{Facts, Node, Policy};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::facts::yaml;

/// JSON from the host and, once it has been used as data or parameters, what it compiles to.
pub struct Document {
    pub json: Vec<u8>,
    settings: OnceCell<Result<Settings, String>>,
}

/// A bad spec or bad facts are errors only for whoever needs them, which exempt users do not.
pub struct Settings {
    pub policy: Option<Result<Policy, String>>,
    facts: Result<Facts, String>,
    /// A copy, for inputs that bring their own time.
    timed: RefCell<Option<Facts>>,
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
    now: Option<&'a RawValue>,
    warn_only: Option<bool>,
    exempt: Option<Vec<String>>,
    also_exempt: Option<Vec<String>>,
}

impl Document {
    pub fn new(json: Vec<u8>) -> Self {
        Self { json, settings: OnceCell::new() }
    }

    pub fn settings(&self) -> Result<&Settings, String> {
        self.settings.get_or_init(|| compile(&self.json)).as_ref().map_err(String::clone)
    }
}

impl Settings {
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

fn compile(json: &[u8]) -> Result<Settings, String> {
    let given =
        serde_json::from_slice::<Option<Given>>(json).map_err(|error| error.to_string())?.unwrap_or_default();
    let policy =
        given.spec.map(|spec| Policy::from_yaml(&yaml(spec)).map_err(|error| format!("spec: {error}")));
    let facts = crate::facts::read(given.now.map(text), given.nodes).and_then(|facts| {
        let nodes = inventory(given.inventory.filter(|_| given.nodes.is_none()));
        Ok(match nodes.map_err(|error| format!("inventory: {error}"))? {
            Some(nodes) => facts.with_nodes(nodes),
            None => facts,
        })
    });
    let (warn_only, exempt, also_exempt) =
        (given.warn_only, given.exempt, given.also_exempt.unwrap_or_default());
    Ok(Settings { policy, facts, timed: RefCell::new(None), warn_only, exempt, also_exempt })
}

/// Gatekeeper's convention, which Kubewarden follows. With no `Node` map they are unknown, not none.
fn inventory(mut json: Option<&RawValue>) -> Result<Option<Vec<Node>>, String> {
    fn fields(json: &RawValue) -> Result<BTreeMap<String, Option<&RawValue>>, String> {
        serde_json::from_str(json.get()).map_err(|error| error.to_string())
    }
    for key in ["cluster", "v1", "Node"] {
        json = json.map(fields).transpose()?.and_then(|fields| *fields.get(key)?);
    }
    let read = |node: Option<&RawValue>| {
        Node::from_json(node.map_or("null", RawValue::get).as_bytes()).map_err(|error| error.to_string())
    };
    json.map(|nodes| fields(nodes)?.into_values().map(read).collect()).transpose()
}
