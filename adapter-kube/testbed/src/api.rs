//! A bare HTTPS client, which shares nothing with the one under test.

use std::io::{BufRead, BufReader};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use testkit::Csr;
use ureq::tls::{ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig, parse_pem};
use ureq::{Agent, Body, http};

use crate::{eventually, in_parallel};

pub const CSRS: &str = "/apis/certificates.k8s.io/v1/certificatesigningrequests";

#[derive(Clone)]
pub struct Api {
    url: String,
    agent: Agent,
    headers: Vec<(&'static str, String)>,
}

impl Api {
    /// `identity` is a certificate and its key, as PEM.
    pub fn new(url: &str, ca: &str, identity: Option<&str>) -> Self {
        let certificates = |pem: &str| -> Vec<_> {
            let items = parse_pem(pem.as_bytes()).map(Result::unwrap);
            items
                .filter_map(|item| if let PemItem::Certificate(found) = item { Some(found) } else { None })
                .collect()
        };
        let identity = identity.map(|pem| {
            ClientCert::new_with_certs(&certificates(pem), PrivateKey::from_pem(pem.as_bytes()).unwrap())
        });
        #[allow(deprecated, reason = "loopback needs no post-quantum key exchange")]
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .root_certs(RootCerts::new_with_certs(&certificates(ca)))
            .client_cert(identity);
        let config = Agent::config_builder().tls_config(tls.build()).http_status_as_error(false).proxy(None);
        let agent = config.max_idle_connections(64).max_idle_connections_per_host(64).build().into();
        Self { url: url.into(), agent, headers: Vec::new() }
    }

    pub fn with_header(&self, name: &'static str, value: &str) -> Self {
        let mut api = self.clone();
        api.headers.push((name, value.into()));
        api
    }

    pub fn send(&self, method: &str, path: &str, body: &[u8]) -> Result<http::Response<Body>, ureq::Error> {
        let content_type =
            if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let mut request = http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        for (name, value) in &self.headers {
            request = request.header(*name, value);
        }
        let request = request.header("content-type", content_type);
        if body.is_empty() { self.agent.run(request.body(())?) } else { self.agent.run(request.body(body)?) }
    }

    /// The status and the body.
    pub fn call(&self, method: &str, path: &str, body: &[u8]) -> (u16, Vec<u8>) {
        let response = self.send(method, path, body).unwrap();
        (response.status().as_u16(), response.into_body().with_config().read_to_vec().unwrap())
    }

    /// A call that must succeed.
    #[track_caller]
    pub fn ok(&self, method: &str, path: &str, body: &Value) -> Value {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let (status, answer) = self.call(method, path, body.as_bytes());
        assert!(status < 300, "{method} {path}: {status} {}", String::from_utf8_lossy(&answer));
        serde_json::from_slice(&answer).unwrap()
    }

    pub fn get(&self, path: &str) -> Value {
        self.ok("GET", path, &Value::Null)
    }

    pub fn items(&self, path: &str) -> Vec<Value> {
        serde_json::from_value(self.get(path)["items"].take()).unwrap()
    }

    pub fn watch(&self, path: &str) -> impl Iterator<Item = Value> + use<> {
        // With no version, the API server may end the watch at once, because its cache is behind etcd.
        self.watch_since(path, self.get(path)["metadata"]["resourceVersion"].as_str().unwrap())
    }

    pub fn watch_since(&self, path: &str, version: &str) -> impl Iterator<Item = Value> + use<> {
        let stream = self
            .send("GET", &format!("{path}?watch=true&resourceVersion={version}"), &[])
            .unwrap()
            .into_body()
            .into_reader();
        BufReader::new(stream).lines().map(|line| serde_json::from_str(&line.unwrap()).unwrap())
    }

    /// Impersonates the CSR's requester. Whoever that is gets permission to create CSRs from `ControlPlane`.
    pub fn as_requester(&self, csr: &Csr) -> Self {
        let user = self.with_header("impersonate-user", &csr.username);
        csr.groups.iter().fold(user, |api, group| api.with_header("impersonate-group", group))
    }

    #[track_caller]
    pub fn submit(&self, csr: &Csr) {
        self.as_requester(csr).ok("POST", CSRS, &csr.object());
    }

    pub fn submit_all(&self, csrs: &[Csr]) {
        in_parallel(16, csrs, |csr| self.submit(csr));
    }

    pub fn csr_path(name: &str) -> String {
        format!("{CSRS}/{}", utf8_percent_encode(name, NON_ALPHANUMERIC))
    }

    pub fn csr(&self, name: &str) -> Value {
        self.get(&Self::csr_path(name))
    }

    /// The types of its conditions with commas between, or `Pending`.
    pub fn state_of(csr: &Value) -> String {
        let conditions = csr["status"]["conditions"].as_array();
        let types = conditions.map(|all| all.iter().map(|c| c["type"].as_str().unwrap()).collect::<Vec<_>>());
        types.map_or("Pending".into(), |types| types.join(","))
    }

    pub fn state(&self, name: &str) -> String {
        Self::state_of(&self.csr(name))
    }

    /// How many CSRs whose names start so are in this state.
    pub fn count(&self, prefix: &str, state: &str) -> usize {
        let named = |csr: &&Value| csr["metadata"]["name"].as_str().unwrap().starts_with(prefix);
        self.items(CSRS).iter().filter(named).filter(|csr| Self::state_of(csr) == state).count()
    }

    /// Waits for the signer, and gives the PEM.
    #[track_caller]
    pub fn certificate(&self, name: &str) -> String {
        let issued = || {
            self.csr(name)["status"]["certificate"].as_str().map(|base64| STANDARD.decode(base64).unwrap())
        };
        String::from_utf8(eventually(&format!("a certificate for {name}"), issued)).unwrap()
    }

    /// Approves with no questions asked.
    pub fn approve(&self, csr: Value) {
        self.approve_with(csr, &json!({"type": "Approved", "status": "True"}));
    }

    pub fn approve_with(&self, mut csr: Value, condition: &Value) {
        csr["status"] = json!({"conditions": [condition]});
        let path = Self::csr_path(csr["metadata"]["name"].as_str().unwrap()) + "/approval";
        assert_eq!(self.call("PUT", &path, csr.to_string().as_bytes()).0, 200);
    }

    pub fn delete(&self, path: &str) {
        self.ok("DELETE", path, &Value::Null);
    }

    pub fn add_node(&self, name: &str, ready: &str, addresses: &[&str]) {
        self.ok("POST", "/api/v1/nodes", &testkit::node(name, ready, addresses));
    }

    /// Does what a running kubelet does every ten seconds. `time` is by its own clock.
    pub fn renew_lease(&self, node: &str, time: &str) {
        let leases = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
        let lease = json!({"metadata": {"name": node}, "spec": {"holderIdentity": node, "renewTime": time}});
        if self.call("POST", leases, lease.to_string().as_bytes()).0 != 201 {
            self.ok("PATCH", &format!("{leases}/{node}"), &lease);
        }
    }

    pub fn set_ready(&self, name: &str, ready: &str) {
        let status = json!({"status": {"conditions": [{"type": "Ready", "status": ready}]}});
        self.ok("PATCH", &format!("/api/v1/nodes/{name}/status"), &status);
    }
}

/// The status and text of a page on a plain HTTP server.
pub fn plain_get(address: &str, path: &str) -> (u16, String) {
    let (status, body) = Api::new(&format!("http://{address}"), "", None).call("GET", path, &[]);
    (status, String::from_utf8(body).unwrap())
}
