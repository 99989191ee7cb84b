//! Objects kept as the API server sent them. The core reads them, and a write loses no field.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;
use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use k8s_openapi::api::core::v1;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::Resource;
use kube::api::ObjectMeta;
use policy_core::{Node, Ready, Request};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

/// An object of kind `K`, with only the metadata that identifies it parsed.
#[derive(Clone, Debug)]
pub struct Object<K> {
    meta: ObjectMeta,
    json: Box<RawValue>,
    kind: PhantomData<K>,
}

impl<K> Object<K> {
    pub fn json(&self) -> &[u8] {
        self.json.get().as_bytes()
    }
}

impl Object<v1::Node> {
    /// A Node that cannot be read still exists.
    pub fn node(&self) -> Node {
        let name = self.meta.name.as_deref().unwrap_or_default();
        Node::from_json(self.json()).unwrap_or_else(|_| Node::new(name, Ready::False))
    }

    pub fn status(&self) -> v1::NodeStatus {
        status(&self.json).unwrap_or_default()
    }
}

impl<'de, K> Deserialize<'de> for Object<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Head {
            metadata: Identity,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Identity {
            name: Option<String>,
            uid: Option<String>,
            resource_version: Option<String>,
            creation_timestamp: Option<Time>,
        }
        let json = Box::<RawValue>::deserialize(deserializer)?;
        let Head { metadata } = serde_json::from_str(json.get()).map_err(serde::de::Error::custom)?;
        let Identity { name, uid, resource_version, creation_timestamp } = metadata;
        let meta = ObjectMeta { name, uid, resource_version, creation_timestamp, ..ObjectMeta::default() };
        Ok(Self { meta, json, kind: PhantomData })
    }
}

impl<K: Resource<DynamicType = ()>> Resource for Object<K> {
    type DynamicType = ();
    type Scope = K::Scope;

    fn kind(_: &()) -> Cow<'_, str> {
        K::kind(&())
    }

    fn group(_: &()) -> Cow<'_, str> {
        K::group(&())
    }

    fn version(_: &()) -> Cow<'_, str> {
        K::version(&())
    }

    fn plural(_: &()) -> Cow<'_, str> {
        K::plural(&())
    }

    fn meta(&self) -> &ObjectMeta {
        &self.meta
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.meta
    }
}

/// Parses only the status. Whoever made the object can nest its metadata deeper than a parser goes.
fn status<T: DeserializeOwned>(object: &RawValue) -> Option<T> {
    #[derive(Deserialize)]
    struct WithStatus<T> {
        status: T,
    }
    serde_json::from_str::<WithStatus<T>>(object.get()).ok().map(|object| object.status)
}

/// One version of one CSR.
#[derive(Clone)]
pub struct Csr {
    pub uid: Arc<str>,
    pub created: SystemTime,
    pub request: Request,
    /// The whole object, which a write needs.
    pub json: Box<RawValue>,
}

impl Csr {
    pub fn has_condition_message(&self, message: &str) -> bool {
        let status: Value = status(&self.json).unwrap_or_default();
        let mut conditions = status.get("conditions").and_then(Value::as_array).into_iter().flatten();
        conditions.any(|condition| condition.get("message").and_then(Value::as_str) == Some(message))
    }
}

impl TryFrom<Object<CertificateSigningRequest>> for Csr {
    type Error = anyhow::Error;

    fn try_from(object: Object<CertificateSigningRequest>) -> Result<Self> {
        let name = object.meta.name.as_deref().unwrap_or_default();
        Ok(Self {
            request: Request::from_api_server(object.json())
                .map_err(|error| anyhow::anyhow!("CSR {name}: {error}"))?
                .with_details(),
            uid: object.meta.uid.unwrap_or_default().into(),
            created: object.meta.creation_timestamp.map_or_else(SystemTime::now, |time| time.0.into()),
            json: object.json,
        })
    }
}
