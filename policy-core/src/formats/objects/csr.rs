//! The CertificateSigningRequest object, v1 and v1beta1.

use std::borrow::Cow;
use std::time::SystemTime;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{InputError, Lenient, documents, expect_kind, object};
use crate::Request;
use crate::decide::request::Marked;
use crate::decide::request::{Approval, Outcome};
use crate::formats::x509::{pem, wrong_input};
use crate::text::without_bom;
use crate::watch::Certificate;

pub(crate) const KIND: &str = "CertificateSigningRequest";
const WHAT: &str = "a CertificateSigningRequest";

#[derive(Deserialize)]
struct Object<'a> {
    kind: Option<String>,
    metadata: Option<Metadata>,
    #[serde(borrow)]
    spec: CsrSpec<'a>,
    status: Option<Status>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CsrSpec<'a> {
    #[serde(borrow)]
    request: Option<Base64<'a>>,
    signer_name: Option<String>,
    username: Option<String>,
    groups: Option<Vec<String>>,
    usages: Option<Vec<String>>,
    /// A number, or text when it comes from YAML.
    expiration_seconds: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: Option<String>,
    uid: Option<Lenient>,
    creation_timestamp: Option<Lenient>,
    annotations: Option<Lenient>,
    managed_fields: Option<Lenient>,
}

#[derive(Deserialize)]
struct Manager {
    subresource: Option<String>,
    time: Option<Lenient>,
}

fn approval_written(managed_fields: Option<&Lenient>) -> Option<SystemTime> {
    let managers: Vec<Manager> = managed_fields?.get()?;
    let approvers = managers.iter().filter(|manager| manager.subresource.as_deref() == Some("approval"));
    approvers.filter_map(|manager| manager.time.as_ref()?.time()).max()
}

#[derive(Deserialize)]
struct Annotations {
    #[serde(rename = "csr-approver/superseded-by")]
    superseded_by: Option<Lenient>,
    #[serde(rename = "csr-approver/stale")]
    stale: Option<Lenient>,
}

impl Annotations {
    fn mark(self) -> Option<Marked> {
        let later = self.superseded_by.map(|later| later.get::<String>().unwrap_or_default().into());
        later.map(Marked::Superseded).or(self.stale.map(|_| Marked::Stale))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Condition {
    r#type: String,
    status: Option<String>,
    reason: Option<Lenient>,
    message: Option<Lenient>,
    last_update_time: Option<Lenient>,
}

#[derive(Deserialize)]
struct Base64<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Default, Deserialize)]
struct Status {
    conditions: Option<Vec<Condition>>,
    certificate: Option<String>,
}

/// What can be read of an object whose spec may be broken.
#[derive(Default, Deserialize)]
pub(crate) struct Outline {
    pub kind: Option<String>,
    metadata: Option<Metadata>,
    status: Option<Status>,
}

impl Outline {
    pub fn read(json: &[u8]) -> Result<Self, InputError> {
        object(json, WHAT)
    }

    pub fn is_approved(&self) -> bool {
        self.status.as_ref().and_then(Status::outcome) == Some(Outcome::Approved)
    }
}

impl Status {
    fn condition(&self, outcome: Outcome) -> Option<&Condition> {
        let mut conditions = self.conditions.iter().flatten();
        conditions.find(|c| c.r#type == outcome.as_str() && c.status.as_deref() != Some("False"))
    }

    fn outcome(&self) -> Option<Outcome> {
        [Outcome::Approved, Outcome::Denied, Outcome::Failed]
            .into_iter()
            .find(|&outcome| self.condition(outcome).is_some())
            .or(self.certificate.as_ref().filter(|pem| !pem.is_empty()).map(|_| Outcome::Issued))
    }
}

impl Request {
    /// Reads a CertificateSigningRequest object. Its self-signature will be verified. Its requester
    /// is taken as the object states it, so the object must come from somebody whom you trust.
    pub fn from_json(json: &[u8]) -> Result<Self, InputError> {
        Self::from_api_server(json).map(Self::with_signature_check)
    }

    /// Reads an object that came straight from an API server, and **does not verify its
    /// self-signature**. That server has done so, and verifying is nearly all of a verdict's cost.
    pub fn from_api_server(json: &[u8]) -> Result<Self, InputError> {
        read(json).map_err(|error| {
            let outline = Outline::read(json).unwrap_or_default();
            let mut error = expect_kind(outline.kind.as_deref(), KIND).err().unwrap_or(error);
            error.object_name = outline.metadata.and_then(|metadata| metadata.name).unwrap_or_default();
            error
        })
    }

