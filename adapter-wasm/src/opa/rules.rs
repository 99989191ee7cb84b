//! The entrypoints. Kubewarden takes a malformed result for "allow", so every failure is a
//! well-formed refusal.

use std::cell::RefCell;
use std::rc::Rc;

use policy_core::admission::{Guard, Review};
use policy_core::{Decision, Facts, Request, Verdict};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::document::Document;

pub const ENTRYPOINTS: &str =
    r#"{"csr/violation":0,"csr/verdict":1,"csr/allow":2,"csr/verdicts":3,"csr/module":4}"#;
const RULES: [&str; 4] = ["violation", "verdict", "allow", "verdicts"];

/// OPA's result set. An unknown entrypoint is undefined.
pub fn evaluate(entrypoint: usize, input: &[u8], data: &Document) -> String {
    let result = match RULES.get(entrypoint) {
        Some(rule) => answer(rule, input, data),
        None if entrypoint == RULES.len() => keyed_answer(input, data),
        None => None,
    };
    result.map_or_else(|| "[]".into(), |result| [r#"[{"result":"#, &result, "}]"].concat())
}

fn answer(rule: &str, input: &[u8], data: &Document) -> Option<String> {
    #[derive(Serialize)]
    struct Violation {
        msg: String,
    }
    Some(match rule {
        "violation" => {
            let messages = violations(input, data)
                .unwrap_or_else(|error| vec![format!("csr-approver cannot judge this: {error}")]);
            to_json(&messages.into_iter().map(|msg| Violation { msg }).collect::<Vec<_>>())
        }
        "verdict" => verdict(input, data).map_or_else(|error| bad_spec(&error), |verdict| to_json(&verdict)),
        "allow" => {
            verdict(input, data).is_ok_and(|verdict| verdict.decision() == Decision::Approve).to_string()
        }
        "verdicts" => verdicts(input, data),
        _ => return None,
    })
}

/// For `csr.rego`, which says why. Both the input and the answer are JSON in a string.
fn keyed_answer(call: &[u8], data: &Document) -> Option<String> {
    #[derive(Deserialize)]
    struct Call {
        rule: String,
        key: String,
        input: String,
    }
    let Call { rule, key, input } = serde_json::from_slice(call).ok()?;
    Some(format!("{{{}:{}}}", to_json(&key), to_json(&answer(&rule, input.as_bytes(), data)?)))
}

fn to_json(value: &impl Serialize) -> String {
    // Structs of strings and lists always serialise.
    serde_json::to_string(value).unwrap_or_default()
}

fn bad_spec(error: &str) -> String {
    refusal("bad-spec", error)
}

fn refusal(code: &str, message: &str) -> String {
    let reason = format!(r#"{{"code":"{code}","message":{}}}"#, to_json(&message));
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

/// One verdict for each item of a List. What is no List gets one refusal, since an empty array would pass for approval.
fn verdicts(input: &[u8], data: &Document) -> String {
    #[derive(Deserialize)]
    struct List<'a> {
        #[serde(borrow)]
        items: Vec<&'a RawValue>,
        now: Option<&'a RawValue>,
    }
    let list = match input.trim_ascii_start() {
        [b'[', ..] => serde_json::from_slice(input).map(|items| List { items, now: None }),
        _ => serde_json::from_slice(input),
    };
    let Ok(List { items, now }) = list else {
        return format!("[{}]", refusal("malformed-request", "it is not a List or an array"));
    };
    let requests: Vec<_> = items.iter().map(|item| Request::from_api_server(item.get().as_bytes())).collect();
    let judged = data.settings().and_then(|data| {
        let policy = data.policy()?;
        data.with_facts(now, |facts| {
            let readable: Vec<_> = requests.iter().flatten().cloned().collect();
            let mut verdicts = policy.evaluate_all(&readable, facts).into_iter();
            let in_order = requests
                .into_iter()
                .filter_map(|it| it.map_or_else(|error| Some(error.into()), |_| verdicts.next()));
            in_order.collect::<Vec<Verdict>>()
        })
    });
    judged.map_or_else(
        |error| format!("[{}]", vec![bad_spec(&error); items.len().max(1)].join(",")),
        |all| to_json(&all),
    )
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
