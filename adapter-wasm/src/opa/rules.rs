//! The entrypoints. Kubewarden takes a malformed result for "allow", so every failure is a
//! well-formed refusal.

use std::cell::RefCell;
use std::rc::Rc;

use policy_core::admission::{Guard, Review};
use policy_core::{Decision, Facts, Request, Verdict};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::document::Document;

pub const ENTRYPOINTS: &str = r#"{"csr/violation":0,"csr/verdict":1,"csr/allow":2}"#;

/// OPA's result set. An unknown entrypoint is undefined.
pub fn evaluate(entrypoint: usize, input: &[u8], data: &Document) -> String {
    #[derive(Serialize)]
    struct Violation {
        msg: String,
    }
    let result = match entrypoint {
        0 => {
            let messages = violations(input, data)
                .unwrap_or_else(|error| vec![format!("csr-approver cannot judge this: {error}")]);
            to_json(&messages.into_iter().map(|msg| Violation { msg }).collect::<Vec<_>>())
        }
        1 => verdict(input, data).map_or_else(|error| bad_spec(&error), |verdict| to_json(&verdict)),
        2 => verdict(input, data).is_ok_and(|verdict| verdict.decision() == Decision::Approve).to_string(),
        _ => return "[]".into(),
    };
    [r#"[{"result":"#, &result, "}]"].concat()
}

fn to_json(value: &impl Serialize) -> String {
    // Structs of strings and lists always serialise.
    serde_json::to_string(value).unwrap_or_default()
}

fn bad_spec(error: &str) -> String {
    let reason = format!(r#"{{"code":"bad-spec","message":{}}}"#, to_json(&error));
    format!(r#"{{"name":"","kind":null,"node":null,"decision":"reject","reasons":[{reason}]}}"#)
}

fn verdict(input: &[u8], data: &Document) -> Result<Verdict, String> {
    #[derive(Deserialize)]
    struct Timed<'a> {
        #[serde(borrow)]
        now: Option<&'a RawValue>,
    }
    let data = data.settings()?;
    let policy = data.policy()?;
    let now = serde_json::from_slice(input).ok().and_then(|input: Timed| input.now);
    data.with_facts(now, |facts| {
        Request::from_api_server(input).map_or_else(Verdict::from, |request| policy.evaluate(&request, facts))
    })
}

fn violations(input: &[u8], data: &Document) -> Result<Vec<String>, String> {
    #[derive(Deserialize)]
    struct Input<'a> {
        #[serde(borrow)]
        review: &'a RawValue,
        parameters: Option<&'a RawValue>,
        now: Option<&'a RawValue>,
    }
    let input: Input = serde_json::from_slice(input).map_err(|error| format!("input: {error}"))?;
    let review =
        Review::from_json(input.review.get().as_bytes()).map_err(|error| format!("review: {error}"))?;
    // However broken the settings are, they stop nothing but approvals.
    if !Guard::default().with_exempt([""; 0]).judges(&review) {
        return Ok(Vec::new());
    }

    let parameters = remembered(input.parameters.map_or("null", RawValue::get));
    let (parameters, data) = (parameters.settings()?, data.settings()?);
    let mut guard = Guard::default();
    if let Some(exempt) = parameters.exempt.as_ref().or(data.exempt.as_ref()) {
        guard = guard.with_exempt(exempt);
    }
    let guard = guard.with_also_exempt(parameters.also_exempt.iter().chain(&data.also_exempt));
    // This shape of result has no place for a warning.
    if parameters.warn_only.or(data.warn_only) == Some(true) {
        return Ok(Vec::new());
    }
    let policy = if parameters.policy.is_some() { parameters.policy() } else { data.policy() };
    let admission = match (policy, guard.judges(&review)) {
        (policy, true) => {
            let policy = policy?;
            data.with_facts(input.now, |facts| guard.admit(policy, &review, facts))?
        }
        // An exempt user is stopped only by a ban, and never by a bad spec or bad facts.
        (Ok(policy), false) => guard.admit(policy, &review, &Facts::default()),
        (Err(_), false) => return Ok(Vec::new()),
    };
    Ok(if admission.allowed() { Vec::new() } else { admission.messages().into() })
}

/// Parameters come with every input, and are compiled again only when they change.
fn remembered(parameters: &str) -> Rc<Document> {
    thread_local! {
        static LAST: RefCell<Option<Rc<Document>>> = const { RefCell::new(None) };
    }
    LAST.with_borrow_mut(|last| {
        last.take_if(|last| last.json() != parameters.as_bytes());
        last.get_or_insert_with(|| Rc::new(Document::new(parameters.into(), 0))).clone()
    })
}
