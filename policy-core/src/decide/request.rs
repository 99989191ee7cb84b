//! What was asked, and by whom.

use std::time::SystemTime;

use crate::formats::x509::{Csr, pem};
use crate::identity::{AUTHENTICATED, CLIENT_SIGNER, KUBELET, KUBELET_CLIENT_SIGNER, SERVING_SIGNER};
use crate::text::without_bom;

pub(crate) const APPROVAL_REASON: &str = "CSRApproverApprove";

/// A certificate signing request: its PEM, and what the API server records beside it.
///
/// The [front page](crate#which-way-to-make-a-request) says which constructor to use.
///
/// ```
/// use policy_core::{Request, escape};
///
/// let request = Request::from_json(include_bytes!("../../examples/serving.json"))?;
/// assert!(request.is_pending());
/// assert_eq!(escape(request.username()), "system:node:master-01");
/// # Ok::<(), policy_core::InputError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Request {
    pub(crate) name: String,
    pub(crate) uid: String,
    /// Empty for a v1beta1 object that has none.
    pub(crate) signer: String,
    /// The PEM text, or why there is none.
    pub(crate) pem: Result<Box<[u8]>, &'static str>,
    pub(crate) username: String,
    pub(crate) groups: Vec<String>,
    pub(crate) usages: Vec<String>,
    pub(crate) expiration_seconds: Option<i64>,
    pub(crate) outcome: Option<Outcome>,
    pub(crate) created: Option<SystemTime>,
    /// The time on its Approved condition.
    pub(crate) approved: Option<SystemTime>,
    /// When the API server last took a write to its approval subresource.
    pub(crate) approval_written: Option<SystemTime>,
    /// What its Approved condition says, if that has a reason.
    pub(crate) approval: Option<Box<Approval>>,
    /// Whether the signer has refused it. Its outcome is then usually still `Approved`.
    pub(crate) failed: bool,
    /// `status.certificate`, in base64.
    pub(crate) certificate: Option<Box<str>>,
    /// What an annotation of csr-approver says of it.
    pub(crate) mark: Option<Marked>,
    /// A function and not a flag, so that a program that never asks for it links no cryptography.
    pub(crate) verify_signature: Option<fn(&Csr) -> bool>,
    pub(crate) requester_assumed: bool,
    pub(crate) wants_details: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Approval {
    pub reason: String,
    /// If the reason is ours: the start of the spec's SHA-256, from the message.
    pub spec_digits: Option<String>,
}

impl Approval {
    pub fn new(reason: String, message: impl FnOnce() -> Option<String>) -> Self {
        let digits = |message: String| {
            let digits = message.rsplit_once(" of spec ")?.1.split(' ').next()?;
            (digits.len() == 12 && digits.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| digits.into())
        };
        Self { spec_digits: (reason == APPROVAL_REASON).then(message).flatten().and_then(digits), reason }
    }
}

/// Why a bootstrap request is never to be approved.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Marked {
    /// With the later CSR's name.
    Superseded(Box<str>),
    Stale,
}

/// How a request has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Approved,
    Denied,
    Failed,
    Issued,
}

impl Outcome {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Approved => "Approved",
            Self::Denied => "Denied",
            Self::Failed => "Failed",
            Self::Issued => "Issued",
        }
    }
}

impl Request {
    /// A pending request to `signer` by the authenticated user `username`, with no groups and no
    /// usages yet. Its self-signature will be verified.
    pub fn new(signer: impl Into<String>, pem: impl AsRef<[u8]>, username: impl Into<String>) -> Self {
        Self {
            name: String::new(),
            uid: String::new(),
            signer: signer.into(),
            pem: pem::within_limit(pem.as_ref()).map(Box::from),
            username: username.into(),
            groups: Vec::new(),
            usages: Vec::new(),
            expiration_seconds: None,
            outcome: None,
            created: None,
            approved: None,
            approval_written: None,
            approval: None,
            failed: false,
            certificate: None,
            mark: None,
            verify_signature: None,
            requester_assumed: false,
            wants_details: false,
        }
        .with_signature_check()
    }

