//! The module behind the npm package. JSON text goes in and out; `js/policy.js` is the public face.

use policy_core::{InputError, Policy, Request, Verdict, tools};
use serde::Deserialize;
use serde_json::value::RawValue;
use wasm_bindgen::prelude::*;

#[derive(Deserialize)]
struct Facts<'a> {
    now: Option<String>,
    #[serde(borrow)]
    nodes: Option<&'a RawValue>,
}

#[wasm_bindgen]
pub struct Core(Policy);

/// The CSRs of one text, read and verified once. The playground judges them again after each edit of the spec.
#[wasm_bindgen]
pub struct Requests {
    readable: Vec<Request>,
    /// For each CSR in the text, why it could not be read.
    errors: Vec<Option<InputError>>,
}

#[wasm_bindgen]
impl Requests {
    #[wasm_bindgen(constructor)]
    pub fn new(text: &str) -> Self {
        let read = Request::from_documents(text).unwrap_or_else(|error| vec![Err(error)]);
        let errors = read.iter().map(|read| read.as_ref().err().cloned()).collect();
        Self { readable: read.into_iter().flatten().map(tools::with_signature_checked).collect(), errors }
    }
}

#[wasm_bindgen]
impl Core {
    #[wasm_bindgen(constructor)]
    pub fn new(spec: &str) -> Result<Self, JsError> {
        Ok(Self(Policy::from_yaml(spec)?))
    }

    pub fn warnings(&self) -> Result<String, JsError> {
        Ok(serde_json::to_string(self.0.warnings())?)
    }

    pub fn object(&self, json: &str, facts: &str, verify: bool) -> Result<String, JsError> {
        let facts = read_facts(facts)?;
        let read = if verify { Request::from_json } else { Request::from_api_server };
        let verdict =
            read(json.as_bytes()).map_or_else(Verdict::from, |request| self.0.evaluate(&request, &facts));
        Ok(serde_json::to_string(&verdict)?)
    }

    pub fn pem(&self, pem: &str, facts: &str) -> Result<String, JsError> {
        let request = Request::from_pem(pem);
        Ok(serde_json::to_string(&self.0.evaluate(&request, &read_facts(facts)?))?)
    }

    pub fn all(&self, requests: &Requests, facts: &str) -> Result<String, JsError> {
        let mut verdicts = self.0.evaluate_all(&requests.readable, &read_facts(facts)?).into_iter();
        let in_order = requests
            .errors
            .iter()
            .filter_map(|error| error.clone().map(Verdict::from).or_else(|| verdicts.next()));
        Ok(serde_json::to_string(&in_order.collect::<Vec<_>>())?)
    }

    /// `lint`'s findings without its notes, for the playground.
    pub fn findings(&self, facts: &str) -> Result<String, JsError> {
        let mut findings = tools::lint(&self.0, &read_facts(facts)?);
        findings.retain(|finding| finding.severity == tools::Severity::Problem);
        Ok(serde_json::to_string(&findings)?)
    }
}

fn read_facts(json: &str) -> Result<policy_core::Facts, JsError> {
    let facts: Facts =
        serde_json::from_str(json).map_err(|error| JsError::new(&format!("facts: {error}")))?;
    crate::facts::read(facts.now.as_deref(), facts.nodes)
        .map_err(|error| JsError::new(&format!("facts.{error}")))
}
