//! Creates several objects, or none of them.

use anyhow::{Error, Result, ensure};
use kube::api::{DeleteParams, PostParams};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::calls::{CALL_TIMEOUT, Kind, requests};
use super::permissions::{Permission, lacking};
use super::writes::post;
use super::{Cluster, may_have_landed};
use crate::local_io::errors::{describe, status_code};

pub struct Batch<'a> {
    cluster: &'a Cluster,
    objects: Vec<New>,
    also_needed: Vec<Permission>,
}

struct New {
    requests: kube::core::Request,
    create: Permission,
    name: String,
    body: Vec<u8>,
    /// One that another run has created meanwhile will do.
    is_shared: bool,
    may_be_ours: bool,
}

impl<'a> Batch<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        Self { cluster, objects: Vec::new(), also_needed: Vec::new() }
    }

    /// `object` needs no name.
    pub fn add<K: Kind>(&mut self, namespace: Option<&str>, name: &str, mut object: Value) {
        if let Some(metadata) = object
            .as_object_mut()
            .map(|fields| fields.entry("metadata").or_insert(json!({})))
            .and_then(Value::as_object_mut)
        {
            metadata.insert("name".into(), name.into());
        }
        self.objects.push(New {
            requests: requests::<K>(namespace),
            create: Permission { namespace: namespace.map(String::from), ..Permission::on::<K>("create") },
            name: name.into(),
            body: object.to_string().into(),
            is_shared: false,
            may_be_ours: false,
        });
    }

    /// Returns the object instead, if there is one.
    pub async fn add_unless_found<K: Kind>(
        &mut self,
        namespace: Option<&str>,
        name: &str,
        object: Value,
    ) -> Result<Option<K>> {
        let found = self.cluster.get(namespace, name).await?;
        if found.is_none() {
            self.add::<K>(namespace, name, object);
            self.objects.last_mut().into_iter().for_each(|new| new.is_shared = true);
        }
        Ok(found)
    }

    /// Nothing is created unless the caller has this permission too.
    pub fn require(&mut self, permission: Permission) {
        self.also_needed.push(permission);
    }

    /// After an error, call `undo`.
    pub async fn create(&mut self) -> Result<()> {
        let needed = self.objects.iter().map(|object| &object.create).chain(&self.also_needed).cloned();
        let missing = lacking(self.cluster, None, needed.collect()).await?;
        let place = |permission: &Permission| match &permission.namespace {
            Some(namespace) => format!("{permission} in {namespace}"),
            None => permission.to_string(),
        };
        let missing: Vec<_> = missing.iter().map(place).collect();
        ensure!(missing.is_empty(), "missing permission: {}; run this as an admin", missing.join(", "));
        // Only a dry run shows whether the caller may grant what a binding does.
        for object in self.objects.iter().filter(|object| object.create.namespace.is_none()) {
            object.send(self.cluster, &PostParams { dry_run: true, ..post() }).await?;
        }
        for object in &mut self.objects {
            let created = object.send(self.cluster, &post()).await;
            object.may_be_ours = created.as_ref().map_or_else(may_have_landed, |&created| created);
            created?;
        }
        Ok(())
    }

    /// Deletes what was created, and adds to `error` what is left.
    pub async fn undo(self, mut error: Error) -> Error {
        for New { requests, create, name, .. } in
            self.objects.into_iter().filter(|object| object.may_be_ours).rev()
        {
            let needs = Permission { verb: "delete", ..create };
            let delete = async {
                self.cluster.write_version(&needs, requests.delete(&name, &DeleteParams::default())?).await
            };
            if let Err(why) = delete.await {
                let place = needs.namespace.map(|namespace| format!(" -n {namespace}")).unwrap_or_default();
                error = error.context(format!(
                    "run `kubectl delete {} {name}{place}`, which failed here ({})",
                    needs.resource,
                    describe(&why)
                ));
            }
        }
        error
    }
}

impl New {
    /// Returns whether this call created it.
    async fn send(&self, cluster: &Cluster, params: &PostParams) -> Result<bool> {
        let request = self.requests.create(params, self.body.clone())?;
        match cluster.send::<IgnoredAny>(CALL_TIMEOUT, &self.create, request).await {
            Err(error) if self.is_shared && status_code(&error) == Some(409) => Ok(false),
            answer => answer.map(|_| true),
        }
    }
}