    /// Reads what [`Request::from_objects`] does, or bare PEM as [`Request::from_pem`] takes it.
    /// Whoever can hand in bare PEM is any node: check [`Verdict::is_bare_pem`](crate::Verdict::is_bare_pem).
    pub fn from_documents(text: &str) -> Result<Vec<Result<Self, InputError>>, InputError> {
        let text = without_bom(text);
        if text.trim_start().starts_with("-----BEGIN") || text.contains("\n-----BEGIN") {
            return Ok(vec![Ok(Self::from_pem(text))]);
        }
        Self::from_objects(text)
    }

    /// Reads CSR objects as JSON or YAML: one, a List, or several documents. Every self-signature
    /// will be verified.
    ///
    /// A broken CSR is an error in its place among the others. The whole is an error only if the
    /// text holds nothing that could be a CSR.
    pub fn from_objects(text: &str) -> Result<Vec<Result<Self, InputError>>, InputError> {
        let mut requests = Vec::new();
        let mut any_csr = false;
        documents::each_object(text, documents::Wanted { kind: KIND, all: false }, &mut |object| {
            let json = object.as_ref().map_or(&[][..], |json| json.as_bytes());
            let request = object.clone().and_then(|json| Self::from_json(json.as_bytes()));
            any_csr |= request.is_ok() || Outline::read(json).is_ok_and(|o| o.kind.as_deref() == Some(KIND));
            requests.push(request);
        })?;
        match requests.first() {
            Some(Err(error)) if !any_csr => {
                Err(wrong_input::what_it_is(text.as_bytes()).map_or_else(|| error.clone(), InputError::new))
            }
            _ => Ok(requests),
        }
    }
}

impl Certificate {
    pub(crate) fn from_base64(pem: &str) -> Option<Self> {
        Self::from_pem(&STANDARD.decode(pem).ok()?)
    }
}

fn read(json: &[u8]) -> Result<Request, InputError> {
    let Object { kind, metadata, spec, status } = object(json, WHAT)?;
    expect_kind(kind.as_deref(), KIND)?;
    let seconds = spec.expiration_seconds.map(|raw| raw.get().trim_matches('"').parse());
    let (metadata, status) = (metadata.unwrap_or_default(), status.unwrap_or_default());
    let approval = status.condition(Outcome::Approved);
    let reason = approval.and_then(|approval| approval.reason.as_ref()?.get::<String>());
    let annotations = metadata.annotations.and_then(|annotations| annotations.get::<Annotations>());
    Ok(Request {
        name: metadata.name.unwrap_or_default(),
        uid: metadata.uid.and_then(|uid| uid.get()).unwrap_or_default(),
        created: metadata.creation_timestamp.and_then(|time| time.time()),
        mark: annotations.and_then(Annotations::mark),
        approved: approval.and_then(|approval| approval.last_update_time.as_ref()?.time()),
        approval_written: approval.and_then(|_| approval_written(metadata.managed_fields.as_ref())),
        approval: reason.map(|reason| Approval::new(reason, || approval?.message.as_ref()?.get()).into()),
        failed: status.condition(Outcome::Failed).is_some(),
        signer: spec.signer_name.unwrap_or_default(),
        pem: spec.request.ok_or("spec.request is missing").and_then(|base64| decode(&base64.0)),
        username: spec.username.unwrap_or_default(),
        groups: spec.groups.unwrap_or_default(),
        usages: spec.usages.unwrap_or_default(),
        expiration_seconds: seconds
            .transpose()
            .map_err(|_| InputError::new("spec.expirationSeconds is not a whole number"))?,
        outcome: status.outcome(),
        certificate: status.certificate.filter(|pem| !pem.is_empty()).map(Box::from),
        verify_signature: None,
        requester_assumed: false,
        wants_details: false,
    })
}

fn decode(base64: &str) -> Result<Box<[u8]>, &'static str> {
    // Like the API server, allow the line breaks that `base64` and YAML blocks put in.
    let mut base64 = Cow::Borrowed(base64);
    if memchr::memchr2(b'\n', b'\r', base64.as_bytes()).is_some() {
        base64 = base64.replace(['\n', '\r'], "").into();
    }
    let pem = STANDARD.decode(base64.as_bytes()).map_err(|_| "spec.request is not base64")?;
    pem::within_limit(&pem)?;
    Ok(pem.into())
}
