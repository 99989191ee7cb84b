//! `--probe`: a TLS handshake with each kubelet, to see the certificate that it serves.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, ensure};
use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use policy_core::Policy;
use policy_core::tools::inspect;
use policy_core::watch::Certificate;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use tokio_rustls::rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use tokio_rustls::rustls::server::ParsedCertificate;
use tokio_rustls::rustls::{
    self, AlertDescription, CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore,
    SignatureScheme,
};

use super::reading::Kubelet;
use crate::local_io::log::PROGRESS;
use crate::net::cluster::Cluster;

/// Well under the usual limits on open files.
const AT_ONCE: usize = 128;
const TIMEOUT: Duration = Duration::from_secs(4);

pub enum Probed {
    Serves(Box<Certificate>, Trust),
    /// The kubelet waits for its serving CSR, and fails every handshake until then.
    HasNoCertificate,
    NotDialled(String),
    NoAnswer(anyhow::Error),
}

/// What a client that verifies would make of a certificate.
pub enum Trust {
    Trusted,
    Untrusted(String),
    /// We cannot tell, and why.
    Unknown(String),
}

/// The results are sorted by name.
pub async fn all(
    policy: &Policy,
    kubelets: Vec<&Kubelet>,
    roots: &RootCertStore,
    now: SystemTime,
) -> Result<Vec<(String, Probed)>> {
    #[allow(deprecated, reason = "no secret is sent, so the key exchange need not be post-quantum")]
    let provider = Arc::new(ring::default_provider());
    let mut config = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(AcceptAny(provider.clone())))
        .with_no_client_auth();
    config.resumption = rustls::client::Resumption::disabled();
    let now = UnixTime::since_unix_epoch(now.duration_since(SystemTime::UNIX_EPOCH)?);
    let (prober, count) =
        (&Prober { connector: Arc::new(config).into(), provider, roots, now }, kubelets.len());

    let mut probes = futures::stream::iter(kubelets)
        .map(async |kubelet| {
            (one(policy, prober, &kubelet.node, &kubelet.addresses).await, kubelet.node.clone())
        })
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
async fn one(policy: &Policy, prober: &Prober<'_>, node: &str, addresses: &[SocketAddr]) -> Probed {
    let Some(&address) = addresses.iter().find(|address| inspect::grants_address(policy, node, address.ip()))
    else {
        return Probed::NotDialled(match addresses.first() {
            Some(address) => format!("the spec does not grant it {}", address.ip()),
            None => "its Node reports no InternalIP with a kubelet port".into(),
        });
    };
    let answer = tokio::time::timeout(TIMEOUT, prober.handshake(address)).await;
    let answer = answer.unwrap_or_else(|_| Err(anyhow!("no answer within {} s", TIMEOUT.as_secs())));
    answer.unwrap_or_else(|error| Probed::NoAnswer(error.context(address.to_string())))
}

struct Prober<'a> {
    connector: TlsConnector,
    provider: Arc<CryptoProvider>,
    roots: &'a RootCertStore,
    now: UnixTime,
}

impl Prober<'_> {
    async fn handshake(&self, address: SocketAddr) -> Result<Probed> {
        let stream =
            match self.connector.connect(address.ip().into(), TcpStream::connect(address).await?).await {
                Ok(stream) => stream,
                Err(error) => {
                    let alert = rustls::Error::AlertReceived(AlertDescription::InternalError);
                    let is_that = error.get_ref().and_then(|cause| cause.downcast_ref()) == Some(&alert);
                    return if is_that { Ok(Probed::HasNoCertificate) } else { Err(error.into()) };
                }
            };
        let chain = stream.get_ref().1.peer_certificates().and_then(<[_]>::split_first);
        let (leaf, intermediates) = chain.context("it sent no certificate")?;
        Ok(Probed::Serves(Certificate::from_der(leaf)?.into(), self.trust(leaf, intermediates, address.ip())))
    }

    fn trust(&self, leaf: &CertificateDer, intermediates: &[CertificateDer], ip: IpAddr) -> Trust {
        if self.roots.is_empty() {
            return Trust::Unknown("the connection has no CA".into());
        }
        let verified = ParsedCertificate::try_from(leaf).and_then(|leaf| {
            let algorithms = self.provider.signature_verification_algorithms.all;
            verify_server_cert_signed_by_trust_anchor(
                &leaf,
                self.roots,
                intermediates,
                self.now,
                algorithms,
            )?;
            verify_server_name(&leaf, &ip.into())
        });
        let problem = match verified {
            Ok(()) => return Trust::Trusted,
            Err(rustls::Error::InvalidCertificate(problem)) => problem,
            Err(error) => return Trust::Unknown(error.to_string()),
        };
        match problem {
            CertificateError::UnknownIssuer | CertificateError::BadSignature => {
                Trust::Untrusted("no trusted CA has signed it".into())
            }
            CertificateError::NotValidYetContext { .. } => Trust::Untrusted("it is not valid yet".into()),
            CertificateError::NotValidForNameContext { .. } => {
                Trust::Untrusted(format!("it lacks the address {ip}"))
            }
            // Go takes some keys that rustls does not.
            CertificateError::UnsupportedSignatureAlgorithmContext { .. }
            | CertificateError::UnsupportedSignatureAlgorithmForPublicKeyContext { .. } => {
                Trust::Unknown("we cannot verify its CA's type of signature".into())
            }
            problem => Trust::Untrusted(problem.to_string()),
        }
    }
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

/// The CAs of `--kubelet-ca`, or else OpenShift's for kubelets, or else the connection's.
pub async fn roots(cluster: &Cluster, given: Option<Vec<u8>>) -> Result<RootCertStore> {
    let pem = match given {
        Some(pem) => Some(pem),
        None => {
            let found =
                cluster.get::<ConfigMap>(Some("openshift-config-managed"), "kubelet-serving-ca").await;
            found.ok().flatten().and_then(|found| found.data?.remove("ca-bundle.crt")).map(String::into_bytes)
        }
    };
    let mut roots = RootCertStore::empty();
    match pem {
        Some(pem) => {
            roots.add_parsable_certificates(CertificateDer::pem_slice_iter(&pem).flatten());
            ensure!(!roots.is_empty(), "the kubelets' CA bundle holds no PEM certificate");
        }
        None => {
            roots.add_parsable_certificates(cluster.authorities().await.into_iter().map(Into::into));
        }
    }
    Ok(roots)
}
