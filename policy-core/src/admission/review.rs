//! The AdmissionReview object.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::admission::Admission;
use crate::formats::objects::{CSR_KIND, Outline, object};
use crate::{InputError, Request};

const WHAT: &str = "an AdmissionReview";

/// A write that an API server asks about.
#[derive(Clone, Debug)]
pub struct Review {
    uid: String,
    pub(crate) username: String,
    /// If the write adds an Approved condition to a CSR, that CSR as it was before.
    pub(crate) approval: Option<Result<Request, InputError>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Incoming<'a> {
    /// Present in a whole AdmissionReview, and holding the fields below.
    #[serde(borrow)]
    request: Option<&'a RawValue>,
    uid: Option<String>,
    kind: Option<&'a RawValue>,
    user_info: Option<UserInfo>,
    object: Option<&'a RawValue>,
    old_object: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct UserInfo {
    username: Option<String>,
}

#[derive(Deserialize)]
struct Typed {
    kind: Option<String>,
}

impl Review {
    /// Reads an AdmissionReview, or just its `request`, which is what policy engines pass on.
    pub fn from_json(json: &[u8]) -> Result<Self, InputError> {
        let mut review: Incoming = object(json, WHAT)?;
        if let Some(request) = review.request {
            review = object(request.get().as_bytes(), WHAT)?;
        }
        let (new, old) = (review.object.map(bytes), review.old_object.map(bytes));
        let kind = [review.kind.map(bytes), new, old]
            .into_iter()
            .flatten()
            .find_map(|json| object::<Typed>(json, WHAT).ok()?.kind);
        let approval = match (kind.as_deref(), new) {
            (None, None) => {
                return Err(InputError::new(format!("it is not {WHAT}: it has no kind and no object")));
            }
            (None | Some(CSR_KIND), Some(new)) => added_approval(new, old).transpose(),
            _ => None,
        };
        Ok(Self {
            uid: review.uid.unwrap_or_default(),
            username: review.user_info.and_then(|user| user.username).unwrap_or_default(),
            approval,
        })
    }

    /// Who is making the write. [Escape](crate::escape) it before you print it.
    pub fn username(&self) -> &str {
        &self.username
    }

    /// The AdmissionReview that answers this one, as JSON.
    pub fn response(&self, admission: &Admission) -> String {
        let (allowed, messages) = (admission.allowed(), admission.messages());
        let response = Response {
            uid: &self.uid,
            allowed,
            status: (!allowed).then(|| Status { code: 403, message: messages.join("; ") }),
            warnings: Some(messages).filter(|warnings| allowed && !warnings.is_empty()),
        };
        let review = Outgoing { api_version: "admission.k8s.io/v1", kind: "AdmissionReview", response };
        serde_json::to_string(&review).unwrap_or_default()
    }
}

fn bytes(raw: &RawValue) -> &[u8] {
    raw.get().as_bytes()
}

fn added_approval(new: &[u8], old: Option<&[u8]>) -> Result<Option<Request>, InputError> {
    if !Outline::read(new)?.is_approved() {
        return Ok(None);
    }
    let Some(old) = old else {
        return Ok(Some(Request { outcome: None, ..Request::from_api_server(new)? }));
    };
    if Outline::read(old)?.is_approved() { Ok(None) } else { Request::from_api_server(old).map(Some) }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Outgoing<'a> {
    api_version: &'a str,
    kind: &'a str,
    response: Response<'a>,
}

#[derive(Serialize)]
struct Response<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    warnings: Option<&'a [String]>,
}

#[derive(Serialize)]
struct Status {
    code: u16,
    message: String,
}