    /// Takes bare PEM as the node in its CN asking for itself: for a serving certificate if it has
    /// SANs, else for a renewal. This answers "would the spec allow it?". Nobody was authenticated,
    /// so never sign on the strength of that verdict.
    pub fn from_pem(pem: impl AsRef<[u8]>) -> Self {
        let pem = pem.as_ref();
        // The general signer is the one for which an unreadable request implies nothing else.
        let mut request = Self::new(
            CLIENT_SIGNER,
            str::from_utf8(pem).map_or(pem, |text| without_bom(text).as_bytes()),
            "",
        );
        request.requester_assumed = true;
        let der = request.der();
        let Some(csr) = der.as_deref().ok().and_then(|der| Csr::parse(der).ok()) else {
            return request;
        };
        let common_name = csr.subject.common_names().last().unwrap_or_default();
        let node = KUBELET.node(common_name).unwrap_or(common_name);
        let (signer, usage) = if csr.sans.is_empty() {
            (KUBELET_CLIENT_SIGNER, "client auth")
        } else {
            (SERVING_SIGNER, "server auth")
        };
        request.signer = signer.into();
        request.username = format!("{}{node}", KUBELET.prefix);
        request.with_groups([KUBELET.group, AUTHENTICATED]).with_usages(["digital signature", usage])
    }

    /// Sets the name that the verdict will carry.
    #[must_use]
    pub fn with_name(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        self
    }

    /// Sets the id by which a [`Ledger`](crate::Ledger) recognises later versions of this request.
    #[must_use]
    pub fn with_uid(mut self, uid: impl Into<String>) -> Self {
        self.uid = uid.into();
        self
    }

    /// Sets the groups of the authenticated user.
    #[must_use]
    pub fn with_groups(mut self, groups: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.groups = groups.into_iter().map(Into::into).collect();
        self
    }

    /// Sets the usages asked for, in Kubernetes' words, such as `server auth`.
    #[must_use]
    pub fn with_usages(mut self, usages: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.usages = usages.into_iter().map(Into::into).collect();
        self
    }

    /// Sets the lifetime asked for.
    #[must_use]
    pub fn with_expiration_seconds(mut self, seconds: u32) -> Self {
        self.expiration_seconds = Some(seconds.into());
        self
    }

    /// Sets when it was filed, by which bootstrap requests supersede each other.
    #[must_use]
    pub fn with_creation_time(mut self, time: SystemTime) -> Self {
        self.created = Some(time);
        self
    }

    pub(crate) fn with_signature_check(mut self) -> Self {
        self.verify_signature = Some(|csr| csr.signature.is_by(&csr.key));
        self
    }

    /// Has its verdicts carry [`Verdict::asked`](crate::Verdict::asked) and
    /// [`Verdict::entry`](crate::Verdict::entry), which cost a few allocations.
    #[must_use]
    pub fn with_details(mut self) -> Self {
        self.wants_details = true;
        self
    }

    /// The CSR's name, or `""`. The requester chose it: [escape](crate::escape) it before you print it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The object's `metadata.uid`, or `""`.
    pub fn uid(&self) -> &str {
        &self.uid
    }

    /// The signer's name, or `""` for an old object without one.
    pub fn signer(&self) -> &str {
        &self.signer
    }

    /// Who asked. [Escape](crate::escape) it before you print it.
    pub fn username(&self) -> &str {
        &self.username
    }

    /// Whether it is neither approved, denied, failed nor issued.
    pub fn is_pending(&self) -> bool {
        self.outcome.is_none()
    }

    /// Whether it came from [`Request::from_pem`], so that its requester is an assumption.
    pub fn is_bare_pem(&self) -> bool {
        self.requester_assumed
    }

    /// Whether its Approved condition has the reason that csr-approver writes.
    pub(crate) fn claims_our_approval(&self) -> bool {
        self.approval.as_ref().is_some_and(|approval| approval.reason == APPROVAL_REASON)
    }

    pub(crate) fn der(&self) -> Result<Vec<u8>, &'static str> {
        pem::decode(self.pem.as_deref().map_err(|cause| *cause)?)
    }

    pub(crate) fn in_group(&self, group: &str) -> bool {
        self.groups.iter().any(|g| g == group)
    }

    pub(crate) fn has_usage(&self, usage: &str) -> bool {
        self.usages.iter().any(|u| u == usage)
    }
}
