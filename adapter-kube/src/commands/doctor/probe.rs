//! `--probe`: a TLS handshake with each kubelet, to see the certificate that it serves.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures::StreamExt;
use policy_core::Policy;
use policy_core::tools::inspect;
use policy_core::watch::Certificate;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use tokio_rustls::rustls::{self, AlertDescription, ClientConfig, DigitallySignedStruct, SignatureScheme};

use crate::shared::log::PROGRESS;

/// Well under the usual limits on open files.
const AT_ONCE: usize = 128;
const TIMEOUT: Duration = Duration::from_secs(4);

pub enum Probed {
    Serves(Certificate),
    /// The kubelet waits for its serving CSR, and fails every handshake until then.
    HasNoCertificate,
    NotDialled(String),
    NoAnswer(anyhow::Error),
}

/// Takes each node's name and the addresses that it reports. The results are sorted by name.
pub async fn all(policy: &Policy, kubelets: Vec<(String, Vec<SocketAddr>)>) -> Result<Vec<(String, Probed)>> {
    #[allow(deprecated, reason = "no secret is sent, so the key exchange need not be post-quantum")]
    let provider = Arc::new(ring::default_provider());
    let mut config = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(AcceptAny(provider)))
        .with_no_client_auth();
    config.resumption = rustls::client::Resumption::disabled();
    let (connector, count) = (&TlsConnector::from(Arc::new(config)), kubelets.len());

    let mut probes = futures::stream::iter(kubelets)
        .map(async |(node, addresses)| (one(policy, connector, &node, &addresses).await, node))
        .buffer_unordered(AT_ONCE);
    let mut results = Vec::new();
    loop {
        if !PROGRESS.is_hidden() {
            PROGRESS.set_message(format!("probed {} of {count} kubelets", results.len()));
        }
        let Some((probed, node)) = probes.next().await else { break };
        results.push((node, probed));
    }
    PROGRESS.finish_and_clear();
    results.sort_by(|(a, _), (b, _)| a.cmp(b));
    Ok(results)
}

/// A node writes its own addresses, so it could otherwise send this workstation anywhere.
async fn one(policy: &Policy, connector: &TlsConnector, node: &str, addresses: &[SocketAddr]) -> Probed {
    let Some(&address) = addresses.iter().find(|address| inspect::grants_address(policy, node, address.ip()))
    else {
        return Probed::NotDialled(match addresses.first() {
            Some(address) => format!("the spec does not grant it {}", address.ip()),
            None => "its Node reports no InternalIP with a kubelet port".into(),
        });
    };
    let answer = tokio::time::timeout(TIMEOUT, handshake(connector, address)).await;
    let answer = answer.unwrap_or_else(|_| Err(anyhow!("no answer within {} s", TIMEOUT.as_secs())));
    answer.unwrap_or_else(|error| Probed::NoAnswer(error.context(address.to_string())))
}

async fn handshake(connector: &TlsConnector, address: SocketAddr) -> Result<Probed> {
    let stream = match connector.connect(address.ip().into(), TcpStream::connect(address).await?).await {
        Ok(stream) => stream,
        Err(error) => {
            let alert = rustls::Error::AlertReceived(AlertDescription::InternalError);
            let is_that = error.get_ref().and_then(|cause| cause.downcast_ref()) == Some(&alert);
            return if is_that { Ok(Probed::HasNoCertificate) } else { Err(error.into()) };
        }
    };
    let leaf = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
    Ok(Probed::Serves(Certificate::from_der(leaf.context("it sent no certificate")?)?))
}

/// The point is to see bad certificates too. Nothing is sent on the connection.
#[derive(Debug)]
struct AcceptAny(Arc<CryptoProvider>);

impl ServerCertVerifier for AcceptAny {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.signature_verification_algorithms.supported_schemes()
    }
}
